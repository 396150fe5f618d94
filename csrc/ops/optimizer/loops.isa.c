#include <math.h>

#include "engine/loop.h"
#include "ops/optimizer/optimizer.h"

static float *floats(const Job *job, int operand)
{
    return (float *)job->operands[operand].data;
}

ALWAYS_INLINE void adam_w_run(const Job *job, int64_t begin, int64_t end, float *peaks)
{
    const AdamW *adam = job->params;
    const double step = (double)*floats(job, ADAM_STEP) + 1;
    const float kept = (float)(1 - adam->rate * adam->decay);
    const float stride = (float)(adam->rate / (1 - pow(adam->beta1, step)));
    const float correction = (float)(1 / sqrt(1 - pow(adam->beta2, step)));
    const float beta1 = (float)adam->beta1;
    const float beta2 = (float)adam->beta2;
    const float epsilon = (float)adam->epsilon;
    const float sign = adam->maximizes ? -1 : 1;
    const float *gradients = floats(job, ADAM_GRAD);
    float *vars = floats(job, ADAM_VAR);
    float *means = floats(job, ADAM_MEAN);
    float *squares = floats(job, ADAM_SQUARE);
    INDEPENDENT for (int64_t i = begin; i < end; i++)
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

static void adam_w(const Job *job, int64_t begin, int64_t end)
{
    if (tensor_count(&job->operands[ADAM_PEAK]) > 0)
        adam_w_run(job, begin, end, floats(job, ADAM_PEAK));
    else
        adam_w_run(job, begin, end, NULL);
}

static void unscale(const Job *job, int64_t begin, int64_t end)
{
    float *gradients = floats(job, UNSCALE_GRAD);
    const float factor = *floats(job, UNSCALE_FACTOR);
    int is_found = 0;
    for (int64_t i = begin; i < end; i++) {
        is_found |= !(fabsf(gradients[i]) < INFINITY);
        gradients[i] *= factor;
    }
    if (is_found) /* other threads may store the same */
        __atomic_store(floats(job, UNSCALE_FOUND), &(float){1}, __ATOMIC_RELAXED);
}

const OptimizerLoops ISA_SYMBOL(optimizer_loops) = {adam_w, unscale};
