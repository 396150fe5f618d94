/* mul_add and POLYNOMIAL of float_math.h, in doubles. */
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
#pragma GCC unroll 16
    for (int i = count - 2; i >= 0; i--)
        sum = wide_mul_add(sum, x, coefficients[i]);
    return sum;
}
