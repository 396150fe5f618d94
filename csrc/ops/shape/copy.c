/* Operators that copy a view of their input. */
#include "ops/shape/stepping.h"
#include "plan/attributes.h"
#include "plan/reduce.h"
#include "plan/views.h"
#include "plans/shape.h"

static aclnnStatus plan_stepped_output(Plan *plan, const Tensor *view, Tensor *out)
{
    TRY(plan_output(plan, out, &view->shape, view->dtype));
    return plan_stepped_copy(plan, view, out);
}

aclnnStatus plan_inplace_copy(Plan *plan, const InplaceCopyArgs *args)
{
    TRY(check_broadcast_to(args->src, args->selfRef));
    return plan_stepped_copy(plan, args->src, args->selfRef);
}

aclnnStatus plan_inplace_fill_scalar(Plan *plan, const InplaceFillScalarArgs *args)
{
    Tensor value;
    TRY(scalar_view(args->value, &value));
    TRY(check_not_complex(&value, args->selfRef->dtype));
    return plan_stepped_copy(plan, &value, args->selfRef);
}

aclnnStatus plan_expand(Plan *plan, const ExpandArgs *args)
{
    Tensor view = *args->self;
    TRY(check_array_length("size", args->size.length, view.shape.rank, MAX_RANK));
    Tensor target = {.name = "size", .shape.rank = (int)args->size.length};
    const int added = target.shape.rank - view.shape.rank;
    for (int axis = 0; axis < target.shape.rank; axis++) {
        const bool is_kept = args->size.values[axis] == -1 && axis >= added;
        target.shape.dims[axis] = is_kept ? view.shape.dims[axis - added] : args->size.values[axis];
    }
    TRY(check_size("The result", &target.shape));
    TRY(check_broadcast_to(&view, &target));
    tensor_broadcast(&view, &target.shape);
    return plan_stepped_output(plan, &view, args->out);
}

aclnnStatus plan_permute(Plan *plan, const PermuteArgs *args)
{
    const Tensor *self = args->self;
    AxisSet named = 0;
    TRY(check_array_length("dims", args->dims.length, self->shape.rank, self->shape.rank));
    TRY(check_axes(self, args->dims, &named));
    Tensor view = *self;
    for (int to = 0, from = 0; to < view.shape.rank; to++) {
        TRY(check_dim(self, args->dims.values[to], &from));
        view.shape.dims[to] = self->shape.dims[from];
        view.strides[to] = self->strides[from];
    }
    return plan_stepped_output(plan, &view, args->out);
}

aclnnStatus plan_flip(Plan *plan, const FlipArgs *args)
{
    Tensor view = *args->self;
    AxisSet flipped = 0;
    if (args->dims.length > 0)
        TRY(check_axes(&view, args->dims, &flipped));
    for (int axis = 0; axis < view.shape.rank; axis++)
        if (flipped & AXIS(axis))
            tensor_slice(&view, axis, view.shape.dims[axis] - 1, view.shape.dims[axis], -1);
    return plan_stepped_output(plan, &view, args->out);
}

aclnnStatus plan_flatten(Plan *plan, const FlattenArgs *args)
{
    const Shape *shape = &args->self->shape;
    if (args->axis < -shape->rank || args->axis > shape->rank)
        return shim_fail(RULE_DIM_RANGE, "axis is %" PRId64 ", expected %d to %d.", args->axis,
                         -shape->rank, shape->rank);
    const AxisSet leading = AXIS(args->axis < 0 ? args->axis + shape->rank : args->axis) - 1;
    const Shape matrix = {2, {reduced_count(shape, leading), reduced_count(shape, ~leading)}};
    TRY(plan_output(plan, args->out, &matrix, args->self->dtype));
    return plan_copy_in_order(plan, args->self, args->out);
}

static int64_t held_bound(int64_t bound, int64_t extent)
{
    return bound < 0 ? max_i64(bound + extent, 0) : min_i64(bound, extent);
}

