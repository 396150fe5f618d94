/* The loops of the batch norms. */
#include "ops/norm/batch.h"
#include "ops/norm/passes.h"

typedef union {
    Line line;
    Slope slope;
    float all[COEFFICIENT_COUNT];
} Coefficients;

#define VALUE(place) batch->values[place][row]

static void record_moments(Batch *batch, int64_t row, Moments moments, double count)
{
    const double momentum = batch->constants[BATCH_MOMENTUM];
    const double unbiased = moments.variance * count / (count - 1);
    VALUE(MEAN) = moments.mean;
    VALUE(RSTD) = batch->constants[BATCH_HAS_VARIANCE] != 0
                      ? moments.variance
                      : rstd_of(moments.variance, batch->constants[EPSILON]);
    VALUE(RUNNING_MEAN) = (1 - momentum) * VALUE(RUNNING_MEAN) + momentum * moments.mean;
    VALUE(RUNNING_VARIANCE) = (1 - momentum) * VALUE(RUNNING_VARIANCE) + momentum * unbiased;
}

/* From a channel's sums to its value outputs, and to what the map needs. */
static Coefficients settle_channel(Batch *batch, int64_t row, Sums sums, double origin)
{
    const Passes *passes = batch->context;
    const double weight = VALUE(WEIGHT);
    double count = batch->constants[BATCH_COUNT];
    if (passes->sums == SUMS_MOMENTS)
        record_moments(batch, row, moments_from(sums, origin, (int64_t)count), count);
    const double rstd = batch->constants[BATCH_HAS_VARIANCE] != 0
                            ? rstd_of(VALUE(RSTD), batch->constants[EPSILON])
                            : VALUE(RSTD);
    if (passes->sums == SUMS_GRADIENT) {
        VALUE(SUM_DY) = VALUE(BIAS) = sums.plain;
        VALUE(SUM_DY_XMU) = sums.product;
        VALUE(WEIGHT) = sums.product * rstd;
    } else if (passes->maps == MAPS_SLOPE) {
        count = VALUE(ELEMENT_COUNT);
    }
    Coefficients coefficients = {.all = {0}};
    if (passes->maps == MAPS_NORM)
        coefficients.line = line_of(VALUE(MEAN), rstd * weight, VALUE(BIAS));
    if (passes->maps == MAPS_SCALE)
        coefficients.line = line_of(0, rstd * weight, -0.0);
    if (passes->maps == MAPS_SLOPE)
        coefficients.slope = slope_of((Sums){VALUE(SUM_DY) * weight, VALUE(SUM_DY_XMU) * weight},
                                      count, VALUE(MEAN), rstd, weight);
    return coefficients;
}

static const float *source(const Batch *batch, int index, int64_t row, int64_t piece)
{
    return (const float *)batch->sources[index][row] + piece * batch->source_steps[index];
}

static void channels(Batch *batch)
{
    const Passes *passes = batch->context;
    const int64_t pieces = batch->length / batch->piece;
    Coefficients coefficients[MAX_BATCH];
    for (int64_t row = 0; row < batch->count; row++) {
        const double origin = origin_of(batch->sources[0][row]);
        Sums total = {0};
        for (int64_t piece = 0; passes->sums != SUMS_NOTHING && piece < pieces; piece++) {
            const float *first = source(batch, 0, row, piece);
            const float *next = pieces == 1 ? batch->targets[row] : NULL;
            const Sums sums = passes->sums == SUMS_MOMENTS
                                  ? sums_of(first, origin, first, origin, batch->piece, next)
                                  : sums_of(first, 0, source(batch, 1, row, piece), VALUE(MEAN),
                                            batch->piece, next);
            total = (Sums){total.plain + sums.plain, total.product + sums.product};
        }
        coefficients[row] = settle_channel(batch, row, total, origin);
    }
    for (int64_t row = 0; batch->targets[0] && row < batch->count; row++)
        for (int64_t piece = 0; piece < pieces; piece++) {
            float *to = (float *)batch->targets[row] + piece * batch->target_step;
            if (passes->maps == MAPS_SLOPE)
                apply_slope(to, source(batch, 0, row, piece), source(batch, 1, row, piece),
                            batch->piece, coefficients[row].slope);
            else
                rescale(to, source(batch, 0, row, piece), batch->piece, coefficients[row].line);
        }
}

/* The passes below jump from row to row, so the processor does not foresee the next batch. */
ALWAYS_INLINE void fetch_next_batch(const Batch *batch, int64_t index, bool has_two_inputs)
{
    UNROLLED(i, 2)
    if (i == 0 || has_two_inputs)
        fetch_ahead((const float *)batch->upcoming[i] + index, 1);
}

