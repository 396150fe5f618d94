/* Our own thread pool: OpenMP hangs in a forked child, and shares its settings with the host. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "common/float_mode.h"
#include "executor/job.h"

typedef struct {
    const Job *job;
    RangeWork *work;
    int64_t count;
    int64_t grain;
    _Atomic int64_t next;
} Batch;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    pthread_cond_t finished;
    int size;
    Batch *batch;
    /* These change under the lock, and are atomic so that a waiter can poll without it. */
    _Atomic int seats; /* how many more workers the batch wants */
    _Atomic int working;
} Pool;

#define EMPTY_POOL                                                                                 \
    {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, NULL, 0, 0}

static Pool pool = EMPTY_POOL;

/* Waking a thread takes as long as a small launch, so a waiter polls briefly before it sleeps. */
static void poll_until(const _Atomic int *count, bool is_zero)
{
    enum { POLLS = 400 };
    for (int i = 0; i < POLLS && (*count == 0) != is_zero; i++)
        sched_yield();
}

/* Long pieces first, which keep each thread in memory of its own, and short ones to end level. */
static void take_pieces(Batch *batch)
{
    const int64_t shares = 4 * (int64_t)batch->job->threads;
    for (;;) {
        const int64_t grains = (batch->count - batch->next) / shares / batch->grain;
        const int64_t length = max_i64(grains, 1) * batch->grain;
        const int64_t begin = atomic_fetch_add(&batch->next, length);
        if (begin >= batch->count)
            return;
        batch->work(batch->job, begin, min_i64(begin + length, batch->count));
    }
}

static void *serve(void *unused)
{
    (void)float_mode_enter();
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        while (pool.seats == 0)
            pthread_cond_wait(&pool.posted, &pool.lock);
        Batch *batch = pool.batch;
        pool.seats--;
        pool.working++;
        pthread_mutex_unlock(&pool.lock);
        take_pieces(batch);
        pthread_mutex_lock(&pool.lock);
        if (--pool.working == 0)
            pthread_cond_signal(&pool.finished);
        pthread_mutex_unlock(&pool.lock);
        poll_until(&pool.seats, false);
        pthread_mutex_lock(&pool.lock);
    }
    return unused;
}

/* If the system refuses a thread, the caller simply does more of the work. */
static void grow(int size)
{
    for (pthread_t thread; pool.size < size && shim_thread_start(&thread, serve, NULL); pool.size++)
        pthread_detach(thread);
}

/* Returns false if another launch has the pool. */
static bool post(Batch *batch, int helpers)
{
    pthread_mutex_lock(&pool.lock);
    const bool is_free = !pool.batch;
    if (is_free) {
        if (pool.size < helpers)
            grow(helpers);
        pool.batch = batch;
        pool.seats = helpers;
    }
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; is_free && i < helpers; i++)
        pthread_cond_signal(&pool.posted);
    return is_free;
}

void parallel_for(const Job *job, int64_t count, int64_t grain, RangeWork *work)
{
    Batch batch = {.job = job, .work = work, .count = count, .grain = grain};
    if (job->threads == 1 || count < 2 * grain ||
        !post(&batch, (int)min_i64(job->threads, count / grain) - 1)) {
        work(job, 0, count);
        return;
    }
    take_pieces(&batch);
    poll_until(&pool.working, true);
    pthread_mutex_lock(&pool.lock);
    pool.seats = 0;
    while (pool.working > 0)
        pthread_cond_wait(&pool.finished, &pool.lock);
    pool.batch = NULL;
    pthread_mutex_unlock(&pool.lock);
}

/* A fork waits for running kernels, so the child only has to forget the idle workers. */
static void reset_in_child(void)
{
    pool = (Pool)EMPTY_POOL;
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}
