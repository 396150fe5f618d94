/* Norms over the last axes, with a weight for each element. */
#include "ops/norm/norm.h"
#include "ops/norm/runs.h"

/* x becomes scale * x + addend. */
static void add_to(float *restrict x, float scale, const float *restrict addend, int64_t padded)
{
    for (int64_t i = 0; addend && i < padded; i++)
        x[i] = mul_add(x[i], scale, addend[i]);
}

/* Rows in: x, a residual, a bias. Rows out: the result, and the sum of those. */
static void layer_norm(Row *row)
{
    float *restrict x = row->rows[0];
    const float *gamma = row->weights[GAMMA];
    const float *beta = row->weights[BETA];
    const int64_t padded = VECTOR(row->length);
    add_to(x, (float)row->constants[LAYER_ALPHA], row->rows[1], padded);
    add_to(x, 1, row->rows[2], padded);
    if (row->rows[1])
        memcpy(row->rows[1], x, (size_t)padded * sizeof *x);

    const Moments moments =
        row->constants[LAYER_IS_CENTRED] != 0
            ? moments_of(x, row->length)
            : (Moments){0, sums_of(x, 0, x, 0, row->length).product / (double)row->length};
    row->values[MEAN] = moments.mean;
    row->values[RSTD] = rstd_of(moments.variance, row->constants[EPSILON]);
    rescale(x, padded, moments.mean, row->values[RSTD], -0.0);

    const float offset = (float)row->constants[LAYER_GAMMA_OFFSET];
    if (gamma && beta)
        for (int64_t i = 0; i < padded; i++)
            x[i] = mul_add(x[i], gamma[i], beta[i]);
    else if (gamma)
        for (int64_t i = 0; i < padded; i++)
            x[i] *= gamma[i] + offset;
    else
        add_to(x, 1, beta, padded);
}

/* Rows in: dy, x, a residual, the gradient of their sum. Rows out: the gradients of the residual
 * and of x. */
static void layer_norm_backward(Row *row)
{
    float *restrict dy = row->rows[0];
    float *restrict x = row->rows[1];
    const float *gamma = row->weights[GAMMA];
    double *restrict gamma_total = row->totals[GAMMA];
    double *restrict beta_total = row->totals[BETA];
    const int64_t length = row->length;
    const int64_t padded = VECTOR(length);
    const float alpha = (float)row->constants[LAYER_ALPHA];
    const bool is_centred = row->constants[LAYER_IS_CENTRED] != 0;
    const double mean = is_centred ? row->values[MEAN] : 0;
    const double rstd = row->values[RSTD];
    add_to(x, alpha, row->rows[2], padded);

    for (int64_t i = 0; gamma_total && i < length; i++)
        gamma_total[i] += dy[i] * ((x[i] - (float)mean) * (float)rstd);
    for (int64_t i = 0; beta_total && i < length; i++)
        beta_total[i] += dy[i];
    for (int64_t i = 0; gamma && i < padded; i++)
        dy[i] *= gamma[i];
    Sums sums = sums_of(dy, 0, x, mean, length);
    if (!is_centred)
        sums.plain = 0;
    apply_slope(dy, x, padded, slope_of(sums, (double)length, mean, rstd, 1));
    add_to(dy, 1, row->rows[3], padded);
    for (int64_t i = 0; row->rows[2] && i < padded; i++)
        x[i] = alpha * dy[i];
}

FLOAT_ROW_KERNEL(layer_norm);
FLOAT_ROW_KERNEL(layer_norm_backward);
