#include "runtime/capture.h"

#include "api_ascendcl.h"
#include "runtime/listener.h"
#include "runtime/task_group.h"

typedef struct {
    Stream *stream;
    Task *last;
    CapturePoint now;
} Member;

struct Capture {
    Capture *next;
    uint64_t serial;
    aclmdlRICaptureMode mode;
    pthread_t thread;
    Graph *graph;
    aclmdlRI handle; /* opened at the start, so that ending cannot run out of memory */
    int member_count;
    Member members[MAX_CAPTURED_STREAMS]; /* the first began it */
};

static Capture *open_captures;
static _Thread_local aclmdlRICaptureMode thread_mode;

static int index_of(const Stream *stream)
{
    int index = 0;
    while (stream->capture->members[index].stream != stream)
        index++;
    return index;
}

static void join(Capture *capture, Stream *stream)
{
    capture->members[capture->member_count++] =
        (Member){.stream = stream, .now.capture = capture->serial};
    stream->capture = capture;
    stream->references++;
}

static aclError check_mode(aclmdlRICaptureMode mode)
{
    if ((unsigned)mode > ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "mode is %d, expected 0 to 2.", (int)mode);
    return ACL_SUCCESS;
}

aclError api_aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode)
{
    static uint64_t serial;
    if (!stream)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "A capture cannot begin on the null stream.");
    Stream *first = NULL;
    TRY(stream_find(stream, true, &first));
    TRY(check_mode(mode));
    TRY(capture_refuse_stream(first));
    TRY(device_check_streams(first->device));
    Capture *capture = shim_alloc(sizeof *capture);
    Graph *graph = capture ? shim_alloc(sizeof *graph) : NULL;
    aclmdlRI handle = graph ? shim_handle_open(HANDLE_GRAPH, graph) : NULL;
    if (!handle) {
        shim_free(graph);
        shim_free(capture);
        return OUT_OF_MEMORY;
    }
    *graph = (Graph){.references = 1, .device = first->device, .capturing = first};
    *capture = (Capture){.next = open_captures,
                         .serial = ++serial,
                         .mode = mode,
                         .thread = pthread_self(),
                         .graph = graph,
                         .handle = handle};
    open_captures = capture;
    first->device->streams++;
    join(capture, first);
    return ACL_SUCCESS;
}

aclError api_aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus *status,
                                    aclmdlRI *modelRI)
{
    REQUIRE(status, RULE_RUNTIME_ARGUMENT);
    Stream *found = NULL;
    TRY(stream_find(stream, false, &found));
    const Capture *capture = found->capture;
    *status = capture ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
    if (modelRI)
        *modelRI = capture ? capture->handle : NULL;
    return ACL_SUCCESS;
}

static aclError check_finished(const Capture *capture)
{
    for (int i = 0; i < capture->member_count; i++)
        if (capture->members[i].stream->group)
            return shim_fail(RULE_TASK_GROUP, "Stream %d has a task group that never ended.",
                             capture->members[i].stream->id);
    for (int i = 1; i < capture->member_count; i++) {
        const Member *member = &capture->members[i];
        if (member->last && member->last->ticket > capture->members[0].now.after[i])
            return shim_fail(
                RULE_CAPTURE_UNJOINED, "Stream %d captured %s, and stream %d never waited for it.",
                member->stream->id, member->last->origin.name, capture->members[0].stream->id);
    }
    return ACL_SUCCESS;
}

static void close_capture(Capture *capture)
{
    Capture **link = &open_captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    for (int i = 0; i < capture->member_count; i++) {
        capture->members[i].stream->capture = NULL;
        capture->members[i].stream->group = NULL;
        stream_release(capture->members[i].stream);
    }
    shim_free(capture);
}

