/* The three ways into a kernel: as a task of a stream, at once, and as an operator's step. */
#include <stdlib.h>

#include "aclnn_shim/shim.h"
#include "ascendc/grid.h"
#include "executor/job.h"
#include "runtime/finding.h"
#include "runtime/inject.h"
#include "runtime/line.h"
#include "runtime/trace.h"

typedef struct Name {
    struct Name *next;
    char text[];
} Name;

/* Under the lock. Findings keep a kernel's name after its library is unloaded. */
static const char *lasting_name(const char *text)
{
    static Name *names;
    for (const Name *name = names; name; name = name->next)
        if (strcmp(name->text, text) == 0)
            return name->text;
    Name *name = shim_realloc_permanent(NULL, sizeof *name + strlen(text) + 1);
    if (!name)
        return "a kernel";
    name->next = names;
    names = name;
    return memcpy(name->text, text, strlen(text) + 1);
}

static const char *argument_name(int index)
{
    static char names[ACLSHIM_MAX_REGIONS][sizeof "argument -2147483648"];
    if (!*names[index])
        (void)snprintf(names[index], sizeof names[index], "argument %d", index + 1);
    return names[index];
}

/* Under the lock. `<<<>>>` returns no status, so a refusal is a finding too. */
static aclError check_call(const aclshimKernelCall *call, int32_t count, Origin origin)
{
    const Finding finding = {.rule = RULE_KERNEL_ARGUMENT, .call = origin};
    if (call->version != ACLSHIM_MACHINE_VERSION)
        return shim_refuse(finding, "Another release of aclnn-py compiled it. Compile it again.");
    if (call->blocks < 1 || call->blocks > ACLSHIM_MAX_BLOCKS)
        return shim_refuse(finding, "It is launched on %" PRId64 " blocks, expected 1 to %d.",
                           call->blocks, ACLSHIM_MAX_BLOCKS);
    if (count > ACLSHIM_MAX_REGIONS)
        return shim_refuse(finding, "It has %d arguments, and the limit is %d.", count,
                           ACLSHIM_MAX_REGIONS);
    return shim_settings_check();
}

/* Under the lock, which it lets go while the blocks run. The caller frees the grid. */
static Grid *run(const aclshimKernelCall *call, const aclshimRegion *regions, int32_t count,
                 Origin origin, Fault *fault)
{
    Grid *grid = calloc(1, sizeof *grid);
    if (!grid) {
        *fault = (Fault){.rule = RULE_HOST_MEMORY, .message = {"The host is out of memory."}};
        return NULL;
    }
    grid->call = call;
    grid->settings = *shim_settings_now();
    grid->origin = origin;
    pthread_mutex_init(&grid->lock, NULL);
    for (int i = 0; i < count; i++)
        if (regions[i].data)
            regions_add(grid,
                        &(aclshimRegion){regions[i].name ? regions[i].name : argument_name(i),
                                         regions[i].data, regions[i].size, regions[i].isScratch});
    shim_unlock();
    grid_run(grid);
    shim_lock();
    pthread_mutex_destroy(&grid->lock);
    grid_publish(grid, fault);
    return grid;
}

typedef struct {
    Task task;
    aclshimKernelCall call;
    aclshimRegion *regions;
    int region_count;
    int learned_count;
    Access accesses[]; /* two for each region; the regions and the arguments follow */
} Launch;

/* Under the lock. A hull may have gaps, and the kernel may have read what it wrote itself. */
static void keep_accesses(Launch *launch, const Grid *grid)
{
    launch->learned_count = 0;
    for (int i = 0; i < min_i64(grid->region_count, launch->region_count); i++)
        for (int writes = 0; writes < 2; writes++) {
            const Region *region = &grid->regions[i];
            const Range hull = region->hulls[writes];
            if (hull.end == 0)
                continue;
            Access *access = &launch->accesses[launch->learned_count++];
            *access = (Access){.name = region->name,
                               .mode = writes ? ACCESS_WRITE : ACCESS_READ,
                               .base = (const void *)region->pointer,
                               .dtype = ACL_UINT8,
                               .is_output = region->hulls[1].end > 0};
            footprint_of_range(&access->bytes, (const void *)hull.begin, hull.end - hull.begin);
        }
}

/* An argument that no tensor used may have been written through a raw pointer. */
static void allow_for_unseen_writes(const Grid *grid, int told_count)
{
    for (int i = 0; i < grid->region_count; i++) {
        const Region *region = &grid->regions[i];
        if (i >= told_count || region->was_referred_to ||
            (region->hulls[0].end == 0 && region->hulls[1].end == 0))
            shim_memory_assume_written(region->pointer);
    }
}

static void run_launch(Task *task, Attempt *attempt, Fault *fault)
{
    (void)attempt;
    Launch *launch = (Launch *)task;
    shim_lock();
    Grid *grid = run(&launch->call, launch->regions, launch->region_count, task->origin, fault);
    if (grid) {
        keep_accesses(launch, grid);
        allow_for_unseen_writes(grid, launch->region_count);
    }
    shim_unlock();
    free(grid);
}

/* The task may be a graph's stand-in, which shares the launch's accesses. */
static void learn_accesses(Task *task)
{
    task->access_count = CONTAINER_OF(task->accesses, Launch, accesses)->learned_count;
    for (Access *access = task->accesses; access < task->accesses + task->access_count; access++) {
        Extent extent;
        shim_memory_extent(access->bytes.begin, &extent);
        access->block = extent.block;
    }
}

