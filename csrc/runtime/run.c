#include "runtime/run.h"

#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/progress.h"
#include "runtime/settings.h"
#include "runtime/trace.h"

typedef struct {
    Stream *stream;
    Task *task;
    Fault fault;
} Run;

static void *run_kernels(void *context)
{
    Run *run = context;
    Attempt *attempt = &run->stream->attempt;
    if (run->task->watches_values && attempt->count == 0)
        ANNOUNCE(inputs_ready, run->stream, run->task);
    run->task->run(run->task, attempt, &run->fault);
    if (run->task->watches_values && !attempt->is_unfinished && run->fault.rule == RULE_NONE)
        ANNOUNCE(outputs_ready, run->stream, run->task);
    return NULL;
}

/* Code that was cancelled half way is not run again. */
static void abandon(void *context)
{
    const Run *run = context;
    shim_lock();
    run->task->run = NULL;
    run->stream->running = false;
    call_abandon();
}

__attribute__((noinline)) static void run_user_code(Run *run)
{
    ANNOUNCE(host_saw_stream, run->stream, run->task->ticket);
    shim_unlock();
    pthread_cleanup_push(abandon, run);
    run->task->run(run->task, &run->stream->attempt, &run->fault);
    pthread_cleanup_pop(false);
    shim_lock();
}

static void run_work(Run *run)
{
    Thread *thread = call_thread();
    const bool is_announced = run->task->uses_pinned || run->task->has_user_kernel;
    if (is_announced)
        ANNOUNCE(task_starting, run->task);
    const int state = work_begin();
    if (run->task->is_copy)
        run_kernels(run);
    else if (!run_on_large_stack(&thread->stack, run_kernels, run))
        run->fault = (Fault){.rule = RULE_HOST_MEMORY,
                             .message = {"This thread's stack is small, and no other can start."}};
    work_end(state);
    if (is_announced)
        ANNOUNCE(task_stopped, run->task);
    if (run->task->watches_values)
        ANNOUNCE(values_watched, run->stream, run->task);
}

static void attempt_task(Run *run)
{
    Stream *stream = run->stream;
    stream->running = true;
    stream->runner = pthread_self();
    stream->was_woken = false;
    stream->attempt.wakes_others = false;
    stream->attempt.fd = stream->attempt.wait_ms = -1;
    run->task->calls_user ? run_user_code(run) : run_work(run);
    stream->running = false;
    if (run->task->learn_accesses)
        run->task->learn_accesses(run->task);
    if (stream->attempt.wakes_others)
        queue_unpark_all();
}

/* A wake-up that came while it ran may be the very one that it waits for. */
static bool park(Run *run)
{
    Stream *stream = run->stream;
    const Attempt *attempt = &stream->attempt;
    stream->attempt.count++;
    stream->due = stream->due > run->task->ticket ? stream->due : run->task->ticket;
    stream->wake_at =
        attempt->wait_ms < 0 ? NEVER : clock_now() + attempt->wait_ms * INT64_C(1000000);
    stream->is_parked = !stream->was_woken;
    lock_wake_waiters();
    if (!stream->is_parked || (attempt->fd < 0 && attempt->wait_ms < 0) || progress_poke())
        return true;
    stream->is_parked = false;
    run->fault = (Fault){.rule = RULE_HOST_MEMORY,
                         .message = {"It must wait, and the progress thread cannot start."}};
    return false;
}

bool run_head(Stream *stream)
{
    Run run;
    run.stream = stream;
    run.fault.rule = RULE_NONE;
    run.fault.is_reported = false;
    run.fault.message.chars[0] = '\0';
    Task *task = run.task = stream->head;
    if (stream->attempt.count == 0) {
        stream->started = task->run && shim_settings_now()->is_traced ? clock_now() : 0;
        if (task->prepare)
            task->prepare(task);
    }
    stream->attempt.is_unfinished = false;
    if (task->injected_status)
        run.fault = (Fault){.rule = RULE_FAULT_INJECTED,
                            .message = {"ACLNN_SHIM_FAULTS asks for this failure."}};
    else if (task->stray)
        run.fault = (Fault){.rule = task->stray_rule, .message = stray_text(task)};
    else if (task->run)
        attempt_task(&run);
    if (stream->attempt.is_unfinished && run.fault.rule == RULE_NONE && park(&run))
        return false;
    if (rule_is_advisory(run.fault.rule)) { /* a last step saw values that a device gets wrong */
        shim_report((Finding){.rule = run.fault.rule, .call = task->origin}, "%s",
                    run.fault.message.chars);
        run.fault.rule = RULE_NONE;
    }
    if (run.fault.rule != RULE_NONE) {
        device_raise(stream->device, task, &run.fault);
        ANNOUNCE(task_faulted, task, &run.fault);
    }
    if (stream->started)
        trace_task(stream, task, stream->started, &run.fault);
    stream->attempt.count = stream->attempt.retries = 0;
    stream->attempt.position = 0;
    return true;
}
