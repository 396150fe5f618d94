#include "engine/loop.h"

LOOP2(either, VECTOR, uint8_t, uint8_t, (a | b) != 0)
LOOP2(both, VECTOR, uint8_t, uint8_t, (a != 0) & (b != 0))

#define OPERATION(name, expression, ...)                                                           \
    FOR_COMPLEX(name, 2, expression)                                                               \
    FOR_FLOATS(name, 2, VECTOR, expression)                                                        \
    LOOPS_IN_HALVES(name, 2, 2, name##_float_element)                                              \
    LOOPS_IN_HALVES(name##_scalar, 2, 1, name##_float_element)                                     \
    MAP_KERNEL(name, FLOAT_LOOPS(name), COMPLEX_LOOP(name), HALF_LOOPS(name##_f16, name##_bf16),   \
               HALF_LOOPS_WITH_SCALARS(name##_scalar, 2, 1), __VA_ARGS__)

FOR_WRAPPING_INTEGERS(add, 2, VECTOR, a + b)
OPERATION(add, a + b, INTEGER_LOOPS(add), .loops[ACL_BOOL] = either);

FOR_WRAPPING_INTEGERS(sub, 2, VECTOR, a - b)
OPERATION(sub, a - b, INTEGER_LOOPS(sub));

FOR_WRAPPING_INTEGERS(mul, 2, VECTOR, (a * b))
OPERATION(mul, (a * b), INTEGER_LOOPS(mul), .loops[ACL_BOOL] = both);

OPERATION(div, a / b);

/* Fused even where that is slow: a product that overflows by itself may still have a finite sum. */
#define SCALED(name, sign)                                                                         \
    FOR_WRAPPING_INTEGERS(name, 3, VECTOR, a sign(b *c))                                           \
    FOR_COMPLEX(name, 3, a sign(b *c))                                                             \
    MAP_LOOP(name##_float, 3, VECTOR, float, float, fmaf(sign b, c, a))                            \
    MAP_LOOP(name##_double, 3, VECTOR, double, double, fma(sign b, c, a))                          \
    LOOPS_IN_HALVES(name, 3, 2, name##_float_element)                                              \
    MAP_KERNEL(name, FLOAT_LOOPS(name), INTEGER_LOOPS(name), COMPLEX_LOOP(name),                   \
               HALF_LOOPS_WITH_SCALARS(name, 3, 2))

SCALED(add_scaled, +);
SCALED(sub_scaled, -);

FOR_WRAPPING_INTEGERS(addcmul, 4, VECTOR, a + (d * b * c))
CHEAP_KERNEL(addcmul, 4, 3, a + (d * b * c), INTEGER_LOOPS(addcmul));
CHEAP_KERNEL(addcdiv, 4, 3, a + (d * b / c));
CHEAP_KERNEL(cube, 1, 1, (a * a * a));
/* In double, where 1 - b * b neither overflows nor loses digits for a float. */
FLOAT_KERNEL(tanh_backward, 2, (a * ((1.0 - b) * (1.0 + b))));
/* From the nearer end, so that weights of 0 and 1 are exact. */
CHEAP_KERNEL(lerp, 3, 2, ((c > -0.5F) & (c < 0.5F)) ? a + c * (b - a) : b - (1 - c) * (b - a));

/* A quotient in float32 rounds to 16 bits as the exact one would, so it needs no table. */
FOR_COMPLEX(reciprocal, 1, 1 / a)
FLOAT_KERNEL(reciprocal, 1, 1 / a, COMPLEX_LOOP(reciprocal));

/* Floats change in the sign bit alone: callers run integer data through these. */
LOOP1(abs_half, VECTOR, uint16_t, uint16_t, a & 0x7fffU)
LOOP1(abs_float, VECTOR, uint32_t, uint32_t, (a & INT32_MAX))
LOOP1(abs_double, VECTOR, uint64_t, uint64_t, (a & INT64_MAX))
FOR_INTEGERS(abs, 1, VECTOR, a < 0 ? -(uint64_t)a : (uint64_t)a)
MAP_KERNEL(abs, FLOAT_LOOPS(abs), INTEGER_LOOPS(abs), HALF_LOOPS(abs_half, abs_half),
           .is_exact = true);

LOOP1(neg_half, VECTOR, uint16_t, uint16_t, a ^ 0x8000U)
FOR_WRAPPING_INTEGERS(neg, 1, VECTOR, -a)
FOR_COMPLEX(neg, 1, -a)
FLOAT_KERNEL(neg, 1, -a, INTEGER_LOOPS(neg), COMPLEX_LOOP(neg), HALF_LOOPS(neg_half, neg_half),
             .is_exact = true);

FOR_INTEGERS(sign, 1, VECTOR, (a > 0) - (a < 0))
FOR_COMPLEX(sign, 1, a == 0 ? 0 : a / cabs(a))
FLOAT_KERNEL(sign, 1, a > 0 ? 1.0F : a < 0 ? -1.0F : 0.0F, INTEGER_LOOPS(sign), COMPLEX_LOOP(sign));

/* A negative power of anything but 1 or -1 is truncated to 0. */
static uint64_t integer_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t power = 1;
    for (uint64_t left = (uint64_t)exponent, square = (uint64_t)base; left;
         left >>= 1, square *= square)
        power *= left & 1U ? square : 1U;
    return power;
}

FOR_INTEGERS(pow, 2, SCALAR, integer_power(a, b))
FOR_COMPLEX(pow, 2, b == 0 ? 1 : cpow(a, b))
DOUBLE_KERNEL(pow, 2, pow(a, b), INTEGER_LOOPS(pow), COMPLEX_LOOP(pow));
