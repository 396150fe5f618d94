/* float32 functions without branches or tables, so that loops over them vectorise. The
 * polynomials are minimax fits of relative error. */
#pragma once

#include "common/half.h"

/* Without the instruction, fmaf would be a slow library call. */
ALWAYS_INLINE float mul_add(float a, float b, float c)
{
#if defined(__FMA__) || defined(__aarch64__)
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

/* e^x is mantissa * 2^exponent, for |x| up to 128. */
typedef struct {
    float mantissa;
    int32_t exponent;
} ScaledFloat;

ALWAYS_INLINE ScaledFloat exp_scaled(float x)
{
    const float rounder = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    const float shifted = mul_add(x, 0x1.715476p0F, rounder);
    const float n = shifted - rounder;
    /* ln 2 in two parts, the first short enough for an exact product. */
    const float r = mul_add(n, -0x1.7f7d1cp-20F, mul_add(n, -0x1.62e4p-1F, x));
    float tail = mul_add(0x1.6a23f0p-10F, r, 0x1.123a0ap-7F);
    tail = mul_add(tail, r, 0x1.5558f2p-5F);
    tail = mul_add(tail, r, 0x1.555492p-3F);
    tail = mul_add(tail, r, 0x1.fffffcp-2F);
    return (ScaledFloat){1.0F + mul_add(tail, r * r, r),
                         (int32_t)(float_bits(shifted) - float_bits(rounder))};
}

ALWAYS_INLINE float power_of_two(int32_t exponent)
{
    return float_from_bits(((uint32_t)exponent + 127U) << 23);
}

ALWAYS_INLINE float exp_f32(float x)
{
    /* Lanes that underflow stay out of the arithmetic, where they would be very slow. */
    const bool vanishes = x < -104.0F;
    const float bounded = vanishes ? 0.0F : x > 89.0F ? 89.0F : x;
    const ScaledFloat e = exp_scaled(bounded);
    const int32_t half = e.exponent >> 1; /* two steps reach the subnormals and infinity */
    const float result = e.mantissa * power_of_two(half) * power_of_two(e.exponent - half);
    return vanishes ? 0.0F : result;
}

/* The same for x up to 0, where one fixed step is enough to reach the subnormals. */
ALWAYS_INLINE float exp_nonpositive_f32(float x)
{
    const bool vanishes = x < -104.0F;
    const ScaledFloat e = exp_scaled(vanishes ? 0.0F : x);
    return vanishes ? 0.0F : e.mantissa * power_of_two(e.exponent + 64) * 0x1p-64F;
}

ALWAYS_INLINE float cosh_f32(float x)
{
    const float size = fabsf(x);
    const ScaledFloat e = exp_scaled(size > 90.0F ? 90.0F : size);
    /* Half of e^x, formed without e^x itself, which overflows before cosh does. */
    const float half = e.mantissa * 8.0F * power_of_two(e.exponent - 4);
    return half + 0.25F / (half > 0x1p60F ? 0x1p60F : half);
}

/* For t from 0 to 1, as 2 atanh(t / (2 + t)). */
ALWAYS_INLINE float log1p_unit_f32(float t)
{
    const float s = t / (2.0F + t);
    const float z = t < 0x1p-30F ? 0.0F : s;
    const float z2 = z * z;
    float tail = mul_add(0x1.1efa0cp-2F, z2, 0x1.1eb5c4p-2F);
    tail = mul_add(tail, z2, 0x1.99d280p-2F);
    tail = mul_add(tail, z2, 0x1.555500p-1F);
    return mul_add(z, mul_add(tail, z2, -t), t); /* since 2s is t - st */
}
