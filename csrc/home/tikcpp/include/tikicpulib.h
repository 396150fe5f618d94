/* Runs a kernel at once, with no device and no stream. */
#pragma once

#include <iostream>

#include "kernel_operator.h"

#define ICPU_RUN_KF(kernel, blocks, ...)                                                           \
    ::aclshim::launcher(                                                                           \
        #kernel, [=](auto... arguments) { kernel(arguments...); },                                 \
        ::aclshim::Target::at_once(blocks))(__VA_ARGS__)
#define ICPU_SET_TILING_KEY(key) (::aclshim::next_tiling_key = (key))

/* Every block is a vector core, so there is one mode. */
enum class KernelMode { AIV_MODE };

namespace AscendC
{

using ::KernelMode;

inline void SetKernelMode(KernelMode)
{
}

inline void *GmAlloc(size_t size)
{
    return aclshimAllocateGlobal(size);
}

inline void GmFree(void *memory)
{
    aclshimFreeGlobal(memory);
}

} // namespace AscendC
