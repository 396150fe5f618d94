/* Legacy types are loose about axes of extent 1, and give shapes as values. */
#pragma once

#include "plan/elementwise.h"

aclnnStatus read_shape(const char *name, IntArray extents, Shape *shape);

/* A dense input with that shape, which must have as many elements. */
static inline aclnnStatus view_as(const Tensor *tensor, const Shape *shape, Tensor *view)
{
    *view = *tensor;
    if (tensor_count(view) == shape_count(shape))
        (void)tensor_reshape(view, shape);
    return check_same_shape(view, shape);
}

/* States an output whose dtype is the caller's to choose. */
static inline aclnnStatus plan_float_output(Plan *plan, Tensor *out, const Shape *shape)
{
    return plan_output(plan, out, shape,
                       dtype_kind(out->dtype) == KIND_FLOAT ? out->dtype : ACL_FLOAT);
}

static inline aclnnStatus plan_float_result(Plan *plan, const Tensor *result, Tensor *out)
{
    TRY(plan_float_output(plan, out, &result->shape));
    return plan_copy(plan, result, out);
}
