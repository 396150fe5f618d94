/* Sigmoid, SiLU and GELU: alone, as the gate of a second input, and backward. */
#include "ops/activation/gates.h"

#include "engine/loop.h"

ALWAYS_INLINE double sigmoid(double x)
{
    return times_sigmoid(1, x);
}

/* The slope of the sigmoid is even, and accurate on the side where the sigmoid is small. */
ALWAYS_INLINE float sigmoid_slope_f32(float x)
{
    const float e = exp_nonpositive_f32(-fabsf(x));
    return e / mul_add(e, 2.0F + e, 1.0F);
}

ALWAYS_INLINE double sigmoid_slope(double x)
{
    const double e = exp(-fabs(x));
    return e / (1 + e * (2 + e));
}

/* The inputs are the gate, the factor, and then the gradient. */
#define GATE_KERNELS(name)                                                                         \
    TUNED_KERNEL(name, 1, name##_f32(a), name(a));                                                 \
    TUNED_KERNEL(name##_gated, 2, name##_f32(a) * b, name(a) * b);                                 \
    TUNED_KERNEL(name##_gated_backward, 3, name##_slope_f32(a) * b * c, name##_slope(a) * b * c)

GATE_KERNELS(sigmoid);
GATE_KERNELS(silu);
GATE_KERNELS(gelu_tanh);
GATE_KERNELS(gelu_erf);

TUNED_KERNEL(silu_backward, 2, (a * silu_slope_f32(b)), (a * silu_slope(b)));
TUNED_KERNEL(gelu_tanh_backward, 2, (a * gelu_tanh_slope_f32(b)), (a * gelu_tanh_slope(b)));
TUNED_KERNEL(gelu_erf_backward, 2, (a * gelu_erf_slope_f32(b)), (a * gelu_erf_slope(b)));

FOR_COMPLEX(sigmoid_backward, 2, (a * conj((1 - b) * b)))
FLOAT_KERNEL(sigmoid_backward, 2, (a * ((1 - b) * b)), COMPLEX_LOOP(sigmoid_backward));
