#include <math.h>

#include "engine/float_math.h"
#include "engine/loop.h"
#include "engine/wide_math.h"
#include "ops/optimizer/optimizer.h"

ALWAYS_INLINE void adam_w_run(const AdamW *adam, void *const *operands, int64_t count, float *peaks)
{
    const double step = (double)*(const float *)operands[ADAM_STEP] + 1;
    const float kept = (float)(1 - adam->rate * adam->decay);
    const float stride = (float)(adam->rate / (1 - pow(adam->beta1, step)));
    const float correction = (float)(1 / sqrt(1 - pow(adam->beta2, step)));
    const float beta1 = (float)adam->beta1;
    const float beta2 = (float)adam->beta2;
    const float epsilon = (float)adam->epsilon;
    const float sign = adam->maximizes ? -1 : 1;
    const float *gradients = operands[ADAM_GRAD];
    float *vars = operands[ADAM_VAR];
    float *means = operands[ADAM_MEAN];
    float *squares = operands[ADAM_SQUARE];
    INDEPENDENT for (int64_t i = 0; i < count; i++)
    {
        const float gradient = sign * gradients[i];
        const float mean = beta1 * means[i] + (1 - beta1) * gradient;
        float square = beta2 * squares[i] + (1 - beta2) * gradient * gradient;
        means[i] = mean;
        squares[i] = square;
        if (peaks)
            square = peaks[i] = square > peaks[i] || isnan(square) ? square : peaks[i];
        vars[i] = vars[i] * kept - stride * mean / (sqrtf(square) * correction + epsilon);
    }
}

static void adam_w(const UpdateSettings *settings, void *const *operands, int64_t count)
{
    if (operands[ADAM_PEAK])
        adam_w_run(&settings->adam, operands, count, operands[ADAM_PEAK]);
    else
        adam_w_run(&settings->adam, operands, count, NULL);
}

/* `Wide` is wider than the results, so that each is rounded once. A decay of 0 must not turn an
 * infinite parameter into NaN. The usual case has a loop of its own, without the choices. */
#define SGD_LOOP(name, Real, Wide, fused)                                                          \
    ALWAYS_INLINE void name##_run(Sgd sgd, void *const *operands, int64_t count,                   \
                                  bool has_velocity, bool has_scale)                               \
    {                                                                                              \
        Real *parameters = operands[SGD_PARAMETER];                                                \
        Real *velocities = operands[SGD_VELOCITY];                                                 \
        Real *gradients = operands[SGD_GRAD];                                                      \
        const Wide scale = has_scale ? *(const Real *)operands[SGD_SCALE] : 1;                     \
        const Wide momentum = (Wide)sgd.momentum;                                                  \
        INDEPENDENT for (int64_t i = 0; i < count; i++)                                            \
        {                                                                                          \
            const Wide parameter = parameters[i];                                                  \
            Wide step = gradients[i] / scale;                                                      \
            if (has_scale)                                                                         \
                gradients[i] = (Real)step;                                                         \
            step = fused((Wide)sgd.decay, sgd.decay != 0 ? parameter : 0,                          \
                         sgd.maximizes ? -step : step);                                            \
            if (has_velocity) {                                                                    \
                const Wide velocity = sgd.is_first ? step                                          \
                                                   : fused(momentum, velocities[i],                \
                                                           (Wide)(1 - sgd.dampening) * step);      \
                velocities[i] = (Real)velocity;                                                    \
                step = sgd.is_nesterov ? fused(momentum, velocity, step) : velocity;               \
            }                                                                                      \
            parameters[i] = (Real)fused((Wide) - sgd.rate, step, parameter);                       \
        }                                                                                          \
    }                                                                                              \
    static void name(const UpdateSettings *settings, void *const *operands, int64_t count)         \
    {                                                                                              \
        const Sgd sgd = settings->sgd;                                                             \
        if (operands[SGD_SCALE])                                                                   \
            name##_run(sgd, operands, count, operands[SGD_VELOCITY], true);                        \
        else if (!operands[SGD_VELOCITY])                                                          \
            name##_run(sgd, operands, count, false, false);                                        \
        else if (sgd.is_first || sgd.maximizes)                                                    \
            name##_run(sgd, operands, count, true, false);                                         \
        else                                                                                       \
            name##_run((Sgd){sgd.rate, sgd.momentum, sgd.dampening, sgd.decay,                     \
                             .is_nesterov = sgd.is_nesterov},                                      \
                       operands, count, true, false);                                              \
    }
SGD_LOOP(sgd_half, float, float, mul_add)
SGD_LOOP(sgd_float, float, double, wide_mul_add)
SGD_LOOP(sgd_double, double, double, wide_mul_add)

static void unscale(const UpdateSettings *settings, void *const *operands, int64_t count)
{
    (void)settings;
    float *gradients = operands[UNSCALE_GRAD];
    const float factor = *(const float *)operands[UNSCALE_FACTOR];
    int is_found = 0;
    for (int64_t i = 0; i < count; i++) {
        is_found |= !(fabsf(gradients[i]) < INFINITY);
        gradients[i] *= factor;
    }
    if (is_found) /* other threads may store the same */
        __atomic_store((float *)operands[UNSCALE_FOUND], &(float){1}, __ATOMIC_RELAXED);
}

const OptimizerLoops ISA_SYMBOL(optimizer_loops) = {adam_w, sgd_half, sgd_float, sgd_double,
                                                    unscale};
