/* The lock, and keeping it usable across a fork. */
#include "runtime/call.h"

#include <pthread.h>

#include "checks/checks.h"
#include "runtime/settings.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static int waiter_count;
static uint64_t change_count;
static int work_count;
static int fork_count;
static _Thread_local Call *current_call;

void shim_call_begin(Call *call, const char *name, const void *site)
{
    static uint64_t serial;
    lock_acquire();
    Call **current = &current_call;
    *call =
        (Call){.origin = {name, site}, .outer = *current, .current = current, .serial = ++serial};
    *current = call;
    checks_call_began(name);
    call->is_traced = settings_load()->trace_file >= 0;
    if (call->is_traced)
        call->start = clock_now();
}

void shim_call_end(Call *call)
{
    lock_release();
    *call->current = call->outer;
}

Origin shim_call_origin(void)
{
    return current_call ? current_call->origin : (Origin){"exit", NULL};
}

const char *call_name(void)
{
    return shim_call_origin().name;
}

uint64_t call_serial(void)
{
    return current_call ? current_call->serial : 0;
}

bool call_is_in_callback(void)
{
    return current_call && current_call->outer;
}

void lock_acquire(void)
{
    pthread_mutex_lock(&lock);
}

bool lock_acquire_at_exit(void)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += 2;
    return pthread_mutex_timedlock(&lock, &until) == 0;
}

void lock_release(void)
{
    pthread_mutex_unlock(&lock);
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

void lock_wait(int64_t deadline)
{
    const struct timespec until = {deadline / 1000000000, deadline % 1000000000};
    waiter_count++;
    if (deadline == NEVER)
        pthread_cond_wait(&changed, &lock);
    else
        pthread_cond_timedwait(&changed, &lock, &until);
    waiter_count--;
}

int64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

void work_begin(void)
{
    while (fork_count > 0)
        lock_wait(NEVER);
    work_count++;
    lock_release();
}

void work_end(void)
{
    lock_acquire();
    work_count--;
    lock_wake_waiters();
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
    lock_acquire();
    fork_count++;
    while (work_count > 0)
        lock_wait(NEVER);
}

static void after_fork_in_parent(void)
{
    fork_count--;
    lock_wake_waiters();
    lock_release();
}

static void after_fork_in_child(void)
{
    fork_count = 0;
    waiter_count = 0;
    init_condition();
    queue_forget_other_threads();
    checks_forked();
    lock_release();
}

__attribute__((constructor)) static void on_load(void)
{
    init_condition();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
