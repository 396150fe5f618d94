/* TPipe, and the buffers and queues that it cuts from the unified buffer. */
#pragma once

#include "ascendc/sync.h"

namespace aclshim
{

constexpr bool is_for_vectors(AscendC::TPosition position)
{
    return position == AscendC::TPosition::GM || position >= AscendC::TPosition::VECIN;
}

/* Nothing says which pipes use other queues, so those order all. */
constexpr aclshimPipe producer_of(AscendC::TPosition from, AscendC::TPosition to)
{
    using AscendC::TPosition;
    return from == TPosition::GM || (from == TPosition::VECIN && to == TPosition::VECOUT)
               ? ACLSHIM_PIPE_MTE2
           : to == TPosition::GM ? ACLSHIM_PIPE_V
                                 : ACLSHIM_PIPE_ALL;
}

constexpr aclshimPipe consumer_of(AscendC::TPosition from, AscendC::TPosition to)
{
    return producer_of(from, to) == ACLSHIM_PIPE_ALL ? ACLSHIM_PIPE_ALL
           : to == AscendC::TPosition::VECIN         ? ACLSHIM_PIPE_V
                                                     : ACLSHIM_PIPE_MTE3;
}

} // namespace aclshim

namespace AscendC
{

template <TPosition source, TPosition target, int32_t depth, auto mask = 0> class TQueBind
{
    static_assert(aclshim::is_for_vectors(source) && aclshim::is_for_vectors(target),
                  "aclnn-py lacks the matrix unit and its buffers.");

  public:
    template <typename T> LocalTensor<T> AllocTensor(ACLSHIM_SITE)
    {
        return LocalTensor<T>(aclshimCoreAllocate(ACLSHIM_HERE, number));
    }

    template <typename T> void FreeTensor(const LocalTensor<T> &tensor, ACLSHIM_SITE)
    {
        aclshimCoreFree(ACLSHIM_HERE, number, tensor.place().buffer);
    }

    template <TPosition from, TPosition to, typename T>
    bool EnQue(const LocalTensor<T> &tensor, ACLSHIM_SITE)
    {
        aclshimCoreEnqueue(ACLSHIM_HERE, number, tensor.place().buffer,
                           aclshim::producer_of(from, to));
        return true;
    }

    template <typename T> bool EnQue(const LocalTensor<T> &tensor, ACLSHIM_SITE)
    {
        return EnQue<source, target>(tensor, site);
    }

    template <TPosition from, TPosition to, typename T> LocalTensor<T> DeQue(ACLSHIM_SITE)
    {
        return LocalTensor<T>(
            aclshimCoreDequeue(ACLSHIM_HERE, number, aclshim::consumer_of(from, to)));
    }

    template <typename T> LocalTensor<T> DeQue(ACLSHIM_SITE)
    {
        return DeQue<source, target, T>(site);
    }

    int32_t GetTensorCountInQue(ACLSHIM_SITE)
    {
        return aclshimCoreQueued(ACLSHIM_HERE, number);
    }

    bool HasTensorInQue(ACLSHIM_SITE)
    {
        return GetTensorCountInQue(site) > 0;
    }

    bool VacantInQue(ACLSHIM_SITE)
    {
        return GetTensorCountInQue(site) < depth;
    }

    bool HasIdleBuffer(ACLSHIM_SITE)
    {
        return aclshimCoreIdle(ACLSHIM_HERE, number) > 0;
    }

  private:
    friend class TPipe;
    int32_t number = 0;
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, mask>
{
};

template <TPosition position = TPosition::LCM> class TBuf
{
    static_assert(aclshim::is_for_vectors(position),
                  "aclnn-py lacks the matrix unit and its buffers.");

  public:
    template <typename T> LocalTensor<T> Get() const
    {
        return LocalTensor<T>(whole);
    }

    template <typename T> LocalTensor<T> Get(uint32_t count) const
    {
        return GetWithOffset<T>(count, 0);
    }

    template <typename T> LocalTensor<T> GetWithOffset(uint32_t count, uint32_t offset) const
    {
        return LocalTensor<T>({whole.at + offset, aclshim::bytes_of<T>(count), whole.number});
    }

    /* Kernels use a TBuf as a queue too. It has one buffer, and orders nothing. */
    template <typename T> LocalTensor<T> AllocTensor() const
    {
        return Get<T>();
    }

    template <typename T> void FreeTensor(const LocalTensor<T> &) const
    {
    }

  private:
    friend class TPipe;
    aclshimBuffer whole = {};
};

class TPipe
{
  public:
    TPipe()
    {
        aclshimBlock *block = aclshimCoreBlock();
        block->pipe = block->pipe ? block->pipe : this;
    }

    ~TPipe()
    {
        Destroy();
    }

    template <TPosition from, TPosition to, int32_t depth, auto mask>
    bool InitBuffer(TQueBind<from, to, depth, mask> &queue, int32_t buffers, int64_t size,
                    ACLSHIM_SITE)
    {
        const aclshimQueueSpec spec = {buffers, size, depth, aclshim::producer_of(from, to),
                                       aclshim::consumer_of(from, to)};
        queue.number = aclshimCoreNewQueue(ACLSHIM_HERE, &spec);
        return true;
    }

    template <TPosition position>
    bool InitBuffer(TBuf<position> &buffer, int64_t size, ACLSHIM_SITE)
    {
        buffer.whole = aclshimCoreNewBuffer(ACLSHIM_HERE, size);
        return true;
    }

    TEventID FetchEventID(HardEvent event, ACLSHIM_SITE)
    {
        return aclshimCoreFindEvent(ACLSHIM_HERE, ACLSHIM_PIPES_OF(event), ACLSHIM_EVENT_FETCH);
    }

    template <HardEvent event> TEventID FetchEventID(ACLSHIM_SITE)
    {
        return FetchEventID(event, site);
    }

    template <HardEvent event> TEventID AllocEventID(ACLSHIM_SITE)
    {
        return aclshimCoreFindEvent(ACLSHIM_HERE, ACLSHIM_PIPES_OF(event), ACLSHIM_EVENT_ALLOCATE);
    }

    template <HardEvent event> void ReleaseEventID(int32_t id, ACLSHIM_SITE)
    {
        aclshimCoreReleaseEvent(ACLSHIM_HERE, ACLSHIM_PIPES_OF(event), id);
    }

    void Reset()
    {
        aclshimCoreResetBuffers();
    }

    /* A block's first TPipe owns the unified buffer, and any other shares it. */
    void Destroy()
    {
        aclshimBlock *block = aclshimCoreBlock();
        if (block->pipe != this)
            return;
        block->pipe = nullptr;
        Reset();
    }
};

} // namespace AscendC

inline AscendC::TPipe *GetTPipePtr()
{
    return static_cast<AscendC::TPipe *>(aclshimCoreBlock()->pipe);
}

namespace AscendC
{
using ::GetTPipePtr;
}
