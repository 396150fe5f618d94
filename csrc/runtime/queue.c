#include "runtime/queue.h"

#include "api_ascendcl.h"
#include "runtime/call_order.h"
#include "runtime/capture.h"
#include "runtime/conflicts.h"
#include "runtime/listener.h"
#include "runtime/ordering.h"
#include "runtime/run.h"
#include "runtime/semaphore.h"
#include "runtime/settings.h"
#include "runtime/task_group.h"

enum { QUEUE_DEPTH = 1024, DEFAULT_PATIENCE_SECONDS = 60 };

typedef enum {
    RAN,
    BUSY,    /* another thread is running a kernel, which will end */
    PARKED,  /* a task waits, and keeps its own time limit */
    BLOCKED, /* on an event not yet recorded, a value, the user's code or a wake-up */
} Progress;

static Interval *busy_streams; /* those with tasks; the set holds a reference to each */
static int busy_count;
static bool has_unparked; /* since the last queue_resume */
static int64_t patience_seconds = DEFAULT_PATIENCE_SECONDS;

Mark *mark_new(void)
{
    Mark *mark = shim_alloc(sizeof *mark + attachment_sizes.Mark);
    if (mark) {
        *mark = (Mark){.references = 1};
        memset(mark->attachments, 0, attachment_sizes.Mark);
    }
    return mark;
}

