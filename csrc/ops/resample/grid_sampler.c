/* Samples an input at the points of a grid, whose coordinates run from -1 to 1. */
#include <math.h>

#include "ops/resample/reals.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/window.h"
#include "plans/resample.h"

typedef enum { PAD_ZEROS, PAD_BORDER, PAD_REFLECTION } Padding;

typedef struct {
    bool is_nearest;
    Padding padding;
    bool aligns_corners;
    int rank;
    int64_t extents[3]; /* in the grid's order: width first */
    int64_t channels;
    int64_t plane;  /* elements of the input in one channel */
    int64_t points; /* of the grid, for one member of the batch */
} Sampling;

/* The operands. VALUES has one element for each point and channel. */
enum { INPUT, GRID, VALUES, GRID_GRADIENT };
/* Points that are located before the channels are visited, and channels that share that work. */
enum { POINTS_AT_ONCE = 64, CHANNELS_AT_ONCE = 16 };

/* The elements around a point that lie inside the input. */
typedef struct {
    int count;
    int64_t offsets[8];
    double weights[8];
    double slopes[8][3]; /* of the weights, by the grid's coordinates */
} Corners;

/* In the grid's precision, as in PyTorch: gradients jump at whole positions, which are common. */
static double unnormalised(const Tensor *grid, int64_t at, double half_length, double shift)
{
    const double given = real_at(grid, at);
    const double coordinate = isnan(given) ? -1 : given;
    if (grid->dtype == ACL_FLOAT)
        return ((float)coordinate + 1) * (float)half_length - (float)shift;
    return (coordinate + 1) * half_length - shift;
}

/* A coordinate in elements, and its derivative. */
static double position_of(const Sampling *sampling, const Tensor *grid, int64_t at, int64_t extent,
                          double *slope)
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

ALWAYS_INLINE void find_corners(const Sampling *sampling, const Tensor *grid, int64_t point,
                                bool wants_slopes, Corners *corners)
{
    const int rank = sampling->rank;
    int64_t below[3];
    double fractions[3];
    double slopes[3];
    for (int axis = 0; axis < rank; axis++) {
        const double position = position_of(sampling, grid, point * rank + axis,
                                            sampling->extents[axis], &slopes[axis]);
        below[axis] = (int64_t)(sampling->is_nearest ? rint(position) : floor(position));
        fractions[axis] = sampling->is_nearest ? 0 : position - (double)below[axis];
    }
    corners->count = 0;
    for (int corner = 0; corner < (sampling->is_nearest ? 1 : 1 << rank); corner++) {
        double factors[3] = {1, 1, 1};
        int64_t offset = 0;
        bool is_inside = true;
        for (int axis = rank - 1; axis >= 0; axis--) {
            const int64_t index = below[axis] + (corner >> axis & 1);
            is_inside &= index >= 0 && index < sampling->extents[axis];
            offset = offset * sampling->extents[axis] + index;
            factors[axis] = corner >> axis & 1 ? fractions[axis] : 1 - fractions[axis];
        }
        corners->offsets[corners->count] = offset;
        corners->weights[corners->count] = factors[0] * factors[1] * factors[2];
        for (int axis = 0; wants_slopes && axis < rank; axis++)
            corners->slopes[corners->count][axis] =
                (corner >> axis & 1 ? slopes[axis] : -slopes[axis]) * factors[(axis + 1) % 3] *
                factors[(axis + 2) % 3];
        corners->count += is_inside;
    }
}

static void sample_points(const Job *job, int64_t begin, int64_t end)
{
    const Sampling *sampling = job->params;
    const Tensor input = job->operands[INPUT];
    const Tensor values = job->operands[VALUES];
    Corners found[POINTS_AT_ONCE];
    while (begin < end) {
        const int64_t first = begin % sampling->points;
        const int64_t first_plane = begin / sampling->points * sampling->channels;
        const int64_t count =
            min_i64(min_i64(end - begin, sampling->points - first), POINTS_AT_ONCE);
        for (int64_t i = 0; i < count; i++)
            find_corners(sampling, &job->operands[GRID], begin + i, false, &found[i]);
        for (int64_t plane = first_plane; plane < first_plane + sampling->channels; plane++)
            for (int64_t i = 0; i < count; i++) {
                double sum = 0;
                for (int k = 0; k < found[i].count; k++)
                    sum += found[i].weights[k] *
                           real_at(&input, plane * sampling->plane + found[i].offsets[k]);
                set_real(&values, plane * sampling->points + first + i, sum);
            }
        begin += count;
    }
}

