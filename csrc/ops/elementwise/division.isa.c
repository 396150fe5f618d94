/* Rounded quotients and remainders. An integer divisor of 0 gives 0, and one of -1 never reaches
 * the instruction, which would trap on the lowest integer. */
#include "engine/loop.h"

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

FOR_INTEGERS(trunc_divide, 2, SCALAR, truncated_quotient(a, b))
LOOP2(trunc_divide_float, VECTOR, float, float, truncf(a / b))
LOOP2(trunc_divide_double, VECTOR, double, double, trunc(a / b))
MAP_KERNEL(trunc_divide, FLOAT_LOOPS(trunc_divide), INTEGER_LOOPS(trunc_divide));

FOR_INTEGERS(floor_divide, 2, SCALAR, floored_quotient(a, b))
DOUBLE_KERNEL(floor_divide, 2, floored_quotient_f64(a, b), INTEGER_LOOPS(floor_divide));

FOR_INTEGERS(fmod, 2, SCALAR, truncated_remainder(a, b))
DOUBLE_KERNEL(fmod, 2, fmod(a, b), INTEGER_LOOPS(fmod), .is_exact = true);

FOR_INTEGERS(remainder, 2, SCALAR, floored_remainder(a, b))
DOUBLE_KERNEL(remainder, 2, floored_remainder_f64(a, b), INTEGER_LOOPS(remainder),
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

FOR_INTEGERS(gcd, 2, SCALAR, greatest_common_divisor(a, b))
MAP_KERNEL(gcd, INTEGER_LOOPS(gcd));
