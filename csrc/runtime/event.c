/* Events. Each recording is a Mark, so that a wait keeps to the recording before it. */
#include "api_ascendcl.h"
#include "runtime/capture.h"

typedef struct {
    Mark *latest;           /* null until it is recorded or waited for */
    bool recorded;          /* false while `latest` stands for a recording still to come */
    bool may_block;         /* a wait before the first recording blocks, except on the Ex kind */
    Device *device;         /* of the latest recording */
    CapturePoint *captured; /* if the latest recording was in a capture */
} Event;

static aclError event_find(aclrtEvent handle, const char *name, Event **event)
{
    *event = shim_handle_find(HANDLE_EVENT, handle);
    if (!*event)
        return shim_handle_fail(RULE_RUNTIME_ARGUMENT, HANDLE_EVENT, handle, name);
    return ACL_SUCCESS;
}

/* For the calls that ask how far an event is, which a capture cannot answer. */
static aclError event_find_uncaptured(aclrtEvent handle, const char *name, Event **event)
{
    TRY(event_find(handle, name, event));
    if (capture_is_open((*event)->captured))
        return shim_fail(RULE_EVENT_CAPTURED, "%s was recorded in a capture that is still open.",
                         name);
    return ACL_SUCCESS;
}

static void forget_capture(Event *event)
{
    shim_free(event->captured);
    event->captured = NULL;
}

static void forget_recording(Event *event)
{
    if (event->recorded) {
        mark_release(event->latest);
        event->latest = NULL;
        event->recorded = false;
    }
}

static aclError record_in_capture(Event *event, const Stream *stream)
{
    if (!event->captured)
        event->captured = shim_alloc(sizeof *event->captured);
    if (!event->captured)
        return OUT_OF_MEMORY;
    *event->captured = *capture_point(stream);
    forget_recording(event);
    return ACL_SUCCESS;
}

static aclError create_event(aclrtEvent *event, bool may_block)
{
    REQUIRE(event, RULE_RUNTIME_ARGUMENT);
    Context *context = NULL;
    TRY(context_current(&context));
    Event *created = shim_alloc(sizeof *created);
    aclrtEvent handle = created ? shim_handle_open(HANDLE_EVENT, created) : NULL;
    if (!handle) {
        shim_free(created);
        return OUT_OF_MEMORY;
    }
    *created = (Event){.may_block = may_block};
    *event = handle;
    return ACL_SUCCESS;
}

aclError api_aclrtCreateEvent(aclrtEvent *event)
{
    return create_event(event, true);
}

aclError api_aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag)
{
    (void)flag; /* every event here can both synchronise and time */
    return create_event(event, true);
}

aclError api_aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flag)
{
    (void)flag;
    return create_event(event, false);
}

aclError api_aclrtDestroyEvent(aclrtEvent event)
{
    Event *found = NULL;
    TRY(event_find(event, "event", &found));
    const bool frees_waiters = found->latest && !found->recorded;
    if (frees_waiters)
        mark_reach(found->latest); /* nothing can record it any more */
    mark_release(found->latest);
    forget_capture(found);
    shim_handle_close(event);
    shim_free(found);
    if (frees_waiters)
        queue_resume();
    return ACL_SUCCESS;
}

aclError api_aclrtRecordEvent(aclrtEvent event, aclrtStream stream)
{
    Event *found = NULL;
    Stream *queue = NULL;
    TRY(event_find(event, "event", &found));
    TRY(stream_find(stream, true, &queue));
    if (queue->capture)
        return record_in_capture(found, queue);
    Task *task = task_new(sizeof *task);
    const bool awaited = found->latest && !found->recorded;
    Mark *mark = awaited ? found->latest : mark_new();
    if (!task || !mark) {
        shim_free(task);
        mark_release(awaited ? NULL : mark);
        return OUT_OF_MEMORY;
    }
    mark_release(awaited ? NULL : found->latest);
    found->latest = task->signals = mark;
    forget_capture(found);
    found->recorded = true;
    found->device = queue->device;
    mark->references++;
    return queue_submit(queue, task);
}