static void differentiate_points(const Job *job, int64_t begin, int64_t end)
{
    const Sampling *sampling = job->params;
    for (int64_t point = begin; point < end; point++) {
        const int64_t first_plane = point / sampling->points * sampling->channels;
        const int64_t at = point % sampling->points;
        double sums[3] = {0};
        Corners corners;
        find_corners(sampling, &job->operands[GRID], point, true, &corners);
        for (int k = 0; k < corners.count; k++) {
            double product = 0;
            for (int64_t plane = first_plane; plane < first_plane + sampling->channels; plane++)
                product +=
                    real_at(&job->operands[VALUES], plane * sampling->points + at) *
                    real_at(&job->operands[INPUT], plane * sampling->plane + corners.offsets[k]);
            for (int axis = 0; axis < sampling->rank; axis++)
                sums[axis] += product * corners.slopes[k][axis];
        }
        for (int axis = 0; axis < sampling->rank; axis++)
            set_real(&job->operands[GRID_GRADIENT], point * sampling->rank + axis, sums[axis]);
    }
}

/* The range counts planes, so that each sum has one order. Here INPUT is its gradient, in DOUBLE.
 */
static void spread_over_planes(const Job *job, int64_t begin, int64_t end)
{
    const Sampling *sampling = job->params;
    double *sums = (double *)job->operands[INPUT].data;
    memset(sums + begin * sampling->plane, 0,
           (size_t)((end - begin) * sampling->plane) * sizeof *sums);
    while (begin < end) {
        const int64_t batch = begin / sampling->channels;
        const int64_t stop =
            min_i64(min_i64(end, (batch + 1) * sampling->channels), begin + CHANNELS_AT_ONCE);
        for (int64_t at = 0; at < sampling->points; at++) {
            Corners corners;
            find_corners(sampling, &job->operands[GRID], batch * sampling->points + at, false,
                         &corners);
            for (int64_t plane = begin; plane < stop; plane++) {
                const double value = real_at(&job->operands[VALUES], plane * sampling->points + at);
                for (int k = 0; k < corners.count; k++)
                    sums[plane * sampling->plane + corners.offsets[k]] +=
                        corners.weights[k] * value;
            }
        }
        begin = stop;
    }
}

static void for_each_point(const Job *job, RangeWork *work)
{
    const Sampling *sampling = job->params;
    parallel_for(job, job->operands[GRID].shape.dims[0] * sampling->points,
                 rows_per_piece(8 * (sampling->channels + 4)), work);
}

static void sample(const Job *job)
{
    for_each_point(job, sample_points);
}

static void differentiate(const Job *job)
{
    for_each_point(job, differentiate_points);
}

static void spread(const Job *job)
{
    const Sampling *sampling = job->params;
    parallel_for(job, job->operands[INPUT].shape.dims[0] * sampling->channels,
                 max_i64(rows_per_piece(sampling->points), CHANNELS_AT_ONCE), spread_over_planes);
}

/* Gives the shape of the sampled values too. */
static aclnnStatus check_sampling(const GridSamplerArgs *args, Sampling *sampling, Shape *shape)
{
    const int rank = (int)args->rank;
    const Shape *input = &args->input->shape;
    TRY(check_rank(args->input, rank + 2, rank + 2));
    TRY(check_rank(args->grid, rank + 2, rank + 2));
    TRY(check_channels_first(args->input, false));
    TRY(check_same_dtype(args->grid, args->input));
    TRY(check_range("interpolationMode", args->interpolationMode, 0, 1));
    TRY(check_range("paddingMode", args->paddingMode, PAD_ZEROS, PAD_REFLECTION));
    Shape grid = args->grid->shape;
    grid.dims[0] = input->dims[0];
    grid.dims[rank + 1] = rank;
    TRY(check_same_shape(args->grid, &grid));
    *sampling = (Sampling){.is_nearest = args->interpolationMode == 1,
                           .padding = (Padding)args->paddingMode,
                           .aligns_corners = args->alignCorners,
                           .rank = rank,
                           .channels = input->dims[1],
                           .plane = 1,
                           .points = 1};
    *shape = *input;
    for (int axis = 0; axis < rank; axis++) {
        sampling->extents[rank - 1 - axis] = input->dims[2 + axis];
        sampling->plane *= input->dims[2 + axis];
        sampling->points *= grid.dims[1 + axis];
        shape->dims[2 + axis] = grid.dims[1 + axis];
    }
    if (sampling->plane == 0)
        return shim_fail(RULE_EMPTY_AXIS, "input has shape %s, with empty planes.",
                         shape_text(input).chars);
    return check_size("The output", shape);
}

