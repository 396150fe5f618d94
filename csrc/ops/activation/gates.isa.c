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

/* silu_f32 without its correction step, which leaves room for a further product. Trying every float
 * gave at most 1.999 ULP, but that takes fused multiply-add. */
ALWAYS_INLINE float lone_silu_f32(float x)
{
#if defined(__FMA__) || defined(__aarch64__)
    /* With e^-x as (1 + f) 2^n, both terms of the quotient are scaled by 2^-(n / 2) if n is above
     * 0, so that neither overflows. Integer extremes cost less than selects. */
    const uint32_t size = float_bits(x) & 0x7fffffffU;
    const uint32_t limit = float_bits(112.0F);
    const ExpParts e = exp_parts(
        float_from_bits((size < limit ? size : limit) | (~float_bits(x) & 0x80000000U)), -0.0F);
    const int32_t n = e.exponent > -32 ? e.exponent : -32;
    const int32_t shift = (n > 0 ? n : 0) >> 1;
    const uint32_t one = float_bits(power_of_two(-shift));
    const uint32_t power = one + ((uint32_t)n << 23);
    const float divisor =
        float_from_bits(power > one ? power : one) +
        fmaf(e.fraction, float_from_bits(power), float_from_bits(power < one ? power : one));
    return x * (x < -112.0F ? 0.0F : float_from_bits(one)) / divisor;
#else
    return silu_f32(x);
#endif
}

/* The inputs are the gate, the factor, and then the gradient. */
#define GATE_KERNELS(name, alone, ...)                                                             \
    TUNED_KERNEL(name, 1, alone(a), name(a), __VA_ARGS__);                                         \
    TUNED_KERNEL(name##_gated, 2, name##_f32(a) * b, name(a) * b);                                 \
    TUNED_KERNEL(name##_gated_backward, 3, name##_slope_f32(a) * b * c, name##_slope(a) * b * c)

FOR_COMPLEX(sigmoid, 1, creal(a) < 0 ? cexp(a) / (1 + cexp(a)) : 1 / (1 + cexp(-a)))
GATE_KERNELS(sigmoid, sigmoid_f32, COMPLEX_LOOP(sigmoid));
GATE_KERNELS(silu, lone_silu_f32);
GATE_KERNELS(gelu_tanh, gelu_tanh_f32);
GATE_KERNELS(gelu_erf, gelu_erf_f32);

TUNED_KERNEL(silu_backward, 2, (a * silu_slope_f32(b)), (a * silu_slope(b)));
TUNED_KERNEL(gelu_tanh_backward, 2, (a * gelu_tanh_slope_f32(b)), (a * gelu_tanh_slope(b)));
TUNED_KERNEL(gelu_erf_backward, 2, (a * gelu_erf_slope_f32(b)), (a * gelu_erf_slope(b)));

FOR_COMPLEX(sigmoid_backward, 2, (a * conj((1 - b) * b)))
FLOAT_KERNEL(sigmoid_backward, 2, (a * ((1 - b) * b)), COMPLEX_LOOP(sigmoid_backward));
