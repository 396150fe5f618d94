/* What tiling functions work out for the calls of kernel_operator.h that need it. */
#pragma once

#include <stdint.h>

struct UnPadTiling {
    uint32_t srcHeight = 0;
    uint32_t srcWidth = 0;
};
