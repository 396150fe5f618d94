/* The passes that norms make over a run of floats. For *.isa.c files. */
#pragma once

#include "engine/float_math.h"
#include "engine/runs.h"

typedef struct {
    double plain;   /* of a - a_origin */
    double product; /* of that times b - b_origin */
} Sums;

/* In doubles, where no square of a float overflows, and long sums lose nothing that shows. `next`
 * is the run that will be written, or null. */
ALWAYS_INLINE Sums sums_of(const float *a, double a_origin, const float *b, double b_origin,
                           int64_t count, const float *next)
{
    enum { WAYS = 4 };
    Doubles plain[WAYS] = {0};
    Doubles product[WAYS] = {0};
    int64_t at = 0;
    for (; at + WAYS * LANES <= count; at += WAYS * LANES) {
        if (next)
            fetch_ahead(next + at, WAYS * LANES);
        UNROLLED(i, WAYS)
        {
            const Doubles term = doubles_at(a + at + i * LANES) - a_origin;
            plain[i] = doubles_add(plain[i], 1, term);
            product[i] =
                doubles_multiply_add(term, doubles_at(b + at + i * LANES) - b_origin, product[i]);
        }
    }
    for (; at + LANES <= count; at += LANES) {
        const Doubles term = doubles_at(a + at) - a_origin;
        plain[0] += term;
        product[0] += term * (doubles_at(b + at) - b_origin);
    }
    Sums sums = {doubles_total((plain[0] + plain[1]) + (plain[2] + plain[3])),
                 doubles_total((product[0] + product[1]) + (product[2] + product[3]))};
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
static inline double origin_of(const float *x)
{
    return isfinite(x[0]) ? x[0] : 0;
}

static inline Moments moments_from(Sums sums, double origin, int64_t count)
{
    const double shift = sums.plain / (double)count;
    const double variance = sums.product / (double)count - shift * shift;
    return (Moments){origin + shift, variance < 0 ? 0 : variance};
}

static inline double rstd_of(double variance, double epsilon)
{
    return 1 / sqrt(variance + epsilon);
}

/* (x - mean) * scale + shift. What a float cannot hold of the mean joins the shift. */
typedef struct {
    float centre;
    float scale;
    float shift;
} Line;

static inline Line line_of(double mean, double scale, double shift)
{
    const float centre = (float)mean;
    return (Line){centre, (float)scale,
                  (float)(centre == mean ? shift : shift - (mean - centre) * scale)};
}

ALWAYS_INLINE float on_line(Line line, float x)
{
    return mul_add(x - line.centre, line.scale, line.shift);
}

static inline void rescale(float *to, const float *x, int64_t count, Line line)
{
    EACH(i, count) to[i] = on_line(line, x[i]);
}

/* How the gradient of a norm's input follows from dy, once the sums over its group are known. */
typedef struct {
    float mean;
    float rstd;
    float weight;
    float offset;
    float of_deviation;
} Slope;

/* The sums are those of weight * dy, and of that times x - mean, over `count` elements. */
static inline Slope slope_of(Sums sums, double count, double mean, double rstd, double weight)
{
    return (Slope){(float)mean, (float)rstd, (float)weight, (float)(sums.plain / count),
                   (float)(-sums.product / count * rstd * rstd)};
}

/* The rstd comes last, so that it cannot magnify the rounding of terms that cancel. */
ALWAYS_INLINE float on_slope(Slope slope, float weighted_dy, float x)
{
    return slope.rstd * mul_add(x - slope.mean, slope.of_deviation, weighted_dy - slope.offset);
}

static inline void apply_slope(float *to, const float *dy, const float *x, int64_t count,
                               Slope slope)
{
    EACH(i, count) to[i] = on_slope(slope, dy[i] * slope.weight, x[i]);
}

#define FLOAT_ROW_KERNEL(name) const RowKernel ISA_SYMBOL(name##_kernel) = {.in_float = (name)}
