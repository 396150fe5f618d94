/* The masks and strides that all vector instructions take. */
#pragma once

#include "ascendc/tensors.h"

namespace AscendC
{

enum class RoundMode {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD
};
enum class MaskMode { NORMAL, COUNTER };

constexpr uint64_t MASK_PLACEHOLDER = 0;

/* Strides count 32-byte blocks, between the blocks of a repeat and between repeats. */
struct UnaryRepeatParams {
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;

    constexpr UnaryRepeatParams() = default;

    constexpr UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat,
                                uint8_t srcRepeat)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat),
          srcRepStride(srcRepeat)
    {
    }
};

struct BinaryRepeatParams {
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;

    constexpr BinaryRepeatParams() = default;

    constexpr BinaryRepeatParams(uint8_t dstBlock, uint8_t src0Block, uint8_t src1Block,
                                 uint8_t dstRepeat, uint8_t src0Repeat, uint8_t src1Repeat)
        : dstBlkStride(dstBlock), src0BlkStride(src0Block), src1BlkStride(src1Block),
          dstRepStride(dstRepeat), src0RepStride(src0Repeat), src1RepStride(src1Repeat)
    {
    }
};

} // namespace AscendC

namespace aclshim
{

/* A number of lanes, or an array with a bit for each. */
class Mask
{
  public:
    template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, uint64_t>>>
    Mask(T lanes) : mask{ACLSHIM_FIRST_LANES, static_cast<uint64_t>(lanes), 0, 0}
    {
    }

    Mask(const uint64_t (&bits)[1]) : mask{ACLSHIM_LANE_BITS, bits[0], 0, 0}
    {
    }

    template <typename = void>
    Mask(const uint64_t *const &bits) : mask{ACLSHIM_LANE_BITS, bits[0], bits[1], 0}
    {
    }

    aclshimMask over(int64_t repeats, bool is_set = true) const
    {
        return {is_set ? mask.form : ACLSHIM_KEPT_MASK, mask.low, mask.high, repeats};
    }

  private:
    aclshimMask mask;
};

inline aclshimMask first(int64_t count)
{
    return {ACLSHIM_FIRST_ELEMENTS, static_cast<uint64_t>(count), 0, 0};
}

template <typename T>
aclshimVector operand(const AscendC::LocalTensor<T> &tensor, int64_t block_stride = 1,
                      int64_t repeat_stride = 8)
{
    number_dtype_of<T>();
    return {tensor.place(), block_stride, repeat_stride};
}

template <typename T> aclshimVector scalar(T value)
{
    return {immediate(value), 1, 8};
}

/* The operands of the two kinds of params, by their usual names. */
#define ACLSHIM_DST ::aclshim::operand(dst, params.dstBlkStride, params.dstRepStride)
#define ACLSHIM_SRC ::aclshim::operand(src, params.srcBlkStride, params.srcRepStride)
#define ACLSHIM_SRC0 ::aclshim::operand(src0, params.src0BlkStride, params.src0RepStride)
#define ACLSHIM_SRC1 ::aclshim::operand(src1, params.src1BlkStride, params.src1RepStride)

/* Defines an instruction's two forms: with a count, and with a mask, repeats and strides.
 * `parameters` are those before these, in brackets. The body sees `params` and `lanes`. */
#define ACLSHIM_LIST(...) __VA_ARGS__
#define ACLSHIM_FORMS(types, Name, parameters, Params, ...)                                        \
    template <ACLSHIM_LIST types, bool isSetMask = true>                                           \
    void Name(ACLSHIM_LIST parameters, int64_t count, ACLSHIM_SITE)                                \
    {                                                                                              \
        const Params params;                                                                       \
        const aclshimMask lanes = ::aclshim::first(count);                                         \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    template <ACLSHIM_LIST types, bool isSetMask = true>                                           \
    void Name(ACLSHIM_LIST parameters, ::aclshim::Mask mask, int64_t repeats,                      \
              const Params &params, ACLSHIM_SITE)                                                  \
    {                                                                                              \
        const aclshimMask lanes = mask.over(repeats, isSetMask);                                   \
        __VA_ARGS__;                                                                               \
    }

template <size_t count>
void map(const aclshimSite *site, aclshimOperation operation, const aclshimMask &lanes,
         const aclshimVector (&operands)[count])
{
    aclshimCoreMap(site, operation, operands, count, &lanes);
}

} // namespace aclshim

namespace AscendC
{

inline void SetMaskCount(ACLSHIM_SITE)
{
    aclshimCoreSetCounterMode(ACLSHIM_HERE, true);
}

inline void SetMaskNorm(ACLSHIM_SITE)
{
    aclshimCoreSetCounterMode(ACLSHIM_HERE, false);
}

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low, ACLSHIM_SITE)
{
    const aclshimMask mask = {ACLSHIM_LANE_BITS, low, high, 0};
    aclshimCoreSetMask(ACLSHIM_HERE, &mask);
}

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t count, ACLSHIM_SITE)
{
    const aclshimMask mask = aclshim::Mask(count).over(0);
    aclshimCoreSetMask(ACLSHIM_HERE, &mask);
}

inline void ResetMask(ACLSHIM_SITE)
{
    SetVectorMask<half>(UINT64_MAX, UINT64_MAX, site);
}

} // namespace AscendC
