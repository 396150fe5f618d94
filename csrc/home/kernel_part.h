/* One of the names by which kernels include a part of kernel_operator.h. */
#include "kernel_operator.h"
