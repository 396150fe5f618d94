/* Flags and barriers, between the pipes of a block and between blocks. */
#pragma once

#include "ascendc/tensors.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL };
enum event_t : int32_t {
    EVENT_ID0,
    EVENT_ID1,
    EVENT_ID2,
    EVENT_ID3,
    EVENT_ID4,
    EVENT_ID5,
    EVENT_ID6,
    EVENT_ID7,
};

/* Each pipe runs its own instructions in order here, so only PIPE_ALL adds anything. */
inline void pipe_barrier(pipe_t pipe, ACLSHIM_SITE)
{
    if (pipe == PIPE_ALL)
        aclshimCoreBarrier(ACLSHIM_HERE);
}

inline void set_flag(pipe_t from, pipe_t to, int32_t event, ACLSHIM_SITE)
{
    aclshimCoreSetFlag(ACLSHIM_HERE, from, to, event);
}

inline void wait_flag(pipe_t from, pipe_t to, int32_t event, ACLSHIM_SITE)
{
    aclshimCoreWaitFlag(ACLSHIM_HERE, from, to, event);
}

/* The model has no data cache to clean. */
inline void dcci(const void *, uint64_t, uint64_t = 0)
{
}

namespace AscendC
{

using TEventID = int8_t;

#define ACLSHIM_EVENTS(a, b) a##_##b = PIPE_##a * 8 + PIPE_##b, b##_##a = PIPE_##b * 8 + PIPE_##a
enum class HardEvent : uint8_t {
    ACLSHIM_EVENTS(MTE2, V),
    ACLSHIM_EVENTS(MTE3, V),
    ACLSHIM_EVENTS(MTE2, MTE3),
    ACLSHIM_EVENTS(S, V),
    ACLSHIM_EVENTS(S, MTE2),
    ACLSHIM_EVENTS(S, MTE3),
    V_V = PIPE_V * 8 + PIPE_V,
};
#undef ACLSHIM_EVENTS

#define ACLSHIM_PIPES_OF(event) static_cast<int>(event) / 8, static_cast<int>(event) % 8

template <HardEvent event> void SetFlag(int32_t id, ACLSHIM_SITE)
{
    aclshimCoreSetFlag(ACLSHIM_HERE, ACLSHIM_PIPES_OF(event), id);
}

template <HardEvent event> void WaitFlag(int32_t id, ACLSHIM_SITE)
{
    aclshimCoreWaitFlag(ACLSHIM_HERE, ACLSHIM_PIPES_OF(event), id);
}

template <pipe_t pipe> void PipeBarrier(ACLSHIM_SITE)
{
    pipe_barrier(pipe, site);
}

template <bool isAIVOnly = true> void SyncAll(ACLSHIM_SITE)
{
    aclshimCoreArrive(ACLSHIM_HERE, ACLSHIM_SYNC_ALL_FLAG);
    aclshimCoreAwaitAll(ACLSHIM_HERE, ACLSHIM_SYNC_ALL_FLAG);
}

/* This form and the next two keep their state in the model, and leave their tensors alone. */
template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, ACLSHIM_SITE)
{
    SyncAll(site);
}

template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, int32_t block,
           int32_t event, ACLSHIM_SITE)
{
    aclshimCoreSignal(ACLSHIM_HERE, block, event, true);
}

template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, int32_t block,
            int32_t event, ACLSHIM_SITE)
{
    aclshimCoreSignal(ACLSHIM_HERE, block, event, false);
}

template <uint8_t mode, pipe_t pipe> void CrossCoreSetFlag(uint16_t flag, ACLSHIM_SITE)
{
    static_assert(mode == 0, "aclnn-py lacks the matrix unit, and so has only mode 0: all blocks.");
    aclshimCoreArrive(ACLSHIM_HERE, flag);
}

template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t flag, ACLSHIM_SITE)
{
    aclshimCoreAwaitAll(ACLSHIM_HERE, flag);
}

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <typename T, CacheLine lines, DcciDst target = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(const GlobalTensor<T> &tensor)
{
    dcci(tensor.GetPhyAddr(), static_cast<uint64_t>(lines));
}

} // namespace AscendC