static void destroy_launch(Task *task)
{
    shim_free(task);
}

static Launch *launch_new(const aclshimKernelCall *call, const aclshimRegion *regions, int count)
{
    const size_t head = sizeof(Launch) + (size_t)count * (2 * sizeof(Access) + sizeof *regions);
    Launch *launch = shim_alloc(head + CACHE_LINE + call->argumentsSize);
    if (!launch)
        return NULL;
    *launch = (Launch){.task = {.run = run_launch,
                                .destroy = destroy_launch,
                                .learn_accesses = learn_accesses,
                                .accesses = launch->accesses,
                                .may_skip_bytes = true},
                       .call = *call,
                       .regions = (aclshimRegion *)(launch->accesses + 2 * count),
                       .region_count = count};
    for (int i = 0; i < count; i++)
        launch->regions[i] = regions[i];
    void *arguments = (void *)round_up((uintptr_t)launch + head, CACHE_LINE);
    launch->call.arguments = memcpy(arguments, call->arguments, call->argumentsSize);
    return launch;
}

static aclError submit(const aclshimKernelCall *call, const aclshimRegion *regions, int32_t count,
                       aclrtStream handle, Origin origin)
{
    TRY(check_call(call, count, origin));
    Stream *stream = NULL;
    const aclError status = shim_stream_for_launch(handle, &stream);
    if (status != ACL_SUCCESS) {
        shim_report((Finding){.rule = RULE_KERNEL_ARGUMENT, .argument = "stream", .call = origin},
                    "It did not run: its stream is not valid, or no device is set (status %d).",
                    status);
        return status;
    }
    Launch *launch = launch_new(call, regions, count);
    if (!launch)
        return OUT_OF_MEMORY;
    const aclError verdict = shim_launch_check(stream, &launch->task);
    if (verdict != ACL_SUCCESS) {
        destroy_launch(&launch->task);
        return verdict;
    }
    launch->task.origin = origin;
    launch->task.injected_status = shim_inject_status(INJECT_SYNC, origin.name);
    return shim_launch(stream, &launch->task, false);
}

static void end_call(Call *own, aclError status, const aclshimKernelCall *call, aclrtStream stream)
{
    if (own->is_traced) {
        shim_trace_open(own, status);
        shim_line_add("\"blocks\":%" PRId64 ",\"stream\":\"0x%" PRIxPTR "\"", call->blocks,
                      (uintptr_t)stream);
        shim_line_field("kernel", call->name);
        shim_trace_close();
    }
    shim_call_end(own, status);
}

aclError aclshimLaunchKernel(const aclshimKernelCall *call, const aclshimRegion *regions,
                             int32_t count, aclrtStream stream, const void *site)
{
    static const ApiFunction function = {"aclshimLaunchKernel", API_SUBMITS,
                                         ACL_ERROR_INVALID_PARAM};
    Call own;
    shim_call_begin(&own, &function, site);
    const aclError status =
        submit(call, regions, count, stream, (Origin){lasting_name(call->name), site});
    end_call(&own, status, call, stream);
    return status;
}

aclError aclshimRunKernel(const aclshimKernelCall *call, const aclshimRegion *regions,
                          int32_t count, const void *site)
{
    static const ApiFunction function = {"aclshimRunKernel", 0, ACL_ERROR_INVALID_PARAM};
    Call own;
    shim_call_begin(&own, &function, site);
    const Origin origin = {lasting_name(call->name), site};
    Fault fault = {.rule = RULE_NONE};
    aclError status = check_call(call, count, origin);
    if (status == ACL_SUCCESS)
        free(run(call, regions, count, origin, &fault));
    if (fault.rule != RULE_NONE)
        status = shim_fail(fault.rule, "%s", fault.message.chars);
    end_call(&own, status, call, NULL);
    return status;
}

aclshimOutcome aclshimRunKernelInStep(aclshimJob *job, const aclshimKernelCall *call,
                                      const aclshimRegion *regions, int32_t count)
{
    Fault *fault = ((const Job *)job->internal)->fault;
    shim_lock();
    const Origin origin = {lasting_name(call->name), NULL};
    if (check_call(call, count, origin) == ACL_SUCCESS)
        free(run(call, regions, count, origin, fault));
    else
        *fault = (Fault){RULE_KERNEL_ARGUMENT, {"Its launch was refused."}, .is_reported = true};
    shim_unlock();
    return fault->rule == RULE_NONE ? ACLSHIM_DONE : ACLSHIM_FAULT;
}

void *aclshimAllocateGlobal(size_t size)
{
    size = size > 0 ? size : 1;
    void *memory = calloc(1, size);
    if (memory && aclshimBorrowMemory(memory, size) == ACL_SUCCESS)
        return memory;
    free(memory);
    return NULL;
}

void aclshimFreeGlobal(void *memory)
{
    Extent extent;
    shim_lock();
    const bool is_ours = shim_memory_extent((uintptr_t)memory, &extent) &&
                         extent.kind == BLOCK_BORROWED && extent.begin == (uintptr_t)memory;
    if (memory && !is_ours)
        shim_report((Finding){.rule = RULE_FREE_INVALID, .call = {"GmFree", CALLER}},
                    "%p is not from GmAlloc, or was freed already.", memory);
    shim_unlock();
    if (is_ours && aclshimReturnMemory(memory, extent.end - extent.begin) == ACL_SUCCESS)
        free(memory);
}
