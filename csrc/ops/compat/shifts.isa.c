#include "engine/loop.h"

#define LAST_BIT(value) (8 * sizeof(value) - 1)

FOR_WRAPPING_INTEGERS(left_shift, 2, VECTOR, b > LAST_BIT(a) ? 0 : a << b)
MAP_KERNEL(left_shift, INTEGER_LOOPS(left_shift));

FOR_INTEGERS(right_shift, 2, VECTOR, a >> ((uint64_t)b > LAST_BIT(a) ? LAST_BIT(a) : (uint64_t)b))
MAP_KERNEL(right_shift, INTEGER_LOOPS(right_shift));
