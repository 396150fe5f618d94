/* Instructions that make a bit for each lane, or choose lanes by such bits. */
#pragma once

#include "ascendc/vector.h"

namespace AscendC
{

enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
/* In the first, every repeat uses the same bits. */
enum class SELMODE { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

#define ACLSHIM_COMPARE(...)                                                                       \
    const aclshimVector operands[] = {aclshim::operand(dst), __VA_ARGS__};                         \
    aclshimCoreCompare(ACLSHIM_HERE, static_cast<aclshimRelation>(mode), operands, &lanes)

ACLSHIM_FORMS((typename T, typename U), Compare,
              (const LocalTensor<U> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1,
               CMPMODE mode),
              BinaryRepeatParams, ACLSHIM_COMPARE(ACLSHIM_SRC0, ACLSHIM_SRC1))
ACLSHIM_FORMS((typename T, typename U), CompareScalar,
              (const LocalTensor<U> &dst, const LocalTensor<T> &src, aclshim::Same<T> value,
               CMPMODE mode),
              UnaryRepeatParams, ACLSHIM_COMPARE(ACLSHIM_SRC, aclshim::scalar(value)))
#undef ACLSHIM_COMPARE

#define ACLSHIM_SELECT(Other, other)                                                               \
    ACLSHIM_FORMS((typename T, typename U), Select,                                                \
                  (const LocalTensor<T> &dst, const LocalTensor<U> &bits,                          \
                   const LocalTensor<T> &src0, Other src1, SELMODE mode),                          \
                  BinaryRepeatParams,                                                              \
                  const aclshimVector operands[] = {ACLSHIM_DST, ACLSHIM_SRC0, other};             \
                  aclshimCoreSelect(ACLSHIM_HERE, bits.place(), mode == SELMODE::VSEL_CMPMASK_SPR, \
                                    operands, &lanes))

ACLSHIM_SELECT(const LocalTensor<T> &, ACLSHIM_SRC1)
ACLSHIM_SELECT(aclshim::Same<T>, aclshim::scalar(src1))
#undef ACLSHIM_SELECT

struct GatherMaskParams {
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;

    GatherMaskParams() = default;

    GatherMaskParams(uint8_t blockStride, uint16_t repeats, uint16_t repeatStride,
                     uint8_t patternStride)
        : src0BlockStride(blockStride), repeatTimes(repeats), src0RepeatStride(repeatStride),
          src1RepeatStride(patternStride)
    {
    }
};

} // namespace AscendC

namespace aclshim
{

inline uint64_t compress(const aclshimSite *site, aclshimVector dst, aclshimLocal src,
                         aclshimLocal pattern, int64_t length,
                         const AscendC::GatherMaskParams &params)
{
    const aclshimVector operands[] = {dst,
                                      {src, params.src0BlockStride, params.src0RepeatStride},
                                      {pattern, 1, params.src1RepeatStride}};
    return aclshimCoreCompress(site, operands, length, params.repeatTimes);
}

} // namespace aclshim

namespace AscendC
{

/* With `isCounted` each repeat has `count` elements, and otherwise all its lanes. */
template <typename T, typename U>
void GatherMask(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<U> &pattern,
                bool isCounted, uint32_t count, const GatherMaskParams &params, uint64_t &kept,
                ACLSHIM_SITE)
{
    kept = aclshim::compress(ACLSHIM_HERE, aclshim::operand(dst), src.place(), pattern.place(),
                             isCounted ? int64_t{count} : -1, params);
}

/* Patterns 1 and 2 keep one element of each two, 3 to 6 one of each four, and 7 all. */
template <typename T>
void GatherMask(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint8_t pattern,
                bool isCounted, uint32_t count, const GatherMaskParams &params, uint64_t &kept,
                ACLSHIM_SITE)
{
    constexpr uint8_t BITS[] = {0x55, 0xaa, 0x11, 0x22, 0x44, 0x88, 0xff};
    aclshimCoreRequireRange(ACLSHIM_HERE, "its pattern", pattern, 1, 7);
    kept = aclshim::compress(ACLSHIM_HERE, aclshim::operand(dst), src.place(),
                             aclshim::immediate(BITS[(pattern + 6) % 7]),
                             isCounted ? int64_t{count} : -1, params);
}

} // namespace AscendC
