/* A window that slides over up to three axes. Those that an operator lacks come first, and are 1.
 */
#pragma once

#include "common/support.h"

enum { WINDOW_RANK = 3 };

typedef struct {
    int64_t input;
    int64_t output;
    int64_t size;
    int64_t stride;
    int64_t dilation;
    int64_t padding; /* on each side */
} WindowAxis;

typedef struct {
    WindowAxis axes[WINDOW_RANK];
} Window;

#define WINDOW_PRODUCT(window, field)                                                              \
    ((window)->axes[0].field * (window)->axes[1].field * (window)->axes[2].field)

typedef struct {
    int64_t begin;
    int64_t end;
} Range;

/* Those i in [0, count) for which start + i * step lies in [0, extent). */
static inline Range range_inside(int64_t start, int64_t step, int64_t count, int64_t extent)
{
    const int64_t begin = start < 0 ? ceil_div(-start, step) : 0;
    const bool overhangs = start + (count - 1) * step >= extent;
    const int64_t end = overhangs ? ceil_div(max_i64(extent - start, 0), step) : count;
    return (Range){begin, max_i64(begin, end)};
}
