/* A row is one sample's group of channels, and each channel has a weight. */
#include "ops/norm/norm.h"
#include "ops/norm/runs.h"

typedef struct {
    int64_t first; /* channel */
    int64_t channels;
    int64_t area; /* the elements of one channel */
} Group;

static Group group_of(const Row *row)
{
    const int64_t channels = (int64_t)row->constants[GROUP_CHANNELS];
    return (Group){row->index % (int64_t)row->constants[GROUP_COUNT] * channels, channels,
                   row->length / channels};
}

static double weight_at(const Row *row, int place, int64_t channel)
{
    return row->weights[place] ? ((const float *)row->weights[place])[channel] : place == GAMMA;
}

static void group_norm(Row *row)
{
    const float *x = row->sources[0];
    float *y = row->target;
    const Group group = group_of(row);
    const Moments moments = moments_of(x, row->length);
    const double rstd = rstd_of(moments.variance, row->constants[EPSILON]);
    row->values[MEAN] = moments.mean;
    row->values[RSTD] = rstd;
    row->values[VARIANCE] = moments.variance;
    for (int64_t c = 0; c < group.channels; c++)
        rescale(y + c * group.area, x + c * group.area, group.area,
                line_of(moments.mean, rstd * weight_at(row, GAMMA, group.first + c),
                        weight_at(row, BETA, group.first + c)));
    const int64_t activated = row->constants[GROUP_HAS_SILU] != 0 ? row->length : 0;
    EACH(i, activated) y[i] *= sigmoid_f32(y[i]);
}

/* Rows in: dy and x. Row out: the gradient of x. */
static void group_norm_backward(Row *row)
{
    const float *dy = row->sources[0];
    const float *x = row->sources[1];
    const Group group = group_of(row);
    const double mean = row->values[MEAN];
    const double rstd = row->values[RSTD];
    Sums weighted = {0};
    for (int64_t c = 0; c < group.channels; c++) {
        const Sums sums = sums_of(dy + c * group.area, 0, x + c * group.area, mean, group.area);
        if (row->totals[GAMMA])
            row->totals[GAMMA][group.first + c] += sums.product * rstd;
        if (row->totals[BETA])
            row->totals[BETA][group.first + c] += sums.plain;
        weighted.plain += sums.plain * weight_at(row, GAMMA, group.first + c);
        weighted.product += sums.product * weight_at(row, GAMMA, group.first + c);
    }
    for (int64_t c = 0; c < group.channels; c++)
        apply_slope((float *)row->target + c * group.area, dy + c * group.area, x + c * group.area,
                    group.area,
                    slope_of(weighted, (double)row->length, mean, rstd,
                             weight_at(row, GAMMA, group.first + c)));
}

FLOAT_ROW_KERNEL(group_norm);
FLOAT_ROW_KERNEL(group_norm_backward);
