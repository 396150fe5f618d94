/* The queued tasks of one communicator. They run one at a time, in the order of their calls and on
 * whatever streams, since that order is all that pairs them with those of other ranks. */
#pragma once

#include "runtime/task.h"

/* The start of the object behind a communicator's handle. */
struct CallOrder {
    Task *first;
    Task *last;
    /* These two are only compared, since the threads may have ended. */
    const Thread *driver; /* the one that is expected to make the next call, or null */
    const Thread *waiter; /* one that waits for `first` with no time limit, or null */
    void (*task_ended)(CallOrder *order, const Task *task);
};

/* A task whose communicator was destroyed enters none. */
void call_order_enter(Task *task);
void call_order_leave(Task *task);
