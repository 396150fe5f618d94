/* Events. Each recording is a Mark, so that a wait keeps to the recording before it. */
#include "runtime/event.h"

#include "api_ascendcl.h"
#include "runtime/capture.h"

typedef struct {
    Mark *latest;           /* null until it is recorded or waited for */
    bool recorded;          /* false while `latest` stands for a recording still to come */
    bool may_block;         /* a wait before the first recording blocks, except on the Ex kind */
    Device *device;         /* of the latest recording */
    CapturePoint *captured; /* if the latest recording was in a capture */
    bool is_external;
    /* Recordings still to come, oldest first, that were awaited and then reset on a stream. Each
     * serves its own waiters, and leaves the event unrecorded. Only an external event has them. */
    Mark *first_owed;
    Mark *last_owed;
} Event;

typedef enum { EVENT_RECORD, EVENT_WAIT, EVENT_RESET } EventUse;

typedef struct {
    Task task;
    aclrtEvent event;
    EventUse use;
} CapturedUse;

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

/* Each of these two takes over `spare`. */
static void record(Event *event, Task *task, Device *device, Mark *spare)
{
    forget_capture(event);
    event->device = device;
    if (event->first_owed) {
        task->signals = event->first_owed;
        event->first_owed = task->signals->next_owed;
        mark_release(spare);
        return;
    }
    forget_recording(event);
    if (event->latest)
        mark_release(spare);
    else
        event->latest = spare;
    event->recorded = true;
    task->signals = event->latest;
    task->signals->references++;
}

static void await(Event *event, Task *task, Mark *spare)
{
    if (event->latest)
        mark_release(spare);
    else
        event->latest = spare;
    task->awaits = event->latest;
    task->awaits->references++;
}

static void reset(Event *event)
{
    forget_capture(event);
    forget_recording(event);
    if (!event->is_external || !event->latest)
        return;
    *(event->first_owed ? &event->last_owed->next_owed : &event->first_owed) = event->latest;
    event->last_owed = event->latest;
    event->latest = NULL;
}

bool task_uses_external_event(const Task *captured)
{
    return !captured->run && !captured->prepare; /* no other task without work is captured */
}

/* An event that was destroyed holds nothing up, since nothing can record it any more. */
void event_replay(const Task *captured, Task *launched, Device *device, Mark *spare)
{
    const CapturedUse *use = (const CapturedUse *)captured;
    Event *event = shim_handle_find(HANDLE_EVENT, use->event);
    if (event && use->use == EVENT_RECORD) {
        record(event, launched, device, spare);
    } else if (event && use->use == EVENT_WAIT) {
        await(event, launched, spare);
    } else {
        mark_release(spare);
        if (event)
            reset(event);
    }
}

static aclError capture_use(Stream *stream, aclrtEvent event, EventUse use)
{
    if (stream->group)
        return shim_fail(RULE_TASK_GROUP, "An external event cannot be used inside a task group.");
    CapturedUse *captured = (CapturedUse *)task_new(sizeof *captured);
    if (!captured)
        return OUT_OF_MEMORY;
    captured->event = event;
    captured->use = use;
    capture_add(stream, &captured->task);
    return ACL_SUCCESS;
}

static aclError record_in_capture(Event *event, aclrtEvent handle, Stream *stream)
{
    CapturePoint *point = shim_alloc(sizeof *point);
    if (!point)
        return OUT_OF_MEMORY;
    const aclError status =
        event->is_external ? capture_use(stream, handle, EVENT_RECORD) : ACL_SUCCESS;
    if (status != ACL_SUCCESS) {
        shim_free(point);
        return status;
    }
    *point = *capture_point(stream);
    forget_capture(event);
    event->captured = point;
    if (!event->is_external)
        forget_recording(event);
    return ACL_SUCCESS;
}

/* It draws no stream into a capture, but it does order two that are in the same one. */
static aclError capture_external_wait(const Event *event, aclrtEvent handle, Stream *stream)
{
    if (event->captured && event->captured->capture == capture_point(stream)->capture)
        TRY(capture_wait(stream, event->captured));
    return capture_use(stream, handle, EVENT_WAIT);
}

static aclError create_event(aclrtEvent *event, bool may_block, uint32_t flag)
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
    /* No other flag matters: every event here can both synchronise and time. */
    const bool is_external = flag & ACL_EVENT_EXTERNAL;
    *created = (Event){.may_block = may_block || is_external, .is_external = is_external};
    *event = handle;
    return ACL_SUCCESS;
}

aclError api_aclrtCreateEvent(aclrtEvent *event)
{
    return create_event(event, true, 0);
}

aclError api_aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag)
{
    return create_event(event, true, flag);
}

aclError api_aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flag)
{
    return create_event(event, false, flag);
}

aclError api_aclrtDestroyEvent(aclrtEvent event)
{
    Event *found = NULL;
    TRY(event_find(event, "event", &found));
    const bool frees_waiters = found->first_owed || (found->latest && !found->recorded);
    if (found->latest && !found->recorded)
        mark_reach(found->latest); /* nothing can record it any more */
    mark_release(found->latest);
    for (Mark *owed = found->first_owed, *next = NULL; owed; owed = next) {
        next = owed->next_owed;
        mark_reach(owed);
        mark_release(owed);
    }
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
        return record_in_capture(found, event, queue);
    Task *task = task_new(sizeof *task);
    Mark *spare = task ? mark_new() : NULL;
    if (!spare) {
        shim_free(task);
        return OUT_OF_MEMORY;
    }
    const bool was_owed = found->first_owed;
    record(found, task, queue->device, spare);
    const aclError status = queue_submit(queue, task);
    if (was_owed)
        queue_resume();
    return status;
}

aclError api_aclrtResetEvent(aclrtEvent event, aclrtStream stream)
{
    Event *found = NULL;
    Stream *queue = NULL;
    TRY(event_find(event, "event", &found));
    TRY(stream_find(stream, true, &queue));
    if (found->is_external && queue->capture)
        return capture_use(queue, event, EVENT_RESET);
    reset(found);
    return ACL_SUCCESS;
}

aclError api_aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)
{
    Event *found = NULL;
    Stream *queue = NULL;
    TRY(event_find(event, "event", &found));
    TRY(stream_find(stream, true, &queue));
    if (found->is_external && queue->capture)
        return capture_external_wait(found, event, queue);
    if (!found->is_external && capture_is_open(found->captured))
        return capture_wait(queue, found->captured);
    if (!found->is_external && !found->recorded && (!found->may_block || found->captured))
        return ACL_SUCCESS;
    if (queue->capture)
        return shim_fail(RULE_CAPTURE_DEPENDENCY,
                         "event was not recorded in the capture of stream.");
    Task *task = task_new(sizeof *task);
    Mark *spare = task && !found->latest ? mark_new() : NULL;
    if (!task || !(spare || found->latest)) {
        shim_free(task);
        return OUT_OF_MEMORY;
    }
    await(found, task, spare);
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

aclError api_aclrtEventGetTimestamp(aclrtEvent event, uint64_t *timestamp)
{
    REQUIRE(timestamp, RULE_RUNTIME_ARGUMENT);
    int64_t time = 0;
    TRY(time_of(event, "event", &time));
    *timestamp = (uint64_t)time / 1000;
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
