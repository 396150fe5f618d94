/* The minimum and the maximum in one pass. Part of reduce.isa.c. */
#pragma once

#include "engine/reduce_extremes.h"

/* The least and the largest `key` of the elements x of a row. */
#define ROW_RANGE(name, Key, key)                                                                  \
    ALWAYS_INLINE void name##_range(const Key *row, int64_t count, Key *ends)                      \
    {                                                                                              \
        Key x = row[count - 1];                                                                    \
        Key low = (key);                                                                           \
        Key high = low;                                                                            \
        UNROLL_VECTORS(2) for (int64_t i = 0; i < count / 2; i++)                                  \
        {                                                                                          \
            x = row[i];                                                                            \
            const Key one = (key);                                                                 \
            x = row[count / 2 + i];                                                                \
            const Key other = (key);                                                               \
            const Key lower = (Key)(one < other ? one : other);                                    \
            const Key higher = (Key)(one > other ? one : other);                                   \
            low = (Key)(lower < low ? lower : low);                                                \
            high = (Key)(higher > high ? higher : high);                                           \
        }                                                                                          \
        ends[0] = low;                                                                             \
        ends[1] = high;                                                                            \
    }

ROW_RANGE(whole, int32_t, x)
ROW_RANGE(single, int32_t, single_key(x, 0, 0))
ROW_RANGE(halved, int16_t, halved_key(x, 0, 0))

typedef struct {
    int32_t low;
    int32_t high;
} whole_range_State;

typedef struct {
    float low;
    float high;
} real_range_State;

ALWAYS_INLINE whole_range_State whole_range_join(whole_range_State a, whole_range_State b)
{
    return (whole_range_State){b.low < a.low ? b.low : a.low, b.high > a.high ? b.high : a.high};
}

ALWAYS_INLINE real_range_State real_range_join(real_range_State a, real_range_State b)
{
    return (real_range_State){with_peak(a.low, -b.low, -1), with_peak(a.high, b.high, 1)};
}

static void range_int32_along(void *states, const Fold *given)
{
    const Fold fold = *given;
    whole_range_State *ranges = states;
    for (int64_t row = 0; row < fold.depth; row++) {
        int32_t ends[2];
        whole_range(fold_row(&fold, row), fold.count, ends);
        ranges[row] = whole_range_join(ranges[row], (whole_range_State){ends[0], ends[1]});
    }
}

ALWAYS_INLINE void real_range_along(real_range_State *ranges, const Fold *given, aclDataType dtype)
{
    const Fold fold = *given;
    for (int64_t row = 0; row < fold.depth; row++) {
        union {
            int32_t singles[2];
            int16_t halves[2];
        } ends;
        if (dtype == ACL_FLOAT) {
            single_range(fold_row(&fold, row), fold.count, ends.singles);
            UNROLLED(i, 2) ends.singles[i] = single_key(ends.singles[i], 0, 0);
        } else {
            halved_range(fold_row(&fold, row), fold.count, ends.halves);
            UNROLLED(i, 2) ends.halves[i] = halved_key(ends.halves[i], 0, 0);
        }
        const float low = float_at(&ends, 0, dtype);
        const float high = float_at(&ends, 1, dtype);
        /* A NaN is at one end or the other, by its sign. */
        ranges[row] = real_range_join(
            ranges[row], (real_range_State){isnan(high) ? high : low, isnan(low) ? low : high});
    }
}

/* Columns gain less, so they go to the two reducers in turn, a cacheful of rows at a time. */
static void range_across(void *states, const Fold *given, const Reducer *least,
                         const Reducer *largest)
{
    uint32_t (*ranges)[2] = states;
    _Alignas(CACHE_LINE) uint32_t lows[MAX_GROUPS];
    _Alignas(CACHE_LINE) uint32_t highs[MAX_GROUPS];
    Fold fold = *given;
    EACH(i, fold.count) lows[i] = ranges[i][0], highs[i] = ranges[i][1];
    for (int64_t first = 0; first < given->depth; first += fold.depth) {
        fold.first = fold_row(given, first);
        fold.depth = min_i64(given->depth - first, PARALLEL_GRAIN / fold.count);
        least->across(lows, &fold);
        largest->across(highs, &fold);
    }
    EACH(i, fold.count) ranges[i][0] = lows[i], ranges[i][1] = highs[i];
}
