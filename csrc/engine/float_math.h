/* float32 functions without branches or tables, so that loops over them vectorise. The
 * polynomials are minimax fits or Taylor series. Each NAME_f32 is within 2 ULP, with or without
 * fused multiply-add.
 */
#pragma once

#include "common/half.h"
#include "engine/wide_math.h"

/* Without the instruction, fmaf would be a slow library call. */
ALWAYS_INLINE float mul_add(float a, float b, float c)
{
#if defined(__FMA__) || defined(__aarch64__)
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

/* For sums that cancel, and so need the whole product even without the instruction. */
ALWAYS_INLINE float exact_mul_add(float a, float b, float c)
{
#if defined(__FMA__) || defined(__aarch64__)
    return fmaf(a, b, c);
#else
    return (float)((double)a * b + c);
#endif
}

/* A double as the sum of two floats. */
typedef struct {
    float high;
    float low;
} FloatPair;

/* Coefficients go from the constant term up. */
#define POLYNOMIAL(x, ...)                                                                         \
    horner(x, (const float[]){__VA_ARGS__}, COUNT_OF(((float[]){__VA_ARGS__})))

ALWAYS_INLINE float horner(float x, const float *coefficients, int count)
{
    float sum = coefficients[count - 1];
    UNROLL_FULLY(16)
    for (int i = count - 2; i >= 0; i--)
        sum = mul_add(sum, x, coefficients[i]);
    return sum;
}

/* ln 2 in two parts, the first short enough for an exact product with an exponent. */
#define LN2_HIGH 0x1.62e4p-1F
#define LN2_LOW 0x1.7f7d1cp-20F

/* Adding it leaves the nearest integer in the low bits. */
#define ROUNDER 0x1.8p23F

ALWAYS_INLINE int32_t rounded_integer(float shifted)
{
    return (int32_t)(float_bits(shifted) - float_bits(ROUNDER));
}

/* x is n ln 2 + high - n LN2_LOW, for |x| up to 128. */
typedef struct {
    float n;
    int32_t exponent; /* n again */
    float high;
} ExpArgument;

ALWAYS_INLINE ExpArgument exp_argument(float x)
{
    const float shifted = mul_add(x, 0x1.715476p0F, ROUNDER);
    const float n = shifted - ROUNDER;
    return (ExpArgument){n, rounded_integer(shifted), mul_add(n, -LN2_HIGH, x)};
}

/* e^x is mantissa * 2^exponent, for |x| up to 128. */
typedef struct {
    float mantissa;
    int32_t exponent;
} ScaledFloat;

/* e^r - 1, for |r| up to half of ln 2. */
ALWAYS_INLINE float exp_fraction(float r)
{
    const float tail = POLYNOMIAL(r, 0x1.fffffcp-2F, 0x1.555492p-3F, 0x1.5558f2p-5F, 0x1.123a0ap-7F,
                                  0x1.6a23f0p-10F);
    return mul_add(tail, r * r, r);
}

ALWAYS_INLINE ScaledFloat exp_scaled(float x)
{
    const ExpArgument argument = exp_argument(x);
    return (ScaledFloat){1.0F + exp_fraction(mul_add(argument.n, -LN2_LOW, argument.high)),
                         argument.exponent};
}

ALWAYS_INLINE float power_of_two(int32_t exponent)
{
    return float_from_bits(((uint32_t)exponent + 127U) << 23);
}

ALWAYS_INLINE float unscaled(ScaledFloat value)
{
    const int32_t half = value.exponent >> 1; /* two steps reach the subnormals and infinity */
    return value.mantissa * power_of_two(half) * power_of_two(value.exponent - half);
}

/* The same for a result that is normal. */
ALWAYS_INLINE float unscaled_normal(ScaledFloat value)
{
    return float_from_bits(float_bits(value.mantissa) + ((uint32_t)value.exponent << 23));
}

/* Below this size of x, both e^x and e^-x are normal. */
#define NORMAL_EXP_LIMIT 86.0F

ALWAYS_INLINE float normal_exp_f32(float x)
{
    return unscaled_normal(exp_scaled(x));
}

/* e^(high + low) is (1 + fraction) * 2^exponent, for |high| up to 128 and a tiny `low`. Leaving the
 * 1 out saves the largest rounding error of exp_scaled. */
typedef struct {
    float fraction;
    int32_t exponent;
} ExpParts;

/* (e^r - 1 - r) / r^2, for |r| up to half of ln 2. */
ALWAYS_INLINE float exp_tail(float r)
{
    return POLYNOMIAL(r, 0.5F, 0x1.555554p-3F, 0x1.5554f4p-5F, 0x1.1112dp-7F, 0x1.6d404ap-10F,
                      0x1.9e8ac4p-13F);
}

ALWAYS_INLINE ExpParts exp_parts(float high, float low)
{
    const ExpArgument argument = exp_argument(high);
    const float r = argument.high + mul_add(argument.n, -LN2_LOW, low);
    return (ExpParts){mul_add(exp_tail(r), r * r, r), argument.exponent};
}

ALWAYS_INLINE float exp_f32(float x)
{
    /* Lanes that underflow stay out of the arithmetic, where they would be very slow. */
    const bool vanishes = x < -104.0F;
    const float bounded = vanishes ? 0.0F : x > 89.0F ? 89.0F : x;
    const float result = unscaled(exp_scaled(bounded));
    return vanishes ? 0.0F : result;
}

/* The same for x up to 0, where one fixed step is enough to reach the subnormals. */
ALWAYS_INLINE float exp_nonpositive_f32(float x)
{
    const bool vanishes = x < -104.0F;
    const ScaledFloat e = exp_scaled(vanishes ? 0.0F : x);
    return vanishes ? 0.0F : e.mantissa * power_of_two(e.exponent + 64) * 0x1p-64F;
}

/* 2^r, for |r| up to a half. */
ALWAYS_INLINE float exp2_reduced(float r)
{
    return POLYNOMIAL(r, 1.0F, 0x1.62e43p-1F, 0x1.ebfbdcp-3F, 0x1.c6af78p-5F, 0x1.3b2ddp-7F,
                      0x1.5f0abep-10F, 0x1.417e76p-13F);
}

ALWAYS_INLINE ScaledFloat exp2_scaled(float x)
{
    const float shifted = x + ROUNDER;
    return (ScaledFloat){exp2_reduced(x - (shifted - ROUNDER)), rounded_integer(shifted)};
}

ALWAYS_INLINE float exp2_f32(float x)
{
    const bool vanishes = x < -151.0F;
    const float result = unscaled(exp2_scaled(vanishes ? 0.0F : x > 129.0F ? 129.0F : x));
    return vanishes ? 0.0F : result;
}

/* Half of e^x for x from 0 up, formed without e^x itself, which overflows before cosh does. */
ALWAYS_INLINE float half_exp(float x)
{
    const ScaledFloat e = exp_scaled(x > 90.0F ? 90.0F : x);
    return e.mantissa * 8.0F * power_of_two(e.exponent - 4);
}

ALWAYS_INLINE float cosh_f32(float x)
{
    const float half = half_exp(fabsf(x));
    return half + 0.25F / (half > 0x1p60F ? 0x1p60F : half);
}

ALWAYS_INLINE float sinh_f32(float x)
{
    const float size = fabsf(x);
    const float half = half_exp(size);
    const float far = half - 0.25F / (half > 0x1p60F ? 0x1p60F : half);
    const float square = size < 0x1p-15F ? 0.0F : size * size;
    const float tail =
        POLYNOMIAL(square, 1.0F / 6, 1.0F / 120, 1.0F / 5040, 1.0F / 362880, 1.0F / 39916800);
    return copysignf(size < 1.0F ? mul_add(size, tail * square, size) : far, x);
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

ALWAYS_INLINE float expm1_f32(float x)
{
    const bool is_tiny = fabsf(x) < 0x1p-25F;
    const ExpArgument argument = exp_argument(is_tiny      ? 0.0F
                                              : x < -20.0F ? -20.0F
                                              : x > 89.0F  ? 89.0F
                                                           : x);
    const float low = argument.n * -LN2_LOW;
    const float r = argument.high + low;
    const float tail = exp_tail(r);
    /* Half of the result, as 2^128 is no float. The parts that cancel are exact. */
    const float scale = power_of_two(argument.exponent - 1);
    const float half =
        mul_add(scale, mul_add(tail, r * r, low), mul_add(scale, argument.high, scale - 0.5F));
    return is_tiny ? x : half + half;
}

ALWAYS_INLINE float tanh_f32(float x)
{
    const float size = fabsf(x);
    const float square = size < 0x1p-15F ? 0.0F : size * size;
    const float tail = POLYNOMIAL(square, -0x1.55555p-2F, 0x1.110f52p-3F, -0x1.b9bb3cp-5F,
                                  0x1.617fecp-6F, -0x1.02972cp-7F, 0x1.f2553ep-10F);
    const ScaledFloat e = exp_scaled(size > 10.0F ? 20.0F : size + size);
    const float far = 1.0F - 2.0F / mul_add(e.mantissa, power_of_two(e.exponent), 1.0F);
    return copysignf(size < 0.7F ? mul_add(size, tail * square, size) : far, x);
}

ALWAYS_INLINE float sigmoid_f32(float x)
{
    const float e = exp_nonpositive_f32(-fabsf(x));
    const float sum = 1.0F + e;
    const float quotient = (x < 0.0F ? e : 1.0F) / sum;
    const float lost = e < 0x1p-30F ? 0.0F : e - (sum - 1.0F);           /* by rounding the sum */
    return mul_add(-lost * mul_add(e, -0.5F, 1.0F), quotient, quotient); /* 1 - e/2 is near 1/sum */
}

ALWAYS_INLINE float erf_f32(float x)
{
    const float size = fabsf(x) > 4.0F ? 4.0F : fabsf(x);
    const float square = size < 0x1p-15F ? 0.0F : size * size;
    const float tail =
        POLYNOMIAL(square, 0x1.06eba8p-3F, -0x1.81273ep-2F, 0x1.ce2ce6p-4F, -0x1.b7f71ap-6F,
                   0x1.53f224p-8F, -0x1.a3515ep-11F, 0x1.4771fcp-14F);
    const ScaledFloat complement =
        exp_scaled(POLYNOMIAL(size - 1.0F, -0x1.d97fcp+0F, -0x1.51c98ap+1F, -0x1.afb3cep-1F,
                              -0x1.5228f4p-5F, 0x1.36cap-7F, -0x1.8ad282p-10F, 0x1.96b89cp-14F));
    const float far = mul_add(-complement.mantissa, power_of_two(complement.exponent), 1.0F);
    return copysignf(size < 1.0F ? mul_add(size, tail, size) : far, x);
}

/* ln x is n ln 2 + high + low, for a finite x above 0. */
typedef struct {
    float n;
    float high;
    float low;
} LogParts;

ALWAYS_INLINE bool is_positive_normal(float x)
{
    return float_bits(x) - float_bits(0x1p-126F) < float_bits(INFINITY) - float_bits(0x1p-126F);
}

ALWAYS_INLINE LogParts normal_log_parts(float x)
{
    const uint32_t bits = float_bits(x);
    const uint32_t exponent = (bits - float_bits(0x1.6a09e6p-1F)) & 0xff800000U;
    const float t = float_from_bits(bits - exponent) - 1.0F; /* 1 + t is within sqrt(2) of 1 */
    const float s = t / (2.0F + t);
    const float tail = POLYNOMIAL(s * s, 0x1.55557ap-1F, 0x1.995ed4p-2F, 0x1.31e0e2p-2F);
    return (LogParts){(float)((int32_t)exponent >> 23), t, s * mul_add(tail, s * s, -t)};
}

ALWAYS_INLINE LogParts log_parts(float x)
{
    const bool is_subnormal = x < 0x1p-126F;
    LogParts parts = normal_log_parts(x * (is_subnormal ? 0x1p24F : 1.0F));
    parts.n -= is_subnormal ? 24.0F : 0.0F;
    return parts;
}

/* Any logarithm of x, given the one that holds if x is finite and above 0. */
ALWAYS_INLINE float log_with_limits(float x, float inside)
{
    const float outside = x == 0.0F ? -INFINITY : x < 0.0F ? NAN : x;
    return ((x > 0.0F) & (x < INFINITY)) ? inside : outside;
}

ALWAYS_INLINE float log_sum(LogParts parts)
{
    return mul_add(parts.n, LN2_HIGH, parts.high + mul_add(parts.n, LN2_LOW, parts.low));
}

ALWAYS_INLINE float log_f32(float x)
{
    return log_with_limits(x, log_sum(log_parts(x)));
}

/* For a finite x above -1, whose sum with 1 is never subnormal. */
ALWAYS_INLINE float finite_log1p_f32(float x)
{
    const float sum = 1.0F + x;
    LogParts parts = normal_log_parts(sum);
    parts.low += (x - (sum - 1.0F)) / sum; /* what rounding the sum lost */
    return x == 0.0F ? x : log_sum(parts);
}

ALWAYS_INLINE float log1p_f32(float x)
{
    return log_with_limits(1.0F + x, finite_log1p_f32(x));
}

/* log_sum, to the base in which the logarithm of 2 is `of_two`. */
ALWAYS_INLINE float log_sum_to_base(LogParts parts, double of_two)
{
    const double of_e = of_two * M_LOG2E;
    float small = parts.high * (float)(of_e - (float)of_e);
    if (of_two != (float)of_two)
        small = mul_add(parts.n, (float)(of_two - (float)of_two), small);
    small = mul_add(parts.low, (float)of_e, small);
    return exact_mul_add(parts.n, (float)of_two, exact_mul_add(parts.high, (float)of_e, small));
}

ALWAYS_INLINE float log_base_f32(float x, double of_two)
{
    return log_with_limits(x, log_sum_to_base(log_parts(x), of_two));
}

/* sin_f32, cos_f32 and tan_f32 hold for |x| up to this. Past it, call libm. */
#define TRIG_LIMIT 0x1p20F

/* sin(x + half_turns * pi), in double, where the reduction keeps enough bits. */
ALWAYS_INLINE double shifted_sine(double x, double half_turns)
{
    const double shifted = (x * M_1_PI + half_turns) + WIDE_ROUNDER;
    const double n = (shifted - WIDE_ROUNDER) - half_turns;
    const double r = (x - n * 0x1.921fb544p+1) - n * 0x1.0b4611a626331p-33;
    const double z = r * r;
    const double tail =
        -0x1.55554bc6ed3c7p-3 +
        z * (0x1.110ed3468a06cp-7 + z * (-0x1.9f6ff38df733p-13 + z * 0x1.5dbd464cf07fbp-19));
    return wide_from_bits(wide_bits(r * (1.0 + z * tail)) ^ wide_bits(shifted) << 63);
}

ALWAYS_INLINE float sin_f32(float x)
{
    return (float)shifted_sine(x, 0.0);
}

ALWAYS_INLINE float cos_f32(float x)
{
    return (float)shifted_sine(x, 0.5);
}

ALWAYS_INLINE float tan_f32(float x)
{
    return (float)(shifted_sine(x, 0.0) / shifted_sine(x, 0.5));
}

/* atan(t) - t, for t from 0 to 1. */
ALWAYS_INLINE float atan_rest(float t)
{
    const float square = t < 0x1p-15F ? 0.0F : t * t;
    return t * square *
           POLYNOMIAL(square, -0x1.55553ep-2F, 0x1.9991e8p-3F, -0x1.2420d8p-3F, 0x1.c09124p-4F,
                      -0x1.581b4p-4F, 0x1.da74f8p-5F, -0x1.fe2b58p-6F, 0x1.64f734p-7F,
                      -0x1.d4fbbap-10F);
}

/* A right angle in two parts. */
#define RIGHT_ANGLE ((float)M_PI_2)
#define RIGHT_ANGLE_LOW ((float)(M_PI_2 - RIGHT_ANGLE))

ALWAYS_INLINE float atan_f32(float x)
{
    const float size = fabsf(x);
    const float t = size > 1.0F ? 1.0F / (size > 0x1p30F ? 0x1p30F : size) : size;
    const float rest = atan_rest(t);
    const float far = RIGHT_ANGLE - (t + (rest - RIGHT_ANGLE_LOW));
    return copysignf(size > 1.0F ? far : t + rest, x);
}
