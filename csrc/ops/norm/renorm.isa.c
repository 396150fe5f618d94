#include "ops/norm/norm.h"
#include "ops/norm/passes.h"

static double norm_of(const float *x, int64_t count, double p)
{
    if (p == 2)
        return sqrt(sums_of(x, 0, x, 0, count, NULL).product);
    const double peak = fmaxf(peak_of(x, count, 1, true), peak_of(x, count, -1, true));
    if (isinf(p) || peak == 0 || !isfinite(peak))
        return peak;
    double total = 0;
    if (p == 1) {
        for (int64_t i = 0; i < count; i++)
            total += fabsf(x[i]);
        return total;
    }
    /* Measured against the largest element, so that no power overflows. */
    for (int64_t i = 0; i < count; i++)
        total += pow(fabsf(x[i]) / peak, p);
    return peak * pow(total, 1 / p);
}

static void renorm(Batch *batch)
{
    const double limit = batch->constants[RENORM_LIMIT];
    const int64_t length = batch->length;
    for (int64_t row = 0; row < batch->count; row++) {
        const float *x = batch->sources[0][row];
        float *y = batch->targets[row];
        const double norm = norm_of(x, length, batch->constants[RENORM_P]);
        const double scale = norm > limit ? limit / (norm + 1e-7) : 1; /* PyTorch's margin */
        if (isnormal((float)scale)) {
            EACH(i, length) y[i] = x[i] * (float)scale;
        } else {
            EACH(i, length) y[i] = (float)(x[i] * scale);
        }
    }
}

FLOAT_ROW_KERNEL(renorm);
