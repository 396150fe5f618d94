/* The other activations that need an exponential. Each is written once, in float64. For float32
 * results `is_quick` swaps libm for polynomials that vectorise, and are good to 1e-8. */
#include "engine/float_math.h"
#include "engine/guarded_loop.h"
#include "engine/wide_math.h"

#define SELU_ALPHA 1.6732632423543772848
#define SELU_SCALE 1.0507009873554804934

ALWAYS_INLINE double exponential(double x, bool is_quick)
{
    if (!is_quick)
        return exp(x);
    const WideExp e = wide_exp(x);
    return x < -700 ? 0 : x > 700 ? INFINITY : wide_mul_add(e.fraction, e.scale, e.scale);
}

ALWAYS_INLINE double exponential_less_1(double x, bool is_quick)
{
    if (!is_quick)
        return expm1(x);
    const WideExp e = wide_exp(x < -700 ? -700 : x);
    return x > 700 ? INFINITY : copysign(wide_mul_add(e.fraction, e.scale, e.scale - 1), x);
}

/* 2 atanh(s) / s, as a minimax fit in the square of an s up to 1/3. */
ALWAYS_INLINE double twice_atanh_ratio(double square)
{
    return WIDE_POLYNOMIAL(square, 2.0000000079208027, 0.6666631468896062, 0.40024909967281724,
                           0.2796060729608924, 0.2817831444159104);
}