/* Adds `ways` registers of channels to the totals: all plain sums, and then all products. */
ALWAYS_INLINE void add_channels(const Batch *batch, int64_t at, int ways, bool is_gradient)
{
    Doubles *plain_totals = (Doubles *)(batch->totals[0] + at);
    Doubles *product_totals = (Doubles *)(batch->totals[0] + batch->length + at);
    Doubles origins[4];
    Doubles plain[4];
    Doubles product[4];
    UNROLLED(i, ways)
    {
        origins[i] = doubles_at((const float *)batch->weights[0] + at + i * LANES);
        if (!is_gradient) /* as origin_of */
            origins[i] = (Doubles)((DoubleMask)origins[i] & (origins[i] * 0 == 0));
        plain[i] = plain_totals[i];
        product[i] = product_totals[i];
    }
    for (int64_t row = 0; row < batch->count; row++) {
        fetch_next_batch(batch, at * batch->count + row * ways * LANES, is_gradient);
        const float *dy = (const float *)batch->sources[0][row] + at;
        const float *x = (const float *)batch->sources[is_gradient][row] + at;
        UNROLLED(i, ways)
        {
            const Doubles deviation = doubles_at(x + i * LANES) - origins[i];
            const Doubles term = is_gradient ? doubles_at(dy + i * LANES) : deviation;
            plain[i] = doubles_add(plain[i], 1, term);
            product[i] = doubles_multiply_add(term, deviation, product[i]);
        }
    }
    UNROLLED(i, ways)
    {
        plain_totals[i] = plain[i];
        product_totals[i] = product[i];
    }
}

ALWAYS_INLINE void add_pixels(const Batch *batch, bool is_gradient)
{
    const int64_t length = batch->length;
    int64_t at = 0;
    for (; at + 4 * LANES <= length; at += 4 * LANES)
        add_channels(batch, at, 4, is_gradient);
    for (; at + LANES <= length; at += LANES)
        add_channels(batch, at, 1, is_gradient);
    for (; at < length; at++) {
        const float *given = (const float *)batch->weights[0] + at;
        const double origin = is_gradient ? *given : origin_of(given);
        Sums sums = {0};
        for (int64_t row = 0; row < batch->count; row++) {
            const double deviation = ((const float *)batch->sources[is_gradient][row])[at] - origin;
            const double term =
                is_gradient ? ((const float *)batch->sources[0][row])[at] : deviation;
            sums = (Sums){sums.plain + term, sums.product + term * deviation};
        }
        batch->totals[0][at] += sums.plain;
        batch->totals[0][length + at] += sums.product;
    }
}

static void pixel_sums(Batch *batch)
{
    if (((const Passes *)batch->context)->sums == SUMS_GRADIENT)
        add_pixels(batch, true);
    else
        add_pixels(batch, false);
}

static void settle(Batch *batch)
{
    for (int64_t row = 0; row < batch->count; row++) {
        const Coefficients coefficients =
            settle_channel(batch, row, (Sums){VALUE(PLAIN_SUM), VALUE(PRODUCT_SUM)},
                           origin_of(batch->sources[0][row]));
        for (int i = 0; i < COEFFICIENT_COUNT; i++)
            VALUE(COEFFICIENTS + i) = coefficients.all[i];
    }
}

/* Maps `count` channels from `at` on, up to a register of them, as on_line and on_slope do. */
ALWAYS_INLINE void map_channels(const Batch *batch, int64_t at, int64_t count, bool is_slope)
{
    const int64_t rows = batch->count;
    Floats c[COEFFICIENT_COUNT];
    UNROLLED(i, COEFFICIENT_COUNT)
    c[i] = load_some((const float *)batch->weights[0] + i * batch->length + at, count);
#pragma GCC unroll 2
    for (int64_t row = 0; row < rows; row++) {
        fetch_next_batch(batch, at * rows + row * WIDTH, is_slope);
        const Floats x = load_some((const float *)batch->sources[is_slope][row] + at, count);
        const Floats dy = load_some((const float *)batch->sources[0][row] + at, count);
        store_some((float *)batch->targets[row] + at, count,
                   is_slope ? c[1] * multiply_add(x - c[0], c[4], dy * c[2] - c[3])
                            : multiply_add(x - c[0], c[1], c[2]));
    }
}

ALWAYS_INLINE void map_pixels(const Batch *batch, bool is_slope)
{
    int64_t at = 0;
    for (; at + WIDTH <= batch->length; at += WIDTH)
        map_channels(batch, at, WIDTH, is_slope);
    if (at < batch->length)
        map_channels(batch, at, batch->length - at, is_slope);
}

static void pixel_map(Batch *batch)
{
    if (((const Passes *)batch->context)->maps == MAPS_SLOPE)
        map_pixels(batch, true);
    else
        map_pixels(batch, false);
}

/* The rows are each device's mean, rstd and count for one channel. */
static void gather(Batch *batch)
{
    for (int64_t row = 0; row < batch->count; row++) {
        const double *means = batch->sources[0][row];
        const double *rstds = batch->sources[1][row];
        const double *counts = batch->sources[2][row];
        double count = 0;
        double total = 0;
        for (int64_t i = 0; i < batch->length; i++) {
            count += counts[i];
            total += counts[i] == 0 ? 0 : counts[i] * means[i];
        }
        double squares = 0;
        for (int64_t i = 0; i < batch->length; i++) {
            const double variance = 1 / (rstds[i] * rstds[i]) - batch->constants[EPSILON];
            const double distance = means[i] - total / count;
            squares += counts[i] == 0 ? 0 : counts[i] * (variance + distance * distance);
        }
        record_moments(batch, row, (Moments){total / count, squares / count}, count);
    }
}

const BatchKernels ISA_SYMBOL(batch_kernels) = {{.in_float = channels},
                                                {.in_float = pixel_sums},
                                                {.in_float = settle},
                                                {.in_float = pixel_map},
                                                {.in_double = gather}};
