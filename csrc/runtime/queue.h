/* Streams as queues. No thread serves them: whoever needs a result runs the tasks before it. */
#pragma once

#include <pthread.h>

#include "checks/lane.h"
#include "runtime/device.h"
#include "runtime/task.h"

typedef struct Capture Capture;

struct Stream {
    int references;
    int32_t id;
    Device *device;
    aclrtContext context;
    Task *head;
    Task *tail;
    uint64_t submitted; /* the ticket of the last task handed in */
    uint64_t finished;  /* and of the last that ended */
    bool running;
    pthread_t runner;
    Stream *next_busy;
    Capture *capture;
    bool is_subscribed;
    uint64_t subscriber; /* the thread that runs its callbacks */
    Stream *next_subscribed;
    Lane lane;
};

/* A moment that streams and the host can wait for: one recording of an event. */
struct Mark {
    int references;
    bool reached;
    Stream *stream; /* where its task is queued; null before that and after */
    int64_t time;
    Stamp stamp;
};

/* How long to wait for a stream that only another thread can unblock. Positive: milliseconds. */
enum { WAIT_DEFAULT = -1, WAIT_NOT_AT_ALL = 0 };

Stream *stream_new(Device *device, aclrtContext context);
void stream_release(Stream *stream);
void stream_unsubscribe(Stream *stream);
/* Resolves a handle, the null stream included. With `to_submit`, it must be of this context. */
aclError stream_find(aclrtStream handle, bool to_submit, Stream **stream);

Mark *mark_new(void);
void mark_release(Mark *mark);
void mark_reach(Mark *mark);
/* For a zeroed task from shim_alloc. Until it is submitted, shim_free frees it. */
void task_init(Task *task);
/* Both of those, for a struct of `size` bytes that starts with a task. */
Task *task_new(size_t size);
/* An access that overlaps the other at least so surely, if one of the two is a write. */
const Access *task_find_conflict(const Task *task, const Access *other, Overlap certainty);

void queue_push(Stream *stream, Task *task);
/* Runs what the schedule says to, or with `wait` all that can run. The lock may be let go
 * meanwhile, as in each function below. */
aclError queue_schedule(Stream *stream, bool wait);
/* Both of these, unless the stream is being captured. */
aclError queue_submit(Stream *stream, Task *task, bool wait);
/* Each of these returns false if the work is still pending when the time is up. */
bool queue_drain(Stream *stream, uint64_t ticket, int32_t timeout);
bool queue_drain_mark(Mark *mark, int32_t timeout);
bool queue_drain_device(const Device *device, int32_t timeout);
/* The same three for a caller who asked for it, and may count on it from then on. */
bool queue_await(Stream *stream, int32_t timeout);
bool queue_await_mark(Mark *mark, int32_t timeout);
bool queue_await_device(const Device *device, int32_t timeout);
/* Finishes the queued tasks that conflict with an access by the host. */
aclError queue_drain_conflicts(const Access *access);
/* Finishes the tasks that touch memory about to go away. One that cannot run will fault. */
void queue_retire_memory(uintptr_t begin, uintptr_t end);
/* Drops every task that has not started. */
void queue_cancel(Stream *stream);
/* Under the eager schedule, runs whatever is no longer blocked. */
void queue_resume(void);
bool queue_awaits(const Mark *mark);
aclError queue_fail_timeout(Rule rule);
aclError timeout_check(int32_t timeout);

void queue_forget_other_threads(void);
