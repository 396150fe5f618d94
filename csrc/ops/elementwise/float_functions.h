/* More float32 functions in the manner of engine/float_math.h, which only these operators need. */
#pragma once

#include "engine/float_math.h"
#include "engine/wide_math.h"

#if defined(__FMA__) || defined(__aarch64__)
/* Pi in three parts. */
#define PI_1 ((float)M_PI)
#define PI_2 ((float)(M_PI - PI_1))
#define PI_3 ((float)(M_PI - PI_1 - PI_2 + 0x1.1a62633145c07p-53))

/* shifted_sine in floats, which takes fused multiply-add. */
ALWAYS_INLINE float sine_after(float x, float half_turns)
{
    const float shifted = half_turns == 0 ? fmaf(x, (float)M_1_PI, ROUNDER)
                                          : fmaf(x, (float)M_1_PI, half_turns) + ROUNDER;
    const float n = (shifted - ROUNDER) - half_turns;
    const float r = fmaf(n, -PI_3, fmaf(n, -PI_2, fmaf(n, -PI_1, x)));
    const float z = r * r;
    const float cube = fmaf(z, r, fmaf(r, r, -z) * r); /* two roundings would cost half an ULP */
    const float tail = POLYNOMIAL(z, -0x1.555556p-3F, 0x1.11112cp-7F, -0x1.a01ea8p-13F,
                                  0x1.7202fap-19F, -0x1.a2bd5ap-26F);
    const float sine = float_from_bits(float_bits(fmaf(tail, cube, r)) ^ float_bits(shifted) << 31);
    return half_turns == 0 && x == 0 ? x : sine;
}
#else
ALWAYS_INLINE float sine_after(float x, float half_turns)
{
    return (float)shifted_sine(x, half_turns);
}
#endif

/* The arcsine of `root`, less `root`. That is |x| up to a half, and past it the sine of half the
 * angle that is left to a right one. */
typedef struct {
    bool is_far;
    float root;
    float rest;
} Arcsine;

ALWAYS_INLINE Arcsine arcsine_parts(float x)
{
    const float size = fabsf(x);
    const bool is_far = size > 0.5F;
    const float z = is_far ? mul_add(size, -0.5F, 0.5F) : size * size;
    const float root = is_far ? sqrtf(z) : size;
    return (Arcsine){is_far, root,
                     root * z *
                         POLYNOMIAL(z, 0x1.5555cap-3F, 0x1.33016cp-4F, 0x1.7489e6p-5F,
                                    0x1.8bb84p-6F, 0x1.59c9dcp-5F)};
}

ALWAYS_INLINE float asin_f32(float x)
{
    const Arcsine parts = arcsine_parts(x);
    const float far =
        mul_add(parts.root, -2.0F, RIGHT_ANGLE) + mul_add(parts.rest, -2.0F, RIGHT_ANGLE_LOW);
    return copysignf(parts.is_far ? far : parts.root + parts.rest, x);
}

ALWAYS_INLINE float acos_f32(float x)
{
    const Arcsine parts = arcsine_parts(x);
    const float angle = copysignf(parts.root + parts.rest, x);
    const float far = mul_add(angle, 2.0F, x < 0.0F ? 2 * RIGHT_ANGLE : 0.0F);
    return parts.is_far ? far : RIGHT_ANGLE - (angle - RIGHT_ANGLE_LOW);
}

ALWAYS_INLINE float atan2_f32(float y, float x)
{
    const bool is_steep = fabsf(y) > fabsf(x);
    const float smaller = is_steep ? fabsf(x) : fabsf(y);
    const float larger = is_steep ? fabsf(y) : fabsf(x);
    const float t = smaller == larger ? (larger == 0.0F ? 0.0F : 1.0F) : smaller / larger;
    /* The angle is so many right ones, and atan(t) in one direction or the other. */
    const float side = copysignf(1.0F, x);
    const float right_angles = is_steep ? 1.0F : 1.0F - side;
    const float direction = is_steep ? -side : side;
    const float rest = mul_add(direction, atan_rest(t), right_angles * RIGHT_ANGLE_LOW);
    return copysignf(mul_add(right_angles, RIGHT_ANGLE, mul_add(direction, t, rest)), y);
}

ALWAYS_INLINE float asinh_f32(float x)
{
    const double size = fabsf(x);
    const float far = (float)wide_log(size + sqrt(wide_mul_add(size, size, 1)));
    return ((fabsf(x) > 0x1p-13F) & (fabsf(x) < INFINITY)) ? copysignf(far, x) : x;
}

ALWAYS_INLINE float acosh_f32(float x)
{
    const float inside = (float)wide_log(x + sqrt(wide_mul_add(x, x, -1)));
    return x < 1.0F ? NAN : x < INFINITY ? inside : x;
}

ALWAYS_INLINE float atanh_f32(float x)
{
    const float inside = 0.5F * (float)wide_log_ratio(1.0 + x, 1.0 - x);
    const float outside = fabsf(x) == 1.0F ? x * INFINITY : NAN;
    return fabsf(x) < 0x1p-13F ? x : fabsf(x) < 1.0F ? inside : outside;
}

ALWAYS_INLINE float logit_f32(float x)
{
    const float inside = (float)wide_log_ratio(x, 1.0 - x);
    const float outside = x == 0.0F ? -INFINITY : x == 1.0F ? INFINITY : NAN;
    return ((x > 0.0F) & (x < 1.0F)) ? inside : outside;
}

ALWAYS_INLINE float xlogy_f32(float x, float y)
{
    const float inside = (float)(x * wide_log(y));
    const float product = ((y > 0.0F) & (y < INFINITY)) ? inside : x * log_with_limits(y, 0.0F);
    return ((x == 0.0F) & (y == y)) ? 0.0F : product;
}

/* Past it, an exponent is even, and takes every base but 1 out of range. */
#define HUGE_EXPONENT 0x1p40F

/* For a finite base above 0, and an exponent that is not huge. */
ALWAYS_INLINE float positive_pow_f32(float base, float exponent)
{
    const double binary = wide_log(base) * M_LOG2E * exponent;
    const double whole = (binary + WIDE_ROUNDER) - WIDE_ROUNDER;
    const float n = (float)whole;
    const float held = n > -160.0F ? (n < 160.0F ? n : 160.0F) : -160.0F;
    return unscaled((ScaledFloat){exp2_reduced((float)(binary - whole)), (int32_t)held});
}

ALWAYS_INLINE float pow_f32(float base, float exponent)
{
    const float size = fabsf(base);
    const float held =
        fabsf(exponent) > HUGE_EXPONENT ? copysignf(HUGE_EXPONENT, exponent) : exponent;
    const bool is_inside = (size > 0.0F) & (size < INFINITY);
    const float limit = (exponent < 0.0F ? -1.0F : 1.0F) * (size - 1.0F) > 0.0F ? INFINITY : 0.0F;
    const float power = is_inside ? positive_pow_f32(size, held) : limit;
    const float half = 0.5F * held;
    const float parity = fabsf(half - truncf(half)); /* 0 if even, and a half if odd */
    const bool is_undefined =
        (is_inside & (base < 0.0F) & (held != truncf(held))) | (base != base) | (held != held);
    const float result = is_undefined ? NAN : parity == 0.5F ? copysignf(power, base) : power;
    return ((base == 1.0F) | (exponent == 0.0F)) ? 1.0F : result;
}
