/* PyTorch's rules for the dtype of a result. */
#pragma once

#include "common/tensor.h"

aclDataType result_dtype(const Tensor *const *operands, int count);

/* A cast may lose precision, but not leave its kind for a lower one. */
static inline bool can_cast(aclDataType from, aclDataType to)
{
    return dtype_kind(from) <= dtype_kind(to);
}
