/* What the legacy recurrent types share. They compute in FLOAT, whatever their tensors are. */
#pragma once

#include "ops/legacy/shape.h"
#include "ops/recurrent/sequence.h"
#include "plan/attributes.h"

typedef struct {
    int64_t steps;
    int64_t batch;
    int64_t width; /* of the input */
    int64_t size;  /* of a state */
} Extents;

/* The weight has `gate_count` parts side by side. */
static inline aclnnStatus read_extents(const Tensor *x, const Tensor *weight, int gate_count,
                                       Extents *extents)
{
    TRY(check_rank(x, 3, 3));
    TRY(check_rank(weight, 2, 2));
    const int64_t *dims = x->shape.dims;
    *extents = (Extents){dims[0], dims[1], dims[2], weight->shape.dims[1] / gate_count};
    TRY(check_range("The length of the sequence", extents->steps, 1, MAX_CELL_STEPS));
    return check_range("The hidden size", extents->size, 1, MAX_EXTENT);
}

/* A FLOAT copy of a tensor with that many elements, or zeros if it is left out. */
static inline aclnnStatus plan_floats(Plan *plan, const Tensor *given, Shape shape, Tensor *floats)
{
    if (!given) {
        TRY(plan_scratch(plan, &shape, ACL_FLOAT, floats));
        return plan_fill(plan, 0, floats);
    }
    if (dtype_kind(given->dtype) != KIND_FLOAT)
        return shim_fail(RULE_DTYPE_UNSUPPORTED, "%s is %s, expected floats.", given->name,
                         dtype_name(given->dtype));
    Tensor view;
    TRY(view_as(given, &shape, &view));
    return plan_dense(plan, &view, ACL_FLOAT, floats);
}

/* op-plugin passes a tensor of rank 0 for lengths that it does not have. */
static inline bool has_lengths(const Tensor *seq_length)
{
    return seq_length && seq_length->shape.rank > 0;
}
