/* The passes that norms make over a run of floats, which needs no padding. For *.isa.c files. */
#pragma once

#include "engine/float_math.h"
#include "engine/floats.h"
#include "engine/loop.h"

/* For a pass whose output is one of its inputs exactly, or apart from all. */
#define EACH(i, count) INDEPENDENT for (int64_t i = 0; (i) < (count); (i)++)

typedef struct {
    double plain;   /* of a - a_origin */
    double product; /* of that times b - b_origin */
} Sums;

/* One register of doubles, and the floats that it widens. */
typedef double Doubles __attribute__((vector_size(4 * WIDTH)));
typedef float Narrow __attribute__((vector_size(2 * WIDTH), aligned(4)));

ALWAYS_INLINE Doubles doubles_at(const float *at)
{
#ifdef __AVX512F__ /* the generic form goes by halves */
    return _mm512_cvtps_pd(_mm256_loadu_ps(at));
#elif defined(__AVX2__)
    return _mm256_cvtps_pd(_mm_loadu_ps(at));
#else
    return __builtin_convertvector(*(const Narrow *)at, Doubles);
#endif
}

/* In doubles, where no square of a float overflows, and long sums lose nothing that shows. */
ALWAYS_INLINE Sums sums_of(const float *a, double a_origin, const float *b, double b_origin,
                           int64_t count)
{
    enum { LANES = WIDTH / 2, STEP = 2 * LANES };
    Doubles plain[2] = {0};
    Doubles product[2] = {0};
    int64_t at = 0;
    for (; at + STEP <= count; at += STEP)
        for (int64_t i = 0; i < 2; i++) {
            const Doubles term = doubles_at(a + at + i * LANES) - a_origin;
            plain[i] += term;
            product[i] += term * (doubles_at(b + at + i * LANES) - b_origin);
        }
    Sums sums = {0};
    for (int lane = 0; lane < LANES; lane++) {
        sums.plain += (plain[0] + plain[1])[lane];
        sums.product += (product[0] + product[1])[lane];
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

static inline Moments moments_of(const float *x, int64_t count)
{
    const double origin = origin_of(x);
    return moments_from(sums_of(x, origin, x, origin, count), origin, count);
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
static inline void apply_slope(float *to, const float *dy, const float *x, int64_t count,
                               Slope slope)
{
    EACH(i, count)
    to[i] = slope.rstd *
            mul_add(x[i] - slope.mean, slope.of_deviation, dy[i] * slope.weight - slope.offset);
}

#define FLOAT_ROW_KERNEL(name)                                                                     \
    const RowKernel ISA_SYMBOL(name##_kernel) = {(name), .is_direct = true}
