/* Functions that round, or that pick one of their inputs. */
#include "ops/elementwise/rounding.h"

#include <tgmath.h>

#include "engine/guarded_loop.h"

FOR_INTEGERS(unchanged, 1, VECTOR, a)
#define UNCHANGED_INTEGERS INTEGER_LOOPS(unchanged), .keeps_integers = true

EXACT_KERNEL(ceil, 1, 1, ceil(a), UNCHANGED_INTEGERS);
EXACT_KERNEL(floor, 1, 1, floor(a), UNCHANGED_INTEGERS);
EXACT_KERNEL(trunc, 1, 1, trunc(a), UNCHANGED_INTEGERS);
EXACT_KERNEL(round, 1, 1, rint(a), UNCHANGED_INTEGERS);
FOR_INTEGERS(frac, 1, VECTOR, (a & 0))
EXACT_KERNEL(frac, 1, 1, a - trunc(a), INTEGER_LOOPS(frac));

/* The second input is the mode, which is the same for all elements. */
#define ROUND_OFF_LOOP(suffix, Mode)                                                               \
    static void round_off_##suffix(void *out, const void *const *inputs, int64_t count)            \
    {                                                                                              \
        const Mode mode = *(const Mode *)inputs[1];                                                \
        (mode == OFF_NEAREST    ? round_##suffix                                                   \
         : mode == OFF_FLOOR    ? floor_##suffix                                                   \
         : mode == OFF_CEIL     ? ceil_##suffix                                                    \
         : mode == OFF_TRUNCATE ? trunc_##suffix                                                   \
                                : frac_##suffix)(out, inputs, count);                              \
    }
ROUND_OFF_LOOP(float, float)
ROUND_OFF_LOOP(double, double)
ROUND_OFF_LOOP(scalar_float, float)
ROUND_OFF_LOOP(scalar_f16, float)
ROUND_OFF_LOOP(scalar_bf16, float)
MAP_KERNEL(round_off, FLOAT_LOOPS(round_off), SCALAR_LOOPS(round_off, 2, 1));

/* For floats, b is a power of ten, which may have overflowed. */
CHEAP_KERNEL(round_to_places, 2, 1, fabs(a *b) < INFINITY ? rint(a * b) / b : a,
             UNCHANGED_INTEGERS);

static uint64_t round_digits_away(int64_t value, int64_t digits)
{
    uint64_t unit = 1;
    for (int64_t i = 0; i < digits; i++)
        if (__builtin_mul_overflow(unit, 10, &unit))
            return 0;
    const uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    const uint64_t units = size / unit;
    const uint64_t rounded = (units + (size % unit + units % 2 > unit / 2)) * unit;
    return value < 0 ? -rounded : rounded;
}

/* For integers, b is the number of digits. */
FOR_INTEGERS(round_to_tens, 2, SCALAR, round_digits_away(a, b))
FLOAT_KERNEL(round_to_tens, 2,
             b < INFINITY         ? rint(a / b) * b
             : fabs(a) < INFINITY ? a * 0
                                  : a,
             INTEGER_LOOPS(round_to_tens));

#define SELECTION(name, arity, for_integers, for_floats)                                           \
    FOR_INTEGERS(name, arity, VECTOR, for_integers)                                                \
    FOR_INTEGER_SCALARS(name, arity, 1)                                                            \
    FOR_FLOATS(name, arity, VECTOR, for_floats)                                                    \
    FOR_SCALARS(name, arity, 1, EXACT_LOOPS_IN_HALVES)                                             \
    EXACT_LOOPS_IN_HALVES(name, arity, arity, name##_float_element)                                \
    MAP_KERNEL(name, FLOAT_LOOPS(name), INTEGER_SCALAR_LOOPS(name),                                \
               HALF_LOOPS(name##_f16, name##_bf16), SCALAR_LOOPS(name, arity, 1),                  \
               .is_exact = true)

/* A NaN on either side wins. */
SELECTION(maximum, 2, a > b ? a : b, ((a >= b) | (a != a)) ? a : b);
SELECTION(minimum, 2, a < b ? a : b, ((a <= b) | (a != a)) ? a : b);

#define CLAMPED ((a < b ? b : a) > c ? c : (a < b ? b : a))
SELECTION(clamp, 3, CLAMPED, ((b != b) | (c != c)) ? NAN : CLAMPED);

SELECTION(heaviside, 2, a == 0 ? b : a > 0, a == 0 ? b : a > 0 ? 1.0F : 0.0F);
FOR_FLOATS(nan_to_num, 4, VECTOR, a != a ? b : a == INFINITY ? c : a == -INFINITY ? d : a)
GUARDED_LOOP(nan_to_num_scalar_float, 4, 1, fabsf(a) < INFINITY, a,
             nan_to_num_float_element(a, b, c, d))
EXACT_LOOPS_IN_HALVES(nan_to_num_scalar, 4, 1, nan_to_num_float_element)
MAP_KERNEL(nan_to_num, FLOAT_LOOPS(nan_to_num), SCALAR_LOOPS(nan_to_num, 4, 1), .is_exact = true,
           UNCHANGED_INTEGERS);
