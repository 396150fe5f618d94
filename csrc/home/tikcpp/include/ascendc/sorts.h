/* Sorts make and merge 8-byte records of a score and an index, the highest score first. */
#pragma once

#include "ascendc/moves.h"

namespace AscendC
{

template <typename T>
void Sort32(const LocalTensor<T> &dst, const LocalTensor<T> &scores,
            const LocalTensor<uint32_t> &indices, int32_t repeats, ACLSHIM_SITE)
{
    aclshimCoreSort(ACLSHIM_HERE, aclshim::operand(dst).start, scores.place(), indices.place(),
                    repeats, 32);
}

template <typename T, bool isFullSort>
void Sort(const LocalTensor<T> &dst, const LocalTensor<T> &scores,
          const LocalTensor<uint32_t> &indices, const LocalTensor<T> &, int32_t repeats,
          ACLSHIM_SITE)
{
    aclshimCoreSort(ACLSHIM_HERE, aclshim::operand(dst).start, scores.place(), indices.place(),
                    isFullSort ? 1 : repeats, isFullSort ? int64_t{repeats} * 32 : 32);
}

/* It readies scores for Sort, which here takes them as they are. */
template <typename T>
void Concat(LocalTensor<T> &ready, const LocalTensor<T> &scores, const LocalTensor<T> &, int32_t)
{
    ready = scores;
}

template <typename T>
void Extract(const LocalTensor<T> &scores, const LocalTensor<uint32_t> &indices,
             const LocalTensor<T> &records, int32_t repeats, ACLSHIM_SITE)
{
    const int64_t count = int64_t{repeats} * 32;
    aclshim::rearrange(ACLSHIM_HERE, indices, records.template ReinterpretCast<uint32_t>(),
                       {{1, 1, count}, {0, 0, 1}, {0, 0, 2}, 1});
    aclshim::rearrange(ACLSHIM_HERE, scores, records,
                       {{1, 1, count}, {0, 0, 1}, {0, 0, 8 / sizeof(T)}, 0});
}

template <typename T> struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;

    MrgSortSrcList() = default;

    MrgSortSrcList(const LocalTensor<T> &first, const LocalTensor<T> &second,
                   const LocalTensor<T> &third, const LocalTensor<T> &fourth)
        : src1(first), src2(second), src3(third), src4(fourth)
    {
    }
};

struct MrgSort4Info {
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0; /* a bit for each list */
    uint16_t repeatTimes = 1;

    MrgSort4Info() = default;

    MrgSort4Info(const uint16_t *lengths, bool stopsAtEmptyList, uint16_t lists, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(stopsAtEmptyList), validBit(lists), repeatTimes(repeats)
    {
    }
};

template <typename T>
void MrgSort(const LocalTensor<T> &dst, const MrgSortSrcList<T> &src, const MrgSort4Info &info,
             ACLSHIM_SITE)
{
    const uint16_t *lengths = info.elementLengths;
    const aclshimMerge merge = {
        {src.src1.place(), src.src2.place(), src.src3.place(), src.src4.place()},
        {lengths[0], lengths[1], lengths[2], lengths[3]},
        __builtin_popcount(info.validBit),
        info.ifExhaustedSuspension,
        info.repeatTimes};
    aclshimCoreMerge(ACLSHIM_HERE, aclshim::operand(dst).start, &merge);
}

inline void GetMrgSortResult(uint16_t &first, uint16_t &second, uint16_t &third, uint16_t &fourth)
{
    const uint16_t *taken = aclshimCoreBlock()->merged;
    first = taken[0], second = taken[1], third = taken[2], fourth = taken[3];
}

} // namespace AscendC
