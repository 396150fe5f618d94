/* An extent, cut into blocks. */
#pragma once

#include "engine/window.h"

typedef struct {
    int64_t extent;
    int64_t size;
    int64_t count;
} Cut;

/* Even blocks of at most `limit`. */
static inline Cut cut(int64_t extent, int64_t limit)
{
    const int64_t size = ceil_div(extent, ceil_div(extent, max_i64(limit, 1)));
    return (Cut){extent, size, ceil_div(extent, size)};
}

/* The same in whole vectors, on every ISA. The limit is at least one of those. */
static inline Cut cut_vectors(int64_t extent, int64_t limit)
{
    enum { VECTOR = 16 };
    const Cut vectors = cut(ceil_div(extent, VECTOR), limit / VECTOR);
    return (Cut){extent, min_i64(vectors.size * VECTOR, extent), vectors.count};
}

static inline Range block_of(Cut cut, int64_t block)
{
    return (Range){block * cut.size, min_i64((block + 1) * cut.size, cut.extent)};
}

static inline int64_t length_of(Range range)
{
    return range.end - range.begin;
}
