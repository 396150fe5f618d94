/* Sums, maxima and minima: of pairs, of blocks, of repeats, of rows and of all. */
#pragma once

#include "ascendc/vector.h"

namespace aclshim
{

inline void reduce(const aclshimSite *site, aclshimReduction how, aclshimVector dst,
                   aclshimVector src, const aclshimMask &lanes)
{
    const aclshimVector operands[] = {dst, src};
    aclshimCoreReduce(site, how, operands, &lanes);
}

} // namespace aclshim

namespace AscendC
{

enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

/* `middle` and `last` are parameters in brackets. dstStride counts the results of one repeat. */
#define ACLSHIM_REDUCE(Name, fold, scope, result, middle, last)                                    \
    template <typename T, bool isSetMask = true>                                                   \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, ACLSHIM_LIST middle,           \
              int32_t dstStride, int32_t srcBlockStride, int32_t srcRepeatStride,                  \
              ACLSHIM_LIST last)                                                                   \
    {                                                                                              \
        aclshim::reduce(ACLSHIM_HERE, {ACLSHIM_##fold, ACLSHIM_OF_##scope, result},                \
                        aclshim::operand(dst, 1, dstStride),                                       \
                        aclshim::operand(src, srcBlockStride, srcRepeatStride),                    \
                        mask.over(repeats, isSetMask));                                            \
    }
#define ACLSHIM_REDUCE_PARTS(Name, fold, scope)                                                    \
    ACLSHIM_REDUCE(Name, fold, scope, ACLSHIM_VALUE_ALONE, (int64_t repeats, aclshim::Mask mask),  \
                   (ACLSHIM_SITE))
#define ACLSHIM_REDUCE_IN_ORDER(Name, fold)                                                        \
    ACLSHIM_REDUCE(Name, fold, REPEATS, static_cast<aclshimResult>(order),                         \
                   (aclshim::Mask mask, int64_t repeats),                                          \
                   (ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ACLSHIM_SITE))

ACLSHIM_REDUCE_PARTS(PairReduceSum, SUM, PAIRS)
ACLSHIM_REDUCE_PARTS(BlockReduceSum, SUM, BLOCKS)
ACLSHIM_REDUCE_PARTS(BlockReduceMax, MAXIMUM, BLOCKS)
ACLSHIM_REDUCE_PARTS(BlockReduceMin, MINIMUM, BLOCKS)
ACLSHIM_REDUCE_IN_ORDER(WholeReduceMax, MAXIMUM)
ACLSHIM_REDUCE_IN_ORDER(WholeReduceMin, MINIMUM)
ACLSHIM_REDUCE(WholeReduceSum, SUM, REPEATS, ACLSHIM_VALUE_ALONE,
               (aclshim::Mask mask, int64_t repeats), (ACLSHIM_SITE))

template <typename T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T> &dst, const LocalTensor<T> &src, int64_t repeats,
                     int32_t lanes, int32_t, int32_t srcBlockStride, int32_t dstStride,
                     int32_t srcRepeatStride, ACLSHIM_SITE)
{
    aclshim::reduce(ACLSHIM_HERE, {ACLSHIM_SUM, ACLSHIM_OF_REPEATS, ACLSHIM_VALUE_ALONE},
                    aclshim::operand(dst, 1, dstStride),
                    aclshim::operand(src, srcBlockStride, srcRepeatStride),
                    aclshim::Mask(lanes).over(repeats, isSetMask));
}

/* The third tensor is room to work in, which the model does not need. */
#define ACLSHIM_REDUCE_ALL(Name, fold, result, last)                                               \
    template <typename T, bool isSetMask = true>                                                   \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &,        \
              int64_t count, ACLSHIM_LIST last)                                                    \
    {                                                                                              \
        aclshim::reduce(ACLSHIM_HERE, {ACLSHIM_##fold, ACLSHIM_OF_ALL, result},                    \
                        aclshim::operand(dst), aclshim::operand(src), aclshim::first(count));      \
    }                                                                                              \
    template <typename T>                                                                          \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &,        \
              aclshim::Mask mask, int64_t repeats, int32_t srcRepeatStride, ACLSHIM_LIST last)     \
    {                                                                                              \
        aclshim::reduce(ACLSHIM_HERE, {ACLSHIM_##fold, ACLSHIM_OF_ALL, result},                    \
                        aclshim::operand(dst), aclshim::operand(src, 1, srcRepeatStride),          \
                        mask.over(repeats));                                                       \
    }
#define ACLSHIM_FIND_EXTREME(Name, fold)                                                           \
    ACLSHIM_REDUCE_ALL(Name, fold, wantsIndex ? ACLSHIM_VALUE_THEN_INDEX : ACLSHIM_VALUE_ALONE,    \
                       (bool wantsIndex = false, ACLSHIM_SITE))

ACLSHIM_REDUCE_ALL(ReduceSum, SUM, ACLSHIM_VALUE_ALONE, (ACLSHIM_SITE))
ACLSHIM_FIND_EXTREME(ReduceMax, MAXIMUM)
ACLSHIM_FIND_EXTREME(ReduceMin, MINIMUM)

/* `outter` rows lie `inner` elements apart, and the first `n` of each count. */
struct SumParams {
    uint32_t outter = 1, inner = 0, n = 0;
};

template <typename T>
void Sum(const LocalTensor<T> &dst, const LocalTensor<T> &src, const SumParams &params,
         ACLSHIM_SITE)
{
    for (int64_t row = 0; row < params.outter; row++)
        aclshim::reduce(ACLSHIM_HERE, {ACLSHIM_SUM, ACLSHIM_OF_ALL, ACLSHIM_VALUE_ALONE},
                        aclshim::operand(dst[row]), aclshim::operand(src[row * params.inner]),
                        aclshim::first(params.n));
}

template <typename T>
void Sum(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<uint8_t> &,
         const SumParams &params, ACLSHIM_SITE)
{
    Sum(dst, src, params, site);
}

struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
};

struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};

inline constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

template <typename T, const CumSumConfig &config = defaultCumSumConfig>
void CumSum(const LocalTensor<T> &dst, const LocalTensor<T> &lastRow, const LocalTensor<T> &src,
            const CumSumInfo &info, ACLSHIM_SITE)
{
    const int64_t rows = info.outter;
    const int64_t length = info.inner;
    const aclshimLayout along = {{1, rows, length}, {0, length, 1}, {0, length, 1}};
    const aclshimLayout across = {{1, length, rows}, {0, 1, length}, {0, 1, length}};
    aclshimCoreScan(ACLSHIM_HERE, aclshim::operand(dst).start, src.place(),
                    config.isLastAxis ? &along : &across);
    if (config.outputLastRow)
        aclshim::map(ACLSHIM_HERE, ACLSHIM_OP_COPY, aclshim::first(length),
                     {aclshim::operand(lastRow), aclshim::operand(dst[(rows - 1) * length])});
}

} // namespace AscendC
