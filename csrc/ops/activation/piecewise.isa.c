/* Activations made of straight or quadratic pieces. A backward kernel takes the gradient first. */
#include "engine/float_math.h"
#include "engine/loop.h"

/* For an expression that only compares and picks. */
#define REAL_KERNEL(name, arity, tensors, expression)                                              \
    FOR_INTEGERS(name, arity, VECTOR, expression)                                                  \
    FOR_INTEGER_SCALARS(name, arity, tensors)                                                      \
    CHEAP_KERNEL(name, arity, tensors, expression, INTEGER_SCALAR_LOOPS(name))

/* The bits of a 16-bit float below 0 lie between those of -0 and the NaNs past -inf. */
LOOP1(relu_f16, VECTOR, uint16_t, uint16_t, (uint16_t)(a - 0x8001U) < 0x7c00U ? 0 : a)
LOOP1(relu_bf16, VECTOR, uint16_t, uint16_t, (uint16_t)(a - 0x8001U) < 0x7f80U ? 0 : a)
FOR_INTEGERS(relu, 1, VECTOR, a < 0 ? 0 : a)
FLOAT_KERNEL(relu, 1, a < 0 ? 0 : a, INTEGER_LOOPS(relu), HALF_LOOPS(relu_f16, relu_bf16),
             .is_exact = true);

/* x, threshold, value */
REAL_KERNEL(threshold, 3, 1, a <= b ? c : a);
REAL_KERNEL(threshold_backward, 3, 2, b <= c ? 0 : a);
/* x, lowest, highest */
REAL_KERNEL(hardtanh, 3, 1, (a < b ? b : a) > c ? c : (a < b ? b : a));
CHEAP_KERNEL(hardtanh_backward, 4, 2, ((b <= c) | (b >= d)) ? 0 : a);

/* x, slope */
CHEAP_KERNEL(leaky_relu, 2, 1, a > 0 ? a : a * b);
CHEAP_KERNEL(leaky_relu_backward, 3, 2, b > 0 ? a : a * c);
FLOAT_KERNEL(prelu_weight_terms, 2, b > 0 ? 0 : a * b);

/* x, lambda, and for shrink the bias */
EXACT_KERNEL(hardshrink, 2, 1, ((a >= -b) & (a <= b)) ? 0 : a);
CHEAP_KERNEL(shrink, 3, 1, a < -b ? a + c : a <= b ? 0 : a - c);
CHEAP_KERNEL(softshrink, 2, 1, a < -b ? a + b : a <= b ? a * 0 : a - b);
EXACT_KERNEL(shrink_backward, 3, 2, ((b >= -c) & (b <= c)) ? 0 : a);

#define RAMP(x) ((x) < 0 ? 0 : (x) > 6 ? 6 : (x))
CHEAP_KERNEL(hardsigmoid, 1, 1, RAMP(a + 3) / 6);
CHEAP_KERNEL(hardsigmoid_backward, 2, 2, ((b > -3) & (b < 3)) ? a / 6 : 0);

/* Three plain roundings would pass 2 ULP, so a sixth comes in two parts. */
ALWAYS_INLINE float hardswish_f32(float x)
{
    const float sixth = 1.0F / 6;
    const float inside =
        exact_mul_add(x, exact_mul_add(x, sixth, 0.5F), x * x * (float)(1.0 / 6 - sixth));
    return x >= 3.0F ? x : x <= -3.0F ? x * 0.0F : inside;
}
LOOP1(hardswish_float, VECTOR, float, float, hardswish_f32(a))
LOOP1(hardswish_double, VECTOR, double, double, a > 3 ? a : a * RAMP(a + 3) / 6)
MAP_KERNEL(hardswish, FLOAT_LOOPS(hardswish), .tabulates = true);
CHEAP_KERNEL(hardswish_backward, 2, 2, b <= -3 ? 0 : b >= 3 ? a : a * ((b + b + 3) / 6));

/* x, mask, and the scale in two parts */
FOR_FLOATS(masked_scale, 4, VECTOR, ((double)a * b * ((double)c + d)))
LOOP_WITH_SCALARS(masked_scale_by_scalar, 4, 2, float, masked_scale_float_element)
MAP_KERNEL(masked_scale, FLOAT_LOOPS(masked_scale),
           .loops_with_scalars[ACL_FLOAT] = masked_scale_by_scalar, SCALARS_AFTER(4, 2));
