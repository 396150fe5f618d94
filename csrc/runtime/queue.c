#include "runtime/queue.h"

#include "api_runtime.h"
#include "checks/checks.h"
#include "runtime/capture.h"
#include "runtime/settings.h"
#include "runtime/trace.h"

enum { QUEUE_DEPTH = 1024, DEFAULT_PATIENCE_SECONDS = 60 };

typedef enum {
    RAN,
    BUSY,    /* another thread is running a kernel, which will end */
    BLOCKED, /* on an event not yet recorded, or on the user's code */
} Progress;

static Stream *busy_streams; /* those with tasks; the list holds a reference to each */
static int busy_count;
static int64_t patience_seconds = DEFAULT_PATIENCE_SECONDS;

Mark *mark_new(void)
{
    Mark *mark = shim_alloc(sizeof *mark);
    if (mark)
        *mark = (Mark){.references = 1};
    return mark;
}

void mark_release(Mark *mark)
{
    if (!mark || --mark->references > 0)
        return;
    checks_mark_freed(mark);
    shim_free(mark);
}

void mark_reach(Mark *mark)
{
    mark->reached = true;
    mark->stream = NULL;
    mark->time = clock_now();
    lock_wake_waiters();
}

static void free_task(Task *task)
{
    shim_free(task);
}

void task_init(Task *task)
{
    task->origin = shim_call_origin();
    task->serial = call_serial();
    task->destroy = free_task;
}

Task *task_new(size_t size)
{
    Task *task = shim_alloc(size);
    if (task)
        task_init(memset(task, 0, size));
    return task;
}

void queue_push(Stream *stream, Task *task)
{
    task->next = NULL;
    task->ticket = ++stream->submitted;
    if (task->signals)
        task->signals->stream = stream;
    if (stream->head) {
        stream->tail->next = task;
    } else {
        stream->head = task;
        stream->references++;
        stream->next_busy = busy_streams;
        busy_streams = stream;
        busy_count++;
    }
    stream->tail = task;
    checks_task_queued(stream, task);
    lock_wake_waiters();
}

static void pop(Stream *stream)
{
    Task *task = stream->head;
    checks_task_ended(stream, task);
    stream->head = task->next;
    stream->finished = task->ticket;
    if (task->signals)
        mark_reach(task->signals);
    mark_release(task->signals);
    mark_release(task->awaits);
    task->destroy(task);
    lock_wake_waiters();
    if (stream->head)
        return;
    Stream **link = &busy_streams;
    while (*link != stream)
        link = &(*link)->next_busy;
    *link = stream->next_busy;
    busy_count--;
    stream_release(stream);
}

static void run_unlocked(Stream *stream, Task *task, Fault *fault)
{
    const bool is_watched = task->must_stay_finite && shim_settings()->nonfinite;
    stream->running = true;
    stream->runner = pthread_self();
    if (task->calls_user)
        checks_host_saw_stream(stream, task->ticket);
    task->calls_user ? lock_release() : work_begin();
    const bool was_finite = is_watched && checks_inputs_are_finite(task);
    task->run(task, fault);
    const Access *nonfinite =
        was_finite && fault->rule == RULE_NONE ? checks_find_nonfinite_output(task) : NULL;
    task->calls_user ? lock_acquire() : work_end();
    stream->running = false;
    if (nonfinite)
        checks_report_nonfinite(task, nonfinite);
}

static void run_head(Stream *stream)
{
    Task *task = stream->head;
    const int64_t start = task->run && shim_settings()->trace_file >= 0 ? clock_now() : 0;
    Fault fault;
    fault.rule = RULE_NONE;
    fault.message.chars[0] = '\0';
    if (task->prepare)
        task->prepare(task);
    if (task->injected_status)
        fault = (Fault){RULE_FAULT_INJECTED, {"ACLNN_SHIM_FAULTS asks for this failure."}};
    else if (task->stray)
        fault = (Fault){task->stray_rule, stray_text(task)};
    else if (task->run)
        run_unlocked(stream, task, &fault);
    if (fault.rule != RULE_NONE)
        device_raise(stream->device, task, &fault);
    if (start)
        trace_task(stream, task, start, &fault);
    pop(stream);
}