aclnnStatus plan_slice_v2(Plan *plan, const SliceV2Args *args)
{
    Tensor view = *args->self;
    const int64_t count = args->axes.length;
    AxisSet named = 0;
    TRY(check_rank(&view, 1, MAX_RANK));
    TRY(check_array_length("starts", args->starts.length, count, count));
    TRY(check_array_length("ends", args->ends.length, count, count));
    TRY(check_array_length("steps", args->steps.length, count, count));
    TRY(check_axes(&view, args->axes, &named));
    for (int i = 0, axis = 0; i < count; i++) {
        const int64_t step = args->steps.values[i];
        TRY(check_dim(&view, args->axes.values[i], &axis));
        TRY(check_range("A step", step, 1, INT64_MAX));
        const int64_t first = held_bound(args->starts.values[i], view.shape.dims[axis]);
        const int64_t end = held_bound(args->ends.values[i], view.shape.dims[axis]);
        tensor_slice(&view, axis, first, end > first ? (end - first - 1) / step + 1 : 0, step);
    }
    return plan_stepped_output(plan, &view, args->out);
}

aclnnStatus plan_channel_shuffle(Plan *plan, const ChannelShuffleArgs *args)
{
    Tensor view = *args->self;
    TRY(check_rank(&view, 3, MAX_RANK));
    TRY(check_range("groups", args->groups, 1, MAX_ELEMENTS));
    const int64_t channels = view.shape.dims[1];
    if (channels % args->groups != 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "groups is %" PRId64 ", which does not divide the %" PRId64 " channels.",
                         args->groups, channels);
    TRY(plan_output(plan, args->out, &view.shape, view.dtype));
    if (tensor_count(&view) == 0)
        return ACLNN_SUCCESS;
    const int64_t plane = reduced_count(&view.shape, ~(AXIS(0) | AXIS(1)));
    TRY(plan_reshape(
        plan, &view,
        &(Shape){4, {view.shape.dims[0], args->groups, channels / args->groups, plane}}));
    tensor_move_axis(&view, 1, 2);
    return plan_copy_in_order(plan, &view, args->out);
}

/* Each shifted axis cuts the work in two. */
static aclnnStatus plan_shifted(Plan *plan, Tensor from, Tensor to, const int64_t *shifts)
{
    int axes[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < from.shape.rank; axis++)
        if (shifts[axis] != 0)
            axes[count++] = axis;
    for (unsigned piece = 0; piece < 1U << count; piece++) {
        Tensor source = from;
        Tensor target = to;
        for (int i = 0; i < count; i++) {
            const int64_t shift = shifts[axes[i]];
            const int64_t rest = from.shape.dims[axes[i]] - shift;
            const bool wraps = piece >> i & 1U;
            tensor_slice(&source, axes[i], wraps ? rest : 0, wraps ? shift : rest, 1);
            tensor_slice(&target, axes[i], wraps ? 0 : shift, wraps ? shift : rest, 1);
        }
        TRY(plan_copy(plan, &source, &target));
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_roll(Plan *plan, const RollArgs *args)
{
    const bool is_flat = args->dims.length == 0;
    const int64_t count = is_flat ? 1 : args->dims.length;
    TRY(check_array_length("shifts", args->shifts.length, count, count));
    TRY(check_rank(args->x, !is_flat, MAX_RANK));
    int64_t shifts[MAX_RANK] = {0};
    for (int64_t i = 0; i < count; i++) {
        int axis = 0;
        if (!is_flat)
            TRY(check_dim(args->x, args->dims.values[i], &axis));
        const int64_t extent =
            max_i64(reduced_count(&args->x->shape, is_flat ? ALL_AXES : AXIS(axis)), 1);
        shifts[axis] = (shifts[axis] + args->shifts.values[i] % extent + extent) % extent;
    }
    TRY(plan_output(plan, args->out, &args->x->shape, args->x->dtype));
    if (!is_flat)
        return plan_shifted(plan, *args->x, *args->out, shifts);

    Tensor from = *args->x;
    Tensor result;
    TRY(plan_result(plan, args->out, from.dtype, &result));
    Tensor to = result;
    TRY(plan_flatten_view(plan, &from));
    TRY(plan_flatten_view(plan, &to));
    TRY(plan_shifted(plan, from, to, shifts));
    return plan_copy(plan, &result, args->out);
}
