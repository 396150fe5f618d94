/* Every Upsample form is one pass for each axis, and its gradient is the transposed passes. */
#include "ops/resample/reals.h"
#include "ops/resample/taps.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/window.h"
#include "plans/resample.h"

ISA_DECLARE(TapLoops, tap_loops);

enum { MAX_AXES = 3 };

typedef struct {
    int count;
    int first; /* after the batch, or after the channels too */
    Resampling axes[MAX_AXES];
    bool is_gradient;
} Passes;

static void run_pass(const Job *job)
{
    const Shape *shape = &job->operands[3].shape;
    parallel_for(job, shape->dims[0] * shape->dims[1], rows_per_piece(shape->dims[2]),
                 *(RangeWork *const *)job->params);
}

static aclnnStatus plan_taps(Plan *plan, const Resampling *axis, bool transposes, Tensor *spans,
                             Tensor *weights)
{
    const Shape all_taps = {2, {axis->output, resampling_taps(axis)}};
    TRY(plan_scratch(plan, &(Shape){2, {axis->output, SPAN_FIELDS}}, ACL_INT64, spans));
    TRY(plan_scratch(plan, &all_taps, ACL_DOUBLE, weights));
    TRY(plan_step(plan,
                  &(StepSpec){tabulate_taps, PARAMS(*axis), USES(WRITES(spans), WRITES(weights))}));
    if (!transposes)
        return ACLNN_SUCCESS;
    const Tensor rows = *spans;
    const Tensor row_weights = *weights;
    TRY(plan_scratch(plan, &(Shape){2, {axis->input, SPAN_FIELDS}}, ACL_INT64, spans));
    TRY(plan_scratch(plan, &all_taps, ACL_DOUBLE, weights));
    return plan_step(
        plan, &(StepSpec){transpose_taps, PARAMS(*axis),
                          USES(READS(&rows), READS(&row_weights), WRITES(spans), WRITES(weights))});
}

/* A dense tensor as [outer, extent, inner]. */
static Tensor around_axis(Tensor tensor, int axis)
{
    Shape shape = {3, {1, 1, 1}};
    for (int i = 0; i < tensor.shape.rank; i++)
        shape.dims[(i >= axis) + (i > axis)] *= tensor.shape.dims[i];
    tensor.shape = shape;
    tensor_make_dense(&tensor);
    return tensor;
}

static aclnnStatus plan_pass(Plan *plan, const Passes *passes, int which, const Tensor *from,
                             const Tensor *to)
{
    Tensor spans;
    Tensor weights;
    const Tensor source = around_axis(*from, passes->first + which);
    const Tensor result = around_axis(*to, passes->first + which);
    const TapLoops *loops = ISA_PICK(tap_loops);
    RangeWork *const work = from->dtype == ACL_DOUBLE ? loops->in_double : loops->in_float;
    TRY(plan_taps(plan, &passes->axes[which], passes->is_gradient, &spans, &weights));
    return plan_step(
        plan, &(StepSpec){run_pass, PARAMS(work),
                          USES(READS(&source), READS(&spans), READS(&weights), WRITES(&result))});
}

/* Axes that shrink go first, so nothing in between is larger than both ends. The last axis does
 * not vectorise, and gets the smallest tensor. Returns the count. */
static int order_passes(const Passes *passes, int order[MAX_AXES])
{
    int count = 0;
    for (int turn = 0; turn < 2 * passes->count; turn++) {
        const bool wants_growth = turn >= passes->count;
        const int which = wants_growth ? 2 * passes->count - 1 - turn : turn;
        const Resampling *axis = &passes->axes[which];
        const bool grows = (axis->output > axis->input) != passes->is_gradient;
        if (grows == wants_growth && !resampling_is_identity(axis))
            order[count++] = which;
    }
    return count;
}

static aclnnStatus plan_passes(Plan *plan, const Passes *passes, const Tensor *from,
                               const Tensor *to)
{
    const aclDataType dtype = real_dtype(from->dtype);
    int order[MAX_AXES];
    const int count = order_passes(passes, order);
    if (tensor_count(to) == 0)
        return ACLNN_SUCCESS;
    if (count == 0)
        return plan_copy(plan, from, to);
    Tensor current;
    TRY(plan_dense(plan, from, dtype, &current));
    for (int turn = 0; turn < count; turn++) {
        const int axis = passes->first + order[turn];
        Shape shape = current.shape;
        shape.dims[axis] = to->shape.dims[axis];
        Tensor next;
        TRY(turn == count - 1 ? plan_result(plan, to, dtype, &next)
                              : plan_scratch(plan, &shape, dtype, &next));
        TRY(plan_pass(plan, passes, order[turn], &current, &next));
        current = next;
    }
    return plan_copy(plan, &current, to);
}

static aclnnStatus check_sizes(const char *name, IntArray array, int count, int64_t lowest,
                               int64_t *values)
{
    if (array.length != count)
        return shim_fail(RULE_ARRAY_LENGTH, "%s has %" PRId64 " values, expected %d.", name,
                         array.length, count);
    return check_int_array(name, array, count, lowest, values);
}

static aclnnStatus check_layout(const UpsampleArgs *args, Passes *passes)
{
    const Tensor *self = args->self;
    const int count = (int)args->rank;
    const bool has_channels_last = (count == 2 && self->format == ACL_FORMAT_NHWC) ||
                                   (count == 3 && self->format == ACL_FORMAT_NDHWC);
    *passes = (Passes){.count = count, .first = has_channels_last ? 1 : 2};
    TRY(check_rank(self, count + 2, count + 2));
    return has_channels_last ? ACLNN_SUCCESS : check_channels_first(self, false);
}

/* Gives the shape of the forward result too. */
static aclnnStatus check_extents(const UpsampleArgs *args, const Shape *input, Passes *passes,
                                 Shape *output)
{
    const double scales[MAX_AXES] = {args->scalesD, args->scalesH, args->scalesW};
    *output = *input;
    TRY(check_sizes("outputSize", args->outputSize, passes->count, 1,
                    output->dims + passes->first));
    for (int which = 0; which < passes->count; which++) {
        const int axis = passes->first + which;
        if (input->dims[axis] == 0)
            return shim_fail(RULE_EMPTY_AXIS, "The input has shape %s, with empty planes.",
                             shape_text(input).chars);
        TRY(check_range("An extent of the input", input->dims[axis], 1, MAX_EXTENT));
        passes->axes[which] =
            resampling_of((Filter)args->filter, input->dims[axis], output->dims[axis],
                          args->alignCorners, scales[MAX_AXES - passes->count + which]);
    }
    return check_size("The output", output);
}

aclnnStatus plan_upsample(Plan *plan, const UpsampleArgs *args)
{
    Passes passes;
    Shape shape;
    TRY(check_layout(args, &passes));
    TRY(check_extents(args, &args->self->shape, &passes, &shape));
    TRY(plan_output(plan, args->out, &shape, args->self->dtype));
    return plan_passes(plan, &passes, args->self, args->out);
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
    TRY(check_layout(&forward, &passes));
    TRY(check_sizes("inputSize", args->inputSize, input.shape.rank, 0, input.shape.dims));
    if (passes.first == 1)
        tensor_move_axis(&input, 1, input.shape.rank - 1);
    TRY(check_size("inputSize", &input.shape));
    TRY(check_extents(&forward, &input.shape, &passes, &output));
    TRY(check_same_shape(args->gradOut, &output));
    TRY(plan_output(plan, args->gradInput, &input.shape, args->gradOut->dtype));
    passes.is_gradient = true;
    return plan_passes(plan, &passes, args->gradOut, args->gradInput);
}
