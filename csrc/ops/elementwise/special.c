#include "ops/elementwise/special.h"

#include <math.h>

#include "common/support.h"

/* In long double, because the terms cancel near each of the function's roots. */
static long double digamma_of_positive(long double x)
{
    /* B(2k) / 2k, from the Bernoulli numbers. */
    static const long double series[] = {1.0L / 12,  -1.0L / 120,     1.0L / 252, -1.0L / 240,
                                         1.0L / 132, -691.0L / 32760, 1.0L / 12,  -3617.0L / 8160};
    long double skipped = 0;
    while (x < 12) {
        skipped += 1 / x;
        x += 1;
    }
    const long double step = 1 / (x * x);
    long double tail = 0;
    for (int k = COUNT_OF(series) - 1; k >= 0; k--)
        tail = (tail + series[k]) * step;
    return logl(x) - 0.5L / x - tail - skipped;
}

double special_digamma(double x)
{
    if (x == 0)
        return -1 / x;
    if (!(x < 0))
        return (double)digamma_of_positive(x);
    if (x == rint(x))
        return NAN;
    const double fraction = x - rint(x);
    const long double cotangent = fabs(fraction) == 0.5 ? 0 : 1 / tanl(M_PIl * fraction);
    return (double)(digamma_of_positive(1.0L - x) - M_PIl * cotangent);
}

/* Winitzki's approximation gives two digits, and each step of Halley's method triples them. */
double special_erfinv(double y)
{
    const double size = fabs(y);
    if (!(size < 1))
        return size == 1 ? y * INFINITY : NAN;
    const double shape = 0.147;
    const double logarithm = -log1p(-size * size);
    const double middle = M_2_PI / shape - logarithm / 2;
    double x = sqrt(logarithm / shape / (sqrt(middle * middle + logarithm / shape) + middle));
    for (int i = 0; i < 3; i++) {
        const double excess = size < 0.5 ? erf(x) - size : (1 - size) - erfc(x);
        const double step = excess / (M_2_SQRTPI * exp(-x * x));
        x -= step / (1 + x * step);
    }
    return copysign(x, y);
}

double special_logit(double x)
{
    /* Near one half the odds are near 1, where their logarithm would lose digits. */
    return x > 0.25 ? log1p((2 * x - 1) / (1 - x)) : log(x / (1 - x));
}

/* Whole turns go before pi comes in, so that the zeros are exact. */
double special_sinc(double x)
{
    if (fabs(x) < 0x1p-30)
        return 1;
    const double whole = rint(x);
    if (x == whole)
        return isinf(x) ? NAN : 0;
    const double sine = sin(M_PI * (x - whole));
    return (whole == 2 * rint(whole / 2) ? sine : -sine) / M_PI / x;
}
