/* Threads of our own, in a process that is not. */
#pragma once

#include <pthread.h>

#include "common/support.h"

/* It has room for any kernel on its stack, may use device memory, and takes none of the host's
 * signals. */
SHARED bool shim_thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

/* glibc has gettid only from 2.30 on. */
int kernel_thread_id(void);

typedef struct {
    uintptr_t low;
    uintptr_t high; /* 0 until they are known */
} StackBounds;

/* Calls `body` here if this thread's stack has room for a kernel, and else on a thread that has.
 * Returns false if that cannot start. `bounds` is the thread's own. */
bool run_on_large_stack(StackBounds *bounds, void *(*body)(void *), void *argument);