aclError api_aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI *modelRI)
{
    REQUIRE(modelRI, RULE_RUNTIME_ARGUMENT);
    *modelRI = NULL;
    Stream *first = NULL;
    TRY(stream_find(stream, false, &first));
    Capture *capture = first->capture;
    if (!capture || capture->members[0].stream != first)
        return shim_fail(RULE_CAPTURE_MISSING, "No open capture began on stream.");
    const aclError status = check_finished(capture);
    capture->graph->capturing = NULL;
    if (status == ACL_SUCCESS)
        *modelRI = capture->handle;
    else
        api_aclmdlRIDestroy(capture->handle);
    close_capture(capture);
    return status;
}

Graph *capture_graph(const Stream *stream)
{
    return stream->capture->graph;
}

void capture_add(Stream *stream, Task *task)
{
    const int index = index_of(stream);
    Member *member = &stream->capture->members[index];
    Graph *graph = stream->capture->graph;
    for (int i = 0; i < stream->capture->member_count; i++) {
        const Member *other = &stream->capture->members[i];
        for (const Task *earlier = other->last; earlier && earlier->ticket > member->now.after[i];
             earlier = earlier->previous)
            ANNOUNCE(captured_unordered, task, earlier, other->stream);
    }
    if (stream->group)
        task_group_add(stream->group, task);
    graph_append(graph, task);
    task->previous = member->last;
    task->ticket = member->now.after[index] = graph->count;
    member->last = task;
}

const CapturePoint *capture_point(const Stream *stream)
{
    return &stream->capture->members[index_of(stream)].now;
}

static Capture *capture_of(const CapturePoint *point)
{
    Capture *capture = open_captures;
    while (capture && capture->serial != point->capture)
        capture = capture->next;
    return capture;
}

bool capture_is_open(const CapturePoint *point)
{
    return point && capture_of(point);
}

aclError capture_wait(Stream *stream, const CapturePoint *point)
{
    Capture *capture = capture_of(point);
    if ((stream->capture && stream->capture != capture) || stream->device != capture->graph->device)
        return shim_fail(RULE_CAPTURE_DEPENDENCY,
                         "event was recorded in another capture, or in one of another device.");
    if (!stream->capture && capture->member_count == MAX_CAPTURED_STREAMS)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "The capture has %d streams, which is the limit.",
                         MAX_CAPTURED_STREAMS);
    if (!stream->capture)
        join(capture, stream);
    CapturePoint *now = &capture->members[index_of(stream)].now;
    for (int i = 0; i < capture->member_count; i++)
        if (now->after[i] < point->after[i])
            now->after[i] = point->after[i];
    return ACL_SUCCESS;
}

void capture_wait_for_all(Stream *stream)
{
    Capture *capture = stream->capture;
    CapturePoint *now = &capture->members[index_of(stream)].now;
    for (int i = 0; i < capture->member_count; i++)
        now->after[i] = capture->members[i].now.after[i];
}

aclError capture_refuse_stream(const Stream *stream)
{
    if (stream->capture)
        return shim_fail(RULE_STREAM_CAPTURED, "Stream %d is being captured.", stream->id);
    if (stream->update)
        return shim_fail(RULE_TASK_GROUP, "Stream %d has an update of a task group open.",
                         stream->id);
    return ACL_SUCCESS;
}

aclError capture_refuse_device(const Device *device)
{
    for (const Capture *capture = open_captures; capture; capture = capture->next)
        if (capture->graph->device == device)
            return capture_refuse_stream(capture->members[0].stream);
    return ACL_SUCCESS;
}

static bool binds_this_thread(const Capture *capture)
{
    if (thread_mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED ||
        capture->mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
        return false;
    return pthread_equal(capture->thread, pthread_self()) ||
           (capture->mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL &&
            thread_mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
}

aclError capture_refuse_blocking_call(void)
{
    for (const Capture *capture = open_captures; capture; capture = capture->next)
        if (binds_this_thread(capture))
            return shim_fail(RULE_CAPTURE_BLOCKING_COPY,
                             "A blocking call cannot be made while stream %d is being captured.",
                             capture->members[0].stream->id);
    return ACL_SUCCESS;
}

aclError api_aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode *mode)
{
    REQUIRE(mode, RULE_RUNTIME_ARGUMENT);
    TRY(check_mode(*mode));
    const aclmdlRICaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return ACL_SUCCESS;
}
