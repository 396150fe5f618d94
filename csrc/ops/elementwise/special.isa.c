/* The error and gamma functions, and sinc. The polynomials are minimax fits. */
#include "ops/elementwise/special.h"

#include "engine/float_math.h"
#include "engine/guarded_loop.h"
#include "engine/wide_math.h"

/* e^(-x^2) times a slowly falling ratio. */
ALWAYS_INLINE float erfc_f32(float x)
{
    const float size = fabsf(x) > 10.2F ? 10.2F : fabsf(x);
    const float high = -size * size;
    const ExpParts e = exp_parts(high, exact_mul_add(-size, size, -high));
    const double t = 2 / (2.0 + size);
    const double ratio =
        t * WIDE_POLYNOMIAL(t, 0.28208852117264016, 0.28225239211008163, 0.24517921185843908,
                            0.185594652572821, 0.054879026364151574, 0.0354031884720185,
                            -0.02195572948204841, -0.2895969635025128, 0.381423136565648,
                            -0.19103478157366455, 0.03576734893717265);
    const float tail =
        (float)wide_mul_add(ratio, e.fraction, ratio) * power_of_two(e.exponent + 64) * 0x1p-64F;
    return x < 0.0F ? 2.0F - tail : tail;
}
TUNED_KERNEL(erfc, 1, erfc_f32(a), erfc(a));

/* -ln(1 - y^2), in which erfinv(y) / y is smooth. */
ALWAYS_INLINE double erfinv_variable(float y)
{
    const LogParts parts = normal_log_parts(exact_mul_add(-y, y, 1.0F));
    return wide_mul_add(parts.n, -M_LN2, -(parts.high + parts.low));
}

ALWAYS_INLINE float central_erfinv_f32(float y)
{
    return (float)(y * WIDE_POLYNOMIAL(
                           erfinv_variable(y) - 2.5, 1.5014093592827826, 0.2466402861509855,
                           -0.004177386782965199, -0.0012527418726859317, 0.00021834444116546945,
                           -4.963351389184462e-06, -3.4627052491376604e-06, 4.66171452462908e-07,
                           2.3232686356384205e-08, -8.79111443527534e-09));
}

ALWAYS_INLINE float outer_erfinv_f32(float y)
{
    const float inside =
        (float)(y * WIDE_POLYNOMIAL(
                        sqrt(erfinv_variable(y)) - 3, 2.8329767956858203, 1.0016750867581818,
                        0.009445684299761836, -0.0076394100575242485, 0.005683171352955135,
                        -0.0035869872511689878, 0.0014958594926020963, -7.662097964681679e-05,
                        -0.0003187255809438178, 0.00012896574892179045));
    return fabsf(y) < 1.0F ? inside : fabsf(y) == 1.0F ? y * INFINITY : NAN;
}
SPLIT_LOOP(erfinv_float, 1, 1, fabsf(a) < 0.996625F, central_erfinv_f32(a), outer_erfinv_f32(a))
WITH_DOUBLES(erfinv, 1, special_erfinv(a));

/* sin(pi r) / pi, for |r| up to a half. */
ALWAYS_INLINE double sine_over_pi(double r)
{
    return r * WIDE_POLYNOMIAL(r * r, 1, -1.6449340634077931, 0.8117422298190908,
                               -0.19074821571342232, 0.026118736795852034, -0.0022390866779130624);
}

ALWAYS_INLINE float sinc_f32(float x)
{
    const float whole = rintf(x);
    const float size = (float)(sine_over_pi(x - whole) / x);
    const float sinc = whole == 2.0F * rintf(0.5F * whole) ? size : -size;
    return x == 0.0F ? 1.0F : x - whole == 0.0F ? 0.0F : sinc;
}
FOR_COMPLEX(sinc, 1, a == 0 ? 1 : csin(M_PI * a) / (M_PI * a))
TUNED_KERNEL(sinc, 1, sinc_f32(a), special_sinc(a), COMPLEX_LOOP(sinc));

/* Stirling's series hold from 8 on. So x, or 1 - x if it is negative, is raised by 8. */
typedef struct {
    double raised;
    double product;  /* of the 8 numbers that were passed */
    double slope;    /* of that product */
    double fraction; /* x less the nearest integer */
} Raised;

ALWAYS_INLINE Raised raise_by_8(float x)
{
    const double z = x < 0.0F ? 1.0 - x : x;
    const double outer = z * (z + 7); /* each further pair of factors is this plus a constant */
    return (Raised){z + 8, outer * WIDE_POLYNOMIAL(outer, 720, 252, 28, 1),
                    (z + z + 7) * WIDE_POLYNOMIAL(outer, 720, 504, 84, 4),
                    x - ((x + ROUNDER) - ROUNDER)};
}

/* Terms cancel near a root. There, at the poles and for a huge x, the estimates give NaN. */
ALWAYS_INLINE float if_certain(float x, float estimate)
{
    const bool is_pole = (x <= 0.0F) & (x == (x + ROUNDER) - ROUNDER);
    return ((fabsf(x) < 0x1p22F) & !is_pole & (fabsf(estimate) > 0x1p-6F)) ? estimate : NAN;
}

ALWAYS_INLINE float estimate_lgamma(float x)
{
    const Raised z = raise_by_8(x);
    const double inverse = 1 / z.raised;
    const double series =
        inverse * WIDE_POLYNOMIAL(inverse * inverse, 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680);
    const double half_log_of_two_pi = 0.9189385332046728;
    const double stirling =
        (z.raised - 0.5) * wide_log(z.raised) - z.raised + half_log_of_two_pi + series;
    const float value =
        (float)(stirling -
                wide_log_ratio(z.product, x < 0.0F ? fabs(sine_over_pi(z.fraction)) : 1));
    return if_certain(x, x < 0.0F ? -value : value);
}

ALWAYS_INLINE float estimate_digamma(float x)
{
    const Raised z = raise_by_8(x);
    const double inverse = 1 / z.raised;
    const double series = inverse * WIDE_POLYNOMIAL(inverse * inverse, 1.0 / 12, -1.0 / 120,
                                                    1.0 / 252, -1.0 / 240, 1.0 / 132);
    const double value = wide_log(z.raised) - inverse * (0.5 + series) - z.slope / z.product;
    const double cotangent = sine_over_pi(0.5 - fabs(z.fraction)) / sine_over_pi(z.fraction);
    return if_certain(x, (float)(x < 0.0F ? value - M_PI * cotangent : value));
}

/* The float64 expression also stands in for each float32 estimate that is NaN. */
#define ESTIMATED_KERNEL(name, in_double)                                                          \
    GUARDED_PART(name##_exactly, 1, float, in_double)                                              \
    static void name##_float(void *out, const void *const *inputs, int64_t count)                  \
    {                                                                                              \
        for (int64_t at = 0; at < count; at += BLOCK) {                                            \
            const float *x = (const float *)inputs[0] + at;                                        \
            float results[BLOCK];                                                                  \
            for (int i = 0; i < BLOCK; i++)                                                        \
                results[i] = estimate_##name(x[i]);                                                \
            for (int i = 0; i < BLOCK; i++)                                                        \
                if (isnan(results[i]))                                                             \
                    results[i] = name##_exactly(x[i]);                                             \
            memcpy((float *)out + at, results, sizeof results);                                    \
        }                                                                                          \
    }                                                                                              \
    WITH_DOUBLES(name, 1, in_double)

ESTIMATED_KERNEL(digamma, special_digamma(a));
ESTIMATED_KERNEL(lgamma, lgamma_r(a, &(int){0})); /* lgamma itself writes to a global */
