/* The dialect's qualifiers, and what `bisheng` turns a launch into. It includes this by itself. */
#pragma once

#include <stdint.h>
#include <type_traits>

#include "ascendc/machine.h"

#ifndef __global__
#define __global__
#endif
#define __aicore__
#define __vector__
#define __host__
#define __gm__
#define __ubuf__
#define __force_inline__ inline
#define GM_ADDR uint8_t *

namespace aclshim
{

inline thread_local uint64_t next_tiling_key;

/* Programs pass a void * where the kernel takes a GM_ADDR. */
struct Address {
    const void *pointer;

    template <typename T> operator T *() const
    {
        return static_cast<T *>(const_cast<void *>(pointer));
    }
};

template <typename T> auto passed(T argument)
{
    if constexpr (std::is_same_v<T, void *> || std::is_same_v<T, const void *>)
        return Address{argument};
    else
        return argument;
}

template <typename T> const void *memory_of(const T &argument)
{
    if constexpr (std::is_pointer_v<T> && std::is_convertible_v<T, const void *>)
        return argument;
    else
        return nullptr;
}

/* What stands between <<< and >>>. The stream may be any object that converts to one. */
struct Target {
    int64_t blocks;
    aclrtStream stream;
    bool is_queued = true;

    explicit Target(int64_t blocks, const void * = nullptr, aclrtStream stream = nullptr)
        : blocks(blocks), stream(stream)
    {
    }

    static Target at_once(int64_t blocks)
    {
        Target target(blocks);
        target.is_queued = false;
        return target;
    }
};

/* The kernel comes in a lambda, which can call templates and overloads. */
template <typename Kernel> struct Launcher {
    const char *name;
    Kernel kernel;
    Target target;

    /* Not inlined, so that its caller is the launch. */
    template <typename... Arguments>
    __attribute__((noinline)) aclError operator()(Arguments... arguments) const
    {
        static_assert((std::is_trivially_copyable_v<Arguments> && ...),
                      "A kernel's arguments are copied as bytes.");
        const auto work = [kernel = kernel, arguments...] { kernel(passed(arguments)...); };
        aclshimKernelCall call = {};
        call.version = ACLSHIM_MACHINE_VERSION;
        call.name = name;
        call.entry = [](const void *own) { (*static_cast<decltype(&work)>(own))(); };
        call.arguments = &work;
        call.argumentsSize = sizeof work;
        call.blocks = target.blocks;
        call.tilingKey = target.is_queued ? 0 : next_tiling_key;
        const aclshimRegion regions[] = {{nullptr, memory_of(arguments), -1, false}..., {}};
        return target.is_queued
                   ? aclshimLaunchKernel(&call, regions, sizeof...(Arguments), target.stream,
                                         ACLSHIM_CALLER)
                   : aclshimRunKernel(&call, regions, sizeof...(Arguments), ACLSHIM_CALLER);
    }
};

template <typename Kernel> Launcher<Kernel> launcher(const char *name, Kernel kernel, Target target)
{
    return {name, kernel, target};
}

} // namespace aclshim
