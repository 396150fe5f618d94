/* The caller's code in a stream's order: host functions, and callbacks for a subscribed thread. */
#include "api_ascendcl.h"
#include "runtime/capture.h"
#include "runtime/listener.h"

typedef struct {
    Task task;
    aclrtHostFunc function;
    void *argument;
} HostCall;

typedef struct Callback {
    struct Callback *next;
    uint64_t thread;
    aclrtCallback function;
    void *argument;
    Mark *due;  /* its stream has got this far */
    Mark *done; /* it has returned; null if the stream does not wait for that */
} Callback;

static Stream *subscribed; /* linked by next_subscribed */
static Callback *callbacks;
static Callback **callbacks_end = &callbacks;

static void run_host_call(Task *task, Attempt *attempt, Fault *fault)
{
    (void)attempt, (void)fault;
    const HostCall *call = (const HostCall *)task;
    call->function(call->argument);
}

/* It runs as early as it may under either schedule: the caller may be waiting for its effect. */
aclError api_aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc func, void *args)
{
    REQUIRE(func, RULE_RUNTIME_ARGUMENT);
    Stream *queue = NULL;
    TRY(stream_find(stream, true, &queue));
    HostCall *call = (HostCall *)task_new(sizeof *call);
    if (!call)
        return OUT_OF_MEMORY;
    call->task.run = run_host_call;
    call->task.calls_user = true;
    call->function = func;
    call->argument = args;
    return queue_submit(queue, &call->task);
}

aclError api_aclrtSubscribeReport(uint64_t threadId, aclrtStream stream)
{
    Stream *queue = NULL;
    TRY(stream_find(stream, false, &queue));
    if (queue->is_subscribed)
        return shim_fail(RULE_SUBSCRIBE_REPEATED, "Thread %" PRIu64 " is subscribed to stream.",
                         queue->subscriber);
    queue->is_subscribed = true;
    queue->subscriber = threadId;
    queue->next_subscribed = subscribed;
    subscribed = queue;
    lock_wake_waiters();
    return ACL_SUCCESS;
}

void stream_unsubscribe(Stream *stream)
{
    if (!stream->is_subscribed)
        return;
    Stream **link = &subscribed;
    while (*link != stream)
        link = &(*link)->next_subscribed;
    *link = stream->next_subscribed;
    stream->is_subscribed = false;
    lock_wake_waiters();
}

aclError api_aclrtUnSubscribeReport(uint64_t threadId, aclrtStream stream)
{
    Stream *queue = NULL;
    TRY(stream_find(stream, false, &queue));
    if (!queue->is_subscribed || queue->subscriber != threadId)
        return shim_fail(RULE_STREAM_UNSUBSCRIBED,
                         "Thread %" PRIu64 " is not subscribed to stream.", threadId);
    stream_unsubscribe(queue);
    return ACL_SUCCESS;
}

static void callback_free(Callback *callback)
{
    mark_release(callback->due);
    mark_release(callback->done);
    shim_free(callback);
}

/* A stream with a callback holds two tasks: one says that it is due, and one waits for it. */
static aclError enqueue_callback(Stream *stream, Callback *callback, bool blocks)
{
    callback->due = mark_new();
    callback->done = blocks ? mark_new() : NULL;
    Task *signal = task_new(sizeof *signal);
    Task *wait = blocks ? task_new(sizeof *wait) : NULL;
    if (!callback->due || !signal || (blocks && (!callback->done || !wait))) {
        shim_free(signal);
        shim_free(wait);
        callback_free(callback);
        return OUT_OF_MEMORY;
    }
    *callbacks_end = callback;
    callbacks_end = &callback->next;
    signal->signals = callback->due;
    signal->signals->references++;
    if (!blocks)
        return queue_submit(stream, signal);
    wait->awaits = callback->done;
    wait->awaits->references++;
    queue_push(stream, signal);
    return queue_submit(stream, wait);
}

aclError api_aclrtLaunchCallback(aclrtCallback fn, void *userData, aclrtCallbackBlockType blockType,
                                 aclrtStream stream)
{
    REQUIRE(fn, RULE_RUNTIME_ARGUMENT);
    if ((unsigned)blockType > ACL_CALLBACK_BLOCK)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "blockType is %d, expected 0 or 1.", blockType);
    Stream *queue = NULL;
    TRY(stream_find(stream, true, &queue));
    TRY(capture_refuse_stream(queue));
    if (!queue->is_subscribed)
        return shim_fail(RULE_STREAM_UNSUBSCRIBED, "No thread is subscribed to stream.");
    Callback *callback = shim_alloc(sizeof *callback);
    if (!callback)
        return OUT_OF_MEMORY;
    *callback = (Callback){.thread = queue->subscriber, .function = fn, .argument = userData};
    return enqueue_callback(queue, callback, blockType == ACL_CALLBACK_BLOCK);
}

static bool expects_callbacks(uint64_t thread)
{
    for (const Stream *stream = subscribed; stream; stream = stream->next_subscribed)
        if (stream->subscriber == thread)
            return true;
    for (const Callback *callback = callbacks; callback; callback = callback->next)
        if (callback->thread == thread)
            return true;
    return false;
}

/* Only its own thread removes a callback, so that one stays valid while the lock is let go. */
static Callback *take_due(uint64_t thread)
{
    Callback *found = callbacks;
    while (found && (found->thread != thread || !queue_drain_mark(found->due, WAIT_NOT_AT_ALL)))
        found = found->next;
    if (!found)
        return NULL;
    /* While this thread ran a stream, one that it had passed over may have come due. */
    Callback **link = &callbacks;
    while ((*link)->thread != thread || !(*link)->due->reached)
        link = &(*link)->next;
    found = *link;
    *link = found->next;
    if (!found->next)
        callbacks_end = link;
    return found;
}

static void finish(Callback *callback)
{
    shim_lock();
    if (callback->done)
        mark_reach(callback->done);
    callback_free(callback);
}

static void abandon(void *callback)
{
    finish(callback);
    call_abandon();
}

static void deliver(Callback *callback)
{
    ANNOUNCE(host_saw_mark, callback->due);
    shim_unlock();
    pthread_cleanup_push(abandon, callback);
    callback->function(callback->argument);
    pthread_cleanup_pop(false);
    finish(callback);
    queue_resume();
}

aclError api_aclrtProcessReport(int32_t timeout)
{
    TRY(timeout_check(timeout));
    const uint64_t thread = (uint64_t)pthread_self();
    const int64_t deadline = timeout < 0 ? NEVER : clock_now() + timeout * INT64_C(1000000);
    /* A thread usually starts before it is subscribed, so that is waited for too. */
    for (bool was_expecting = false;;) {
        const uint64_t changes = lock_change_count();
        Callback *callback = take_due(thread);
        if (callback) {
            deliver(callback);
            return ACL_SUCCESS;
        }
        const bool expects = expects_callbacks(thread);
        const bool late = clock_now() >= deadline;
        if (!expects && (late || was_expecting))
            return shim_fail(RULE_THREAD_UNSUBSCRIBED, "This thread is subscribed to no stream.");
        if (late)
            return shim_fail(RULE_CALLBACK_TIMEOUT, "No callback came due in %d ms.", timeout);
        was_expecting = expects;
        if (changes == lock_change_count())
            lock_wait(deadline);
    }
}
