/* aclnn-py lacks the matrix unit. Many kernels include this and open its namespace without using
 * it. */
#pragma once

#include "kernel_operator.h"

namespace matmul
{
}
