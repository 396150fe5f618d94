/* The part of an executor that does not depend on its operator: lifetime and addresses. */
#pragma once

#include "base/descriptor.h"
#include "runtime/task.h"

/* One tensor that phase 1 was given. */
typedef struct {
    void *address;
    const void *tensor; /* its handle */
    int parameter;      /* its place in the signature; the members of a list share one */
    AccessMode mode;
} Binding;

typedef struct Executor {
    int references; /* its handle, and each launch still queued */
    bool repeatable;
    int binding_count;
    Binding *bindings; /* in the order of the signature */
    void (*destroy)(struct Executor *executor);
} Executor;

static inline void executor_release(Executor *executor)
{
    if (--executor->references == 0)
        executor->destroy(executor);
}
