/* A row is one sample's group of channels, and each channel has a weight. */
#include "ops/norm/norm.h"
#include "ops/norm/passes.h"

typedef struct {
    int64_t first; /* channel */
    int64_t channels;
    int64_t area; /* the elements of one channel */
} Group;

static Group group_of(const Batch *batch, int64_t row)
{
    const int64_t channels = (int64_t)batch->constants[GROUP_CHANNELS];
    return (Group){(batch->index + row) % (int64_t)batch->constants[GROUP_COUNT] * channels,
                   channels, batch->length / channels};
}

static double weight_at(const Batch *batch, int place, int64_t channel)
{
    return batch->weights[place] ? ((const float *)batch->weights[place])[channel] : place == GAMMA;
}

static void normalise(Batch *batch, int64_t row)
{
    const float *x = batch->sources[0][row];
    float *y = batch->targets[row];
    const Group group = group_of(batch, row);
    const double origin = origin_of(x);
    const Moments moments =
        moments_from(sums_of(x, origin, x, origin, batch->length, NULL), origin, batch->length);
    const double rstd = rstd_of(moments.variance, batch->constants[EPSILON]);
    batch->values[MEAN][row] = moments.mean;
    batch->values[RSTD][row] = rstd;
    batch->values[VARIANCE][row] = moments.variance;
    for (int64_t c = 0; c < group.channels; c++)
        rescale(y + c * group.area, x + c * group.area, group.area,
                line_of(moments.mean, rstd * weight_at(batch, GAMMA, group.first + c),
                        weight_at(batch, BETA, group.first + c)));
}

/* Rows in: dy and x. Row out: the gradient of x. */
static void differentiate(Batch *batch, int64_t row, const float *dy)
{
    const float *x = batch->sources[1][row];
    const Group group = group_of(batch, row);
    const double mean = batch->values[MEAN][row];
    const double rstd = batch->values[RSTD][row];
    Sums weighted = {0};
    for (int64_t c = 0; c < group.channels; c++) {
        const Sums sums =
            sums_of(dy + c * group.area, 0, x + c * group.area, mean, group.area, NULL);
        if (batch->totals[GAMMA])
            batch->totals[GAMMA][group.first + c] += sums.product * rstd;
        if (batch->totals[BETA])
            batch->totals[BETA][group.first + c] += sums.plain;
        weighted.plain += sums.plain * weight_at(batch, GAMMA, group.first + c);
        weighted.product += sums.product * weight_at(batch, GAMMA, group.first + c);
    }
    for (int64_t c = 0; batch->targets[row] && c < group.channels; c++)
        apply_slope((float *)batch->targets[row] + c * group.area, dy + c * group.area,
                    x + c * group.area, group.area,
                    slope_of(weighted, (double)batch->length, mean, rstd,
                             weight_at(batch, GAMMA, group.first + c)));
}

static void group_norm(Batch *batch)
{
    for (int64_t row = 0; row < batch->count; row++)
        normalise(batch, row);
}

static void group_norm_backward(Batch *batch)
{
    for (int64_t row = 0; row < batch->count; row++)
        differentiate(batch, row, batch->sources[0][row]);
}

static void group_norm_swish(Batch *batch)
{
    const float scale = (float)batch->constants[GROUP_SWISH_SCALE];
    const int64_t length = batch->length;
    for (int64_t row = 0; row < batch->count; row++) {
        float *y = batch->targets[row];
        normalise(batch, row);
        EACH(i, length)
        {
            const float e = exp_nonpositive_f32(-fabsf(scale * y[i]));
            y[i] *= (scale * y[i] < 0 ? e : 1) / (1 + e);
        }
    }
}

ALWAYS_INLINE float swish_slope(float u)
{
    const float e = exp_nonpositive_f32(-fabsf(u));
    const float larger = 1 / (1 + e);
    return larger * mul_add(u * e, larger, u < 0 ? e : 1);
}

static void group_norm_swish_backward(Batch *batch)
{
    const float scale = (float)batch->constants[GROUP_SWISH_SCALE];
    for (int64_t row = 0; row < batch->count; row++) {
        const Group group = group_of(batch, row);
        for (int64_t c = 0; c < group.channels; c++) {
            const float *dy = (const float *)batch->sources[0][row] + c * group.area;
            const float *x = (const float *)batch->sources[1][row] + c * group.area;
            float *of_norm = (float *)batch->buffers[0][row] + c * group.area;
            const Line line =
                line_of(batch->values[MEAN][row],
                        batch->values[RSTD][row] * weight_at(batch, GAMMA, group.first + c),
                        weight_at(batch, BETA, group.first + c));
            EACH(i, group.area) of_norm[i] = dy[i] * swish_slope(scale * on_line(line, x[i]));
        }
        differentiate(batch, row, batch->buffers[0][row]);
    }
}

FLOAT_ROW_KERNEL(group_norm_swish);
FLOAT_ROW_KERNEL(group_norm_swish_backward);
FLOAT_ROW_KERNEL(group_norm);
FLOAT_ROW_KERNEL(group_norm_backward);
