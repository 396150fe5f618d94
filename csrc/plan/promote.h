/* PyTorch's rules for the dtype of a result. */
#pragma once

#include "common/tensor.h"

aclDataType result_dtype(const Tensor *const *operands, int count);