void mark_release(Mark *mark)
{
    if (!mark || --mark->references > 0)
        return;
    ANNOUNCE(mark_freed, mark);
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

static Stream *busy_from(uintptr_t id)
{
    Interval *found = interval_find(busy_streams, id, UINTPTR_MAX, NULL, NULL);
    return found ? CONTAINER_OF(found, Stream, busy) : NULL;
}

Stream *queue_next_busy(const Stream *previous)
{
    return busy_from(previous ? previous->busy.end : 0);
}

void queue_push(Stream *stream, Task *task)
{
    task->next = NULL;
    task->ticket = ++stream->submitted;
    task->stream = stream;
    if (task->calls_user || task->may_wait || task->is_untracked || task->learn_accesses)
        stream->due = task->ticket;
    if (task->signals)
        task->signals->stream = stream;
    if (stream->head) {
        stream->tail->next = task;
    } else {
        stream->head = task;
        stream->references++;
        stream->busy.begin = (uintptr_t)stream->id;
        stream->busy.end = stream->busy.begin + 1;
        interval_insert(&busy_streams, &stream->busy);
        busy_count++;
    }
    stream->tail = task;
    if (task->communicator)
        call_order_enter(task);
    conflicts_add(task);
    ordering_task_queued(stream, task);
    lock_wake_waiters();
}

static void pop(Stream *stream)
{
    Task *task = stream->head;
    if (task->order)
        call_order_leave(task);
    conflicts_remove(task);
    ordering_task_ended(stream, task);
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
    interval_remove(&busy_streams, &stream->busy);
    busy_count--;
    stream_release(stream);
}

void queue_unpark(Stream *stream)
{
    stream->was_woken |= stream->running;
    has_unparked |= stream->is_parked;
    stream->is_parked = false;
    lock_wake_waiters();
}

bool queue_unpark_all(void)
{
    for (Stream *stream = queue_next_busy(NULL); stream; stream = queue_next_busy(stream))
        queue_unpark(stream);
    return has_unparked;
}

/* If so, `by` becomes the stream that must go first, or null if there is none yet. */
static bool is_held_up(const Task *task, Stream **by)
{
    if (task->awaits && !task->awaits->reached)
        *by = task->awaits->stream;
    else if (task->order && task->order->first != task)
        *by = task->order->first->stream;
    else
        return semaphore_blocks(task, by);
    return true;
}

/* Runs the stream's next task, or the next one of the stream that it waits for. */
static Progress advance(Stream *stream, int32_t timeout)
{
    for (int hops = 0; stream && hops < busy_count; hops++) { /* more hops would be a cycle */
        const Task *task = stream->head;
        if (stream->running)
            return task->calls_user || pthread_equal(stream->runner, pthread_self()) ? BLOCKED
                                                                                     : BUSY;
        if (stream->is_parked) {
            if (task->order && timeout == WAIT_DEFAULT)
                task->order->waiter = call_thread();
            return stream->wake_at == NEVER ? BLOCKED : PARKED;
        }
        if (!is_held_up(task, &stream)) {
            if (run_head(stream))
                pop(stream);
            return RAN;
        }
    }
    return BLOCKED;
}

const Task *queue_parked_ahead(Stream *stream)
{
    for (int hops = 0; stream && !stream->running && hops < busy_count; hops++) {
        if (stream->is_parked)
            return stream->head;
        if (!is_held_up(stream->head, &stream))
            break;
    }
    return NULL;
}

/* What a task has woken runs in the same call, so that one thread needs no second. */
static bool resume_unparked(void)
{
    if (!has_unparked || call_thread()->is_resuming)
        return false;
    queue_resume();
    return true;
}

/* Waits for another thread, and returns false once the time is up. `deadline` starts as 0. */
static bool wait_for_progress(Progress progress, int32_t timeout, int64_t *deadline)
{
    if (resume_unparked() || progress == RAN)
        return true;
    if ((progress == BUSY && timeout <= WAIT_NOT_AT_ALL) ||
        (progress == PARKED && timeout == WAIT_DEFAULT)) {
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
    while (stream->finished < ticket &&
           wait_for_progress(advance(stream, timeout), timeout, &deadline)) {
    }
    const bool done = stream->finished >= ticket;
    stream_release(stream);
    return done;
}

bool queue_drain_mark(Mark *mark, int32_t timeout)
{
    int64_t deadline = 0;
    mark->references++;
    while (!mark->reached &&
           wait_for_progress(advance(mark->stream, timeout), timeout, &deadline)) {
    }
    const bool done = mark->reached;
    mark_release(mark);
    return done;
}

/* The last ticket of a stream that a drain needs, or 0. */
typedef uint64_t Selector(const Stream *stream, const void *context);

/* Goes by id, because the set changes whenever the lock is let go. */
static bool drain_selected(Selector *select, const void *context, int32_t timeout)
{
    bool done = true;
    uintptr_t next_id = 0;
    for (Stream *stream; (stream = busy_from(next_id));) {
        next_id = stream->busy.end;
        done &= queue_drain(stream, select(stream, context), done ? timeout : WAIT_NOT_AT_ALL);
    }
    return done;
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
        ANNOUNCE(host_saw_stream, stream, ticket);
    stream_release(stream);
    return done;
}

bool queue_await_mark(Mark *mark, int32_t timeout)
{
    mark->references++;
    const bool done = queue_drain_mark(mark, timeout);
    if (done)
        ANNOUNCE(host_saw_mark, mark);
    mark_release(mark);
    return done;
}

bool queue_await_device(const Device *device, int32_t timeout)
{
    const bool done = queue_drain_device(device, timeout);
    ANNOUNCE(host_saw_device, device);
    return done;
}

/* The last conflicting task of the first stream, from some id on, that has one. */
typedef struct {
    int64_t first_id;
    const Task *task;
} NextConflict;

static void prefer_task(Task *task, void *context)
{
    NextConflict *next = context;
    const Task *best = next->task;
    if (task->stream->id >= next->first_id &&
        (!best || task->stream->id < best->stream->id ||
         (task->stream == best->stream && task->ticket > best->ticket)))
        next->task = task;
}

/* A callback cannot wait for blocked work, which may be waiting for that very callback. */
static bool drain_conflicts(const Access *access)
{
    bool done = true;
    for (NextConflict next = {0}; busy_streams; next.task = NULL) {
        conflicts_visit(access, prefer_task, &next);
        if (!next.task)
            break;
        next.first_id = next.task->stream->id + INT64_C(1);
        done &= queue_drain(next.task->stream, next.task->ticket,
                            done && !call_is_in_callback() ? WAIT_DEFAULT : WAIT_NOT_AT_ALL);
    }
    return done;
}

aclError queue_drain_conflicts(const Access *access)
{
    if (drain_conflicts(access) || call_is_in_callback())
        return ACL_SUCCESS;
    return queue_fail_timeout(RULE_STREAM_TIMEOUT);
}

static void make_stray(Task *task, void *gone)
{
    const bool is_head = task == task->stream->head;
    if (task->stray || (is_head && task->stream->running))
        return;
    task->stray = task_find_conflict(task, gone, OVERLAP_UNKNOWN);
    task->stray_rule = RULE_USE_AFTER_FREE;
    task->strays_late = true;
    if (is_head)
        queue_unpark(task->stream);
}

void queue_retire_memory(uintptr_t begin, uintptr_t end)
{
    Access whole;
    whole.mode = ACCESS_WRITE;
    footprint_of_range(&whole.bytes, (const void *)begin, end - begin);
    if (!drain_conflicts(&whole))
        conflicts_visit(&whole, make_stray, &whole);
}

static bool is_eager(void)
{
    return !shim_settings_now()->deferred || shim_settings_now()->launch_blocking;
}

static uint64_t select_scheduled(const Stream *stream, const void *unused)
{
    (void)unused;
    const uint64_t overflow = stream->submitted > QUEUE_DEPTH ? stream->submitted - QUEUE_DEPTH : 0;
    return is_eager() ? stream->submitted : stream->due > overflow ? stream->due : overflow;
}

void queue_resume(void)
{
    Thread *thread = call_thread();
    const bool was_resuming = thread->is_resuming;
    thread->is_resuming = true;
    do {
        has_unparked = false;
        drain_selected(select_scheduled, NULL, WAIT_NOT_AT_ALL);
    } while (has_unparked);
    thread->is_resuming = was_resuming;
}

void queue_cancel(Stream *stream)
{
    for (Task *task = stream->running ? stream->head->next : stream->head; task;
         task = task->next) {
        task->run = NULL;
        task->prepare = NULL;
        task->stray = NULL;
        task->access_count = task->injected_status = 0;
        mark_release(task->awaits);
        task->awaits = NULL;
    }
    queue_unpark(stream);
    queue_drain(stream, stream->submitted, WAIT_NOT_AT_ALL);
}

aclError queue_schedule(Stream *stream)
{
    const Device *device = stream->device;
    const bool unblocks = stream->tail->signals && stream->tail->signals->references > 2;
    queue_drain(stream, select_scheduled(stream, NULL), WAIT_NOT_AT_ALL);
    if (unblocks)
        queue_resume();
    return shim_settings_now()->launch_blocking ? device_status(device) : ACL_SUCCESS;
}

aclError queue_submit(Stream *stream, Task *task)
{
    if (stream->capture) {
        capture_add(stream, task);
        return ACL_SUCCESS;
    }
    if (stream->update && task->run) {
        task_update_add(stream->update, task);
        return ACL_SUCCESS;
    }
    queue_push(stream, task);
    return queue_schedule(stream);
}

bool queue_awaits(const Mark *mark)
{
    for (const Stream *stream = queue_next_busy(NULL); stream && mark;
         stream = queue_next_busy(stream))
        for (const Task *task = stream->head; task; task = task->next)
            if (task->awaits == mark && !mark->reached)
                return true;
    return false;
}

aclError queue_fail_timeout(Rule rule)
{
    return shim_fail(rule,
                     "The work did not finish in time. A stream may be waiting for an event "
                     "that was never recorded, a value that was never written, a callback that no "
                     "thread runs, or a wake-up.");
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

/* A kernel marked as running had not begun, or the fork would have waited for it. The user's code
 * may be half done, and what a task waits for is the parent's: neither is run again. */
void queue_forget_other_threads(void)
{
    for (Stream *stream = queue_next_busy(NULL); stream; stream = queue_next_busy(stream)) {
        if (stream->running && pthread_equal(stream->runner, pthread_self()))
            continue;
        if ((stream->running && stream->head->calls_user) || stream->attempt.count > 0)
            stream->head->run = NULL;
        stream->running = stream->is_parked = false;
    }
}
