/* Codes are rounded from float32 arithmetic, as in PyTorch: more precision would move the ties. */
#include <math.h>

#include "engine/loop.h"

/* A NaN stays, and becomes 0 as an integer. */
#define HELD(value, lowest, highest)                                                               \
    ((value) < (lowest) ? (lowest) : (value) > (highest) ? (highest) : (value))
#define FLOAT_ONLY_KERNEL(name, arity, expression)                                                 \
    MAP_LOOP(name##_float, arity, VECTOR, float, float, expression)                                \
    MAP_KERNEL(name, .loops[ACL_FLOAT] = name##_float)

/* A whole zero point is added after rounding, and may need all 32 bits. */
ALWAYS_INLINE double affine_code(double x, double scale, double zero_point)
{
    return rintf((float)x * (1 / (float)scale)) + zero_point;
}

/* These take a value, a scale, an offset, and the lowest and highest code. */
FLOAT_ONLY_KERNEL(multiplied_code, 5, HELD(rintf(a *b + c), d, e));
FLOAT_ONLY_KERNEL(divided_code, 5, HELD(rintf(a / b + c), d, e));
FLOAT_ONLY_KERNEL(fractional_affine_code, 5, HELD(rintf(a * (1 / b) + c), d, e));
DOUBLE_KERNEL(affine_code, 5, HELD(affine_code(a, b, c), d, e));
DOUBLE_KERNEL(fake_quantized, 5, (fmin(fmax(affine_code(a, b, c), d), e) - c) * b);
DOUBLE_KERNEL(code_fits, 5, affine_code(a, b, c) >= d && affine_code(a, b, c) <= e);

FLOAT_ONLY_KERNEL(smoothed, 2, a *b);
/* The step that divides the range from a to b into c parts. */
FLOAT_ONLY_KERNEL(range_step, 3, (b - a) / c);
/* The offset that gives the value a, at the scale b, the code c. */
FLOAT_ONLY_KERNEL(range_offset, 3, c - a / b);
FLOAT_ONLY_KERNEL(dequantized, 3, (a + c) * b);
/* A sum, its whole bias, two scales, and two terms. */
DOUBLE_KERNEL(dequantized_sum, 6, (a + b) * c * d + e + f);
DOUBLE_KERNEL(int8_code, 1, HELD(rint(a), INT8_MIN, INT8_MAX));
/* An offset as the word of a scale holds it. */
DOUBLE_KERNEL(word_offset, 1, isnan(a) ? 0 : HELD(rint(a), -256, 255));
MAP_LOOP(less_eight_int32, 1, VECTOR, int32_t, int32_t, a - 8)
MAP_KERNEL(less_eight, .loops[ACL_INT32] = less_eight_int32);
FLOAT_ONLY_KERNEL(shifted, 2, a + b);

ALWAYS_INLINE double swish(double x, double alpha)
{
    return x / (1 + exp(-alpha * x));
}

/* The gate, the other half, a limit, the gate's steepness and a bias. */
DOUBLE_KERNEL(clamped_swiglu, 5, swish(a > c ? c : a, d) * (HELD(b, -c, c) + e));
