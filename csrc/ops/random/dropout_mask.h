/* A dropout mask has a bit for each element, in row-major order: element i is bit i % 8 of byte
 * i / 8, and 1 keeps it. This is the layout that torch_npu's own tests unpack. */
#pragma once

#include "ops/random/philox.h"

/* Masks are allocated in whole groups of 128 bits. */
static inline int64_t dropout_mask_bytes(int64_t elements)
{
    return ceil_div(elements, 128) * 16;
}

static inline bool dropout_keeps(const uint8_t *mask, int64_t element)
{
    return mask[element / 8] >> (element % 8) & 1;
}

/* Element i is kept if the top 31 bits of word i of the sequence reach this. Bernoulli draws by the
 * same rule, since torch_npu uses it for a dropout in place, with 1 - p as the chance to keep. */
static inline uint32_t keep_threshold(double chance_to_keep)
{
    return (uint32_t)((1 - chance_to_keep) * 0x1p31 + 0.5);
}

static inline uint32_t dropout_threshold(double probability)
{
    return keep_threshold(1 - probability);
}

/* What the kept elements are multiplied by. */
static inline double dropout_scale(double probability)
{
    return probability < 1 ? 1 / (1 - probability) : 0;
}
