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

static inline Range block_of(Cut cut, int64_t block)
{
    return (Range){block * cut.size, min_i64((block + 1) * cut.size, cut.extent)};
}

static inline int64_t length_of(Range range)
{
    return range.end - range.begin;
}
