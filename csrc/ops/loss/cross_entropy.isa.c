#include "ops/loss/cross_entropy.h"

#include "engine/runs.h"
#include "engine/wide_exp.h"

static void find_terms(Batch *batch)
{
    const double smoothing = batch->constants[SMOOTHING];
    const float *weights = batch->weights[0];
    for (int64_t row = 0; row < batch->count; row++) {
        const float *logs = batch->sources[0][row];
        const int64_t target = (int64_t)batch->values[CLASS][row];
        const double spread =
            smoothing > 0 ? -sums_of(weights, 0, logs, 0, batch->length, NULL).product : 0;
        batch->values[TERM][row] = target < 0
                                       ? 0
                                       : smoothing * spread / (double)batch->length -
                                             (1 - smoothing) * weights[target] * logs[target];
    }
}

static bool are_smaller(const float *values, int64_t length, float limit)
{
    int32_t are = -1;
    for (int64_t i = 0; i < length; i++)
        are &= fabsf(values[i]) < limit ? -1 : 0;
    return are;
}

static void scale_exponentials(float *to, const float *logs, double factor, int64_t length)
{
    EACH(i, length)
    {
        const WideExp e = wide_exp(logs[i]);
        to[i] = (float)(factor * wide_mul_add(e.fraction, e.scale, e.scale));
    }
}

static void differentiate_terms(Batch *batch)
{
    const int64_t length = batch->length;
    const double smoothing = batch->constants[SMOOTHING];
    const double spread = smoothing / (double)length;
    const float *weights = batch->weights[0];
    const double all_weights = smoothing > 0 ? sum_of(weights, length) : 0;
    const bool has_no_spread = smoothing == 0 && are_smaller(weights, length, INFINITY);
    for (int64_t row = 0; row < batch->count; row++) {
        const float *logs = batch->sources[0][row];
        float *grads = batch->targets[row];
        const int64_t target = (int64_t)batch->values[CLASS][row];
        if (target < 0) {
            memset(grads, 0, (size_t)length * sizeof *grads);
            continue;
        }
        const double factor = batch->values[TERM_GRAD][row];
        const double own = (1 - smoothing) * weights[target];
        const double total = own + spread * all_weights;
        const double at_target =
            exp_f64(logs[target], FOR_FLOAT) * total - spread * weights[target] - own;
        if (has_no_spread && are_smaller(logs, length, 700)) {
            scale_exponentials(grads, logs, factor * total, length);
        } else {
            EACH(i, length)
            grads[i] =
                (float)(factor * (exp_f64(logs[i], FOR_FLOAT) * total - spread * weights[i]));
        }
        grads[target] = (float)(factor * at_target);
    }
}

const RowKernel ISA_SYMBOL(entropy_terms_kernel) = {.in_float = find_terms};
const RowKernel ISA_SYMBOL(entropy_gradient_kernel) = {.in_float = differentiate_terms};
