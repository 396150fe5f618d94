#include "ascendc/core.h"

static const char *const PIPE_NAMES[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3"};

static const struct {
    aclshimPipe pipe;
    bool writes;
} USES[] = {
    [VECTOR_READ] = {ACLSHIM_PIPE_V, false}, [VECTOR_WRITE] = {ACLSHIM_PIPE_V, true},
    [COPY_IN] = {ACLSHIM_PIPE_MTE2, true},   [COPY_OUT] = {ACLSHIM_PIPE_MTE3, false},
    [SCALAR_READ] = {ACLSHIM_PIPE_S, false}, [SCALAR_WRITE] = {ACLSHIM_PIPE_S, true},
};

void pipes_start(Pipes *pipes)
{
    pipes_order_all(pipes);
    memset(pipes->allocated_events, 0, sizeof pipes->allocated_events);
    if (pipes->has_flags)
        memset(pipes->flags, 0, sizeof pipes->flags);
    pipes->has_flags = false;
}

void pipes_tick(Core *core)
{
    Pipes *pipes = &core->pipes;
    if (!core->is_checking)
        return;
    if (++pipes->now == INT32_MAX) { /* clocks that flags and queues keep then only hide races */
        pipes->now = 1;
        memset(pipes->clocks, 0, sizeof pipes->clocks);
        memset(pipes->last_used, 0, sizeof pipes->last_used);
    }
    pipes->sites[pipes->now % REMEMBERED_SITES] = core->site;
}

Clock pipes_release(const Pipes *pipes, aclshimPipe from)
{
    Clock clock;
    for (int pipe = 0; pipe < PIPE_COUNT; pipe++)
        clock.after[pipe] = from == ACLSHIM_PIPE_ALL || (int)from == pipe
                                ? pipes->now
                                : pipes->clocks[from].after[pipe];
    return clock;
}

/* The scalar pipe issues every instruction, so all pipes wait with it. */
void pipes_acquire(Pipes *pipes, aclshimPipe to, const Clock *clock)
{
    const bool holds_all = to == ACLSHIM_PIPE_S || to == ACLSHIM_PIPE_ALL;
    for (int pipe = holds_all ? 0 : (int)to; pipe < (holds_all ? PIPE_COUNT : (int)to + 1); pipe++)
        for (int other = 0; other < PIPE_COUNT; other++)
            if (pipes->clocks[pipe].after[other] < clock->after[other])
                pipes->clocks[pipe].after[other] = clock->after[other];
}

void pipes_order_all(Pipes *pipes)
{
    const Clock all = pipes_release(pipes, ACLSHIM_PIPE_ALL);
    pipes_acquire(pipes, ACLSHIM_PIPE_ALL, &all);
}

Text pipes_instruction_text(const Pipes *pipes, int32_t time)
{
    if (pipes->now - time >= REMEMBERED_SITES)
        return (Text){"an earlier instruction"};
    const aclshimSite *site = &pipes->sites[time % REMEMBERED_SITES];
    Text text = {""};
    text_add(&text, "%s at %.220s", site->function, site_text(site).chars);
    return text;
}

static bool any_after(const int32_t *times, int64_t count, int32_t known)
{
    int32_t is_after = 0;
    for (int64_t i = 0; i < count; i++)
        is_after |= known - times[i];
    return is_after < 0;
}

__attribute__((cold)) static void report_race(Core *core, LocalUse use, LocalUse earlier,
                                              const int32_t *times, int32_t known)
{
    while (*times <= known)
        times++;
    core_report(core, RULE_KERNEL_PIPE_RACE,
                "%s local bytes that %.300s %s, and nothing orders the two (%s_%s).",
                USES[use].writes ? "writes" : "reads",
                pipes_instruction_text(&core->pipes, *times).chars,
                USES[earlier].writes ? "writes" : "reads", PIPE_NAMES[USES[earlier].pipe],
                PIPE_NAMES[USES[use].pipe]);
}

/* Real kernels read a vector's result as a scalar with no flag, so the vendor's compiler is taken
 * to add the flags that scalar accesses need. */
void pipes_use(Core *core, int64_t at, int64_t size, LocalUse use)
{
    Pipes *pipes = &core->pipes;
    const aclshimPipe pipe = USES[use].pipe;
    const int64_t first = at / BLOCK_BYTES;
    const int64_t count = ceil_div(at + size, BLOCK_BYTES) - first;
    for (LocalUse earlier = 0; earlier < SCALAR_READ; earlier++) {
        const aclshimPipe other = USES[earlier].pipe;
        const int32_t *times = pipes->last_used[earlier] + first;
        const int32_t known = pipes->clocks[pipe].after[other];
        if (other == pipe || !(USES[use].writes || USES[earlier].writes) ||
            !any_after(times, count, known))
            continue;
        if (pipe != ACLSHIM_PIPE_S) {
            report_race(core, use, earlier, times, known);
            continue;
        }
        const Clock clock = pipes_release(pipes, other);
        pipes_acquire(pipes, pipe, &clock);
    }
    if (pipe == ACLSHIM_PIPE_S)
        return;
    const int32_t now = pipes->now;
    int32_t *own = pipes->last_used[use] + first;
    for (int64_t i = 0; i < count; i++)
        own[i] = now;
}

void aclshimCoreBarrier(const aclshimSite *site)
{
    Core *core = core_at(site);
    if (core)
        pipes_order_all(&core->pipes);
}

static Core *core_at_event(const aclshimSite *site, int from, int to, int id)
{
    Core *core = core_at(site);
    if (!core)
        return NULL;
    core_require_range(core, "its first pipe", from, 0, PIPE_COUNT - 1);
    core_require_range(core, "its second pipe", to, 0, PIPE_COUNT - 1);
    core_require_range(core, "its event", id, 0, EVENT_COUNT - 1);
    return core;
}

void aclshimCoreSetFlag(const aclshimSite *site, int from, int to, int id)
{
    Core *core = core_at_event(site, from, to, id);
    if (!core)
        return;
    Flag *flag = &core->pipes.flags[from][to][id];
    *flag = (Flag){flag->count + 1, pipes_release(&core->pipes, from), *site};
    core->pipes.has_flags = true;
}

void aclshimCoreWaitFlag(const aclshimSite *site, int from, int to, int id)
{
    Core *core = core_at_event(site, from, to, id);
    if (!core)
        return;
    Flag *flag = &core->pipes.flags[from][to][id];
    if (flag->count == 0) {
        core_object(core, RULE_KERNEL_HANG, "waits for event %d of %s_%s, which is not set.", id,
                    PIPE_NAMES[from], PIPE_NAMES[to]);
        return;
    }
    flag->count--;
    pipes_acquire(&core->pipes, to, &flag->clock);
}

int aclshimCoreFindEvent(const aclshimSite *site, int from, int to, aclshimEventRequest request)
{
    Core *core = core_at_event(site, from, to, 0);
    if (!core)
        return 0;
    uint8_t *allocated = &core->pipes.allocated_events[from][to];
    const int id = __builtin_ctz(~(unsigned)*allocated);
    if (id == EVENT_COUNT)
        core_fault(core, RULE_KERNEL_ARGUMENT, "finds all %d events of %s_%s allocated.",
                   EVENT_COUNT, PIPE_NAMES[from], PIPE_NAMES[to]);
    *allocated |= (request == ACLSHIM_EVENT_ALLOCATE) << id;
    return id;
}

void aclshimCoreReleaseEvent(const aclshimSite *site, int from, int to, int id)
{
    Core *core = core_at_event(site, from, to, id);
    if (core)
        core->pipes.allocated_events[from][to] &= ~(1U << id);
}

void pipes_check_flags(Core *core)
{
    for (int from = 0; core->pipes.has_flags && from < PIPE_COUNT; from++)
        for (int to = 0; to < PIPE_COUNT; to++)
            for (int id = 0; id < EVENT_COUNT; id++) {
                const Flag *flag = &core->pipes.flags[from][to][id];
                if (flag->count == 0)
                    continue;
                core->site = flag->site;
                core_report(core, RULE_KERNEL_UNBALANCED,
                            "sets event %d of %s_%s, and the block ends with no wait for it.", id,
                            PIPE_NAMES[from], PIPE_NAMES[to]);
            }
}