aclnnStatus plan_grid_sampler(Plan *plan, const GridSamplerArgs *args)
{
    const aclDataType dtype = real_dtype(args->input->dtype);
    Sampling sampling;
    Shape shape;
    Tensor input;
    Tensor grid;
    Tensor values;
    TRY(check_sampling(args, &sampling, &shape));
    TRY(plan_output(plan, args->out, &shape, args->input->dtype));
    TRY(plan_dense(plan, args->input, dtype, &input));
    TRY(plan_dense(plan, args->grid, dtype, &grid));
    TRY(plan_result(plan, args->out, dtype, &values));
    TRY(plan_step(plan, &(StepSpec){sample, PARAMS(sampling),
                                    USES(READS(&input), READS(&grid), WRITES(&values))}));
    return plan_copy(plan, &values, args->out);
}

static aclnnStatus plan_input_gradient(Plan *plan, const Sampling *sampling, const Tensor *grid,
                                       const Tensor *values, const Tensor *out)
{
    Tensor sums;
    TRY(plan_result(plan, out, ACL_DOUBLE, &sums));
    TRY(plan_step(plan, &(StepSpec){spread, PARAMS(*sampling),
                                    USES(WRITES(&sums), READS(grid), READS(values))}));
    return plan_copy(plan, &sums, out);
}

static aclnnStatus plan_grid_gradient(Plan *plan, const Sampling *sampling, const Tensor *given,
                                      const Tensor *grid, const Tensor *values, const Tensor *out)
{
    Tensor input;
    Tensor result;
    if (sampling->is_nearest)
        return plan_fill(plan, 0, out);
    TRY(plan_dense(plan, given, grid->dtype, &input));
    TRY(plan_result(plan, out, grid->dtype, &result));
    TRY(plan_step(plan,
                  &(StepSpec){differentiate, PARAMS(*sampling),
                              USES(READS(&input), READS(grid), READS(values), WRITES(&result))}));
    return plan_copy(plan, &result, out);
}

aclnnStatus plan_grid_sampler_backward(Plan *plan, const GridSamplerBackwardArgs *args)
{
    const GridSamplerArgs forward = {args->input,       args->grid,         args->interpolationMode,
                                     args->paddingMode, args->alignCorners, NULL,
                                     args->rank};
    const aclDataType dtype = args->input->dtype;
    Tensor *input_gradient = args->inputGrad;
    Tensor *grid_gradient = args->gridGrad;
    Sampling sampling;
    Shape shape;
    Tensor grid;
    Tensor values;
    TRY(check_sampling(&forward, &sampling, &shape));
    TRY(check_same_shape(args->gradOutput, &shape));
    TRY(check_same_dtype(args->gradOutput, args->input));
    TRY(check_array_length("outputMask", args->outputMask.length, 2, 2));
    TRY(plan_output_if(plan, args->outputMask.values[0], "inputGrad", &input_gradient,
                       &args->input->shape, dtype));
    TRY(plan_output_if(plan, args->outputMask.values[1], "gridGrad", &grid_gradient,
                       &args->grid->shape, dtype));
    TRY(plan_dense(plan, args->grid, real_dtype(dtype), &grid));
    TRY(plan_dense(plan, args->gradOutput, real_dtype(dtype), &values));
    if (input_gradient)
        TRY(plan_input_gradient(plan, &sampling, &grid, &values, input_gradient));
    if (grid_gradient)
        TRY(plan_grid_gradient(plan, &sampling, args->input, &grid, &values, grid_gradient));
    return ACLNN_SUCCESS;
}
