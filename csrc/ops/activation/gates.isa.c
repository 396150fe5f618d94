/* Sigmoid, SiLU and GELU: alone, as the gate of a second input, and backward. */
#include "ops/activation/gates.h"

#include "engine/guarded_loop.h"
#include "engine/runs.h"

ALWAYS_INLINE double sigmoid(double x)
{
    return times_sigmoid(1, x);
}

/* The slope of the sigmoid is even, and accurate on the side where e is e^-|x|. */
ALWAYS_INLINE float sigmoid_slope_from(float e)
{
    return e / mul_add(e, 2.0F + e, 1.0F);
}

ALWAYS_INLINE double sigmoid_slope(double x)
{
    const double e = exp(-fabs(x));
    return e / (1 + e * (2 + e));
}

/* The inputs are the gate, the factor, and then the gradient. */
#define GATE_KERNELS(name)                                                                         \
    TUNED_KERNEL(name##_gated, 2, name##_f32(a) * b, name(a) * b);                                 \
    TUNED_KERNEL(name##_gated_backward, 3, name##_slope_f32(a) * b * c, name##_slope(a) * b * c)

TUNED_KERNEL(gelu_tanh, 1, gelu_tanh_f32(a), gelu_tanh(a));
GATE_KERNELS(gelu_tanh);

/* gelu_erf_f32 in stages. As one loop, its chain of dependent steps is too long for the processor
 * to overlap with the next. */
static void gelu_erf_float(void *out, const void *const *inputs, int64_t count)
{
    enum { RUN = 8 * BLOCK };
    _Alignas(CACHE_LINE) float starts[RUN], highs[RUN], lows[RUN], fractions[RUN];
    _Alignas(CACHE_LINE) int32_t exponents[RUN];
    for (int64_t at = 0; at < count; at += RUN) {
        const int64_t length = VECTOR(min_i64(count - at, RUN));
        const float *x = (const float *)inputs[0] + at;
        float *y = (float *)out + at;
        EACH(i, length) highs[i] = tail_bend(starts[i] = tail_start(x[i]));
        EACH(i, length)
        {
            const FloatPair ratio = tail_ratio(starts[i], highs[i]);
            highs[i] = ratio.high;
            lows[i] = ratio.low;
        }
        EACH(i, length)
        {
            const ExpParts e = tail_exponential(starts[i]);
            fractions[i] = e.fraction;
            exponents[i] = e.exponent;
        }
        EACH(i, length)
        y[i] = gelu_from_tail(x[i], (FloatPair){highs[i], lows[i]},
                              (ExpParts){fractions[i], exponents[i]});
    }
}
WITH_DOUBLES(gelu_erf, 1, gelu_erf(a));
GATE_KERNELS(gelu_erf);

#define IS_MODERATE(x) (fabsf(x) < NORMAL_EXP_LIMIT)
#if defined(__FMA__) || defined(__aarch64__)
#define SIGMOID_LOOP(name, arity, quick, general)                                                  \
    SPLIT_LOOP(name, arity, arity, IS_MODERATE(a), quick, general)
#else
#define SIGMOID_LOOP(name, arity, quick, general)                                                  \
    MAP_LOOP(name, arity, VECTOR, float, float, general)
#endif

FOR_COMPLEX(sigmoid, 1, creal(a) < 0 ? cexp(a) / (1 + cexp(a)) : 1 / (1 + cexp(-a)))
SIGMOID_LOOP(sigmoid_float, 1, 1.0F / sigmoid_divisor(a), sigmoid_f32(a))
WITH_DOUBLES(sigmoid, 1, sigmoid(a), COMPLEX_LOOP(sigmoid));
SIGMOID_LOOP(sigmoid_gated_float, 2, b / sigmoid_divisor(a), sigmoid_f32(a) * b)
WITH_DOUBLES(sigmoid_gated, 2, sigmoid(a) * b);
GUARDED_LOOP(sigmoid_gated_backward_float, 3, 3, IS_MODERATE(a),
             sigmoid_slope_from(normal_exp_f32(-fabsf(a))) * b * c,
             sigmoid_slope_from(exp_nonpositive_f32(-fabsf(a))) * b * c)
WITH_DOUBLES(sigmoid_gated_backward, 3, sigmoid_slope(a) * b * c);

SIGMOID_LOOP(silu_float, 1, a / sigmoid_divisor(a), silu_f32(a))
WITH_DOUBLES(silu, 1, silu(a));
SIGMOID_LOOP(silu_gated_float, 2, a / sigmoid_divisor(a) * b, silu_f32(a) * b)
WITH_DOUBLES(silu_gated, 2, silu(a) * b);
GUARDED_LOOP(silu_gated_backward_float, 3, 3, IS_MODERATE(a), moderate_silu_slope_f32(a) * b * c,
             silu_slope_f32(a) * b * c)
WITH_DOUBLES(silu_gated_backward, 3, silu_slope(a) * b * c);
GUARDED_LOOP(silu_backward_float, 2, 2, IS_MODERATE(b), (a * moderate_silu_slope_f32(b)),
             (a * silu_slope_f32(b)))
WITH_DOUBLES(silu_backward, 2, (a * silu_slope(b)));

TUNED_KERNEL(gelu_tanh_backward, 2, (a * gelu_tanh_slope_f32(b)), (a * gelu_tanh_slope(b)));
TUNED_KERNEL(gelu_erf_backward, 2, (a * gelu_erf_slope_f32(b)), (a * gelu_erf_slope(b)));

FOR_COMPLEX(sigmoid_backward, 2, (a * conj((1 - b) * b)))
CHEAP_KERNEL(sigmoid_backward, 2, 2, (a * ((1 - b) * b)), COMPLEX_LOOP(sigmoid_backward));
