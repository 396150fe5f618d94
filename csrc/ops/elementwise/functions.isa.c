/* Transcendental functions: tuned for float32, and through libm for float64. */
#include "engine/guarded_loop.h"
#include "ops/elementwise/float_functions.h"
#include "ops/elementwise/special.h"

/* For a function that libm has for both real and complex numbers. */
#define TUNED_ANALYTIC(name, in_float)                                                             \
    FOR_COMPLEX(name, 1, c##name(a))                                                               \
    TUNED_KERNEL(name, 1, in_float, name(a), COMPLEX_LOOP(name))

TUNED_ANALYTIC(acosh, acosh_f32(a));
TUNED_ANALYTIC(asinh, asinh_f32(a));
TUNED_ANALYTIC(atanh, atanh_f32(a));
TUNED_ANALYTIC(cosh, cosh_f32(a));
TUNED_ANALYTIC(sinh, sinh_f32(a));
TUNED_KERNEL(acos, 1, acos_f32(a), acos(a));
TUNED_KERNEL(asin, 1, asin_f32(a), asin(a));
TUNED_KERNEL(atan, 1, atan_f32(a), atan(a));
TUNED_KERNEL(atan2, 2, atan2_f32(a, b), atan2(a, b));
TUNED_KERNEL(erf, 1, erf_f32(a), erf(a));
TUNED_KERNEL(expm1, 1, expm1_f32(a), expm1(a));
FOR_COMPLEX(rsqrt, 1, 1 / csqrt(a))
TUNED_KERNEL(rsqrt, 1, 1 / sqrtf(a), 1 / sqrt(a), COMPLEX_LOOP(rsqrt));
TUNED_KERNEL(tanh, 1, tanh_f32(a), tanh(a));
TUNED_KERNEL(xlogy, 2, xlogy_f32(a, b), a == 0 && !isnan(b) ? 0 : a * log(b));

/* A root in float32 rounds to 16 bits as the exact one would, so it needs no table. */
FOR_COMPLEX(sqrt, 1, csqrt(a))
CHEAP_KERNEL(sqrt, 1, 1, _Generic(a, float: sqrtf, double: sqrt)(a), COMPLEX_LOOP(sqrt));

FOR_COMPLEX(exp, 1, cexp(a))
GUARDED_LOOP(exp_float, 1, 1, fabsf(a) < NORMAL_EXP_LIMIT, normal_exp_f32(a), exp_f32(a))
WITH_DOUBLES(exp, 1, exp(a), COMPLEX_LOOP(exp));
GUARDED_LOOP(exp2_float, 1, 1, fabsf(a) < 125.0F, unscaled_normal(exp2_scaled(a)), exp2_f32(a))
WITH_DOUBLES(exp2, 1, exp2(a));

FOR_COMPLEX(log, 1, clog(a))
GUARDED_LOOP(log_float, 1, 1, is_positive_normal(a), log_sum(normal_log_parts(a)), log_f32(a))
WITH_DOUBLES(log, 1, log(a), COMPLEX_LOOP(log));
TUNED_KERNEL(log1p, 1, log1p_f32(a), log1p(a));

#define LOGARITHM(name, log_of_base)                                                               \
    FOR_COMPLEX(name, 1, clog(a) / (log_of_base))                                                  \
    GUARDED_LOOP(name##_float, 1, 1, is_positive_normal(a),                                        \
                 log_sum_to_base(normal_log_parts(a), M_LN2 / (log_of_base)),                      \
                 log_base_f32(a, M_LN2 / (log_of_base)))                                           \
    WITH_DOUBLES(name, 1, name(a), COMPLEX_LOOP(name))
LOGARITHM(log2, M_LN2);
LOGARITHM(log10, M_LN10);

#define PERIODIC(name, in_float)                                                                   \
    FOR_COMPLEX(name, 1, c##name(a))                                                               \
    SPLIT_LOOP(name##_float, 1, 1, !(fabsf(a) > TRIG_LIMIT), in_float, name((double)a))            \
    WITH_DOUBLES(name, 1, name(a), COMPLEX_LOOP(name))
PERIODIC(sin, sine_after(a, 0.0F));
PERIODIC(cos, sine_after(a, 0.5F));
PERIODIC(tan, tan_f32(a));

/* A negative power of anything but 1 or -1 is truncated to 0. A block is squared as often as its
 * longest exponent needs. */
#define INTEGER_POWER(name, Signed, Unsigned)                                                      \
    static void name(void *out, const void *const *inputs, int64_t count)                          \
    {                                                                                              \
        for (int64_t at = 0; at < count; at += BLOCK) {                                            \
            Unsigned powers[BLOCK];                                                                \
            Unsigned squares[BLOCK];                                                               \
            Unsigned exponents[BLOCK];                                                             \
            Unsigned any_bits = 0;                                                                 \
            for (int i = 0; i < BLOCK; i++) {                                                      \
                const Signed exponent = ((const Signed *)inputs[1])[at + i];                       \
                squares[i] = ((const Unsigned *)inputs[0])[at + i];                                \
                powers[i] = (exponent >= 0) | (squares[i] == 1) | (squares[i] + 1 == 0);           \
                exponents[i] = (Unsigned)(exponent < 0 ? exponent & 1 : exponent);                 \
                any_bits |= exponents[i];                                                          \
            }                                                                                      \
            for (; any_bits; any_bits >>= 1)                                                       \
                UNROLL_VECTORS(4) for (int i = 0; i < BLOCK; i++)                                  \
                {                                                                                  \
                    powers[i] *= exponents[i] & 1U ? squares[i] : 1U;                              \
                    squares[i] *= squares[i];                                                      \
                    exponents[i] >>= 1;                                                            \
                }                                                                                  \
            memcpy((Unsigned *)out + at, powers, sizeof powers);                                   \
        }                                                                                          \
    }
INTEGER_POWER(pow_int32, int32_t, uint32_t)
INTEGER_POWER(pow_int64, int64_t, uint64_t)
FOR_COMPLEX(pow, 2, b == 0 ? 1 : cpow(a, b))
GUARDED_LOOP(pow_float, 2, 2, is_positive_normal(a) & (fabsf(b) < HUGE_EXPONENT),
             positive_pow_f32(a, b), pow_f32(a, b))
WITH_DOUBLES(pow, 2, pow(a, b), INTEGER_LOOPS(pow), COMPLEX_LOOP(pow));

/* For equal infinities, a - b would be NaN. float32 takes two passes: as one chain of dependent
 * instructions, too few elements would be in flight. */
ALWAYS_INLINE void log_add_exp(float *out, const void *const *inputs, int64_t count, bool is_binary)
{
    const float *a = inputs[0];
    const float *b = inputs[1];
    for (int64_t at = 0; at < count; at += TILE, a += TILE, b += TILE) {
        const int64_t end = VECTOR(min_i64(count - at, TILE));
        float ratios[TILE];
        for (int64_t i = 0; i < end; i++) {
            const uint32_t differs = a[i] == b[i] ? 0 : ~0U;
            const float gap = -fabsf(float_from_bits(float_bits(a[i] - b[i]) & differs));
            ratios[i] = is_binary ? exp2_f32(gap) : exp_nonpositive_f32(gap);
        }
        INDEPENDENT for (int64_t i = 0; i < end; i++) out[at + i] =
            (a[i] > b[i] ? a[i] : b[i]) +
            log1p_unit_f32(ratios[i]) * (is_binary ? (float)M_LOG2E : 1.0F);
    }
}

static void logaddexp_float(void *out, const void *const *inputs, int64_t count)
{
    log_add_exp(out, inputs, count, false);
}

static void logaddexp2_float(void *out, const void *const *inputs, int64_t count)
{
    log_add_exp(out, inputs, count, true);
}

WITH_DOUBLES(logaddexp, 2, (a > b ? a : b) + log1p(exp(a == b ? 0.0 : -fabs(a - b))));
WITH_DOUBLES(logaddexp2, 2, (a > b ? a : b) + log1p(exp2(a == b ? 0.0 : -fabs(a - b))) * M_LOG2E);

#define HELD_WITHIN(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
TUNED_KERNEL(logit, 3, logit_f32(HELD_WITHIN(a, b, c)), special_logit(HELD_WITHIN(a, b, c)));
/* The inputs are x, its gradient, its two bounds, and the result outside those. */
MAP_LOOP(logit_backward_float, 5, VECTOR, float, float,
         ((a < c) | (a > d)) ? e : b / exact_mul_add(-a, a, a))
FOR_SCALARS(logit_backward, 5, 2, LOOPS_IN_HALVES)
WITH_DOUBLES(logit_backward, 5, ((a < c) | (a > d)) ? e : b / (a * (1 - a)),
             SCALAR_LOOPS(logit_backward, 5, 2));
