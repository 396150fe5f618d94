/* A sum of doubles that keeps what rounding loses, so its error does not grow with its length. */
#pragma once

#include <complex.h>
#include <math.h>

#include "common/support.h"

typedef struct {
    double total;
    double lost;
} Compensated;

/* Knuth's two-sum, which needs no comparison. */
ALWAYS_INLINE Compensated compensated_add(Compensated sum, double term)
{
    const double total = sum.total + term;
    const double taken = total - sum.total;
    return (Compensated){total, sum.lost + ((sum.total - (total - taken)) + (term - taken))};
}

ALWAYS_INLINE Compensated compensated_join(Compensated sum, Compensated other)
{
    sum.lost += other.lost;
    return compensated_add(sum, other.total);
}

/* An infinite term leaves NaN as the loss. */
ALWAYS_INLINE double compensated_value(Compensated sum)
{
    return isfinite(sum.lost) ? sum.total + sum.lost : sum.total;
}

/* It does not round the sum first, so the mean of equal terms is that term. */
static inline double compensated_quotient(Compensated sum, double divisor)
{
    const double rough = compensated_value(sum) / divisor;
    const double correction = (fma(-rough, divisor, sum.total) + sum.lost) / divisor;
    return isfinite(correction) ? rough + correction : rough;
}

typedef struct {
    Compensated real;
    Compensated imaginary;
} CompensatedComplex;

ALWAYS_INLINE CompensatedComplex compensated_complex_add(CompensatedComplex sum,
                                                         double complex term)
{
    return (CompensatedComplex){compensated_add(sum.real, creal(term)),
                                compensated_add(sum.imaginary, cimag(term))};
}

ALWAYS_INLINE CompensatedComplex compensated_complex_join(CompensatedComplex sum,
                                                          CompensatedComplex other)
{
    return (CompensatedComplex){compensated_join(sum.real, other.real),
                                compensated_join(sum.imaginary, other.imaginary)};
}
