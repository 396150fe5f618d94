/* The Upsample operators, and their gradients. */
#include "ops/resample/nearest.h"
#include "plan/attributes.h"
#include "plan/window.h"
#include "plans/resample.h"

static aclnnStatus check_sizes(const char *name, IntArray array, int count, int64_t lowest,
                               int64_t *values)
{
    TRY(check_array_length(name, array.length, count, count));
    return check_int_array(name, array, count, lowest, values);
}

static bool has_channels_last(const UpsampleArgs *args)
{
    const aclFormat format = args->self->format;
    return (args->rank == 2 && format == ACL_FORMAT_NHWC) ||
           (args->rank == 3 && format == ACL_FORMAT_NDHWC);
}

static aclnnStatus check_layout(const UpsampleArgs *args)
{
    TRY(check_rank(args->self, (int)args->rank + 2, (int)args->rank + 2));
    return has_channels_last(args) ? ACLNN_SUCCESS : check_channels_first(args->self, false);
}

/* Gives the shape of the forward result too. */
static aclnnStatus check_extents(const UpsampleArgs *args, const Shape *input, Passes *passes,
                                 Shape *output)
{
    const double scales[WINDOW_RANK] = {args->scalesD, args->scalesH, args->scalesW};
    const int first = has_channels_last(args) ? 1 : 2;
    const int lacking = WINDOW_RANK - (int)args->rank;
    *passes = (Passes){.rank = (int)args->rank};
    *output = *input;
    TRY(check_sizes("outputSize", args->outputSize, passes->rank, 1, output->dims + first));
    for (int which = 0; which < lacking; which++)
        passes->axes[which] = (Resampling){.input = 1, .output = 1};
    for (int which = lacking; which < WINDOW_RANK; which++) {
        const int axis = first + which - lacking;
        if (input->dims[axis] == 0)
            return shim_fail(RULE_EMPTY_AXIS, "The input has shape %s, with empty planes.",
                             shape_text(input).chars);
        TRY(check_range("An extent of the input", input->dims[axis], 1, MAX_EXTENT));
        passes->axes[which] = resampling_of((Filter)args->filter, input->dims[axis],
                                            output->dims[axis], args->alignCorners, scales[which]);
    }
    return check_size("The output", output);
}

/* Images that have their channels last are transposed before they grow into planes. With a few at a
 * time, that copy stays in the cache. */
static int64_t images_together(const Tensor *from, const Tensor *to)
{
    enum { MOST_PARTS = 16 };
    const int64_t images = from->shape.dims[0];
    const bool is_transposed = from->strides[1] == 1 && from->shape.dims[1] > 1 &&
                               tensor_is_dense(to) && tensor_count(from) < tensor_count(to);
    const int64_t parts = is_transposed ? tensor_count(from) / PARALLEL_GRAIN : 1;
    return ceil_div(images, min_i64(max_i64(parts, 1), MOST_PARTS));
}

static aclnnStatus plan_resampled(Plan *plan, const UpsampleArgs *args, const Passes *passes,
                                  Tensor to)
{
    Tensor from = *args->self;
    if (has_channels_last(args)) {
        tensor_move_axis(&from, from.shape.rank - 1, 1);
        tensor_move_axis(&to, to.shape.rank - 1, 1);
    }
    const int64_t images = from.shape.dims[0];
    const int64_t together = images_together(&from, &to);
    for (int64_t first = 0; first < images; first += together) {
        const uint64_t scratch_mark = plan_scratch_mark(plan);
        Tensor source = from;
        Tensor result = to;
        tensor_slice(&source, 0, first, min_i64(together, images - first), 1);
        tensor_slice(&result, 0, first, source.shape.dims[0], 1);
        TRY(suits_nearest_rows(passes, &source, &result)
                ? plan_nearest_rows(plan, passes, &source, &result)
                : plan_passes(plan, passes, &source, &result));
        plan_scratch_release(plan, scratch_mark);
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_upsample(Plan *plan, const UpsampleArgs *args)
{
    Passes passes;
    Shape shape;
    TRY(check_layout(args));
    TRY(check_extents(args, &args->self->shape, &passes, &shape));
    TRY(plan_output(plan, args->out, &shape, args->self->dtype));
    return plan_resampled(plan, args, &passes, *args->out);
}

aclnnStatus plan_upsample_backward(Plan *plan, const UpsampleBackwardArgs *args)
{
    const UpsampleArgs forward = {.self = args->gradOut,
                                  .outputSize = args->outputSize,
                                  .alignCorners = args->alignCorners,
                                  .scalesD = args->scalesD,
                                  .scalesH = args->scalesH,
                                  .scalesW = args->scalesW,
                                  .rank = args->rank,
                                  .filter = args->filter};
    Passes passes;
    Tensor input = {.shape.rank = (int)args->rank + 2};
    Shape output;
    TRY(check_layout(&forward));
    TRY(check_sizes("inputSize", args->inputSize, input.shape.rank, 0, input.shape.dims));
    if (has_channels_last(&forward))
        tensor_move_axis(&input, 1, input.shape.rank - 1);
    TRY(check_size("inputSize", &input.shape));
    TRY(check_extents(&forward, &input.shape, &passes, &output));
    TRY(check_same_shape(args->gradOut, &output));
    TRY(plan_output(plan, args->gradInput, &input.shape, args->gradOut->dtype));
    passes.is_gradient = true;
    return plan_resampled(plan, &forward, &passes, *args->gradInput);
}
