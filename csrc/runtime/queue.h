/* Streams as queues. No thread serves them: whoever needs a result runs the tasks before it. Only
 * a task that waits for something outside needs the progress thread. */
#pragma once

#include <pthread.h>

#include "runtime/device.h"
#include "runtime/task.h"

typedef struct Capture Capture;
typedef struct TaskGroup TaskGroup;
typedef struct TaskUpdate TaskUpdate;

struct Stream {
    int references;
    int32_t id;
    Device *device;
    aclrtContext context;
    Task *head;
    Task *tail;
    uint64_t submitted; /* the ticket of the last task submitted */
    uint64_t finished;  /* and of the last that ended */
    uint64_t due;       /* and of the last that runs as early as it may under either schedule */
    Interval busy;      /* its id, among the streams that have tasks */

    /* Of the task at its head. */
    bool running;
    pthread_t runner;
    int64_t started; /* if it is traced */
    Attempt attempt;
    bool is_parked;
    bool was_woken; /* while it ran */
    int64_t wake_at;

    Task *stalled_at; /* see ordering.h */
    Stream *next_stalled;
    Capture *capture;
    TaskGroup *group; /* each of these two while it is open */
    TaskUpdate *update;
    bool is_subscribed;
    uint64_t subscriber; /* the thread that runs its callbacks */
    Stream *next_subscribed;
    uint64_t attachments[]; /* the listeners' */
};

/* Whether its work goes into a graph, and does not run. */
static inline bool stream_feeds_graph(const Stream *stream)
{
    return stream->capture || stream->update;
}

/* A moment that streams and the host can wait for: one recording of an event. */
struct Mark {
    int references;
    bool reached;
    Stream *stream; /* where its task is queued; null before that and after */
    int64_t time;
    bool is_ordered; /* all that it comes after is known */
    Mark *next_owed; /* for event.c */
    uint64_t attachments[];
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

void queue_push(Stream *stream, Task *task);
/* Runs what the schedule says to. The lock may be let go
 * meanwhile, as in each function below. */
aclError queue_schedule(Stream *stream);
/* Both of these, unless the task goes into a graph. */
aclError queue_submit(Stream *stream, Task *task);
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
/* Runs whatever the schedule says to and is no longer blocked. */
void queue_resume(void);
bool queue_awaits(const Mark *mark);
aclError queue_fail_timeout(Rule rule);
aclError timeout_check(int32_t timeout);

/* The streams that have tasks, by id. Null starts and ends the round. */
Stream *queue_next_busy(const Stream *previous);
/* The parked task that holds up a busy stream, on it or on one that it waits for; or null. */
const Task *queue_parked_ahead(Stream *stream);
/* Lets a parked task be tried again. The second returns whether there was any. */
void queue_unpark(Stream *stream);
bool queue_unpark_all(void);

void queue_forget_other_threads(void);
