/* Norms over the last axes, with a weight for each element. */
#include "ops/norm/norm.h"
#include "ops/norm/runs.h"

/* Returns scale * x + addend, in `room` unless there is no addend. */
static const float *added(float *room, const float *x, float scale, const float *addend,
                          int64_t count)
{
    if (!addend)
        return x;
    EACH(i, count) room[i] = mul_add(x[i], scale, addend[i]);
    return room;
}

/* Rows in: x, a residual, a bias. Rows out: the result, and the sum of those. */
static void layer_norm(Row *row)
{
    const float *gamma = row->weights[GAMMA];
    const float *beta = row->weights[BETA];
    const int64_t length = row->length;
    const float alpha = (float)row->constants[LAYER_ALPHA];
    const float *x = added(row->rows[1], row->sources[0], alpha, row->sources[1], length);
    x = added(row->rows[1], x, 1, row->sources[2], length);

    const Moments moments =
        row->constants[LAYER_IS_CENTRED] != 0
            ? moments_of(x, length)
            : (Moments){0, sums_of(x, 0, x, 0, length).product / (double)length};
    row->values[MEAN] = moments.mean;
    row->values[RSTD] = rstd_of(moments.variance, row->constants[EPSILON]);

    const Line line = line_of(moments.mean, row->values[RSTD], -0.0);
    const float offset = (float)row->constants[LAYER_GAMMA_OFFSET];
    float *y = row->target;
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

/* Rows in: dy, x, a residual, the gradient of their sum. Rows out: the gradients of the residual
 * and of x. */
static void layer_norm_backward(Row *row)
{
    const float *gamma = row->weights[GAMMA];
    double *gamma_total = row->totals[GAMMA];
    double *beta_total = row->totals[BETA];
    const int64_t length = row->length;
    const float alpha = (float)row->constants[LAYER_ALPHA];
    const bool is_centred = row->constants[LAYER_IS_CENTRED] != 0;
    const double mean = is_centred ? row->values[MEAN] : 0;
    const double rstd = row->values[RSTD];
    const float *dy = row->sources[0];
    const float *x = added(row->rows[1], row->sources[1], alpha, row->sources[2], length);
    float *room = row->rows[0];

    const Line unit = line_of(mean, rstd, 0);
    if (gamma_total) {
        EACH(i, length) gamma_total[i] += dy[i] * on_line(unit, x[i]);
    }
    if (beta_total) {
        EACH(i, length) beta_total[i] += dy[i];
    }
    if (gamma) {
        EACH(i, length) room[i] = dy[i] * gamma[i];
        dy = room;
    }
    Sums sums = sums_of(dy, 0, x, mean, length);
    if (!is_centred)
        sums.plain = 0;
    const float *dsum = row->sources[3];
    apply_slope(dsum ? room : row->target, dy, x, length,
                slope_of(sums, (double)length, mean, rstd, 1));
    (void)added(row->target, room, 1, dsum, length);
    if (row->sources[2])
        rescale(row->rows[1], row->target, length, line_of(0, alpha, -0.0));
}

FLOAT_ROW_KERNEL(layer_norm);
FLOAT_ROW_KERNEL(layer_norm_backward);
