/* Functions in float64 that vectorise, for float32 results that need a few more digits on the way.
 * They are good to about 1e-9 or better. */
#pragma once

#include <math.h>

#include "common/support.h"

ALWAYS_INLINE double wide_mul_add(double a, double b, double c)
{
#if defined(__FMA__) || defined(__aarch64__)
    return fma(a, b, c);
#else
    return a * b + c;
#endif
}

#define WIDE_POLYNOMIAL(x, ...)                                                                    \
    wide_horner(x, (const double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

ALWAYS_INLINE double wide_horner(double x, const double *coefficients, int count)
{
    double sum = coefficients[count - 1];
    UNROLL_FULLY(16)
    for (int i = count - 2; i >= 0; i--)
        sum = wide_mul_add(sum, x, coefficients[i]);
    return sum;
}

ALWAYS_INLINE uint64_t wide_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

ALWAYS_INLINE double wide_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Adding it leaves the nearest integer in the low bits. */
#define WIDE_ROUNDER 0x1.8p52

/* e^x is (1 + fraction) * scale, for |x| up to 700. */
typedef struct {
    double fraction;
    double scale;
} WideExp;

ALWAYS_INLINE WideExp wide_exp(double x)
{
    const double rounder = WIDE_ROUNDER + 1023; /* it leaves the biased exponent */
    const double shifted = wide_mul_add(x, M_LOG2E, rounder);
    const double r = wide_mul_add(shifted - rounder, -M_LN2, x);
    return (WideExp){r * WIDE_POLYNOMIAL(r, 1, 0.5000000046975621, 0.16666666809794695,
                                         0.04166635261284535, 0.00833327473650855,
                                         0.0013941163559096374, 0.00019913253876903807),
                     wide_from_bits(wide_bits(shifted) << 52)};
}

/* ln(p / q), good to 3e-11, for numbers above 0 that are far from the ends of the range. */
ALWAYS_INLINE double wide_log_ratio(double p, double q)
{
    /* The bits of a number are nearly its logarithm. So q 2^n is within a factor of 1.5 of p. */
    const uint64_t biased = (wide_bits(p) - wide_bits(q) + wide_bits(1.5)) >> 52;
    const double n = wide_from_bits(biased | wide_bits(0x1p52)) - (0x1p52 + 1023);
    const double near = wide_from_bits(wide_bits(q) - wide_bits(1) + (biased << 52));
    const double s = (p - near) / (p + near);
    return wide_mul_add(n, M_LN2,
                        s * WIDE_POLYNOMIAL(s * s, 2, 0.666666630591934, 0.4000086744541982,
                                            0.28506793900127136, 0.24103489300029307));
}

ALWAYS_INLINE double wide_log(double x)
{
    return wide_log_ratio(x, 1);
}
