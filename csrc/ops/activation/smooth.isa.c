/* The other activations that need an exponential. Each is written once, in float64. For float32
 * results `is_quick` swaps libm for polynomials that vectorise, and are good to 1e-9. */
#include "engine/loop.h"
#include "ops/activation/wide_polynomial.h"

#define SELU_ALPHA 1.6732632423543772848
#define SELU_SCALE 1.0507009873554804934

/* e^x is (1 + fraction) * scale, with x held within 700 of 0: far outside any float32 result. */
typedef struct {
    double fraction;
    double scale;
} WideExp;

ALWAYS_INLINE WideExp wide_exp(double unbounded)
{
    const double x = unbounded < -700 ? -700 : unbounded > 700 ? 700 : unbounded;
    const double rounder =
        0x1.8p52 + 1023; /* adding it leaves the biased exponent in the low bits */
    const double shifted = x * M_LOG2E + rounder;
    const double r = x - (shifted - rounder) * M_LN2;
    WideExp e = {.fraction = r * WIDE_POLYNOMIAL(r, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120,
                                                 1.0 / 720, 1.0 / 5040, 1.0 / 40320)};
    uint64_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits <<= 52;
    memcpy(&e.scale, &bits, sizeof bits);
    return e;
}

ALWAYS_INLINE double exponential(double x, bool is_quick)
{
    if (!is_quick)
        return exp(x);
    const WideExp e = wide_exp(x);
    return x < -700 ? 0 : x > 700 ? INFINITY : (1 + e.fraction) * e.scale;
}

ALWAYS_INLINE double exponential_less_1(double x, bool is_quick)
{
    if (!is_quick)
        return expm1(x);
    const WideExp e = wide_exp(x);
    return x > 700 ? INFINITY : copysign(e.fraction * e.scale + (e.scale - 1), x);
}

/* ln(1 + e^x), with the logarithm as the series of 2 atanh(s), for s up to 1/3. */
ALWAYS_INLINE double soft_plus(double x, bool is_quick)
{
    const double e = exponential(-fabs(x), is_quick);
    const double s = e / (2 + e);
    const double z = s < 1e-9 ? 0 : s * s;
    const double series = WIDE_POLYNOMIAL(z, 2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11,
                                          2.0 / 13, 2.0 / 15, 2.0 / 17);
    return (x > 0 ? x : 0) + (is_quick ? s * series : log1p(e));
}

ALWAYS_INLINE double logistic(double x, bool is_quick)
{
    const double e = exponential(-fabs(x), is_quick);
    return (x < 0 ? e : 1) / (1 + e);
}

/* tanh(ln(1 + e)) is n / (n + 2), where n is e (e + 2). From 40 on, it rounds to 1. */
ALWAYS_INLINE double mish(double x, bool is_quick)
{
    const double e = exponential(x > 40 ? 40 : x, is_quick);
    const double n = e * (e + 2);
    return x * (n / (n + 2));
}

ALWAYS_INLINE double mish_slope(double x, bool is_quick)
{
    const double e = exponential(x > 40 ? 40 : x, is_quick);
    const double n = e * (e + 2);
    const double inverse = 1 / (n + 2);
    return n * inverse + x * (x > 40 ? 0 : 4 * e * (e + 1) * inverse * inverse);
}

ALWAYS_INLINE double swish_slope(double u, bool is_quick)
{
    const double e = exponential(-fabs(u), is_quick);
    const double larger = 1 / (1 + e);
    return (u < 0 ? e : 1) * larger + u * (e * larger * larger);
}

/* The expression names its inputs a, b, c and so on, and passes `is_quick` on. */
#define SMOOTH_KERNEL(name, arity, expression)                                                     \
    ALWAYS_INLINE double name##_value(NAMES_##arity(double), bool is_quick)                        \
    {                                                                                              \
        return expression;                                                                         \
    }                                                                                              \
    LOOP_OVER(name##_float, VECTOR, float, name##_value(INPUTS_##arity(float), true))              \
    LOOP_OVER(name##_double, SCALAR, double, name##_value(INPUTS_##arity(double), false))          \
    MAP_KERNEL(name, FLOAT_LOOPS(name), .tabulates = (arity) == 1)

SMOOTH_KERNEL(log_sigmoid, 1, 0 - soft_plus(-a, is_quick));
SMOOTH_KERNEL(log_sigmoid_backward, 2, (a * logistic(-b, is_quick)));
SMOOTH_KERNEL(mish, 1, mish(a, is_quick));
SMOOTH_KERNEL(mish_backward, 2, (a * mish_slope(b, is_quick)));
SMOOTH_KERNEL(selu, 1, (SELU_SCALE * (a > 0 ? a : SELU_ALPHA * exponential_less_1(a, is_quick))));
FLOAT_KERNEL(selu_backward, 2, (a * (b <= 0 ? b + SELU_SCALE * SELU_ALPHA : SELU_SCALE)));

/* x, alpha */
SMOOTH_KERNEL(celu, 2, a > 0 ? a : b * exponential_less_1(a / b, is_quick));
/* x, alpha, scale, inputScale */
SMOOTH_KERNEL(elu, 4, a > 0 ? a * c : b * c * exponential_less_1(a * d, is_quick));
/* gradient, alpha, scale, inputScale, and x or the result */
SMOOTH_KERNEL(elu_backward, 5, (a * (e <= 0 ? b * c * d * exponential(e * d, is_quick) : c)));
FLOAT_KERNEL(elu_backward_from_result, 5, (a * (e <= 0 ? d * (e + (double)b * c) : c)));
/* x, beta, threshold */
SMOOTH_KERNEL(softplus, 3, (a * b > c ? a : soft_plus(a * b, is_quick) / b));
/* gradient, x, beta, threshold */
SMOOTH_KERNEL(softplus_backward, 4, (b * c > d ? a : a * logistic(b * c, is_quick)));
/* x, beta */
SMOOTH_KERNEL(swish, 2, (a * logistic(a * b, is_quick)));
/* gradient, x, beta */
SMOOTH_KERNEL(swish_backward, 3, (a * swish_slope(b * c, is_quick)));
