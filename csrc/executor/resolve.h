/* Turns the caller's arguments into a plan function's, and checks what all operators have in
 * common. The result has its own copy of each descriptor, which may be gone once the lock is let
 * go. */
#pragma once

#include "executor/plan.h"

/* A tensor or a scalar, given by itself or in a list. */
typedef struct {
    int parameter;
    bool is_scalar;
    const char *name;
    const void *handle;
    void *descriptor; /* good only until the lock is let go */
} Item;

typedef struct {
    Plan *plan;
    const ParamSpec *params;
    const Argument *given;
    const ArrayDescriptor *arrays[MAX_PARAMS]; /* null for other kinds */
    Argument resolved[MAX_PARAMS];
    int item_count;
    Item *items;
    Tensor *tensors; /* one for each item */
} Request;

static inline const void *handle_given(const OperatorSpec *spec, const Argument *given, int at)
{
    return spec->params[at].kind < PARAM_STRING ? given[at].handle : NULL;
}

static inline void note_handles(Plan *plan, const Argument *given)
{
    for (int at = 0; at < plan->spec->param_count; at++)
        plan->handles[at] = handle_given(plan->spec, given, at);
}

aclnnStatus resolve_arguments(Request *request);
