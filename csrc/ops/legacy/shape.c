/* The legacy types that copy a view. */
#include "ops/legacy/shape.h"

#include "legacy_types.h"
#include "ops/legacy/type.h"
#include "plan/attributes.h"
#include "plan/views.h"

aclnnStatus read_shape(const char *name, IntArray extents, Shape *shape)
{
    TRY(check_array_length(name, extents.length, 0, MAX_RANK));
    *shape = (Shape){.rank = (int)extents.length};
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = extents.values[axis];
    return check_size(name, shape);
}

aclnnStatus plan_legacy_identity(Plan *plan, const LegacyIdentityArgs *args)
{
    return plan_view_output(plan, args->x, args->y);
}

aclnnStatus plan_legacy_broadcast(Plan *plan, const LegacyBroadcastArgs *args)
{
    Tensor target = {.name = "dims"};
    TRY(read_shape("dims", args->dims, &target.shape));
    Tensor x = *args->x;
    if (tensor_count(&x) == 1)
        x.shape.rank = 0;
    TRY(check_broadcast_to(&x, &target));
    TRY(plan_output(plan, args->y, &target.shape, x.dtype));
    return plan_copy(plan, &x, args->y);
}

aclnnStatus plan_legacy_ones_like(Plan *plan, const LegacyOnesLikeArgs *args)
{
    TRY(plan_output(plan, args->y, &args->x->shape, args->x->dtype));
    return plan_fill(plan, 1, args->y);
}

aclnnStatus plan_legacy_zeros_like(Plan *plan, const LegacyZerosLikeArgs *args)
{
    TRY(plan_output(plan, args->y, &args->x->shape, args->x->dtype));
    return plan_fill(plan, 0, args->y);
}

aclnnStatus plan_legacy_slice(Plan *plan, const LegacySliceArgs *args)
{
    Tensor view = *args->x;
    TRY(check_array_length("offsets", args->offsets.length, view.shape.rank, view.shape.rank));
    TRY(check_array_length("size", args->size.length, view.shape.rank, view.shape.rank));
    for (int axis = 0; axis < view.shape.rank; axis++) {
        const int64_t first = args->offsets.values[axis];
        const int64_t length = args->size.values[axis];
        TRY(check_range("offsets", first, 0, view.shape.dims[axis]));
        const int64_t rest = view.shape.dims[axis] - first;
        TRY(check_range("size", length, -1, rest));
        tensor_slice(&view, axis, first, length < 0 ? rest : length, 1);
    }
    return plan_view_output(plan, &view, args->y);
}

/* As in Python, a bound counts from the end and is clamped. */
static int64_t slice_bound(int64_t bound, int64_t extent, int64_t step)
{
    const int64_t lowest = step < 0 ? -1 : 0;
    return max_i64(lowest, min_i64(bound < 0 ? bound + extent : bound, extent + lowest));
}

aclnnStatus plan_legacy_strided_slice(Plan *plan, const LegacyStridedSliceArgs *args)
{
    Tensor view = *args->x;
    const int64_t count = args->begin.length;
    TRY(check_array_length("begin", count, 0, view.shape.rank));
    TRY(check_array_length("end", args->end.length, count, count));
    TRY(check_array_length("strides", args->strides.length, count, count));
    for (int axis = 0; axis < count; axis++) {
        const int64_t extent = view.shape.dims[axis];
        const int64_t step = args->strides.values[axis];
        TRY(step < 0 ? check_range("strides", step, -MAX_EXTENT, -1)
                     : check_range("strides", step, 1, MAX_EXTENT));
        const int64_t far = step < 0 ? -INT64_MAX : INT64_MAX;
        const int64_t begin = slice_bound(
            args->begin_mask >> axis & 1 ? -far : args->begin.values[axis], extent, step);
        const int64_t end =
            slice_bound(args->end_mask >> axis & 1 ? far : args->end.values[axis], extent, step);
        const int64_t span = max_i64(step < 0 ? begin - end : end - begin, 0);
        tensor_slice(&view, axis, begin, ceil_div(span, imaxabs(step)), step);
    }
    return plan_view_output(plan, &view, args->y);
}

/* A view of the elements of a dense tensor, which it must not leave. */
static aclnnStatus strided_view(const Tensor *base, IntArray size, IntArray stride, int64_t offset,
                                Tensor *view)
{
    const int64_t count = tensor_count(base);
    *view = *base;
    TRY(read_shape("size", size, &view->shape));
    TRY(check_array_length("stride", stride.length, size.length, size.length));
    if (tensor_count(view) == 0) {
        tensor_make_dense(view);
        return ACLNN_SUCCESS;
    }
    bool fits = offset >= 0 && offset < count;
    int64_t room = fits ? count - 1 - offset : 0;
    for (int axis = 0; fits && axis < view->shape.rank; axis++) {
        const int64_t steps = view->shape.dims[axis] - 1;
        view->strides[axis] = steps > 0 ? stride.values[axis] : 0;
        fits = view->strides[axis] >= 0 && view->strides[axis] <= room / max_i64(steps, 1);
        room -= fits ? view->strides[axis] * steps : 0;
    }
    if (!fits)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "Size %s, stride %s and offset %" PRId64 " leave the %" PRId64
                         " elements of %s.",
                         shape_text(&view->shape).chars,
                         list_text(stride.values, stride.length).chars, offset, count, base->name);
    view->offset += offset * dtype_size(base->dtype);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_legacy_as_strided(Plan *plan, const LegacyAsStridedArgs *args)
{
    Tensor view;
    TRY(strided_view(args->x, args->size, args->stride, args->storage_offset, &view));
    return plan_view_output(plan, &view, args->y);
}

aclnnStatus plan_legacy_view_copy(Plan *plan, const LegacyViewCopyArgs *args)
{
    Tensor from;
    Tensor to;
    TRY(strided_view(args->src, args->src_size, args->src_stride, args->src_storage_offset, &from));
    TRY(strided_view(args->dst, args->dst_size, args->dst_stride, args->dst_storage_offset, &to));
    TRY(check_same_dtype(&from, &to));
    if (tensor_count(&from) != tensor_count(&to))
        return check_same_shape(&from, &to.shape);
    to = tensor_as_output(&to);
    return plan_copy_in_order(plan, &from, &to);
}

aclnnStatus plan_legacy_pad(Plan *plan, const LegacyPadArgs *args)
{
    const int64_t count = 2 * (int64_t)args->x->shape.rank;
    int64_t last_first[2 * MAX_RANK];
    Tensor zero;
    TRY(check_array_length("paddings", args->paddings.length, count, count));
    for (int64_t i = 0; i < count; i++)
        last_first[i] = args->paddings.values[(count - 1 - i) ^ 1];
    TRY(plan_scalar(plan, "value", ACL_INT64, &(int64_t){0}, &zero));
    return CALL(plan, "ConstantPadNd", TENSOR(args->x), INTS(last_first, count),
                TENSOR(args->value ? args->value : &zero), TENSOR(args->y));
}
