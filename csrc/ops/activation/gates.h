/* The activations that models spend their time in, and their slopes. The float32 forms have no
 * branches or tables, so that loops over them vectorise. As in PyTorch, -inf gives NaN. */
#pragma once

#include "engine/float_math.h"

/* The tanh form of GELU is x sigmoid(x (GELU_LINEAR + GELU_CUBIC x^2)). */
#define GELU_LINEAR (M_2_SQRTPI * M_SQRT2)
#define GELU_CUBIC (GELU_LINEAR * 0.044715)
#define NORMAL_PEAK (M_2_SQRTPI * M_SQRT1_2 / 2) /* the normal density at 0 */

/* 1 + e^-x, for |x| below NORMAL_EXP_LIMIT. Adding the largest term last keeps a quotient by it
 * within 2 ULP, but only with fused multiply-add. */
ALWAYS_INLINE float sigmoid_divisor(float x)
{
    const ExpParts e = exp_parts(-x, -0.0F);
    const float power = power_of_two(e.exponent);
    const uint32_t bits = float_bits(power); /* integer extremes cost less than selects */
    const uint32_t one = float_bits(1.0F);
    return float_from_bits(bits > one ? bits : one) +
           mul_add(e.fraction, power, float_from_bits(bits < one ? bits : one));
}

/* x / (1 + e^-(high + low)), within 2 ULP, for an argument that is tiny only where x is. With e^-u
 * as (1 + f) 2^n, it is 2^-n x / (2^-n + 1 + f), which cannot overflow and underflows only once. */
ALWAYS_INLINE float times_sigmoid_f32(float x, float high, float low)
{
    const bool is_far = (high > 20.0F) | (high < -112.0F);
    const ExpParts e = exp_parts(is_far ? 0.0F : -high, is_far ? 0.0F : -low);
    const float lifted = power_of_two(64 - e.exponent);
    const float power = (lifted < 1.0F ? 1.0F : lifted) * 0x1p-64F;
    const float large = power > 1.0F ? power : 1.0F;
    const float rest = (power > 1.0F ? 1.0F : power) + e.fraction;
    const float divisor = large + rest;
    const float inverse = 1.0F / divisor;
    const float rough = x * inverse;
    const float missed =
        mul_add(rough, (divisor - large) - rest, exact_mul_add(-rough, divisor, x));
    const float near = copysignf(mul_add(missed, inverse, rough), x) * lifted * 0x1p-64F;
    return high > 20.0F ? x : is_far ? x * 0.0F : near;
}

ALWAYS_INLINE float silu_f32(float x)
{
    return times_sigmoid_f32(x, x, 0.0F);
}

/* The exponential multiplies the relative error of its argument by up to 112, so that is worked out
 * in two floats. The constant's first part is short, which makes `linear - factor` exact. */
ALWAYS_INLINE float gelu_tanh_f32(float x)
{
    const float linear = 0x1.98845p0F;
    const float cubic = (float)GELU_CUBIC;
    const float square = x * x;
    const float factor = mul_add(cubic, square, linear);
    const float omitted =
        mul_add((float)(GELU_CUBIC - cubic), square, (float)(GELU_LINEAR - linear));
    const float factor_low = exact_mul_add(cubic, square, linear - factor) +
                             mul_add(cubic, exact_mul_add(x, x, -square), omitted);
    const float high = x * factor;
    return times_sigmoid_f32(x, high, mul_add(x, factor_low, exact_mul_add(x, factor, -high)));
}

/* The erf form of GELU needs the normal distribution's tail beyond a = |x|. That is
 * e^(-a^2 / 2) / (2 + a (TAIL_ASYMPTOTE - bend)), where the bend is a minimax fit up to TAIL_END.
 * It has so small a share that its rounding errors hardly show. */
#define TAIL_ASYMPTOTE 0x1.40d932p+1F
#define TAIL_END 15.0F

ALWAYS_INLINE float tail_start(float x)
{
    const uint32_t bits = float_bits(fabsf(x)); /* integer extremes cost less than selects */
    return float_from_bits(bits < float_bits(TAIL_END) ? bits : float_bits(TAIL_END));
}

ALWAYS_INLINE float tail_bend(float a)
{
    return POLYNOMIAL(a, 0x1.d25c0ep-1F, 0x1.0d1806p-1F, 0x1.236f06p-3F, 0x1.0daebep-6F,
                      0x1.ec439p-23F) /
           POLYNOMIAL(a, 1.0F, 0x1.c1039ap-1F, 0x1.77803ap-2F, 0x1.4d1d04p-4F, 0x1.0de34p-7F);
}