aclError api_aclrtResetEvent(aclrtEvent event, aclrtStream stream)
{
    Event *found = NULL;
    Stream *queue = NULL;
    TRY(event_find(event, "event", &found));
    TRY(stream_find(stream, true, &queue));
    forget_capture(found);
    forget_recording(found);
    return ACL_SUCCESS;
}

aclError api_aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)
{
    Event *found = NULL;
    Stream *queue = NULL;
    TRY(event_find(event, "event", &found));
    TRY(stream_find(stream, true, &queue));
    if (capture_is_open(found->captured))
        return capture_wait(queue, found->captured);
    if (!found->recorded && (!found->may_block || found->captured))
        return ACL_SUCCESS;
    if (queue->capture)
        return shim_fail(RULE_CAPTURE_DEPENDENCY,
                         "event was not recorded in the capture of stream.");
    if (!found->latest)
        found->latest = mark_new();
    Task *task = found->latest ? task_new(sizeof *task) : NULL;
    if (!task)
        return OUT_OF_MEMORY;
    task->awaits = found->latest;
    task->awaits->references++;
    return queue_submit(queue, task);
}

aclError api_aclrtSynchronizeEvent(aclrtEvent event)
{
    Event *found = NULL;
    TRY(event_find_uncaptured(event, "event", &found));
    if (!found->recorded)
        return ACL_SUCCESS;
    const Device *device = found->device;
    if (!queue_await_mark(found->latest, WAIT_DEFAULT))
        return queue_fail_timeout(RULE_EVENT_TIMEOUT);
    return device_status(device);
}

static aclError query_event(aclrtEvent handle, const void *status, bool *complete)
{
    REQUIRE(status, RULE_RUNTIME_ARGUMENT);
    Event *event = NULL;
    TRY(event_find_uncaptured(handle, "event", &event));
    *complete = !event->recorded || queue_await_mark(event->latest, WAIT_NOT_AT_ALL);
    return ACL_SUCCESS;
}

aclError api_aclrtQueryEvent(aclrtEvent event, aclrtEventStatus *status)
{
    bool complete = false;
    TRY(query_event(event, status, &complete));
    *status = complete ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
    return ACL_SUCCESS;
}

aclError api_aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status)
{
    bool complete = false;
    TRY(query_event(event, status, &complete));
    *status = complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
    return ACL_SUCCESS;
}

aclError api_aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus *status)
{
    bool complete = false;
    TRY(query_event(event, status, &complete));
    Event *found = NULL;
    TRY(event_find(event, "event", &found));
    *status = queue_awaits(found->latest) ? ACL_EVENT_WAIT_STATUS_NOT_READY
                                          : ACL_EVENT_WAIT_STATUS_COMPLETE;
    return ACL_SUCCESS;
}

static aclError time_of(aclrtEvent handle, const char *name, int64_t *time)
{
    Event *event = NULL;
    TRY(event_find_uncaptured(handle, name, &event));
    if (!event->recorded)
        return shim_fail(RULE_EVENT_UNTIMED, "%s was never recorded.", name);
    Mark *mark = event->latest;
    mark->references++;
    const bool reached = queue_drain_mark(mark, WAIT_NOT_AT_ALL);
    *time = mark->time;
    mark_release(mark);
    if (!reached)
        return shim_fail(RULE_EVENT_UNTIMED, "%s is on a stream that is blocked.", name);
    return ACL_SUCCESS;
}

aclError api_aclrtEventElapsedTime(float *ms, aclrtEvent startEvent, aclrtEvent endEvent)
{
    REQUIRE(ms, RULE_RUNTIME_ARGUMENT);
    int64_t start = 0;
    int64_t end = 0;
    TRY(time_of(startEvent, "startEvent", &start));
    TRY(time_of(endEvent, "endEvent", &end));
    *ms = (float)((double)(end - start) / 1e6);
    return ACL_SUCCESS;
}
