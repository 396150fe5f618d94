/* The activations that models spend their time in, and their slopes. The float32 forms have no
 * branches or tables, so that loops over them vectorise. As in PyTorch, -inf gives NaN. */
#pragma once

#include "engine/float_math.h"
#include "engine/wide_math.h"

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

/* The normal distribution's tail beyond a is e^(-a^2 / 2) times a slowly falling ratio, which is a
 * minimax fit on [0, 15] with a relative error below 7e-9. */
ALWAYS_INLINE float gelu_erf_f32(float x)
{
    const uint32_t bits =
        float_bits(fabsf(x)); /* a choice of floats would be made again in doubles */
    const float size = float_from_bits(bits < float_bits(15.0F) ? bits : float_bits(15.0F));
    const float high = -0.5F * size * size;
    const ExpParts e = exp_parts(high, exact_mul_add(-0.5F * size, size, -high));
    const double a = size;
    const double above = WIDE_POLYNOMIAL(a, 0.5, 0.4385780440822761, 0.18341835821878122,
                                         0.04068724573222726, 0.004122000838303774);
    const double below =
        WIDE_POLYNOMIAL(a, 1.0, 1.6750409506112538, 1.2033218862402164, 0.4699472942769503,
                        0.10199404320727032, 0.0103322095704355);
    /* |x| times the tail, without the power of 2. */
    const double product = a * above;
    const float lifted = (float)(wide_mul_add(product, e.fraction, product) / below);
    const float tail = lifted * power_of_two(e.exponent + 64) * 0x1p-64F;
    const float near = x <= 0.0F ? copysignf(tail, x) : x - tail;
    return x < -15.0F ? x * 0.0F : near;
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
