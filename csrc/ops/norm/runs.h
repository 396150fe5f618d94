/* The passes that norms make over a run of floats, which needs no padding. For *.isa.c files. */
#pragma once

#include "engine/float_math.h"
#include "engine/loop.h"

typedef struct {
    double plain;   /* of a - a_origin */
    double product; /* of that times b - b_origin */
} Sums;

/* In doubles, where no square of a float overflows, and long sums lose nothing that shows. */
ALWAYS_INLINE Sums sums_of(const float *a, double a_origin, const float *b, double b_origin,
                           int64_t count)
{
    enum { WAYS = 16 };
    double plain[WAYS] = {0};
    double product[WAYS] = {0};
    int64_t at = 0;
    for (; at + WAYS <= count; at += WAYS)
#pragma GCC unroll 1 /* once unrolled, a short loop is no longer vectorised */
        for (int i = 0; i < WAYS; i++) {
            plain[i] += a[at + i] - a_origin;
            product[i] += (a[at + i] - a_origin) * (b[at + i] - b_origin);
        }
    Sums sums = {0};
    for (int i = 0; i < WAYS / 4; i++) {
        sums.plain += (plain[i] + plain[i + 4]) + (plain[i + 8] + plain[i + 12]);
        sums.product += (product[i] + product[i + 4]) + (product[i + 8] + product[i + 12]);
    }
    for (; at < count; at++) {
        sums.plain += a[at] - a_origin;
        sums.product += (a[at] - a_origin) * (b[at] - b_origin);
    }
    return sums;
}

typedef struct {
    double mean;
    double variance;
} Moments;

/* One pass is enough: measured from one of the elements, the two sums cancel by a factor of
 * `count` at most, however far the mean is from 0. */
static inline Moments moments_of(const float *x, int64_t count)
{
    const double origin = isfinite(x[0]) ? x[0] : 0;
    const Sums sums = sums_of(x, origin, x, origin, count);
    const double shift = sums.plain / (double)count;
    const double variance = sums.product / (double)count - shift * shift;
    return (Moments){origin + shift, variance < 0 ? 0 : variance};
}

static inline double rstd_of(double variance, double epsilon)
{
    return 1 / sqrt(variance + epsilon);
}

/* x becomes (x - mean) * scale + shift. What a float cannot hold of the mean joins the shift. */
static inline void rescale(float *x, int64_t count, double mean, double scale, double shift)
{
    const float centre = (float)mean;
    const float factor = (float)scale;
    const float offset = (float)(centre == mean ? shift : shift - (mean - centre) * scale);
    for (int64_t i = 0; i < count; i++)
        x[i] = mul_add(x[i] - centre, factor, offset);
}

/* How the gradient of a norm's input follows from dy, once the sums over its group are known. */
typedef struct {
    float mean;
    float of_dy;
    float of_deviation;
    float offset;
} Slope;

/* The sums are those of weight * dy, and of that times x - mean, over `count` elements. */
static inline Slope slope_of(Sums sums, double count, double mean, double rstd, double weight)
{
    return (Slope){(float)mean, (float)(weight * rstd),
                   (float)(-sums.product / count * rstd * rstd * rstd),
                   (float)(-sums.plain / count * rstd)};
}

static inline void apply_slope(float *restrict dy, const float *restrict x, int64_t count,
                               Slope slope)
{
    for (int64_t i = 0; i < count; i++)
        dy[i] = mul_add(dy[i], slope.of_dy,
                        mul_add(x[i] - slope.mean, slope.of_deviation, slope.offset));
}

#define FLOAT_ROW_KERNEL(name) const RowKernel ISA_SYMBOL(name##_kernel) = {.in_float = (name)}
