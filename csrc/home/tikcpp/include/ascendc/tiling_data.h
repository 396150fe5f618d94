/* How the kernel of an operator reads what its tiling function passed. */
#pragma once

#include "kernel_operator.h"
#include "kernel_tiling/kernel_tiling.h"

/* aclshimTiling is the struct of REGISTER_TILING_DATA_CLASS, unless the kernel names its own. */
#undef REGISTER_TILING_DEFAULT
#define REGISTER_TILING_DEFAULT(Tiling) using aclshimTiling = Tiling
#define GET_TILING_DATA(name, bytes) GET_TILING_DATA_WITH_STRUCT(aclshimTiling, name, bytes)
#define GET_TILING_DATA_WITH_STRUCT(Tiling, name, bytes)                                           \
    static_assert(sizeof(Tiling) <= 1 << 16, "Tiling data has at most 64 KiB.");                   \
    Tiling name;                                                                                   \
    __builtin_memcpy(static_cast<void *>(&name), bytes, sizeof name);
