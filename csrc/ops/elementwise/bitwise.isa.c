#include "engine/loop.h"

/* Any byte but 0 is true. */
#define BITWISE(name, arity, for_integers, for_bool)                                               \
    FOR_WRAPPING_INTEGERS(name, arity, VECTOR, for_integers)                                       \
    MAP_LOOP(name##_bool, arity, VECTOR, uint8_t, uint8_t, for_bool)                               \
    FOR_INTEGER_SCALARS(name, arity, 1)                                                            \
    MAP_KERNEL(name, INTEGER_SCALAR_LOOPS(name), SCALARS_AFTER(arity, 1),                          \
               .loops[ACL_BOOL] = name##_bool)

BITWISE(bitwise_and, 2, (a & b), (a != 0) & (b != 0));
BITWISE(bitwise_or, 2, a | b, (a | b) != 0);
BITWISE(bitwise_xor, 2, a ^ b, (a != 0) ^ (b != 0));
BITWISE(bitwise_not, 1, ~a, a == 0);

#define LAST_BIT(value) (8 * sizeof(value) - 1)

FOR_WRAPPING_INTEGERS(left_shift, 2, VECTOR, b > LAST_BIT(a) ? 0 : a << b)
MAP_KERNEL(left_shift, INTEGER_LOOPS(left_shift));

FOR_INTEGERS(right_shift, 2, VECTOR, a >> ((uint64_t)b > LAST_BIT(a) ? LAST_BIT(a) : (uint64_t)b))
MAP_KERNEL(right_shift, INTEGER_LOOPS(right_shift));
