/* Runs blocks on the thread pool. Each has a stack of its own, so one that waits for others gives
 * its thread back, and goes on in a later round. */
#include "ascendc/grid.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/float_mode.h"
#include "executor/job.h"
#include "runtime/finding.h"

enum { GUARD_BYTES = 1 << 20, STACK_BYTES = 1 << 20, SPARE_CORES = 64 };
#define MAPPED_BYTES (GUARD_BYTES + STACK_BYTES + sizeof(Core))

static _Thread_local Core *running;
static Core *_Atomic spares[SPARE_CORES];

static Core *core_take(void)
{
    for (int i = 0; i < SPARE_CORES; i++) {
        Core *core = spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;
        if (core)
            return core;
    }
    char *memory = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    (void)mprotect(memory, GUARD_BYTES, PROT_NONE);
    return (Core *)(memory + GUARD_BYTES + STACK_BYTES);
}

static void core_give_back(Core *core)
{
    for (int i = 0; i < SPARE_CORES; i++)
        if (atomic_compare_exchange_strong(&spares[i], &(Core *){NULL}, core))
            return;
    munmap((char *)core - STACK_BYTES - GUARD_BYTES, MAPPED_BYTES);
}

aclshimBlock *aclshimCoreBlock(void)
{
    static _Thread_local aclshimBlock outside = {.count = 1};
    return running ? &running->block : &outside;
}

__attribute__((cold)) static void report_outside(const aclshimSite *site)
{
    const Text place = site_text(site);
    shim_lock();
    shim_report(
        (Finding){
            .rule = RULE_KERNEL_ARGUMENT, .argument = place.chars, .call = {"a kernel", NULL}},
        "%.200s: %s was called outside a launch, and did nothing.", place.chars, site->function);
    shim_unlock();
}

Core *core_at(const aclshimSite *site)
{
    Core *core = running;
    if (!core) {
        report_outside(site);
        return NULL;
    }
    core->site = *site;
    pipes_tick(core);
    return core;
}

void core_park(Core *core)
{
    swapcontext(&core->own, core->scheduler);
}

void core_exit(Core *core)
{
    core->wait.kind = WAIT_NONE;
    setcontext(core->scheduler);
    __builtin_unreachable();
}

static void run_block(void)
{
    Core *core = running;
    core->grid->call->entry(core->grid->call->arguments);
    queues_check_empty(core);
    pipes_check_flags(core);
    core_exit(core);
}

static void start(Core *core, Grid *grid, int64_t index)
{
    const aclshimKernelCall *call = grid->call;
    memset(core, 0, offsetof(Core, pipes));
    core->block = (aclshimBlock){.index = index,
                                 .count = call->blocks,
                                 .tilingKey = call->tilingKey,
                                 .workspace = call->workspace,
                                 .reservedBytes = call->reservedBytes,
                                 .isRunning = true};
    core->grid = grid;
    core->is_checking = grid->settings.checks != CHECKS_OFF;
    core->mask = (aclshimMask){ACLSHIM_LANE_BITS, UINT64_MAX, UINT64_MAX, 0};
    core->atomic_dtype = ACL_DT_UNDEFINED;
    pipes_start(&core->pipes);
    traffic_start(&core->traffic);
    buffers_start(&core->buffers, grid->settings.soc);
    getcontext(&core->own);
    core->own.uc_stack = (stack_t){.ss_sp = (char *)core - STACK_BYTES, .ss_size = STACK_BYTES};
    makecontext(&core->own, run_block, 0);
}

static void retire(Core *core)
{
    traffic_flush(core);
    core_give_back(core);
}

static void resume(Core *core)
{
    Grid *grid = core->grid;
    ucontext_t scheduler;
    core->scheduler = &scheduler;
    running = core;
    swapcontext(&scheduler, &core->own);
    running = NULL;
    if (core->wait.kind == WAIT_NONE) {
        retire(core);
        return;
    }
    pthread_mutex_lock(&grid->lock);
    grid->waiting[grid->waiting_count++] = core;
    pthread_mutex_unlock(&grid->lock);
}

static void start_blocks(const Job *job, int64_t begin, int64_t end)
{
    Grid *grid = (Grid *)job->params;
    for (int64_t index = begin; index < end && index < grid->faulted_block; index++) {
        Core *core = core_take();
        if (!core) {
            grid_note(grid, RULE_HOST_MEMORY, &(aclshimSite){"The launch", grid->call->name, 0},
                      index, &(Text){"has no host memory for the block."});
            return;
        }
        start(core, grid, index);
        resume(core);
    }
}

static void resume_blocks(const Job *job, int64_t begin, int64_t end)
{
    Core *const *cores = job->params;
    for (int64_t i = begin; i < end; i++) {
        /* A context carries the signal mask of the thread that it last ran on. */
        pthread_sigmask(SIG_BLOCK, NULL, &cores[i]->own.uc_sigmask);
        resume(cores[i]);
    }
}

static int by_block(const void *a, const void *b)
{
    return (int)((*(Core *const *)a)->block.index - (*(Core *const *)b)->block.index);
}

/* Returns whether any block could go on. */
static bool run_round(Grid *grid)
{
    Core *ready[MAX_WAITING_BLOCKS];
    int ready_count = 0;
    const int count = grid->waiting_count;
    qsort(grid->waiting, (size_t)count, sizeof(Core *), by_block);
    grid->waiting_count = 0;
    for (int i = 0; i < count; i++) {
        Core *core = grid->waiting[i];
        *(wait_try_to_end(core) ? &ready[ready_count++] : &grid->waiting[grid->waiting_count++]) =
            core;
    }
    parallel_for(&(Job){.params = ready, .threads = grid->settings.threads}, ready_count, 1,
                 resume_blocks);
    return ready_count > 0;
}

void grid_run(Grid *grid)
{
    const FloatMode host = float_mode_enter();
    grid->faulted_block = INT64_MAX;
    parallel_for(&(Job){.params = grid, .threads = grid->settings.threads}, grid->call->blocks, 1,
                 start_blocks);
    while (grid->waiting_count > 0 && grid->fault.rule == RULE_NONE)
        if (!run_round(grid)) {
            const Core *first = grid->waiting[0];
            const Text reason = wait_text(first);
            grid_note(grid, RULE_KERNEL_HANG, &first->site, first->block.index, &reason);
        }
    for (int i = 0; i < grid->waiting_count; i++)
        retire(grid->waiting[i]);
    touches_find_races(grid);
    float_mode_leave(host);
}
