/* The lock, and keeping it usable across a fork, a cancellation and an exit. */
#include "runtime/call.h"

#include <pthread.h>
#include <unistd.h>

#include "runtime/finding.h"
#include "runtime/inject.h"
#include "runtime/listener.h"
#include "runtime/progress.h"
#include "runtime/protection.h"
#include "runtime/settings.h"
#include "runtime/stack.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static int waiter_count;
static uint64_t change_count;
static int work_count;
static int fork_count;
static bool is_forked;
static _Thread_local Thread this_thread;

__attribute__((noinline)) static void begin_to_observe(Call *call)
{
    origin_record(call);
    call->is_traced = shim_settings_now()->is_traced;
    if (call->is_traced)
        call->start = clock_now();
}

void shim_call_begin(Call *call, const ApiFunction *function, const void *site)
{
    static uint64_t serial;
    shim_lock();
    Thread *thread = &this_thread;
    *call = (Call){.origin = {function->name, site},
                   .function = function,
                   .outer = thread->call,
                   .thread = thread,
                   .serial = ++serial};
    thread->call = call;
    const Settings *settings = settings_load();
    if (settings->is_traced || settings->checks == CHECKS_STRICT ||
        (function->traits & API_ALLOCATES) || process_has_python())
        begin_to_observe(call);
}

void shim_call_end(Call *call, int status)
{
    ANNOUNCE(call_ended, call, status);
    shim_unlock();
    call->thread->call = call->outer;
}

void call_abandon(void)
{
    this_thread.call = NULL;
    lock_wake_waiters();
    shim_unlock();
}

Thread *call_thread(void)
{
    return &this_thread;
}

Origin shim_call_origin(void)
{
    return this_thread.call ? this_thread.call->origin : (Origin){"exit", NULL};
}

int64_t shim_call_age(const Call *call)
{
    return clock_now() - call->start;
}

const char *call_name(void)
{
    return shim_call_origin().name;
}

uint64_t call_serial(void)
{
    return this_thread.call ? this_thread.call->serial : 0;
}

bool call_is_in_callback(void)
{
    return this_thread.call && this_thread.call->outer;
}

void shim_lock(void)
{
    pthread_mutex_lock(&lock);
}

void shim_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* glibc keeps the owner of every mutex, which saves each call the time to. */
bool lock_is_mine(void)
{
    return __atomic_load_n(&lock.__data.__owner, __ATOMIC_RELAXED) == kernel_thread_id();
}

uint64_t lock_change_count(void)
{
    return change_count;
}

void lock_wake_waiters(void)
{
    change_count++;
    if (waiter_count > 0)
        pthread_cond_broadcast(&changed);
}

static void wait_for_change(int64_t deadline)
{
    const struct timespec until = {deadline / 1000000000, deadline % 1000000000};
    waiter_count++;
    if (deadline == NEVER)
        pthread_cond_wait(&changed, &lock);
    else
        pthread_cond_timedwait(&changed, &lock, &until);
    waiter_count--;
}

static void abandon_wait(void *unused)
{
    (void)unused;
    waiter_count--;
    call_abandon();
}

void lock_wait(int64_t deadline)
{
    pthread_cleanup_push(abandon_wait, NULL);
    wait_for_change(deadline);
    pthread_cleanup_pop(false);
}

int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

enum { PAGES_WERE_CLOSED = 1 << 8 }; /* beside the cancel state */

int work_begin(void)
{
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    while (fork_count > 0)
        wait_for_change(NEVER);
    work_count++;
    shim_unlock();
    return cancel_state | (keyed_pages_open() ? PAGES_WERE_CLOSED : 0);
}

void work_end(int state)
{
    if (state & PAGES_WERE_CLOSED)
        keyed_pages_close();
    shim_lock();
    work_count--;
    lock_wake_waiters();
    pthread_setcancelstate(state & ~PAGES_WERE_CLOSED, &state);
}

static void init_condition(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&changed, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* The child inherits no thread to finish a half-run kernel, so let those finish first. */
static void before_fork(void)
{
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    shim_lock();
    fork_count++;
    while (work_count > 0)
        wait_for_change(NEVER);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

static void after_fork_in_parent(void)
{
    fork_count--;
    lock_wake_waiters();
    shim_unlock();
}

static void after_fork_in_child(void)
{
    fork_count = 0;
    waiter_count = 0;
    init_condition();
    queue_forget_other_threads();
    progress_forget();
    is_forked = true; /* what it inherits is its parent's to report */
    findings_clear();
    shim_unlock();
}

__attribute__((constructor)) static void on_load(void)
{
    init_condition();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* It runs after the exit handlers and destructors of the program, which may release things. */
__attribute__((destructor)) static void on_unload(void)
{
    struct timespec until; /* exit may have been called with the lock held */
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += 2;
    if (pthread_mutex_timedlock(&lock, &until) != 0)
        return;
    if (!is_forked) {
        ANNOUNCE(exiting, );
        inject_print_unused();
    }
    findings_print_summary();
    shim_unlock();
}
