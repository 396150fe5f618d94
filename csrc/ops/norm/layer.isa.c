/* Norms over the last axes, with a weight for each element. */
#include "ops/norm/norm.h"
#include "ops/norm/passes.h"

/* Returns scale * x + addend, in `buffer` unless there is no addend. */
static const float *added(float *buffer, const float *x, float scale, const float *addend,
                          int64_t count)
{
    if (!addend)
        return x;
    EACH(i, count) buffer[i] = mul_add(x[i], scale, addend[i]);
    return buffer;
}

static void apply_weights(const Batch *batch, float *y, const float *x, Line line)
{
    const float *gamma = batch->weights[GAMMA];
    const float *beta = batch->weights[BETA];
    const float offset = (float)batch->constants[LAYER_GAMMA_OFFSET];
    const int64_t length = batch->length;
    if (gamma && beta) {
        EACH(i, length) y[i] = mul_add(on_line(line, x[i]), gamma[i], beta[i]);
    } else if (gamma) {
        EACH(i, length) y[i] = on_line(line, x[i]) * (gamma[i] + offset);
    } else if (beta) {
        EACH(i, length) y[i] = on_line(line, x[i]) + beta[i];
    } else {
        rescale(y, x, length, line);
    }
}

/* Rows in: x, a residual, a bias. Rows out: the result, and the sum of those. */
static void layer_norm(Batch *batch)
{
    const int64_t length = batch->length;
    const float alpha = (float)batch->constants[LAYER_ALPHA];
    const bool is_centred = batch->constants[LAYER_IS_CENTRED] != 0;
    const float *summed[MAX_BATCH];
    Sums sums[MAX_BATCH];
    Line lines[MAX_BATCH];
    for (int64_t row = 0; row < batch->count; row++) {
        const float *y = batch->targets[row];
        float *buffer = batch->buffers[1][row];
        const float *x =
            added(buffer, batch->sources[0][row], alpha, batch->sources[1][row], length);
        summed[row] = x = added(buffer, x, 1, batch->sources[2][row], length);
        sums[row] = is_centred ? sums_of(x, origin_of(x), x, origin_of(x), length, y)
                               : (Sums){0, sums_of(x, 0, x, 0, length, y).product};
    }
    for (int64_t row = 0; row < batch->count; row++) {
        const Moments moments =
            moments_from(sums[row], is_centred ? origin_of(summed[row]) : 0, length);
        batch->values[MEAN][row] = moments.mean;
        batch->values[RSTD][row] = rstd_of(moments.variance, batch->constants[EPSILON]);
        lines[row] = line_of(moments.mean, batch->values[RSTD][row], -0.0);
    }
    for (int64_t row = 0; row < batch->count; row++)
        apply_weights(batch, batch->targets[row], summed[row], lines[row]);
}

/* Adds the row to the gradients of the weights, and returns the sums that slope_of takes. */
ALWAYS_INLINE Sums gradient_sums(const Batch *batch, int64_t row, const float *x,
                                 const float *gamma, double *gamma_total, double *beta_total)
{
    const float *dy = batch->sources[0][row];
    const float *next = batch->targets[row] ? batch->targets[row] : dy;
    const double mean = batch->values[MEAN][row];
    const double rstd = batch->values[RSTD][row];
    const int64_t length = batch->length;
    Doubles plain[2] = {0};
    Doubles product[2] = {0};
    int64_t at = 0;
    while (at + WIDTH <= length) {
        fetch_ahead(next + at, WIDTH);
        UNROLLED(half, 2)
        {
            const Doubles gradient = doubles_at(dy + at);
            const Doubles term = gradient * (doubles_at(x + at) - mean);
            const Doubles weight = gamma ? doubles_at(gamma + at) : doubles_of(1);
            plain[half] = doubles_multiply_add(gradient, weight, plain[half]);
            product[half] = doubles_multiply_add(term, weight, product[half]);
            if (gamma_total)
                *(Doubles *)(gamma_total + at) =
                    doubles_multiply_add(term, doubles_of(rstd), *(Doubles *)(gamma_total + at));
            if (beta_total)
                *(Doubles *)(beta_total + at) += gradient;
            at += LANES;
        }
    }
    Sums sums = {doubles_total(plain[0] + plain[1]), doubles_total(product[0] + product[1])};
    for (; at < length; at++) {
        const double term = dy[at] * (x[at] - mean);
        const double weight = gamma ? gamma[at] : 1;
        sums = (Sums){sums.plain + dy[at] * weight, sums.product + term * weight};
        if (gamma_total)
            gamma_total[at] += term * rstd;
        if (beta_total)
            beta_total[at] += dy[at];
    }
    return sums;
}

__attribute__((noinline)) static Sums any_gradient_sums(const Batch *batch, int64_t row,
                                                        const float *x)
{
    return gradient_sums(batch, row, x, batch->weights[GAMMA], batch->totals[GAMMA],
                         batch->totals[BETA]);
}

/* Rows in: dy, x, a residual, the gradient of their sum. Rows out: the gradients of the residual
 * and of x. */
static void layer_norm_backward(Batch *batch)
{
    const float *gamma = batch->weights[GAMMA];
    const int64_t length = batch->length;
    const float alpha = (float)batch->constants[LAYER_ALPHA];
    const float *summed[MAX_BATCH];
    double *const totals[] = {batch->totals[GAMMA], batch->totals[BETA]};
    Slope slopes[MAX_BATCH];
    for (int64_t row = 0; row < batch->count; row++) {
        const double mean = batch->values[MEAN][row];
        const double rstd = batch->values[RSTD][row];
        summed[row] = added(batch->buffers[1][row], batch->sources[1][row], alpha,
                            batch->sources[2][row], length);
        /* The usual case gets a loop of its own, without tests. */
        Sums sums = gamma && totals[GAMMA] && totals[BETA]
                        ? gradient_sums(batch, row, summed[row], gamma, totals[GAMMA], totals[BETA])
                        : any_gradient_sums(batch, row, summed[row]);
        if (batch->constants[LAYER_IS_CENTRED] == 0)
            sums.plain = 0;
        slopes[row] = slope_of(sums, (double)length, mean, rstd, 1);
    }
    for (int64_t row = 0; batch->targets[0] && row < batch->count; row++) {
        const float *dy = batch->sources[0][row];
        const float *x = summed[row];
        const float *dsum = batch->sources[3][row];
        const Slope slope = slopes[row];
        float *dx = dsum ? batch->buffers[0][row] : batch->targets[row];
        if (gamma) {
            EACH(i, length) dx[i] = on_slope(slope, dy[i] * gamma[i], x[i]);
        } else {
            apply_slope(dx, dy, x, length, slope);
        }
        (void)added(batch->targets[row], dx, 1, dsum, length);
        if (batch->sources[2][row])
            rescale(batch->buffers[1][row], batch->targets[row], length, line_of(0, alpha, -0.0));
    }
}

FLOAT_ROW_KERNEL(layer_norm);
FLOAT_ROW_KERNEL(layer_norm_backward);
