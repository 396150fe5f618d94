/* A unit of work on a stream, and how an operator library hands one in. */
#pragma once

#include "runtime/call.h"
#include "runtime/footprint.h"

typedef enum { ACCESS_READ = 1, ACCESS_WRITE = 2, ACCESS_UPDATE = 3 } AccessMode;

/* Where the caller says that memory is. Only a copy can name the host. */
typedef enum { ON_DEVICE, ON_HOST, ON_EITHER } Residence;

typedef struct {
    const char *name; /* the argument */
    AccessMode mode;
    Residence residence;
    const void *base; /* the pointer that the caller gave */
    Footprint bytes;
} Access;

/* Why a task failed while it ran. The device keeps the first one until it is reset. */
typedef struct {
    Rule rule;
    Text message;
} Fault;

typedef struct Task Task;
typedef struct Mark Mark;

struct Task {
    const char *name;
    /* Runs outside the lock. Null for a task that only orders others. */
    void (*run)(Task *task, Fault *fault);
    void (*destroy)(Task *task);
    Access *accesses;
    int access_count;
    bool calls_user; /* its run is the user's code, which may take any time or call the API */

    /* The rest belongs to the runtime. */
    Task *next;
    Task *previous;      /* in a capture, on the same stream */
    uint64_t ticket;     /* its place in its stream, from 1 */
    Mark *awaits;        /* it cannot start before this is reached */
    Mark *signals;       /* reached when it ends */
    const Access *stray; /* if set, it faults on this access and does not run */
    Rule stray_rule;
};

typedef struct Stream Stream;

/* Finds the stream that a phase 2 names. */
SHARED int shim_stream_for_launch(aclrtStream handle, Stream **stream);
/* Takes the task over. Returns a fault only under ASCEND_LAUNCH_BLOCKING, or with `wait`, which
 * returns once the task has run. */
SHARED int shim_launch(Stream *stream, Task *task, bool wait);
/* Runs what the stream holds, and returns the device's fault. The lock is let go meanwhile. */
SHARED int shim_stream_finish(aclrtStream handle);
