/* A row is one channel of the whole batch, and its parameters are the row's values. */
#include "ops/norm/norm.h"
#include "ops/norm/runs.h"

static const float *source(const Row *row, int index, int64_t piece)
{
    return (const float *)row->sources[index] + piece * row->source_steps[index];
}

static float *target(const Row *row, int64_t piece)
{
    return (float *)row->target + piece * row->target_step;
}

/* The sums of the first row, and of its product with another or with itself. */
ALWAYS_INLINE Sums channel_sums(const Row *row, double origin, int other, double other_origin)
{
    Sums total = {0};
    for (int64_t piece = 0; piece * row->piece < row->length; piece++) {
        const Sums sums = sums_of(source(row, 0, piece), origin, source(row, other, piece),
                                  other_origin, row->piece);
        total = (Sums){total.plain + sums.plain, total.product + sums.product};
    }
    return total;
}

static void rescale_channel(const Row *row, Line line)
{
    for (int64_t piece = 0; piece * row->piece < row->length; piece++)
        rescale(target(row, piece), source(row, 0, piece), row->piece, line);
}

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
    const double origin = origin_of(row->sources[0]);
    const Sums sums = channel_sums(row, origin, 0, origin);
    record_moments(row, moments_from(sums, origin, row->length), (double)row->length);
}

static void batch_norm(Row *row)
{
    const double *values = row->values;
    if (row->constants[BATCH_IS_TRAINING] != 0)
        batch_statistics(row);
    settle_rstd(row);
    rescale_channel(row, line_of(values[MEAN], values[RSTD] * values[WEIGHT], values[BIAS]));
}

/* In the backward loops the rows are dy and x. This one leaves the gradients of the weight and the
 * bias in their places. */
static void batch_gradient_sums(Row *row)
{
    double *values = row->values;
    const Sums sums = channel_sums(row, 0, 1, values[MEAN]);
    values[SUM_DY] = values[BIAS] = sums.plain;
    values[SUM_DY_XMU] = sums.product;
    values[WEIGHT] = sums.product * values[RSTD];
}

static void apply_sums(Row *row, double weight, double count)
{
    const double *values = row->values;
    const Sums weighted = {values[SUM_DY] * weight, values[SUM_DY_XMU] * weight};
    const Slope slope = slope_of(weighted, count, values[MEAN], values[RSTD], weight);
    for (int64_t piece = 0; piece * row->piece < row->length; piece++)
        apply_slope(target(row, piece), source(row, 0, piece), source(row, 1, piece), row->piece,
                    slope);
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
        rescale_channel(row, line_of(0, row->values[RSTD] * weight, -0.0));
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
