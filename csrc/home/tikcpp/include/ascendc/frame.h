/* What a block knows about its launch, and how it complains. */
#pragma once

#include <assert.h>
#include <stdio.h>

#include "ascendc/tensors.h"

enum KernelMetaType { KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_MIX_AIV_1_0 };
/* A kernel of another type needs the matrix unit. */
#define KERNEL_TASK_TYPE_DEFAULT(type) static_cast<void>(KernelMetaType{type})
#define KERNEL_TASK_TYPE(key, type) KERNEL_TASK_TYPE_DEFAULT(type)
#ifndef REGISTER_TILING_DEFAULT
#define REGISTER_TILING_DEFAULT(Tiling) static_assert(sizeof(Tiling) > 0)
#endif
#define TILING_KEY_IS(key) (aclshimCoreBlock()->tilingKey == static_cast<uint64_t>(key))

namespace aclshim
{

inline void require(bool condition, const char *reason, ACLSHIM_SITE)
{
    if (!condition)
        aclshimCoreTrap(site.in("An assertion"), reason);
}

/* The host's part of a file keeps the usual meaning of assert. */
inline void fail_assert(const char *condition, const char *reason, const char *function,
                        ACLSHIM_SITE)
{
    const aclshimSite *place = site.in(function);
    if (aclshimCoreBlock()->isRunning)
        require(false, reason, site);
#ifndef NDEBUG
    __assert_fail(condition, place->file, place->line, function);
#endif
    static_cast<void>(place), static_cast<void>(condition);
}

} // namespace aclshim

#define ASSERT(condition) ::aclshim::require(static_cast<bool>(condition), "fails: " #condition)
#define ascendc_assert(condition, ...) ASSERT(condition)
#define ASCENDC_ASSERT(condition, ...) ASSERT(condition)
#ifndef NDEBUG
#undef assert
#define assert(condition, ...)                                                                     \
    ((condition) ? void() : ::aclshim::fail_assert(#condition, "fails: " #condition, __func__))
#endif

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

namespace AscendC
{

/* Every block is a vector core. */
constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

inline int64_t GetBlockIdx()
{
    return aclshimCoreBlock()->index;
}

inline int64_t GetBlockNum()
{
    return aclshimCoreBlock()->count;
}

inline int64_t GetSubBlockIdx()
{
    return 0;
}

inline int64_t GetTaskRation()
{
    return 1;
}

/* Where this block's `count` elements start. */
template <typename T> GM_ADDR ParamOffset(GM_ADDR memory, int64_t count)
{
    return memory + aclshim::bytes_of<T>(GetBlockIdx() * count);
}

inline void SetSysWorkspace(GM_ADDR workspace)
{
    aclshimCoreBlock()->workspace = workspace;
}

inline GM_ADDR GetUserWorkspace(GM_ADDR workspace)
{
    return workspace + aclshimCoreBlock()->reservedBytes;
}

inline void Trap(ACLSHIM_SITE)
{
    aclshimCoreTrap(ACLSHIM_HERE, "was called.");
}

using ::printf;
#define PRINTF printf

} // namespace AscendC

constexpr int32_t g_coreType = AscendC::AIV;
#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)

inline GM_ADDR GetSysWorkSpacePtr()
{
    return aclshimCoreBlock()->workspace;
}

inline int64_t get_block_idx()
{
    return AscendC::GetBlockIdx();
}

inline int64_t get_block_num()
{
    return AscendC::GetBlockNum();
}

namespace AscendC
{
using ::GetSysWorkSpacePtr;
}
