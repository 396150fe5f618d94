/* Functions that round, or that pick one of their inputs. */
#include "ops/elementwise/rounding.h"

#include <tgmath.h>

#include "engine/loop.h"

FOR_INTEGERS(unchanged, 1, VECTOR, a)
FLOAT_KERNEL(ceil, 1, ceil(a), INTEGER_LOOPS(unchanged));
FLOAT_KERNEL(floor, 1, floor(a), INTEGER_LOOPS(unchanged));
FLOAT_KERNEL(trunc, 1, trunc(a), INTEGER_LOOPS(unchanged));
FOR_INTEGERS(frac, 1, VECTOR, (a & 0))
FLOAT_KERNEL(frac, 1, a - trunc(a), INTEGER_LOOPS(frac));
FLOAT_KERNEL(round, 1, rint(a), INTEGER_LOOPS(unchanged));
FLOAT_KERNEL(round_off, 2,
             b == OFF_NEAREST    ? rint(a)
             : b == OFF_FLOOR    ? floor(a)
             : b == OFF_CEIL     ? ceil(a)
             : b == OFF_TRUNCATE ? trunc(a)
                                 : a - trunc(a));

/* For floats, b is a power of ten, which may have overflowed. */
FLOAT_KERNEL(round_to_places, 2, fabs(a *b) < INFINITY ? rint(a * b) / b : a,
             INTEGER_LOOPS(unchanged));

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
    FLOAT_KERNEL(name, arity, for_floats, INTEGER_LOOPS(name), .is_exact = true)

/* A NaN on either side wins. */
SELECTION(maximum, 2, a > b ? a : b, ((a >= b) | (a != a)) ? a : b);
SELECTION(minimum, 2, a < b ? a : b, ((a <= b) | (a != a)) ? a : b);

#define CLAMPED ((a < b ? b : a) > c ? c : (a < b ? b : a))
SELECTION(clamp, 3, CLAMPED, ((b != b) | (c != c)) ? NAN : CLAMPED);

SELECTION(heaviside, 2, a == 0 ? b : a > 0, a == 0 ? b : a > 0 ? 1.0F : 0.0F);
FLOAT_KERNEL(nan_to_num, 4,
             a != a           ? b
             : a == INFINITY  ? c
             : a == -INFINITY ? d
                              : a,
             INTEGER_LOOPS(unchanged), .is_exact = true);
