/* A row is one channel of the whole batch, and its parameters are the row's values. */
#include "ops/norm/norm.h"
#include "ops/norm/runs.h"

static void record_moments(Row *row, Moments moments, double count)
{
    double *values = row->values;
    const double momentum = row->constants[BATCH_MOMENTUM];
    const double unbiased = moments.variance * count / (count - 1);
    values[MEAN] = moments.mean;
    values[RSTD] = rstd_of(moments.variance, row->constants[EPSILON]);
    values[RUNNING_MEAN] = (1 - momentum) * values[RUNNING_MEAN] + momentum * moments.mean;
    values[RUNNING_VARIANCE] = (1 - momentum) * values[RUNNING_VARIANCE] + momentum * unbiased;
}

/* Running statistics bring a variance in the place of the rstd. */
static void settle_rstd(Row *row)
{
    if (row->constants[BATCH_HAS_VARIANCE] != 0)
        row->values[RSTD] = rstd_of(row->values[RSTD], row->constants[EPSILON]);
}

static void batch_statistics(Row *row)
{
    record_moments(row, moments_of(row->rows[0], row->length), (double)row->length);
}

static void batch_norm(Row *row)
{
    const double *values = row->values;
    if (row->constants[BATCH_IS_TRAINING] != 0)
        batch_statistics(row);
    settle_rstd(row);
    rescale(row->rows[0], VECTOR(row->length), values[MEAN], values[RSTD] * values[WEIGHT],
            values[BIAS]);
}

/* In the backward loops the rows are dy and x. This one leaves the gradients of the weight and the
 * bias in their places. */
static void batch_gradient_sums(Row *row)
{
    double *values = row->values;
    const Sums sums = sums_of(row->rows[0], 0, row->rows[1], values[MEAN], row->length);
    values[SUM_DY] = values[BIAS] = sums.plain;
    values[SUM_DY_XMU] = sums.product;
    values[WEIGHT] = sums.product * values[RSTD];
}

static void apply_sums(Row *row, double weight, double count)
{
    const double *values = row->values;
    const Sums weighted = {values[SUM_DY] * weight, values[SUM_DY_XMU] * weight};
    apply_slope(row->rows[0], row->rows[1], VECTOR(row->length),
                slope_of(weighted, count, values[MEAN], values[RSTD], weight));
}

static void batch_input_gradient(Row *row)
{
    apply_sums(row, row->values[WEIGHT], row->values[ELEMENT_COUNT]);
}

static void batch_norm_backward(Row *row)
{
    const double weight = row->values[WEIGHT];
    settle_rstd(row);
    batch_gradient_sums(row);
    if (row->constants[BATCH_IS_TRAINING] != 0)
        apply_sums(row, weight, (double)row->length);
    else
        rescale(row->rows[0], VECTOR(row->length), 0, row->values[RSTD] * weight, -0.0);
}

/* The rows are each device's mean, rstd and count for one channel. */
static void batch_gather(Row *row)
{
    const double *means = row->rows[0];
    const double *rstds = row->rows[1];
    const double *counts = row->rows[2];
    double count = 0;
    double total = 0;
    for (int64_t i = 0; i < row->length; i++) {
        count += counts[i];
        total += counts[i] == 0 ? 0 : counts[i] * means[i];
    }
    double squares = 0;
    for (int64_t i = 0; i < row->length; i++) {
        const double variance = 1 / (rstds[i] * rstds[i]) - row->constants[EPSILON];
        const double distance = means[i] - total / count;
        squares += counts[i] == 0 ? 0 : counts[i] * (variance + distance * distance);
    }
    record_moments(row, (Moments){total / count, squares / count}, count);
}

FLOAT_ROW_KERNEL(batch_statistics);
FLOAT_ROW_KERNEL(batch_norm);
FLOAT_ROW_KERNEL(batch_gradient_sums);
FLOAT_ROW_KERNEL(batch_input_gradient);
FLOAT_ROW_KERNEL(batch_norm_backward);
const RowKernel ISA_SYMBOL(batch_gather_kernel) = {.in_double = batch_gather};
