/* Views that several operators take of their arguments. */
#pragma once

#include "plan/reshape.h"

static inline aclnnStatus plan_flatten_view(Plan *plan, Tensor *view)
{
    return plan_reshape(plan, view, &(Shape){1, {tensor_count(view)}});
}

/* Whether a kernel that goes row by row had better leave the reading to plan_copy, which can
 * transpose in blocks. */
static inline bool has_scattered_rows(const Tensor *tensor)
{
    const int last = tensor->shape.rank - 1;
    return tensor_count(tensor) >= TILE && tensor->shape.dims[last] > 1 &&
           tensor->strides[last] > 1;
}

/* Copies in row-major order, between any two shapes with one dtype and as many elements. */
aclnnStatus plan_copy_in_order(Plan *plan, const Tensor *from, const Tensor *to);

/* States `out` with the shape and dtype of `view`, and copies that. */
aclnnStatus plan_view_output(Plan *plan, const Tensor *view, Tensor *out);

/* For a tensor of shape [] or [1] that stands for a number. `single` gets rank 0. */
aclnnStatus scalar_view(const Tensor *tensor, Tensor *single);
