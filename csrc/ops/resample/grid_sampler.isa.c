#include "ops/resample/grid_sampler.h"

#include <math.h>

#include "engine/wide_sums.h"
#include "ops/resample/reals.h"

/* The elements around a point that lie inside the input. */
typedef struct {
    int count;
    int64_t offsets[8];
    double weights[8];
    double slopes[8][3]; /* of the weights, by the grid's coordinates */
} Corners;

/* In the grid's precision, as in PyTorch: gradients jump at whole positions, which are common. */
ALWAYS_INLINE double unnormalised(const Tensor *grid, int64_t at, double half_length, double shift)
{
    const double given = real_at(grid, at);
    const double coordinate = isnan(given) ? -1 : given;
    if (grid->dtype == ACL_FLOAT)
        return ((float)coordinate + 1) * (float)half_length - (float)shift;
    return (coordinate + 1) * half_length - shift;
}

/* A coordinate in elements, and its derivative. */
ALWAYS_INLINE double position_of(const Sampling *sampling, const Tensor *grid, int64_t at,
                                 int64_t extent, double *slope)
{
    const double last = (double)(extent - 1);
    const double shift = sampling->aligns_corners ? 0 : 0.5;
    const double length = last + 2 * shift;
    double position = unnormalised(grid, at, length / 2, shift);
    *slope = length / 2;
    if (sampling->padding == PAD_REFLECTION) {
        const double phase = fmod(fabs(position + shift), 2 * length);
        if ((position + shift < 0) != (phase >= length))
            *slope = -*slope;
        position = (phase < length ? phase : 2 * length - phase) - shift;
    }
    if (sampling->padding == PAD_ZEROS)
        return position > -2 && position < last + 2 ? position : -2;
    if (position > 0 && position < last)
        return position;
    *slope = 0;
    return position > 0 ? last : 0;
}

ALWAYS_INLINE void find_corners_of(const Sampling *sampling, const Tensor *grid, int64_t point,
                                   int rank, bool wants_slopes, Corners *corners)
{
    int64_t below[3];
    double fractions[3];
    double slopes[3];
    UNROLLED(axis, rank)
    {
        const double position = position_of(sampling, grid, point * rank + axis,
                                            sampling->extents[axis], &slopes[axis]);
        below[axis] = (int64_t)(sampling->is_nearest ? rint(position) : floor(position));
        fractions[axis] = sampling->is_nearest ? 0 : position - (double)below[axis];
    }
    int count = 0;
    const int corner_count = 1 << rank;
    UNROLLED(corner, corner_count)
    {
        double factors[3] = {1, 1, 1};
        int64_t offset = 0;
        bool is_inside = corner == 0 || !sampling->is_nearest;
        for (int axis = rank - 1; axis >= 0; axis--) {
            const int64_t index = below[axis] + (corner >> axis & 1);
            is_inside &= index >= 0 && index < sampling->extents[axis];
            offset = offset * sampling->extents[axis] + index;
            factors[axis] = corner >> axis & 1 ? fractions[axis] : 1 - fractions[axis];
        }
        corners->offsets[count] = offset;
        corners->weights[count] = factors[0] * factors[1] * factors[2];
        for (int axis = 0; wants_slopes && axis < rank; axis++)
            corners->slopes[count][axis] = (corner >> axis & 1 ? slopes[axis] : -slopes[axis]) *
                                           factors[(axis + 1) % 3] * factors[(axis + 2) % 3];
        count += is_inside;
    }
    corners->count = count;
}

ALWAYS_INLINE void find_corners(const Job *job, int64_t point, bool wants_slopes, Corners *corners)
{
    const Sampling *sampling = job->params;
    if (sampling->rank == 2)
        find_corners_of(sampling, &job->operands[GRID], point, 2, wants_slopes, corners);
    else
        find_corners_of(sampling, &job->operands[GRID], point, 3, wants_slopes, corners);
}

/* Where the elements of INPUT or VALUES lie. */
typedef struct {
    int64_t image;
    int64_t position;
    int64_t channel;
} Steps;

ALWAYS_INLINE Steps steps_of(const Sampling *sampling, int64_t positions)
{
    const int64_t channels = sampling->channels;
    return sampling->has_channels_last ? (Steps){channels * positions, channels, 1}
                                       : (Steps){channels * positions, 1, positions};
}

/* A point, with the places of its first channel in VALUES, and of its corners' in INPUT. */
typedef struct {
    Corners corners;
    int64_t place;
    int64_t input_step; /* from channel to channel */
    int64_t value_step;
} Point;

