/* The part of an executor that does not depend on its operator: lifetime and addresses. */
#pragma once

#include "descriptors/descriptor.h"
#include "runtime/task.h"

typedef struct Executor {
    int references; /* its handle, and each launch still queued */
    bool repeatable;
    bool must_stay_finite;
    uint64_t workspace_asked; /* what phase 1 returned, which may be a token */
    const void **handles;     /* for each parameter, the descriptor that it was given, or null */
    int binding_count;
    Binding *bindings; /* in the order of the signature */
    void (*destroy)(struct Executor *executor);
} Executor;

static inline void executor_release(Executor *executor)
{
    if (--executor->references == 0)
        executor->destroy(executor);
}
