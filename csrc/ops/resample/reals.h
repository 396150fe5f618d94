/* For kernels that gather single elements, compute in float64, and hold FLOAT or DOUBLE. */
#pragma once

#include "common/tensor.h"

static inline aclDataType real_dtype(aclDataType dtype)
{
    return dtype == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT;
}

/* Both take a dense tensor. */
static inline double real_at(const Tensor *tensor, int64_t index)
{
    return tensor->dtype == ACL_FLOAT ? ((const float *)tensor->data)[index]
                                      : ((const double *)tensor->data)[index];
}

static inline void set_real(const Tensor *tensor, int64_t index, double value)
{
    if (tensor->dtype == ACL_FLOAT)
        ((float *)tensor->data)[index] = (float)value;
    else
        ((double *)tensor->data)[index] = value;
}
