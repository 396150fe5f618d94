/* Rounded quotients and remainders. An integer divisor of 0 gives 0, and one of -1 never reaches
 * the instruction, which would trap on the lowest integer. */
#include "engine/float_math.h"
#include "engine/guarded_loop.h"

static uint64_t truncated_quotient(int64_t a, int64_t b)
{
    return b == 0 ? 0 : b == -1 ? -(uint64_t)a : (uint64_t)(a / b);
}

static int64_t truncated_remainder(int64_t a, int64_t b)
{
    return b == 0 || b == -1 ? 0 : a % b;
}

/* Whether a truncated quotient with this remainder lies above the exact one. */
#define OVERSHOOTS(remainder, divisor) ((remainder) != 0 && ((remainder) < 0) != ((divisor) < 0))

static int64_t floored_remainder(int64_t a, int64_t b)
{
    const int64_t remainder = truncated_remainder(a, b);
    return OVERSHOOTS(remainder, b) ? remainder + b : remainder;
}

static uint64_t floored_quotient(int64_t a, int64_t b)
{
    return truncated_quotient(a, b) - OVERSHOOTS(truncated_remainder(a, b), b);
}

static double floored_remainder_f64(double a, double b)
{
    const double remainder = fmod(a, b);
    return OVERSHOOTS(remainder, b) ? remainder + b : remainder;
}

/* Not floor(a / b), which is one too high where the division rounds up to a whole number. */
static double floored_quotient_f64(double a, double b)
{
    if (b == 0)
        return a / b;
    const double remainder = fmod(a, b);
    return copysign(rint((a - remainder) / b) - OVERSHOOTS(remainder, b), a / b);
}

/* A truncated division, and whether its quotient lies above the exact one. */
typedef struct {
    uint32_t quotient;
    uint32_t remainder;
    uint32_t overshoots; /* all bits or none */
} Division32;

/* A double holds the quotient closely enough, and its division vectorises. */
ALWAYS_INLINE Division32 divide_int32(int32_t a, int32_t b)
{
    const bool is_special = (uint32_t)b + 1 <= 1; /* 0 or -1 */
    const uint32_t usual = (uint32_t)(int32_t)((double)a / (is_special ? 1 : b));
    const uint32_t quotient = is_special ? -(uint32_t)a & (uint32_t)b : usual;
    const uint32_t remainder = is_special ? 0 : (uint32_t)a - usual * (uint32_t)b;
    return (Division32){quotient, remainder, remainder != 0 ? (uint32_t)((a ^ b) >> 31) : 0};
}

/* The same, for a quotient that is short. */
typedef struct {
    float quotient; /* its size */
    float remainder;
    bool overshoots;
} FloatDivision;

ALWAYS_INLINE bool has_short_quotient(float a, float b)
{
    return (fabsf(a) < 0x1p22F * fabsf(b)) & (fabsf(b) < INFINITY);
}

/* Rounding to the nearest makes the quotient at most one too high, and the remainder is exact. */
ALWAYS_INLINE FloatDivision divide_float(float a, float b)
{
    const float size = fabsf(a);
    const float unit = fabsf(b);
    const float nearest = size < unit ? 0.0F : (size / unit + ROUNDER) - ROUNDER;
    const float left = exact_mul_add(-nearest, unit, size);
    return (FloatDivision){left < 0.0F ? nearest - 1.0F : nearest,
                           copysignf(left < 0.0F ? left + unit : left, a),
                           (left != 0.0F) & ((int32_t)(float_bits(a) ^ float_bits(b)) < 0)};
}

ALWAYS_INLINE float floored_quotient_f32(float a, float b)
{
    const FloatDivision division = divide_float(a, b);
    const float size = division.overshoots ? division.quotient + 1.0F : division.quotient;
    return copysignf(size, float_from_bits(float_bits(a) ^ float_bits(b)));
}

ALWAYS_INLINE float floored_remainder_f32(float a, float b)
{
    const FloatDivision division = divide_float(a, b);
    return division.overshoots ? division.remainder + b : division.remainder;
}

#define FOR_DIVIDED_INTEGERS(name, in_int32, in_int64)                                             \
    LOOP2(name##_int32, VECTOR, uint32_t, int32_t, in_int32)                                       \
    LOOP2(name##_int64, SCALAR, int64_t, int64_t, in_int64)
#define DIVISION_KERNEL(name, in_float, in_double, ...)                                            \
    SPLIT_LOOP(name##_float, 2, 2, has_short_quotient(a, b), in_float, in_double)                  \
    WITH_DOUBLES(name, 2, in_double, INTEGER_LOOPS(name), __VA_ARGS__)

FOR_DIVIDED_INTEGERS(trunc_divide, divide_int32(a, b).quotient, truncated_quotient(a, b))
FOR_FLOATS(trunc_divide, 2, VECTOR, _Generic(a, float: truncf, double: trunc)(a / b))
FOR_SCALARS(trunc_divide, 2, 1, LOOPS_IN_HALVES)
LOOPS_IN_HALVES(trunc_divide, 2, 2, trunc_divide_float_element)
MAP_KERNEL(trunc_divide, FLOAT_LOOPS(trunc_divide), INTEGER_LOOPS(trunc_divide),
           HALF_LOOPS(trunc_divide_f16, trunc_divide_bf16), SCALAR_LOOPS(trunc_divide, 2, 1));

FOR_DIVIDED_INTEGERS(floor_divide, divide_int32(a, b).quotient + divide_int32(a, b).overshoots,
                     floored_quotient(a, b))
DIVISION_KERNEL(floor_divide, floored_quotient_f32(a, b), floored_quotient_f64(a, b));

FOR_DIVIDED_INTEGERS(fmod, divide_int32(a, b).remainder, truncated_remainder(a, b))
DIVISION_KERNEL(fmod, divide_float(a, b).remainder, fmod((double)a, (double)b), .is_exact = true);

FOR_DIVIDED_INTEGERS(remainder,
                     divide_int32(a, b).remainder + (divide_int32(a, b).overshoots & (uint32_t)b),
                     floored_remainder(a, b))
DIVISION_KERNEL(remainder, floored_remainder_f32(a, b), floored_remainder_f64(a, b),
                .is_exact = true);

static uint64_t greatest_common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t remainder = truncated_remainder(a, b);
        a = b;
        b = remainder;
    }
    return a < 0 ? -(uint64_t)a : (uint64_t)a;
}

/* Euclid's steps for a whole block, until its last pair is done. */
static void gcd_int32(void *out, const void *const *inputs, int64_t count)
{
    for (int64_t at = 0; at < count; at += BLOCK) {
        int32_t a[BLOCK];
        int32_t b[BLOCK];
        memcpy(a, (const int32_t *)inputs[0] + at, sizeof a);
        memcpy(b, (const int32_t *)inputs[1] + at, sizeof b);
        for (int32_t any_left = 1; any_left;) {
            any_left = 0;
            for (int i = 0; i < BLOCK; i++) {
                const int32_t remainder = (int32_t)divide_int32(a[i], b[i]).remainder;
                a[i] = b[i] != 0 ? b[i] : a[i];
                b[i] = remainder;
                any_left |= remainder;
            }
        }
        for (int i = 0; i < BLOCK; i++)
            ((uint32_t *)out)[at + i] = a[i] < 0 ? -(uint32_t)a[i] : (uint32_t)a[i];
    }
}
LOOP2(gcd_int64, SCALAR, int64_t, int64_t, greatest_common_divisor(a, b))
MAP_KERNEL(gcd, INTEGER_LOOPS(gcd));
