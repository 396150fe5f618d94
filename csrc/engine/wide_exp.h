/* Exponentials in float64 without branches or tables, so that loops over them vectorise. They hold
 * between -700 and 700, and are 0 or infinite outside. For *.isa.c files. */
#pragma once

#include "engine/wide_math.h"

/* How many terms of the series: for an error of 3e-10, or of a few ULP. */
typedef enum { FOR_FLOAT = 8, FOR_DOUBLE = 12 } ExpTerms;

ALWAYS_INLINE WideExp split_exp(double unbounded, ExpTerms terms)
{
    static const double taylor[] = {1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880,
                                    1.0 / 40320,     1.0 / 5040,     1.0 / 720,     1.0 / 120,
                                    1.0 / 24,        1.0 / 6,        1.0 / 2,       1};
    const double rounder = WIDE_ROUNDER + 1023; /* it leaves the biased exponent in the low bits */
    const double x = fabs(unbounded) > 700 ? copysign(700, unbounded) : unbounded;
    const double shifted = wide_mul_add(x, M_LOG2E, rounder);
    const double n = shifted - rounder;
    const double r = terms == FOR_FLOAT ? wide_mul_add(n, -M_LN2, x)
                                        : wide_mul_add(n, -0x1.a39ef35793c76p-33,
                                                       wide_mul_add(n, -0x1.62e42feep-1, x));
    const int first = COUNT_OF(taylor) - (int)terms;
    double sum = taylor[first];
    UNROLL_FULLY(16)
    for (int i = first + 1; i < COUNT_OF(taylor); i++)
        sum = wide_mul_add(sum, r, taylor[i]);
    return (WideExp){sum * r, wide_from_bits(wide_bits(shifted) << 52)};
}

ALWAYS_INLINE double exp_f64(double x, ExpTerms terms)
{
    const WideExp e = split_exp(x, terms);
    return x < -700 ? 0 : x > 700 ? INFINITY : wide_mul_add(e.fraction, e.scale, e.scale);
}

ALWAYS_INLINE double sigmoid_f64(double x, ExpTerms terms)
{
    return 1 / (1 + exp_f64(-x, terms));
}

ALWAYS_INLINE double tanh_f64(double x, ExpTerms terms)
{
    const WideExp e = split_exp(-2 * fabs(x), terms);
    const double less_1 = wide_mul_add(e.fraction, e.scale, e.scale - 1);
    return copysign(less_1 / (less_1 + 2), x);
}