/* a times the tail, without the exponential. */
ALWAYS_INLINE FloatPair tail_ratio(float a, float bend)
{
    const float divisor = mul_add(a, TAIL_ASYMPTOTE - bend, 2.0F);
    const float lost = exact_mul_add(-a, bend, exact_mul_add(a, TAIL_ASYMPTOTE, 2.0F - divisor));
    const float inverse = 1.0F / divisor;
    const float rough = a * inverse;
    return (FloatPair){rough, mul_add(-rough, lost, exact_mul_add(-rough, divisor, a)) * inverse};
}

ALWAYS_INLINE ExpParts tail_exponential(float a)
{
    const float high = -0.5F * a * a;
    return exp_parts(high, exact_mul_add(-0.5F * a, a, -high));
}

ALWAYS_INLINE float gelu_from_tail(float x, FloatPair ratio, ExpParts e)
{
    const float lifted = ratio.high + exact_mul_add(ratio.high, e.fraction,
                                                    mul_add(ratio.low, e.fraction, ratio.low));
    const float tail = lifted * power_of_two(e.exponent + 64) * 0x1p-64F;
    return x < -TAIL_END ? x * 0.0F : copysignf((x < 0.0F ? 0.0F : x) - tail, x);
}

ALWAYS_INLINE float gelu_erf_f32(float x)
{
    const float a = tail_start(x);
    return gelu_from_tail(x, tail_ratio(a, tail_bend(a)), tail_exponential(a));
}

/* The slope of x sigmoid(u), where e is e^-|u|, and `rate` is x times the slope of u. */
ALWAYS_INLINE float gate_slope_from(float e, float u, float rate)
{
    const float larger = 1.0F / (1.0F + e);
    const float smaller = e * larger;
    return mul_add(rate, smaller * larger, u < 0.0F ? smaller : larger);
}

ALWAYS_INLINE float gate_slope_f32(float x, float u, float rate)
{
    const float e = exp_nonpositive_f32(-fabsf(u));
    return gate_slope_from(e, u, e == 0.0F ? x : rate);
}

/* For |x| below NORMAL_EXP_LIMIT. */
ALWAYS_INLINE float moderate_silu_slope_f32(float x)
{
    return gate_slope_from(normal_exp_f32(-fabsf(x)), x, x);
}

ALWAYS_INLINE float silu_slope_f32(float x)
{
    return gate_slope_f32(x, x, x);
}

ALWAYS_INLINE float gelu_tanh_slope_f32(float x)
{
    return gate_slope_f32(x, x * mul_add((float)GELU_CUBIC, x * x, (float)GELU_LINEAR),
                          x * mul_add((float)(3 * GELU_CUBIC), x * x, (float)GELU_LINEAR));
}

ALWAYS_INLINE float gelu_erf_slope_f32(float x)
{
    return mul_add((float)NORMAL_PEAK * x, exp_nonpositive_f32(-0.5F * x * x),
                   mul_add(0.5F, erf_f32((float)M_SQRT1_2 * x), 0.5F));
}

ALWAYS_INLINE double times_sigmoid(double x, double u)
{
    const double root = exp(-fabs(u) / 2); /* the product may be normal where e^u is not */
    return (u < 0 ? x * root * root : x) / (1 + root * root);
}

ALWAYS_INLINE double silu(double x)
{
    return times_sigmoid(x, x);
}

ALWAYS_INLINE double gelu_tanh(double x)
{
    return times_sigmoid(x, x * (GELU_LINEAR + GELU_CUBIC * x * x));
}

ALWAYS_INLINE double gelu_erf(double x)
{
    return x * (0.5 * erfc(-M_SQRT1_2 * x));
}

ALWAYS_INLINE double gate_slope(double x, double u, double rate)
{
    const double e = exp(-fabs(u));
    const double larger = 1 / (1 + e);
    return (e == 0 ? x : rate) * (e * larger * larger) + (u < 0 ? e * larger : larger);
}

ALWAYS_INLINE double silu_slope(double x)
{
    return gate_slope(x, x, x);
}

ALWAYS_INLINE double gelu_tanh_slope(double x)
{
    return gate_slope(x, x * (GELU_LINEAR + GELU_CUBIC * x * x),
                      x * (GELU_LINEAR + 3 * GELU_CUBIC * x * x));
}

ALWAYS_INLINE double gelu_erf_slope(double x)
{
    return NORMAL_PEAK * x * exp(-0.5 * x * x) + 0.5 * erfc(-M_SQRT1_2 * x);
}