/* Runs the stream's next task, or the next one of the stream that it waits for. */
static Progress advance(Stream *stream)
{
    for (int hops = 0; stream && hops < busy_count; hops++) { /* more hops would be a cycle */
        const Task *task = stream->head;
        if (stream->running)
            return task->calls_user ? BLOCKED : BUSY;
        if (!task->awaits || task->awaits->reached) {
            run_head(stream);
            return RAN;
        }
        stream = task->awaits->stream;
    }
    return BLOCKED;
}

/* Waits for another thread, and returns false once the time is up. `deadline` starts as 0. */
static bool wait_for_progress(Progress progress, int32_t timeout, int64_t *deadline)
{
    if (progress == RAN)
        return true;
    if (progress == BUSY && timeout <= WAIT_NOT_AT_ALL) {
        lock_wait(NEVER);
        return true;
    }
    const int64_t now = clock_now();
    if (*deadline == 0 && timeout >= 0)
        *deadline = now + timeout * INT64_C(1000000);
    else if (*deadline == 0)
        *deadline = patience_seconds ? now + patience_seconds * 1000000000 : NEVER;
    if (now >= *deadline)
        return false;
    lock_wait(*deadline);
    return true;
}

bool queue_drain(Stream *stream, uint64_t ticket, int32_t timeout)
{
    int64_t deadline = 0;
    stream->references++;
    while (stream->finished < ticket && wait_for_progress(advance(stream), timeout, &deadline)) {
    }
    const bool done = stream->finished >= ticket;
    stream_release(stream);
    return done;
}

bool queue_drain_mark(Mark *mark, int32_t timeout)
{
    int64_t deadline = 0;
    mark->references++;
    while (!mark->reached && wait_for_progress(advance(mark->stream), timeout, &deadline)) {
    }
    const bool done = mark->reached;
    mark_release(mark);
    return done;
}

/* The last ticket of a stream that a drain needs, or 0. */
typedef uint64_t Selector(const Stream *stream, const void *context);

/* Visits the streams in order of id, because the list changes whenever the lock is let go. */
static bool drain_selected(Selector *select, const void *context, int32_t timeout)
{
    bool done = true;
    for (int32_t visited = -1;;) {
        Stream *next = NULL;
        for (Stream *stream = busy_streams; stream; stream = stream->next_busy)
            if (stream->id > visited && (!next || stream->id < next->id))
                next = stream;
        if (!next)
            return done;
        visited = next->id;
        done &= queue_drain(next, select(next, context), done ? timeout : WAIT_NOT_AT_ALL);
    }
}

static uint64_t select_device(const Stream *stream, const void *device)
{
    return !device || stream->device == device ? stream->submitted : 0;
}

bool queue_drain_device(const Device *device, int32_t timeout)
{
    return drain_selected(select_device, device, timeout);
}

bool queue_await(Stream *stream, int32_t timeout)
{
    const uint64_t ticket = stream->submitted;
    stream->references++;
    const bool done = queue_drain(stream, ticket, timeout);
    if (done)
        checks_host_saw_stream(stream, ticket);
    stream_release(stream);
    return done;
}

bool queue_await_mark(Mark *mark, int32_t timeout)
{
    mark->references++;
    const bool done = queue_drain_mark(mark, timeout);
    if (done)
        checks_host_saw_mark(mark);
    mark_release(mark);
    return done;
}

bool queue_await_device(const Device *device, int32_t timeout)
{
    const bool done = queue_drain_device(device, timeout);
    checks_host_saw_device(device);
    return done;
}

const Access *task_find_conflict(const Task *task, const Access *other, Overlap certainty)
{
    for (int i = 0; i < task->access_count; i++) {
        const Access *access = &task->accesses[i];
        if (((access->mode | other->mode) & ACCESS_WRITE) &&
            shim_footprints_overlap(&access->bytes, &other->bytes) >= certainty)
            return access;
    }
    return NULL;
}

static uint64_t select_conflicts(const Stream *stream, const void *access)
{
    uint64_t last = 0;
    for (const Task *task = stream->head; task; task = task->next)
        if (task_find_conflict(task, access, OVERLAP_UNKNOWN))
            last = task->ticket;
    return last;
}

