/* Passes the runtime's events on to the listeners.
 *
 * Tasks are judged when they are handed in, so that the schedule makes no difference. The exception
 * is a stream that waits for a recording still to come, or for the caller's code: what its later
 * tasks come after is not known yet, and so it is stalled until it is. */
#include "api_runtime.h"
#include "checks/listeners.h"
#include "runtime/inject.h"
#include "runtime/settings.h"

static Stream *stalled_streams;
static bool is_forked;

static bool is_on(void)
{
    return shim_settings()->checks != CHECKS_OFF;
}

static void judge_history(const Stream *stream, const Task *task)
{
    if (task->stray)
        return;
    order_judge(stream, task);
    unwritten_judge(task);
}

void checks_judge_replayed(const Stream *stream, const Task *task)
{
    if (!is_on())
        return;
    placement_judge(stream, task);
    if (!stream || !(stream->lane.stalled_at || stream->capture))
        judge_history(stream, task);
}

int checks_judge(const Stream *stream, const Task *task)
{
    if (!is_on())
        return ACL_SUCCESS;
    verdict_open();
    views_judge(task);
    checks_judge_replayed(stream, task);
    return verdict_close();
}

int checks_judge_blocking(const Task *task)
{
    TRY(checks_judge(NULL, task));
    unwritten_admit(task);
    return ACL_SUCCESS;
}

static bool must_stall(const Task *task)
{
    const Mark *mark = task->awaits;
    return task->calls_user || (mark && !mark->reached && mark->stamp.ticket == 0);
}

static void admit(Stream *stream, const Task *task)
{
    order_admit(stream, task);
    unwritten_admit(task);
}

static void catch_up(Stream *stream)
{
    Task *task = stream->lane.stalled_at;
    do {
        if (is_on())
            judge_history(stream, task);
        admit(stream, task);
        task = task->next;
    } while (task && !must_stall(task));
    stream->lane.stalled_at = task;
    if (task)
        return;
    Stream **link = &stalled_streams;
    while (*link != stream)
        link = &(*link)->lane.next_stalled;
    *link = stream->lane.next_stalled;
}

/* One that catches up may stamp the mark that another waits for. */
static void resume_stalled(void)
{
    for (Stream *stream = stalled_streams; stream;) {
        if (must_stall(stream->lane.stalled_at)) {
            stream = stream->lane.next_stalled;
        } else {
            catch_up(stream);
            stream = stalled_streams;
        }
    }
}

void checks_task_queued(Stream *stream, Task *task)
{
    if (stream->lane.stalled_at)
        return;
    if (must_stall(task)) {
        stream->lane.stalled_at = task;
        stream->lane.next_stalled = stalled_streams;
        stalled_streams = stream;
        return;
    }
    admit(stream, task);
    if (task->signals)
        resume_stalled();
}

void checks_task_ended(Stream *stream, Task *task)
{
    if (stream->lane.stalled_at != task)
        return;
    catch_up(stream);
    resume_stalled();
}

void checks_block_allocated(Block *block)
{
    if (shim_settings()->checks == CHECKS_STRICT)
        unwritten_watch(block);
}

void checks_block_lent(const Block *block)
{
    Footprint bytes;
    footprint_of_range(&bytes, (const void *)block->span.begin, block->size);
    unwritten_fill(&bytes);
}

void checks_block_released(Block *block)
{
    order_forget_range(block->span.begin, block->span.end);
    unwritten_unwatch(block);
}

/* What a child inherits is its parent's to report. */
void checks_forked(void)
{
    is_forked = true;
    api_aclshimClearFindings();
}

/* It runs after the exit handlers and destructors of the program, which may release things. */
__attribute__((destructor)) static void on_unload(void)
{
    if (!lock_acquire_at_exit())
        return;
    if (!is_forked && shim_settings()->checks == CHECKS_STRICT)
        leaks_report();
    if (!is_forked)
        inject_print_unused();
    findings_print_summary();
    lock_release();
}
