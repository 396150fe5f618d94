/* Samples an input at the points of a grid, whose coordinates run from -1 to 1. */
#include "ops/resample/grid_sampler.h"

#include "ops/resample/reals.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/window.h"
#include "plans/resample.h"

static void for_each_point(const Job *job)
{
    const Sampling *sampling = job->params;
    parallel_for(job, job->operands[GRID].shape.dims[0] * sampling->points,
                 rows_per_piece(2 * (sampling->channels + 16)), sampling->work);
}

static void for_each_block(const Job *job)
{
    const Sampling *sampling = job->params;
    parallel_for(job,
                 job->operands[GRID].shape.dims[0] * ceil_div(sampling->channels, CHANNELS_AT_ONCE),
                 rows_per_piece(CHANNELS_AT_ONCE * (sampling->points + 1)), sampling->work);
}

/* Vectors run across the channels, if they fill one and the points repay moving them there. */
static bool wants_channels_last(const Sampling *sampling, const Tensor *input)
{
    return sampling->channels >= 8 &&
           (input->strides[1] == 1 || sampling->points >= sampling->plane / 8);
}

static Tensor in_order(const Sampling *sampling, const Tensor *images)
{
    Tensor view = *images;
    if (sampling->has_channels_last)
        tensor_move_axis(&view, 1, view.shape.rank - 1);
    return view;
}

static aclnnStatus plan_in_order(Plan *plan, const Sampling *sampling, const Tensor *images,
                                 Tensor *dense)
{
    const Tensor view = in_order(sampling, images);
    return plan_dense(plan, &view, real_dtype(view.dtype), dense);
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
    sampling->has_channels_last = wants_channels_last(sampling, args->input);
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
    TRY(plan_in_order(plan, &sampling, args->input, &input));
    TRY(plan_dense(plan, args->grid, dtype, &grid));
    const Tensor out = in_order(&sampling, args->out);
    TRY(plan_result(plan, &out, dtype, &values));
    sampling.work = ISA_PICK(sampling_loops)->sample;
    TRY(plan_step(plan, &(StepSpec){for_each_point, PARAMS(sampling),
                                    USES(READS(&input), READS(&grid), WRITES(&values))}));
    return plan_copy(plan, &values, &out);
}

static aclnnStatus plan_input_gradient(Plan *plan, Sampling *sampling, const Tensor *grid,
                                       const Tensor *values, const Tensor *out)
{
    Tensor sums;
    const Tensor view = in_order(sampling, out);
    TRY(plan_result(plan, &view, ACL_DOUBLE, &sums));
    sampling->work = ISA_PICK(sampling_loops)->spread;
    TRY(plan_step(plan, &(StepSpec){for_each_block, PARAMS(*sampling),
                                    USES(WRITES(&sums), READS(grid), READS(values))}));
    return plan_copy(plan, &sums, &view);
}

static aclnnStatus plan_grid_gradient(Plan *plan, Sampling *sampling, const Tensor *given,
                                      const Tensor *grid, const Tensor *values, const Tensor *out)
{
    Tensor input;
    Tensor result;
    if (sampling->is_nearest)
        return plan_fill(plan, 0, out);
    sampling->work = ISA_PICK(sampling_loops)->differentiate;
    TRY(plan_in_order(plan, sampling, given, &input));
    TRY(plan_result(plan, out, grid->dtype, &result));
    TRY(plan_step(plan,
                  &(StepSpec){for_each_point, PARAMS(*sampling),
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
    TRY(plan_in_order(plan, &sampling, args->gradOutput, &values));
    if (input_gradient)
        TRY(plan_input_gradient(plan, &sampling, &grid, &values, input_gradient));
    if (grid_gradient)
        TRY(plan_grid_gradient(plan, &sampling, args->input, &grid, &values, grid_gradient));
    return ACLNN_SUCCESS;
}
