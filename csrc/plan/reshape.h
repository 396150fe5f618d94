#pragma once

#include "plan/elementwise.h"

/* Gives an input another shape of as many elements, through a copy if no view has it. */
static inline aclnnStatus plan_reshape(Plan *plan, Tensor *tensor, const Shape *shape)
{
    const Tensor original = *tensor;
    if (tensor_reshape(tensor, shape))
        return ACLNN_SUCCESS;
    TRY(plan_dense(plan, &original, original.dtype, tensor));
    (void)tensor_reshape(tensor, shape);
    return ACLNN_SUCCESS;
}