/* A callback cannot wait for blocked work, which may be waiting for that very callback. */
static bool drain_conflicts(const Access *access)
{
    return drain_selected(select_conflicts, access,
                          call_is_in_callback() ? WAIT_NOT_AT_ALL : WAIT_DEFAULT);
}

aclError queue_drain_conflicts(const Access *access)
{
    if (drain_conflicts(access) || call_is_in_callback())
        return ACL_SUCCESS;
    return queue_fail_timeout(RULE_STREAM_TIMEOUT);
}

void queue_retire_memory(uintptr_t begin, uintptr_t end)
{
    if (!busy_streams)
        return;
    Access whole = {.mode = ACCESS_WRITE};
    footprint_of_range(&whole.bytes, (const void *)begin, end - begin);
    if (drain_conflicts(&whole))
        return;
    for (Stream *stream = busy_streams; stream; stream = stream->next_busy) {
        for (Task *task = stream->head; task; task = task->next) {
            if (task->stray || (task == stream->head && stream->running))
                continue;
            task->stray = task_find_conflict(task, &whole, OVERLAP_UNKNOWN);
            task->stray_rule = RULE_USE_AFTER_FREE;
        }
    }
}

static bool is_eager(void)
{
    return !shim_settings()->deferred || shim_settings()->launch_blocking;
}

void queue_resume(void)
{
    if (is_eager())
        queue_drain_device(NULL, WAIT_NOT_AT_ALL);
}

void queue_cancel(Stream *stream)
{
    for (Task *task = stream->running ? stream->head->next : stream->head; task;
         task = task->next) {
        task->run = NULL;
        task->stray = NULL;
        task->access_count = task->injected_status = 0;
        mark_release(task->awaits);
        task->awaits = NULL;
    }
    queue_drain(stream, stream->submitted, WAIT_NOT_AT_ALL);
}

aclError queue_schedule(Stream *stream, bool wait)
{
    const Device *device = stream->device;
    const bool unblocks = stream->tail->signals && stream->tail->signals->references > 2;
    const uint64_t ticket = stream->submitted;
    if (wait || is_eager())
        queue_drain(stream, ticket, WAIT_NOT_AT_ALL);
    else if (ticket - stream->finished > QUEUE_DEPTH)
        queue_drain(stream, ticket - QUEUE_DEPTH, WAIT_NOT_AT_ALL);
    if (unblocks)
        queue_resume();
    return shim_settings()->launch_blocking ? device_status(device) : ACL_SUCCESS;
}

aclError queue_submit(Stream *stream, Task *task, bool wait)
{
    if (stream->capture) {
        capture_add(stream, task);
        return ACL_SUCCESS;
    }
    queue_push(stream, task);
    return queue_schedule(stream, wait);
}

bool queue_awaits(const Mark *mark)
{
    for (const Stream *stream = busy_streams; stream && mark; stream = stream->next_busy)
        for (const Task *task = stream->head; task; task = task->next)
            if (task->awaits == mark && !mark->reached)
                return true;
    return false;
}

aclError queue_fail_timeout(Rule rule)
{
    return shim_fail(rule, "The work did not finish in time. A stream may be waiting for an event "
                           "that was never recorded, or for a callback that no thread runs.");
}

aclError timeout_check(int32_t timeout)
{
    if (timeout < WAIT_DEFAULT)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "timeout is %d, expected -1 or more.", timeout);
    return ACL_SUCCESS;
}

aclError api_aclrtSetOpWaitTimeout(uint32_t timeout)
{
    patience_seconds = timeout;
    return ACL_SUCCESS;
}

/* A kernel marked as running had not begun, or the fork would have waited for it. The user's
 * code may be half done, and is not run again. */
void queue_forget_other_threads(void)
{
    for (Stream *stream = busy_streams; stream; stream = stream->next_busy) {
        if (!stream->running || pthread_equal(stream->runner, pthread_self()))
            continue;
        stream->running = false;
        if (stream->head->calls_user)
            stream->head->run = NULL;
    }
}
