#include "runtime/ordering.h"

#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/semaphore.h"
#include "runtime/settings.h"

static Stream *stalled_streams;

static bool is_judging(void)
{
    return shim_settings_now()->checks != CHECKS_OFF;
}

void ordering_judge_replayed(const Stream *stream, const Task *task)
{
    if (!is_judging())
        return;
    ANNOUNCE(task_submitted, stream, task);
    if (!task->stray && (!stream || !(stream->stalled_at || stream_feeds_graph(stream))))
        ANNOUNCE(task_to_order, stream, task);
}

int ordering_judge(const Stream *stream, const Task *task)
{
    if (!is_judging())
        return ACL_SUCCESS;
    verdict_open();
    ANNOUNCE(task_made, task);
    ordering_judge_replayed(stream, task);
    return verdict_close();
}

int ordering_judge_blocking(const Task *task)
{
    TRY(ordering_judge(NULL, task));
    ANNOUNCE(task_ordered, NULL, task);
    return ACL_SUCCESS;
}

static bool must_stall(const Task *task)
{
    const Mark *mark = task->awaits;
    return task->calls_user || task->learn_accesses || task_awaits_semaphore(task) ||
           (mark && !mark->reached && !mark->is_ordered);
}

static void order(Stream *stream, const Task *task)
{
    ANNOUNCE(task_ordered, stream, task);
    if (task->signals)
        task->signals->is_ordered = true;
}

static void catch_up(Stream *stream)
{
    Task *task = stream->stalled_at;
    do {
        if (is_judging() && !task->stray)
            ANNOUNCE(task_to_order, stream, task);
        order(stream, task);
        task = task->next;
    } while (task && !must_stall(task));
    stream->stalled_at = task;
    if (task)
        return;
    Stream **link = &stalled_streams;
    while (*link != stream)
        link = &(*link)->next_stalled;
    *link = stream->next_stalled;
}

/* One that catches up may order the mark that another waits for. */
static void resume_stalled(void)
{
    for (Stream *stream = stalled_streams; stream;) {
        if (must_stall(stream->stalled_at)) {
            stream = stream->next_stalled;
        } else {
            catch_up(stream);
            stream = stalled_streams;
        }
    }
}

void ordering_task_queued(Stream *stream, Task *task)
{
    if (stream->stalled_at)
        return;
    if (must_stall(task)) {
        stream->stalled_at = task;
        stream->next_stalled = stalled_streams;
        stalled_streams = stream;
        return;
    }
    order(stream, task);
    if (task->signals)
        resume_stalled();
}

void ordering_task_ended(Stream *stream, const Task *task)
{
    if (stream->stalled_at != task)
        return;
    catch_up(stream);
    resume_stalled();
}