ALWAYS_INLINE void find_point(const Job *job, int64_t image, int64_t at, bool wants_slopes,
                              Point *point)
{
    const Sampling *sampling = job->params;
    const Steps input = steps_of(sampling, sampling->plane);
    const Steps values = steps_of(sampling, sampling->points);
    Corners *corners = &point->corners;
    find_corners(job, image * sampling->points + at, wants_slopes, corners);
    for (int k = 0; k < corners->count; k++)
        corners->offsets[k] = image * input.image + corners->offsets[k] * input.position;
    point->place = image * values.image + at * values.position;
    point->input_step = input.channel;
    point->value_step = values.channel;
}

/* How many of these channels go in vectors. */
ALWAYS_INLINE int64_t in_vectors(const Job *job, int64_t channels)
{
    return ((const Sampling *)job->params)->has_channels_last ? channels - channels % LANES : 0;
}

static void sample(const Job *job, int64_t begin, int64_t end)
{
    const Sampling *sampling = job->params;
    const Tensor input = job->operands[INPUT];
    const Tensor values = job->operands[VALUES];
    const int64_t whole = in_vectors(job, sampling->channels);
    for (int64_t index = begin; index < end; index++) {
        Point point;
        const Corners *corners = &point.corners;
        find_point(job, index / sampling->points, index % sampling->points, false, &point);
        for (int64_t c = 0; c < whole; c += LANES) {
            Doubles sum = {0};
            for (int k = 0; k < corners->count; k++)
                sum += corners->weights[k] *
                       load_doubles(input.data, corners->offsets[k] + c, input.dtype);
            store_doubles(values.data, point.place + c, sum, input.dtype);
        }
        for (int64_t c = whole; c < sampling->channels; c++) {
            double sum = 0;
            for (int k = 0; k < corners->count; k++)
                sum += corners->weights[k] *
                       real_at(&input, corners->offsets[k] + c * point.input_step);
            set_real(&values, point.place + c * point.value_step, sum);
        }
    }
}

static void differentiate(const Job *job, int64_t begin, int64_t end)
{
    const Sampling *sampling = job->params;
    const Tensor input = job->operands[INPUT];
    const Tensor values = job->operands[VALUES];
    const int64_t whole = in_vectors(job, sampling->channels);
    for (int64_t index = begin; index < end; index++) {
        Point point;
        double sums[3] = {0};
        find_point(job, index / sampling->points, index % sampling->points, true, &point);
        for (int k = 0; k < point.corners.count; k++) {
            const int64_t corner = point.corners.offsets[k];
            Doubles products = {0};
            for (int64_t c = 0; c < whole; c += LANES)
                products += load_doubles(values.data, point.place + c, input.dtype) *
                            load_doubles(input.data, corner + c, input.dtype);
            double product = doubles_total(products);
            for (int64_t c = whole; c < sampling->channels; c++)
                product += real_at(&values, point.place + c * point.value_step) *
                           real_at(&input, corner + c * point.input_step);
            for (int axis = 0; axis < sampling->rank; axis++)
                sums[axis] += product * point.corners.slopes[k][axis];
        }
        for (int axis = 0; axis < sampling->rank; axis++)
            set_real(&job->operands[GRID_GRADIENT], index * sampling->rank + axis, sums[axis]);
    }
}

static void clear_channels(const Sampling *sampling, double *sums, int64_t count)
{
    const bool has_gaps = sampling->has_channels_last && count < sampling->channels;
    for (int64_t run = 0; run < (has_gaps ? sampling->plane : 1); run++)
        memset(sums + run * sampling->channels, 0,
               (size_t)(count * (has_gaps ? 1 : sampling->plane)) * sizeof *sums);
}

static void spread(const Job *job, int64_t begin, int64_t end)
{
    const Sampling *sampling = job->params;
    const Tensor values = job->operands[VALUES];
    const Steps steps = steps_of(sampling, sampling->plane);
    const int64_t blocks = ceil_div(sampling->channels, CHANNELS_AT_ONCE);
    double *sums = (double *)job->operands[INPUT].data;
    for (int64_t block = begin; block < end; block++) {
        const int64_t image = block / blocks;
        const int64_t first = block % blocks * CHANNELS_AT_ONCE;
        const int64_t count = min_i64(CHANNELS_AT_ONCE, sampling->channels - first);
        const int64_t whole = in_vectors(job, count);
        clear_channels(sampling, sums + image * steps.image + first * steps.channel, count);
        for (int64_t at = 0; at < sampling->points; at++) {
            Point point;
            find_point(job, image, at, false, &point);
            for (int k = 0; k < point.corners.count; k++) {
                const double weight = point.corners.weights[k];
                double *corner = sums + point.corners.offsets[k];
                for (int64_t c = first; c < first + whole; c += LANES)
                    *(Doubles *)(corner + c) +=
                        weight * load_doubles(values.data, point.place + c, values.dtype);
                for (int64_t c = first + whole; c < first + count; c++)
                    corner[c * point.input_step] +=
                        weight * real_at(&values, point.place + c * point.value_step);
            }
        }
    }
}

const SamplingLoops ISA_SYMBOL(sampling_loops) = {sample, differentiate, spread};
