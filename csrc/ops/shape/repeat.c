/* Operators that repeat a tensor, or each of its slices. */
#include "ops/shape/stepping.h"
#include "plan/attributes.h"
#include "plan/picks.h"
#include "plan/views.h"
#include "plans/shape.h"

/* The first check keeps the product itself from overflowing. */
static aclnnStatus grow_axis(Shape *shape, int axis, int64_t times)
{
    TRY(check_size("The repeated axis",
                   &(Shape){2, {shape->dims[axis], shape->dims[axis] ? times : 0}}));
    shape->dims[axis] *= times;
    return check_size("The result", shape);
}

/* Cuts a view with elements into `blocks` runs, and makes it show each of them `times` times. */
static aclnnStatus repeat_blocks(Plan *plan, Tensor *view, int64_t blocks, int64_t times)
{
    const int64_t length = tensor_count(view) / blocks;
    TRY(plan_reshape(plan, view, &(Shape){3, {blocks, 1, length}}));
    tensor_broadcast(view, &(Shape){3, {blocks, times, length}});
    return ACLNN_SUCCESS;
}

aclnnStatus plan_repeat(Plan *plan, const RepeatArgs *args)
{
    Tensor view = *args->self;
    TRY(check_array_length("repeats", args->repeats.length, view.shape.rank, MAX_RANK));
    Shape given = {.rank = (int)args->repeats.length};
    const int added = given.rank - view.shape.rank;
    for (int axis = 0; axis < given.rank; axis++)
        given.dims[axis] = axis < added ? 1 : view.shape.dims[axis - added];
    Shape shape = given;
    for (int axis = 0; axis < shape.rank; axis++) {
        TRY(check_range("A value of repeats", args->repeats.values[axis], 0, INT64_MAX));
        TRY(grow_axis(&shape, axis, args->repeats.values[axis]));
    }
    TRY(plan_output(plan, args->out, &shape, view.dtype));
    if (shape_count(&shape) == 0)
        return ACLNN_SUCCESS;
    for (int axis = shape.rank - 1; axis >= 0; axis--)
        if (args->repeats.values[axis] > 1)
            TRY(repeat_blocks(plan, &view, reduced_count(&given, AXIS(axis) - 1),
                              args->repeats.values[axis]));
    return plan_stepped_copy_in_order(plan, &view, args->out);
}

aclnnStatus plan_repeat_interleave_int_with_dim(Plan *plan,
                                                const RepeatInterleaveIntWithDimArgs *args)
{
    Tensor view = *args->self;
    int axis = 0;
    TRY(check_dim(&view, args->dim, &axis));
    TRY(check_range("repeats", args->repeats, 0, INT64_MAX));
    tensor_ensure_axis(&view);
    Shape shape = view.shape;
    TRY(grow_axis(&shape, axis, args->repeats));
    TRY(check_range("outputSize", args->outputSize, shape.dims[axis], shape.dims[axis]));
    TRY(plan_output(plan, args->out, &shape, view.dtype));
    if (shape_count(&shape) == 0)
        return ACLNN_SUCCESS;
    TRY(repeat_blocks(plan, &view, reduced_count(&view.shape, AXIS(axis + 1) - 1), args->repeats));
    return plan_stepped_copy_in_order(plan, &view, args->out);
}

aclnnStatus plan_repeat_interleave_int(Plan *plan, const RepeatInterleaveIntArgs *args)
{
    Tensor flat = *args->self;
    TRY(plan_flatten_view(plan, &flat));
    return plan_repeat_interleave_int_with_dim(
        plan,
        &(RepeatInterleaveIntWithDimArgs){&flat, args->repeats, 0, args->outputSize, args->out});
}

static void list_positions(const Job *job)
{
    const Tensor *repeats = &job->operands[0];
    int64_t *positions = (int64_t *)job->operands[1].data;
    const int64_t size = tensor_count(&job->operands[1]);
    int64_t total = 0;
    for (int64_t at = 0; at < repeats->shape.dims[0]; at++) {
        const int64_t times = ((const int64_t *)repeats->data)[at * repeats->strides[0]];
        if (times < 0 || times > size - total) {
            job->fault->rule = RULE_REPEATS_TOTAL;
            text_add(&job->fault->message,
                     "Element %" PRId64 " of repeats is %" PRId64 ", expected 0 to the %" PRId64
                     " that outputSize has left.",
                     at, times, size - total);
            return;
        }
        for (int64_t i = 0; i < times; i++)
            positions[total++] = at;
    }
    if (total != size) {
        job->fault->rule = RULE_REPEATS_TOTAL;
        text_add(&job->fault->message,
                 "repeats adds up to %" PRId64 ", and outputSize is %" PRId64 ".", total, size);
    }
}

/* Lists each of `extent` positions as often as `repeats` says, which may have one count for all. */
static aclnnStatus plan_repeated_positions(Plan *plan, const Tensor *repeats, int64_t extent,
                                           int64_t size, Tensor *positions)
{
    const Shape each = {1, {extent}};
    Tensor counts;
    TRY(check_rank(repeats, 0, 1));
    if (tensor_count(repeats) != 1)
        TRY(check_same_shape(repeats, &each));
    TRY(check_range("outputSize", size, 0, extent > 0 ? MAX_ELEMENTS : 0));
    TRY(plan_dense(plan, repeats, ACL_INT64, &counts));
    tensor_broadcast(&counts, &each);
    TRY(plan_scratch(plan, &(Shape){1, {size}}, ACL_INT64, positions));
    return plan_step(plan, &(StepSpec){list_positions, USES(READS(&counts), WRITES(positions))});
}

aclnnStatus plan_repeat_interleave_tensor(Plan *plan, const RepeatInterleaveTensorArgs *args)
{
    Tensor positions;
    TRY(check_rank(args->repeats, 1, 1));
    TRY(plan_repeated_positions(plan, args->repeats, tensor_count(args->repeats), args->outputSize,
                                &positions));
    TRY(plan_output(plan, args->out, &positions.shape, ACL_INT64));
    return plan_copy(plan, &positions, args->out);
}

aclnnStatus plan_repeat_interleave_with_dim(Plan *plan, const RepeatInterleaveWithDimArgs *args)
{
    int axis = 0;
    Tensor positions;
    Picks picks;
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(plan_repeated_positions(plan, args->repeats, reduced_count(&args->self->shape, AXIS(axis)),
                                args->outputSize, &positions));
    TRY(pick_slices(args->self, AXIS(axis), &positions, &picks));
    TRY(plan_output(plan, args->out, &picks.shape, args->self->dtype));
    return plan_picked(plan, args->self, &picks, args->out);
}

aclnnStatus plan_repeat_interleave(Plan *plan, const RepeatInterleaveArgs *args)
{
    Tensor flat = *args->self;
    TRY(plan_flatten_view(plan, &flat));
    return plan_repeat_interleave_with_dim(
        plan, &(RepeatInterleaveWithDimArgs){&flat, args->repeats, 0, args->outputSize, args->out});
}
