/* Activations made of straight or quadratic pieces. A backward kernel takes the gradient first. */
#include "engine/loop.h"

/* For an expression that only compares and picks. */
#define REAL_KERNEL(name, arity, expression, ...)                                                  \
    FOR_INTEGERS(name, arity, VECTOR, expression)                                                  \
    FLOAT_KERNEL(name, arity, expression, INTEGER_LOOPS(name), __VA_ARGS__)

/* The bits of a 16-bit float below 0 lie between those of -0 and the NaNs past -inf. */
LOOP1(relu_f16, VECTOR, uint16_t, uint16_t, (uint16_t)(a - 0x8001U) < 0x7c00U ? 0 : a)
LOOP1(relu_bf16, VECTOR, uint16_t, uint16_t, (uint16_t)(a - 0x8001U) < 0x7f80U ? 0 : a)
REAL_KERNEL(relu, 1, a < 0 ? 0 : a, HALF_LOOPS(relu_f16, relu_bf16), .is_exact = true);

/* x, threshold, value */
REAL_KERNEL(threshold, 3, a <= b ? c : a);
FOR_INTEGERS(threshold_backward, 3, VECTOR, b <= c ? 0 : a)
CHEAP_KERNEL(threshold_backward, 3, 2, b <= c ? 0 : a, INTEGER_LOOPS(threshold_backward));
/* x, lowest, highest */
REAL_KERNEL(hardtanh, 3, (a < b ? b : a) > c ? c : (a < b ? b : a));
FLOAT_KERNEL(hardtanh_backward, 4, ((b <= c) | (b >= d)) ? 0 : a);

/* x, slope */
CHEAP_KERNEL(leaky_relu, 2, 1, a > 0 ? a : a * b);
FLOAT_KERNEL(leaky_relu_backward, 3, b > 0 ? a : a * c);
FLOAT_KERNEL(prelu_weight_terms, 2, b > 0 ? 0 : a * b);

/* x, lambda, and for shrink the bias */
FLOAT_KERNEL(hardshrink, 2, ((a >= -b) & (a <= b)) ? 0 : a, .is_exact = true);
FLOAT_KERNEL(shrink, 3, a < -b ? a + c : a <= b ? 0 : a - c);
FLOAT_KERNEL(softshrink, 2, a < -b ? a + b : a <= b ? a * 0 : a - b);
FLOAT_KERNEL(shrink_backward, 3, ((b >= -c) & (b <= c)) ? 0 : a, .is_exact = true);

#define RAMP(x) ((x) < 0 ? 0 : (x) > 6 ? 6 : (x))
FLOAT_KERNEL(hardsigmoid, 1, RAMP(a + 3) / 6, .tabulates = true);
FLOAT_KERNEL(hardsigmoid_backward, 2, ((b > -3) & (b < 3)) ? a / 6 : 0);

/* In float32, its three roundings would pass 2 ULP. */
LOOP1(hardswish_float, VECTOR, float, float, (a * (RAMP(a + 3.0) * (1.0 / 6))))
LOOP1(hardswish_double, VECTOR, double, double, a > 3 ? a : a * RAMP(a + 3) / 6)
MAP_KERNEL(hardswish, FLOAT_LOOPS(hardswish), .tabulates = true);
FLOAT_KERNEL(hardswish_backward, 2, b <= -3 ? 0 : b >= 3 ? a : a * ((b + b + 3) / 6));
