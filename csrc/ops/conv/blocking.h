/* Loop blocking: an extent, divided into `count` blocks of `size`. The last may be shorter. */
#pragma once

#include "engine/window.h"

typedef struct {
    int64_t extent;
    int64_t size;
    int64_t count;
} Blocking;

/* Even blocks of at most `limit`. */
static inline Blocking even_blocks(int64_t extent, int64_t limit)
{
    const int64_t size = ceil_div(extent, ceil_div(extent, max_i64(limit, 1)));
    return (Blocking){extent, size, ceil_div(extent, size)};
}

/* The same in whole vectors, on every ISA. The limit is at least one of those. */
static inline Blocking vector_blocks(int64_t extent, int64_t limit)
{
    enum { VECTOR = 16 };
    const Blocking vectors = even_blocks(ceil_div(extent, VECTOR), limit / VECTOR);
    return (Blocking){extent, min_i64(vectors.size * VECTOR, extent), vectors.count};
}

static inline Range block_of(Blocking blocking, int64_t block)
{
    return (Range){block * blocking.size, min_i64((block + 1) * blocking.size, blocking.extent)};
}

static inline int64_t length_of(Range range)
{
    return range.end - range.begin;
}
