#include "engine/float_math.h"
#include "engine/loop.h"

LOOP2(either, VECTOR, uint8_t, uint8_t, (a | b) != 0)
LOOP2(both, VECTOR, uint8_t, uint8_t, (a != 0) & (b != 0))

#define OPERATION(name, expression, ...)                                                           \
    FOR_COMPLEX(name, 2, expression)                                                               \
    FOR_FLOATS(name, 2, VECTOR, expression)                                                        \
    LOOPS_IN_HALVES(name, 2, 2, name##_float_element)                                              \
    FOR_SCALARS(name, 2, 1, LOOPS_IN_HALVES)                                                       \
    MAP_KERNEL(name, FLOAT_LOOPS(name), COMPLEX_LOOP(name), HALF_LOOPS(name##_f16, name##_bf16),   \
               SCALAR_LOOPS(name, 2, 1), __VA_ARGS__)

FOR_WRAPPING_INTEGERS(add, 2, VECTOR, a + b)
FOR_INTEGER_SCALARS(add, 2, 1)
OPERATION(add, a + b, INTEGER_SCALAR_LOOPS(add), .loops[ACL_BOOL] = either);

FOR_WRAPPING_INTEGERS(sub, 2, VECTOR, a - b)
FOR_INTEGER_SCALARS(sub, 2, 1)
OPERATION(sub, a - b, INTEGER_SCALAR_LOOPS(sub));

FOR_WRAPPING_INTEGERS(mul, 2, VECTOR, (a * b))
FOR_INTEGER_SCALARS(mul, 2, 1)
OPERATION(mul, (a * b), INTEGER_SCALAR_LOOPS(mul), .loops[ACL_BOOL] = both);

OPERATION(div, a / b);

/* Fused even where that is slow: a product that overflows by itself may still have a finite sum. */
#define SCALED(name, sign)                                                                         \
    FOR_WRAPPING_INTEGERS(name, 3, VECTOR, a sign(b *c))                                           \
    FOR_COMPLEX(name, 3, a sign(b *c))                                                             \
    MAP_LOOP(name##_float, 3, VECTOR, float, float, fmaf(sign b, c, a))                            \
    MAP_LOOP(name##_double, 3, VECTOR, double, double, fma(sign b, c, a))                          \
    FOR_SCALARS(name, 3, 2, LOOPS_IN_HALVES)                                                       \
    FOR_INTEGER_SCALARS(name, 3, 2)                                                                \
    MAP_KERNEL(name, FLOAT_LOOPS(name), INTEGER_SCALAR_LOOPS(name), COMPLEX_LOOP(name),            \
               SCALAR_LOOPS(name, 3, 2))

SCALED(add_scaled, +);
SCALED(sub_scaled, -);

FOR_WRAPPING_INTEGERS(addcmul, 4, VECTOR, a + (d * b * c))
FOR_INTEGER_SCALARS(addcmul, 4, 3)
CHEAP_KERNEL(addcmul, 4, 3, a + (d * b * c), INTEGER_SCALAR_LOOPS(addcmul));
CHEAP_KERNEL(addcdiv, 4, 3, a + (d * b / c));
CHEAP_KERNEL(cube, 1, 1, (a * a * a));
/* Fused, so that 1 - b * b loses no digits. Where that overflows, the result may still be finite.
 */
ALWAYS_INLINE float tanh_backward_f32(float gradient, float y)
{
    return fabsf(y) < 0x1p60F ? gradient * exact_mul_add(-y, y, 1.0F) : gradient * y * -y;
}
LOOP2(tanh_backward_float, VECTOR, float, float, tanh_backward_f32(a, b))
LOOP2(tanh_backward_double, VECTOR, double, double, (a * ((1 - b) * (1 + b))))
LOOPS_IN_HALVES(tanh_backward, 2, 2, tanh_backward_f32)
MAP_KERNEL(tanh_backward, FLOAT_LOOPS(tanh_backward),
           HALF_LOOPS(tanh_backward_f16, tanh_backward_bf16));

/* From the nearer end, so that weights of 0 and 1 are exact. */
FOR_FLOATS(lerp, 3, VECTOR, ((c > -0.5F) & (c < 0.5F)) ? a + c * (b - a) : b - (1 - c) * (b - a))
FOR_SCALARS(lerp, 3, 2, LOOPS_IN_HALVES)
LOOPS_IN_HALVES(lerp, 3, 3, lerp_float_element)
MAP_KERNEL(lerp, FLOAT_LOOPS(lerp), HALF_LOOPS(lerp_f16, lerp_bf16), SCALAR_LOOPS(lerp, 3, 2));

/* A quotient in float32 rounds to 16 bits as the exact one would, so it needs no table. */
FOR_COMPLEX(reciprocal, 1, 1 / a)
CHEAP_KERNEL(reciprocal, 1, 1, 1 / a, COMPLEX_LOOP(reciprocal));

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
EXACT_KERNEL(sign, 1, 1,
             a > 0   ? 1.0F
             : a < 0 ? -1.0F
                     : 0.0F,
             INTEGER_LOOPS(sign), COMPLEX_LOOP(sign));
