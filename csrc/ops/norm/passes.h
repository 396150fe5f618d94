/* The passes that norms make over a run of floats. For *.isa.c files. */
#pragma once

#include "engine/float_math.h"
#include "engine/runs.h"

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
