/* Instructions that fill lanes, or move elements between them. */
#pragma once

#include "ascendc/vector.h"
#include "kernel_tiling/kernel_tiling.h"

namespace aclshim
{

template <typename T>
void sequence(const aclshimSite *site, aclshimVector dst, T start, T step, const aclshimMask &lanes)
{
    const aclshimVector operands[] = {dst, scalar(start), scalar(step)};
    aclshimCoreSequence(site, operands, &lanes);
}

template <typename T>
void gather(const aclshimSite *site, aclshimVector dst, const AscendC::LocalTensor<T> &src,
            const AscendC::LocalTensor<uint32_t> &offsets, uint32_t base, const aclshimMask &lanes)
{
    const aclshimVector operands[] = {dst, operand(offsets)};
    aclshimLocal table = src.place();
    table.at += base;
    aclshimCoreGather(site, table, operands, &lanes);
}

template <typename T, typename U>
void rearrange(const aclshimSite *site, const AscendC::LocalTensor<T> &dst,
               const AscendC::LocalTensor<U> &src, const aclshimLayout &layout)
{
    aclshimCoreRearrange(site, operand(dst).start, operand(src).start, &layout);
}

} // namespace aclshim

namespace AscendC
{

template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T> &dst, aclshim::Same<T> value, int64_t count, ACLSHIM_SITE)
{
    aclshim::map(ACLSHIM_HERE, ACLSHIM_OP_COPY, aclshim::first(count),
                 {aclshim::operand(dst), aclshim::scalar(value)});
}

template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T> &dst, aclshim::Same<T> value, aclshim::Mask mask,
               int64_t repeats, uint16_t blockStride, uint8_t repeatStride, ACLSHIM_SITE)
{
    aclshim::map(ACLSHIM_HERE, ACLSHIM_OP_COPY, mask.over(repeats, isSetMask),
                 {aclshim::operand(dst, blockStride, repeatStride), aclshim::scalar(value)});
}

struct CopyRepeatParams {
    uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T> &dst, const LocalTensor<T> &src, aclshim::Mask mask, int64_t repeats,
          const CopyRepeatParams &params, ACLSHIM_SITE)
{
    aclshim::map(ACLSHIM_HERE, ACLSHIM_OP_COPY, mask.over(repeats, isSetMask),
                 {aclshim::operand(dst, params.dstStride, params.dstRepeatSize),
                  aclshim::operand(src, params.srcStride, params.srcRepeatSize)});
}

template <typename T>
void ArithProgression(const LocalTensor<T> &dst, aclshim::Same<T> start, aclshim::Same<T> step,
                      int64_t count, ACLSHIM_SITE)
{
    aclshim::sequence(ACLSHIM_HERE, aclshim::operand(dst), start, step, aclshim::first(count));
}

template <typename T>
void CreateVecIndex(const LocalTensor<T> &dst, aclshim::Same<T> start, int64_t count, ACLSHIM_SITE)
{
    aclshim::sequence<T>(ACLSHIM_HERE, aclshim::operand(dst), start, 1, aclshim::first(count));
}

template <typename T>
void CreateVecIndex(const LocalTensor<T> &dst, aclshim::Same<T> start, aclshim::Mask mask,
                    int64_t repeats, uint16_t blockStride, uint8_t repeatStride, ACLSHIM_SITE)
{
    aclshim::sequence<T>(ACLSHIM_HERE, aclshim::operand(dst, blockStride, repeatStride), start, 1,
                         mask.over(repeats));
}

/* `offsets` and `base` count bytes. */
template <typename T>
void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src,
            const LocalTensor<uint32_t> &offsets, uint32_t base, int64_t count, ACLSHIM_SITE)
{
    aclshim::gather(ACLSHIM_HERE, aclshim::operand(dst), src, offsets, base, aclshim::first(count));
}

template <typename T>
void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src,
            const LocalTensor<uint32_t> &offsets, uint32_t base, aclshim::Mask mask,
            int64_t repeats, uint16_t repeatStride, ACLSHIM_SITE)
{
    aclshim::gather(ACLSHIM_HERE, aclshim::operand(dst, 1, repeatStride), src, offsets, base,
                    mask.over(repeats));
}

struct BrcbRepeatParams {
    uint16_t dstBlkStride = 1, dstRepStride = 8;
};

/* Each repeat takes eight elements, and fills a block with each. */
template <typename T>
void Brcb(const LocalTensor<T> &dst, const LocalTensor<T> &src, int64_t repeats,
          const BrcbRepeatParams &params, ACLSHIM_SITE)
{
    constexpr int64_t block = 32 / sizeof(T);
    aclshimCoreRequireRange(ACLSHIM_HERE, "its repeats", repeats, 0, 255);
    aclshim::rearrange(ACLSHIM_HERE, dst, src,
                       {{repeats, 8, block},
                        {params.dstRepStride * block, params.dstBlkStride * block, 1},
                        {8, 1, 0}});
}

#define ACLSHIM_BROADCAST(Name)                                                                    \
    template <typename T, int32_t rank, int32_t axis, bool isReuseSource = false>                  \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t *dstShape,      \
              const uint32_t *srcShape, ACLSHIM_SITE)                                              \
    {                                                                                              \
        static_assert(rank == 1 || rank == 2, "A broadcast has one or two axes.");                 \
        const int64_t rows = rank == 2 ? dstShape[0] : 1;                                          \
        const int64_t length = dstShape[rank - 1];                                                 \
        const int64_t given = srcShape[rank - 1];                                                  \
        aclshim::rearrange(ACLSHIM_HERE, dst, src,                                                 \
                           {{1, rows, length},                                                     \
                            {0, length, 1},                                                        \
                            {0, srcShape[0] == 1 ? 0 : given, given == 1 ? 0 : 1}});               \
    }                                                                                              \
    template <typename T, int32_t rank, int32_t axis, bool isReuseSource = false>                  \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t *dstShape,      \
              const uint32_t *srcShape, const LocalTensor<uint8_t> &, ACLSHIM_SITE)                \
    {                                                                                              \
        Name<T, rank, axis>(dst, src, dstShape, srcShape, site);                                   \
    }

ACLSHIM_BROADCAST(BroadCast)
ACLSHIM_BROADCAST(Broadcast)
#undef ACLSHIM_BROADCAST

/* Of a 16 by 16 matrix. */
template <typename T>
void Transpose(const LocalTensor<T> &dst, const LocalTensor<T> &src, ACLSHIM_SITE)
{
    static_assert(sizeof(T) == 2, "Transpose takes 16-bit elements.");
    aclshim::rearrange(ACLSHIM_HERE, dst, src, {{1, 16, 16}, {0, 16, 1}, {0, 1, 16}});
}

struct UnPadParams {
    uint16_t leftPad = 0, rightPad = 0;
};

template <typename T>
void UnPad(const LocalTensor<T> &dst, const LocalTensor<T> &src, const UnPadParams &params,
           const UnPadTiling &tiling, ACLSHIM_SITE)
{
    const int64_t length = int64_t{tiling.srcWidth} - params.rightPad;
    aclshimCoreRequireRange(ACLSHIM_HERE, "leftPad", params.leftPad, 0, 0);
    aclshim::rearrange(ACLSHIM_HERE, dst, src,
                       {{1, tiling.srcHeight, length}, {0, length, 1}, {0, tiling.srcWidth, 1}});
}

} // namespace AscendC