/* ln(1 + e^x) */
ALWAYS_INLINE double soft_plus(double x, bool is_quick)
{
    const double e = exponential(-fabs(x), is_quick);
    const double s = e / (2 + e);
    const double series = twice_atanh_ratio(s < 1e-9 ? 0 : s * s);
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

ALWAYS_INLINE FloatPair pair_of(double value)
{
    return (FloatPair){(float)value, (float)(value - (float)value)};
}

ALWAYS_INLINE FloatPair pair_times(FloatPair pair, float x)
{
    const float high = pair.high * x;
    return (FloatPair){high, mul_add(pair.low, x, exact_mul_add(pair.high, x, -high))};
}

/* Whether the next two functions stay far from the ends of float32's range. */
ALWAYS_INLINE bool is_moderate(double factor, double rate, float x)
{
    const bool are_plain =
        (factor > 0x1p-20) & (factor < 0x1p20) & (rate > 0x1p-20) & (rate < 0x1p20);
    /* A choice here would keep a loop from vectorising. */
    const uint32_t limit = float_bits((float)(64 / rate)) & -(uint32_t)are_plain;
    const uint32_t size = float_bits(fabsf(x));
    const bool is_not_tiny = size - 1 >= float_bits(0x1p-50F); /* 0 wraps */
    return (size < limit) & is_not_tiny;
}

/* factor e^(rate x) */
ALWAYS_INLINE float scaled_exp_f32(double factor, double rate, float x)
{
    const FloatPair u = pair_times(pair_of(rate), x);
    const FloatPair k = pair_of(factor);
    const ExpParts e = exp_parts(u.high, u.low);
    return unscaled_normal((ScaledFloat){k.high + mul_add(k.high, e.fraction, k.low), e.exponent});
}

/* factor (e^(rate x) - 1), for x below 0. The parts that cancel are exact. */
ALWAYS_INLINE float scaled_expm1_f32(double factor, double rate, float x)
{
    const FloatPair u = pair_times(pair_of(rate), x);
    const FloatPair k = pair_of(factor);
    const ExpArgument argument = exp_argument(u.high);
    const float low = mul_add(argument.n, -LN2_LOW, u.low);
    const float r = argument.high + low;
    const float scale = power_of_two(argument.exponent);
    const float large = mul_add(scale, argument.high, scale - 1.0F);
    const float small = scale * mul_add(exp_tail(r), r * r, low);
    return exact_mul_add(k.high, large, mul_add(k.high, small, k.low * large));
}

ALWAYS_INLINE FloatPair product_of(float a, float b)
{
    return (FloatPair){a * b, exact_mul_add(a, b, -(a * b))};
}

/* x / (1 + e^-u), for |u| below 16, where a power of 2 and 1 still have an exact sum. */
ALWAYS_INLINE float times_logistic_f32(float x, FloatPair u)
{
    const ExpParts e = exp_parts(-u.high, -u.low);
    const float power = power_of_two(e.exponent);
    return x / mul_add(e.fraction, power, power + 1.0F);
}

/* The same for a plain -u, in fewer steps. */
ALWAYS_INLINE float over_1_plus_exp_f32(float x, float u)
{
    const float rounder = ROUNDER + 127; /* it leaves the biased exponent */
    const float shifted = mul_add(u, (float)M_LOG2E, rounder);
    const float n = shifted - rounder;
    const float power = float_from_bits(float_bits(shifted) << 23);
    const float r = mul_add(n, -LN2_LOW, mul_add(n, -LN2_HIGH, u));
    return x / mul_add(exp_fraction(r), power, power + 1.0F);
}

/* soft_plus, for |u| below NORMAL_EXP_LIMIT. It costs half, and is good to half an ULP. */
ALWAYS_INLINE double moderate_soft_plus(FloatPair u)
{
    const ExpParts e = exp_parts(-fabsf(u.high), u.high < 0.0F ? u.low : -u.low);
    const double rise = 1.0 + e.fraction;
    const double s = rise / (rise + power_of_two(1 - e.exponent));
    return wide_mul_add(s, twice_atanh_ratio(s * s), u.high > 0.0F ? u.high : 0.0F);
}

/* The expression names its inputs a, b, c and so on, and passes `is_quick` on. */
#define FOR_SMOOTH(name, arity, expression)                                                        \
    ALWAYS_INLINE double name##_value(NAMES_##arity(double), bool is_quick)                        \
    {                                                                                              \
        return expression;                                                                         \
    }                                                                                              \
    LOOP_OVER(name##_float, VECTOR, float, name##_value(INPUTS_##arity(float), true))              \
    LOOP_OVER(name##_double, SCALAR, double, name##_value(INPUTS_##arity(double), false))
#define SMOOTH_KERNEL(name, arity, expression)                                                     \
    FOR_SMOOTH(name, arity, expression)                                                            \
    MAP_KERNEL(name, FLOAT_LOOPS(name), .tabulates = (arity) == 1)
/* With a form in float32 for usual inputs, of which those after the first `tensors` are scalars. */
#define MIXED_KERNEL(name, arity, tensors, expression, is_usual, in_float, ...)                    \
    FOR_SMOOTH(name, arity, expression)                                                            \
    SPLIT_LOOP(name##_scalar_float, arity, tensors, is_usual, in_float,                            \
               name##_value(__VA_ARGS__, true))                                                    \
    MAP_KERNEL(name, FLOAT_LOOPS(name), .loops_with_scalars[ACL_FLOAT] = name##_scalar_float,      \
               SCALARS_AFTER(arity, tensors), .tabulates = (arity) == 1)

SMOOTH_KERNEL(mish, 1, mish(a, is_quick));
SMOOTH_KERNEL(mish_backward, 2, (a * mish_slope(b, is_quick)));
/* x, beta */
SMOOTH_KERNEL(swish, 2, (a * logistic(a * b, is_quick)));
/* gradient, x, beta */
SMOOTH_KERNEL(swish_backward, 3, (a * swish_slope(b * c, is_quick)));

#define FAST_GELU_BETA 1.702
SMOOTH_KERNEL(fast_gelu, 1, (a * logistic(FAST_GELU_BETA * a, is_quick)));
SMOOTH_KERNEL(fast_gelu_backward, 2, (a * swish_slope(FAST_GELU_BETA * b, is_quick)));

MIXED_KERNEL(log_sigmoid, 1, 1, 0 - soft_plus(-a, is_quick), fabsf(a) < NORMAL_EXP_LIMIT,
             -moderate_soft_plus((FloatPair){-a, 0}), a);
MIXED_KERNEL(log_sigmoid_backward, 2, 2, (a * logistic(-b, is_quick)), fabsf(b) < 16.0F,
             over_1_plus_exp_f32(a, b), a, b);
/* x, beta, threshold */
MIXED_KERNEL(softplus, 3, 1, (a * b > c ? a : soft_plus(a * b, is_quick) / b),
             fabsf(a *b) < (c < NORMAL_EXP_LIMIT ? c : NORMAL_EXP_LIMIT),
             (moderate_soft_plus(product_of(a, b)) * (1.0 / b)), a, b, c);
/* gradient, x, beta, threshold */
MIXED_KERNEL(softplus_backward, 4, 2, (b * c > d ? a : a * logistic(b * c, is_quick)),
             fabsf(b *c) < (d < 16.0F ? d : 16.0F), times_logistic_f32(a, product_of(b, c)), a, b,
             c, d);
MIXED_KERNEL(selu, 1, 1, (SELU_SCALE * (a > 0 ? a : SELU_ALPHA * exponential_less_1(a, is_quick))),
             is_moderate(1, 1, a),
             a >= 0 ? a * (float)SELU_SCALE : scaled_expm1_f32(SELU_SCALE * SELU_ALPHA, 1, a), a);
/* x, alpha */
MIXED_KERNEL(celu, 2, 1, a > 0 ? a : b * exponential_less_1(a / b, is_quick),
             is_moderate(b, 1.0 / b, a), a >= 0 ? a : scaled_expm1_f32(b, 1.0 / b, a), a, b);
/* x, alpha, scale, inputScale */
MIXED_KERNEL(elu, 4, 1, a > 0 ? a * c : b * c * exponential_less_1(a * d, is_quick),
             is_moderate((double)b *fabsf(c), d, a),
             a >= 0 ? a * c : scaled_expm1_f32((double)b * c, d, a), a, b, c, d);
/* gradient, x or the result, alpha, scale, inputScale */
MIXED_KERNEL(elu_backward, 5, 2, (a * (b <= 0 ? c * d * e * exponential(b * e, is_quick) : d)),
             is_moderate((double)c * d * e, e, b),
             (a * (b <= 0 ? scaled_exp_f32((double)c * d * e, e, b) : d)), a, b, c, d, e);

/* The limit is in two parts, so that the sum may cancel. */
ALWAYS_INLINE float selu_backward_f32(float gradient, float y)
{
    const FloatPair limit = pair_of(SELU_SCALE * SELU_ALPHA);
    return gradient * (y <= 0 ? (y + limit.high) + limit.low : (float)SELU_SCALE);
}
LOOPS_IN_HALVES(selu_backward, 2, 2, selu_backward_f32)
TUNED_KERNEL(selu_backward, 2, selu_backward_f32(a, b),
             (a * (b <= 0 ? b + SELU_SCALE * SELU_ALPHA : SELU_SCALE)),
             HALF_LOOPS(selu_backward_f16, selu_backward_bf16));
CHEAP_KERNEL(elu_backward_from_result, 5, 2, (a * (b <= 0 ? e * (b + (double)c * d) : d)));
