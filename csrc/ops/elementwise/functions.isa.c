/* Transcendental functions: the common ones tuned for float32, the rest through libm. */
#include "engine/float_math.h"
#include "engine/loop.h"
#include "ops/elementwise/special.h"

/* For a function that libm has for both real and complex numbers. */
#define ANALYTIC(name)                                                                             \
    FOR_COMPLEX(name, 1, c##name(a))                                                               \
    DOUBLE_KERNEL(name, 1, name(a), COMPLEX_LOOP(name))
#define TUNED_ANALYTIC(name, in_float)                                                             \
    FOR_COMPLEX(name, 1, c##name(a))                                                               \
    TUNED_KERNEL(name, 1, in_float, name(a), COMPLEX_LOOP(name))

TUNED_ANALYTIC(cosh, cosh_f32(a));
TUNED_ANALYTIC(exp, exp_f32(a));
TUNED_ANALYTIC(log, log_f32(a));
TUNED_ANALYTIC(sinh, sinh_f32(a));
TUNED_ANALYTIC(sqrt, sqrtf(a));
TUNED_KERNEL(atan, 1, atan_f32(a), atan(a));
TUNED_KERNEL(erf, 1, erf_f32(a), erf(a));
TUNED_KERNEL(exp2, 1, exp2_f32(a), exp2(a));
TUNED_KERNEL(expm1, 1, expm1_f32(a), expm1(a));
FOR_COMPLEX(log10, 1, clog(a) / M_LN10)
TUNED_KERNEL(log10, 1, log_base_f32(a, M_LN2 / M_LN10), log10(a), COMPLEX_LOOP(log10));
TUNED_KERNEL(log1p, 1, log1p_f32(a), log1p(a));
FOR_COMPLEX(log2, 1, clog(a) / M_LN2)
TUNED_KERNEL(log2, 1, log_base_f32(a, 1), log2(a), COMPLEX_LOOP(log2));
FOR_COMPLEX(rsqrt, 1, 1 / csqrt(a))
TUNED_KERNEL(rsqrt, 1, 1 / sqrtf(a), 1 / sqrt(a), COMPLEX_LOOP(rsqrt));
TUNED_KERNEL(tanh, 1, tanh_f32(a), tanh(a));

ANALYTIC(acosh);
ANALYTIC(asinh);
ANALYTIC(atanh);
DOUBLE_KERNEL(acos, 1, acos(a));
DOUBLE_KERNEL(asin, 1, asin(a));
DOUBLE_KERNEL(atan2, 2, atan2(a, b));
DOUBLE_KERNEL(digamma, 1, special_digamma(a));
DOUBLE_KERNEL(erfc, 1, erfc(a));
DOUBLE_KERNEL(erfinv, 1, special_erfinv(a));
DOUBLE_KERNEL(lgamma, 1, lgamma_r(a, &(int){0})); /* lgamma itself writes to a global */
DOUBLE_KERNEL(polar_real, 2, (a * cos(b)));
DOUBLE_KERNEL(polar_imaginary, 2, (a * sin(b)));
DOUBLE_KERNEL(xlogy, 2, a == 0 && !isnan(b) ? 0 : a * log(b));

FOR_COMPLEX(sinc, 1, a == 0 ? 1 : csin(M_PI * a) / (M_PI * a))
DOUBLE_KERNEL(sinc, 1, special_sinc(a), COMPLEX_LOOP(sinc));

/* Vectorised, except in a run with a huge angle. Each element gets the same result either way. */
#define PERIODIC(name)                                                                             \
    LOOP1(name##_near, VECTOR, float, float, name##_f32(a))                                        \
    LOOP1(name##_far, SCALAR, float, float,                                                        \
          fabsf(a) > TRIG_LIMIT ? (float)name((double)a) : name##_f32(a))                          \
    static void name##_float(void *out, const void *const *inputs, int64_t count)                  \
    {                                                                                              \
        (has_huge_angle(inputs[0], count) ? name##_far : name##_near)(out, inputs, count);         \
    }                                                                                              \
    LOOP1(name##_double, SCALAR, double, double, name(a))                                          \
    FOR_COMPLEX(name, 1, c##name(a))                                                               \
    MAP_KERNEL(name, FLOAT_LOOPS(name), COMPLEX_LOOP(name), .tabulates = true)

static bool has_huge_angle(const float *angles, int64_t count)
{
    int found = 0;
    for (int64_t i = 0; i < VECTOR(count); i++)
        found |= fabsf(angles[i]) > TRIG_LIMIT;
    return found;
}

PERIODIC(sin);
PERIODIC(cos);
PERIODIC(tan);

/* For equal infinities, a - b would be NaN. float32 takes two passes: as one chain of dependent
 * instructions, too few elements would be in flight. */
static void logaddexp_float(void *out, const void *const *inputs, int64_t count)
{
    const float *a = inputs[0];
    const float *b = inputs[1];
    for (int64_t at = 0; at < count; at += TILE, a += TILE, b += TILE) {
        const int64_t end = VECTOR(min_i64(count - at, TILE));
        float ratios[TILE];
        for (int64_t i = 0; i < end; i++) {
            const uint32_t differs = a[i] == b[i] ? 0 : ~0U;
            ratios[i] =
                exp_nonpositive_f32(-fabsf(float_from_bits(float_bits(a[i] - b[i]) & differs)));
        }
        INDEPENDENT for (int64_t i = 0; i < end; i++)((float *)out)[at + i] =
            (a[i] > b[i] ? a[i] : b[i]) + log1p_unit_f32(ratios[i]);
    }
}
LOOP2(logaddexp_double, SCALAR, double, double,
      (a > b ? a : b) + log1p(exp(a == b ? 0.0 : -fabs(a - b))))
MAP_KERNEL(logaddexp, FLOAT_LOOPS(logaddexp));
DOUBLE_KERNEL(logaddexp2, 2, (a > b ? a : b) + log1p(exp2(a == b ? 0.0 : -fabs(a - b))) * M_LOG2E);

DOUBLE_KERNEL(logit, 3, special_logit(a<b ? b : a> c ? c : a));
/* The inputs are x, its gradient, its two bounds, and the result outside those. */
FLOAT_KERNEL(logit_backward, 5, ((a < c) | (a > d)) ? e : b / (a * (1.0 - a)));
