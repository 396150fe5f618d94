/* What recurrent layers share: views of a sequence with time first, and products. */
#pragma once

#include "plan/product.h"

enum { MAX_CELL_STEPS = 1 << 17 }; /* of all passes together: each takes room in the plan */

static inline Tensor sliced(Tensor tensor, int axis, int64_t first, int64_t length)
{
    tensor_slice(&tensor, axis, first, length, 1);
    return tensor;
}

static inline Tensor matrix_of(const Tensor *stack, int64_t index)
{
    Tensor matrix = sliced(*stack, 0, index, 1);
    tensor_keep_axes(&matrix, 1, 3);
    return matrix;
}

static inline Tensor swapped_if(bool is_wanted, Tensor tensor)
{
    tensor_move_axis(&tensor, 0, is_wanted);
    return tensor;
}

/* A dense [T, B, N] as [T B, N]. */
static inline Tensor all_rows(Tensor tensor)
{
    const int64_t *dims = tensor.shape.dims;
    (void)tensor_reshape(&tensor, &(Shape){2, {dims[0] * dims[1], dims[2]}});
    return tensor;
}

/* out = a b + addend, in scratch that the next step may use again. */
static inline aclnnStatus plan_times(Plan *plan, Tensor a, Tensor b, const Tensor *addend,
                                     Tensor out)
{
    const uint64_t scratch_mark = plan_scratch_mark(plan);
    TRY(plan_product(plan, &(Product){&a, &b, 1, addend, addend != NULL}, &out));
    plan_scratch_release(plan, scratch_mark);
    return ACLNN_SUCCESS;
}
