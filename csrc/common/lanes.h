/* The vector unit's masks: it works in repeats of 256 bytes, and a mask selects lanes of each. */
#pragma once

#include "common/support.h"

enum { REPEAT_BYTES = 256, MAX_LANES = 128 };

typedef struct {
    int lanes; /* in a repeat */
    uint64_t bits[2];
} LaneMask;

/* The widest operand fills the repeat. */
static inline int lanes_in_repeat(int64_t widest_size)
{
    return REPEAT_BYTES / (int)max_i64(widest_size, REPEAT_BYTES / MAX_LANES);
}

static inline uint64_t leading_bits(int64_t count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << max_i64(count, 0)) - 1;
}

static inline LaneMask mask_of_first(int lanes, int64_t count)
{
    count = min_i64(count, lanes);
    return (LaneMask){lanes, {leading_bits(count), leading_bits(count - 64)}};
}

static inline bool mask_selects(const LaneMask *mask, int64_t lane)
{
    return mask->bits[lane / 64] >> (lane % 64) & 1U;
}
