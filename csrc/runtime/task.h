/* A unit of work on a stream, and how an operator library hands one in. */
#pragma once

#include "runtime/binding.h"
#include "runtime/call.h"

typedef struct Block Block;

/* Where the caller says that memory is. Only a copy can name the host. */
typedef enum { ON_DEVICE, ON_HOST, ON_EITHER } Residence;

typedef struct {
    const char *name; /* the argument */
    AccessMode mode;
    Residence residence;
    const void *base; /* the pointer that the caller gave */
    aclDataType dtype;
    bool is_output;  /* a read of it sees what the task itself wrote */
    bool is_updated; /* its argument is changed in place */
    Block *block;    /* where it lies, or null; good only until the lock is let go */
    Footprint bytes;
} Access;

static inline bool access_is_input(const Access *access)
{
    return (access->mode & ACCESS_READ) && !access->is_output;
}

/* Why a task failed while it ran. The device keeps the first one until it is reset. */
typedef struct {
    Rule rule;
    Text message;
    bool is_reported; /* as a finding of its own rule */
} Fault;

typedef struct Task Task;
typedef struct CallOrder CallOrder;
typedef struct Mark Mark;
typedef struct Stream Stream;
typedef struct TaskIndex TaskIndex;

/* One try at a task. One that is unfinished is parked, and holds up its stream. It is tried again
 * when its descriptor is readable, when its time is up or after a wake-up, and perhaps sooner. */
typedef struct {
    uint64_t count; /* of the earlier tries */
    int position; /* these two are the task's own: 0 at first, and kept from one try to the next */
    uint64_t retries;
    bool is_unfinished;
    bool wakes_others; /* parked tasks may be waiting for what it did */
    int fd;            /* these two are -1 for none */
    int32_t wait_ms;
} Attempt;

/* Lets a graph run a chain of tasks in one pass over memory. */
typedef struct {
    bool (*can_follow)(const Task *earlier, const Task *later);
    /* The tasks are linked by `next`, and each can follow all before it. They cannot fault. */
    void (*run)(const Task *first, int count);
} Fusion;

enum { MAX_CHAIN = 16 };

struct Task {
    Origin origin;
    /* Runs outside the lock. Null for a task that only orders others. */
    void (*run)(Task *task, Attempt *attempt, Fault *fault);
    void (*destroy)(Task *task);
    void (*prepare)(Task *task); /* may be null; it runs under the lock, just before */
    /* For a task that knows what it touches only once it has run: sets its accesses, under the
     * lock. Such a task starts early, and the checks see it when it ends. */
    void (*learn_accesses)(Task *task);
    const Fusion *fusion; /* may be null */
    Access *accesses;
    int access_count;
    bool calls_user; /* its run is the user's code, which may take any time or call the API */
    bool may_wait;   /* it can be unfinished, and so starts early: others may be waiting for it */
    int injected_status;      /* if set, it faults with this and does not run */
    const void *communicator; /* a handle, or null: see call_order.h */

    /* For the checks. */
    Binding *bindings; /* their addresses are the task's only until the lock is let go */
    int binding_count;
    const Access *workspace;
    const void *given_workspace; /* and what phase 1 asked for, which may be a token */
    uint64_t workspace_asked;
    bool is_copy;
    bool uses_pinned;
    bool has_user_kernel;
    bool may_skip_bytes;   /* it may leave some of an input unread, as a gather does */
    bool watches_values;   /* its values are announced around its run */
    bool must_stay_finite; /* finite inputs should give finite outputs */
    bool only_moves;       /* it uses no value, so an unwritten input only leaves its output so */

    /* The rest belongs to the runtime. */
    uint64_t serial;   /* of the call that made it */
    bool is_untracked; /* it touches memory that could be gone by the time a deferred task ran */
    Task *next;
    int chain_length;    /* in a graph, of the fused chain that it starts */
    Task *previous;      /* in a capture, on the same stream */
    uint64_t ticket;     /* its place in its stream, from 1 */
    Mark *awaits;        /* it cannot start before this is reached */
    Mark *signals;       /* reached when it ends */
    const Access *stray; /* if set, it faults on this access and does not run */
    Rule stray_rule;
    bool strays_late;       /* that began after it was submitted */
    bool strays_into_reuse; /* its memory was freed, and now belongs to a later allocation */
    Stream *stream;         /* while it is queued */
    Task *older;            /* these three are for conflicts.c; in a graph, `older` undoes `next` */
    Task *newer;
    TaskIndex *index;
    CallOrder *order; /* of its communicator, while it is queued */
    Task *next_in_order;
};

/* Finds the stream that a phase 2 names. */
SHARED int shim_stream_for_launch(aclrtStream handle, Stream **stream);
/* Finds what is wrong with a launch. Under strict that fails it, and the task stays the caller's.
 */
SHARED int shim_launch_check(const Stream *stream, Task *task);
/* Takes a checked task over. Returns a fault only under ASCEND_LAUNCH_BLOCKING, or with `wait`,
 * which returns once the task has run. */
SHARED int shim_launch(Stream *stream, Task *task, bool wait);
/* Runs what the stream holds, and returns the device's fault. The lock is let go meanwhile. */
SHARED int shim_stream_finish(aclrtStream handle);
