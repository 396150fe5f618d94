/* Operators that are a chain of views, and one copy. */
#include "plan/attributes.h"
#include "plan/reduce.h"
#include "plan/views.h"
#include "plans/shape.h"

/* The axes before `axis`, the chunks, and the elements of each. */
static Shape chunked_shape(const Tensor *tensor, int axis, int64_t chunks)
{
    Shape shape = tensor->shape;
    shape.dims[axis + 1] = ceil_div(shape.dims[axis], chunks) *
                           reduced_count(&tensor->shape, ALL_AXES & -AXIS(axis + 1));
    shape.dims[axis] = chunks;
    shape.rank = axis + 2;
    return shape;
}

static aclnnStatus plan_chunks(Plan *plan, const Tensor *tensor, int axis, const Tensor *to)
{
    const uint64_t scratch_mark = plan_scratch_mark(plan);
    const int64_t extent = tensor->shape.dims[axis];
    Shape shape = tensor->shape;
    Tensor padded = *tensor;
    shape.dims[axis] = ceil_div(extent, to->shape.dims[axis]) * to->shape.dims[axis];
    if (shape.dims[axis] > extent) {
        TRY(plan_scratch(plan, &shape, tensor->dtype, &padded));
        Tensor front = padded;
        tensor_slice(&front, axis, 0, extent, 1);
        TRY(plan_fill(plan, 0, &padded));
        TRY(plan_copy(plan, tensor, &front));
    }
    TRY(plan_reshape(plan, &padded, &to->shape));
    TRY(plan_copy(plan, &padded, to));
    plan_scratch_release(plan, scratch_mark);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_chunk_cat(Plan *plan, const ChunkCatArgs *args)
{
    const Tensor *tensors = args->tensors.members;
    int axis = 0;
    TRY(check_list_length("tensors", args->tensors.length, max_i64(args->tensors.length, 1)));
    TRY(check_range("numChunks", args->numChunks, 1, MAX_EXTENT));
    TRY(check_rank(tensors, 1, MAX_RANK));
    TRY(check_dim(tensors, args->dim, &axis));
    TRY(check_range("dim", axis, 0, MAX_RANK - 2));
    Shape shape = chunked_shape(tensors, axis, args->numChunks);
    for (int64_t i = 1; i < args->tensors.length; i++) {
        TRY(check_same_dtype(&tensors[i], tensors));
        TRY(args->dim < 0 ? check_rank(&tensors[i], tensors->shape.rank, tensors->shape.rank)
                          : check_rank(&tensors[i], axis + 1, MAX_RANK));
        Shape expected = tensors[i].shape;
        memcpy(expected.dims, shape.dims, (size_t)axis * sizeof *shape.dims);
        TRY(check_same_shape(&tensors[i], &expected));
        shape.dims[axis + 1] += chunked_shape(&tensors[i], axis, args->numChunks).dims[axis + 1];
        TRY(check_size("The result", &shape));
    }
    TRY(plan_output(plan, args->out, &shape, tensors->dtype));
    for (int64_t i = 0, first = 0; i < args->tensors.length; i++) {
        const int64_t width = chunked_shape(&tensors[i], axis, args->numChunks).dims[axis + 1];
        Tensor part = *args->out;
        tensor_slice(&part, axis + 1, first, width, 1);
        TRY(plan_chunks(plan, &tensors[i], axis, &part));
        first += width;
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus permute_view(Tensor *view, IntArray order)
{
    const Tensor original = *view;
    AxisSet axes = 0;
    TRY(check_array_length("perm", order.length, view->shape.rank, view->shape.rank));
    TRY(check_axes(view, order, &axes));
    for (int at = 0; at < view->shape.rank; at++) {
        int axis = 0;
        TRY(check_dim(view, order.values[at], &axis));
        view->shape.dims[at] = original.shape.dims[axis];
        view->strides[at] = original.strides[axis];
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_confusion_transpose(Plan *plan, const ConfusionTransposeArgs *args)
{
    Tensor view = *args->x;
    TRY(check_array_length("shape", args->shape.length, 0, MAX_RANK));
    Shape shape = {.rank = (int)args->shape.length};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = args->shape.values[axis];
    TRY(check_size("shape", &shape));
    if (shape_count(&shape) != tensor_count(&view))
        return shim_fail(RULE_SHAPE_MISMATCH, "shape is %s, and x of %s has not as many elements.",
                         shape_text(&shape).chars, shape_text(&view.shape).chars);
    if (!args->transposeFirst)
        TRY(plan_reshape(plan, &view, &shape));
    TRY(permute_view(&view, args->perm));
    TRY(plan_output(plan, args->out, args->transposeFirst ? &shape : &view.shape, view.dtype));
    return plan_copy_in_order(plan, &view, args->out);
}

static bool has_bit(int64_t mask, int64_t entry)
{
    return (uint64_t)mask >> entry & 1U;
}

/* A bound of a Python slice, as a position from -1 to the extent. */
static int64_t clamp_bound(int64_t bound, int64_t extent, int64_t step)
{
    const int64_t position = bound < 0 ? bound + extent : bound;
    return step > 0 ? min_i64(max_i64(position, 0), extent)
                    : min_i64(max_i64(position, -1), extent - 1);
}

static aclnnStatus slice_axis(const StridedSliceArgs *args, int64_t entry, int axis, Tensor *view)
{
    const int64_t extent = view->shape.dims[axis];
    const int64_t begin = args->begin.values[entry];
    if (args->strides.values[entry] == 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "Value %" PRId64 " of strides is 0.", entry);
    if (has_bit(args->shrinkAxisMask, entry)) {
        TRY(check_range("A value of begin", begin, -extent, extent - 1));
        tensor_slice(view, axis, begin < 0 ? begin + extent : begin, 1, 1);
        return ACLNN_SUCCESS;
    }
    const int64_t step = min_i64(max_i64(args->strides.values[entry], -extent - 1), extent + 1);
    const int64_t ahead = step > 0 ? INT64_MAX : INT64_MIN;
    const int64_t first =
        clamp_bound(has_bit(args->beginMask, entry) ? ~ahead : begin, extent, step);
    const int64_t end =
        clamp_bound(has_bit(args->endMask, entry) ? ahead : args->end.values[entry], extent, step);
    const int64_t length = step > 0 ? ceil_div(max_i64(end - first, 0), step)
                                    : ceil_div(max_i64(first - end, 0), -step);
    tensor_slice(view, axis, length > 0 ? first : 0, length, length > 1 ? step : 1);
    return ACLNN_SUCCESS;
}

static aclnnStatus append_axis(Shape *shape, int64_t extent)
{
    if (shape->rank == MAX_RANK)
        return shim_fail(RULE_RANK_LIMIT, "The slice has more than %d dimensions.", MAX_RANK);
    shape->dims[shape->rank++] = extent;
    return ACLNN_SUCCESS;
}

/* Finds how many axes no entry names. */
static aclnnStatus check_entries(const StridedSliceArgs *args, int *unnamed)
{
    const int64_t count = args->begin.length;
    int ellipses = 0;
    TRY(check_array_length("begin", count, 0, 2 * MAX_RANK + 1));
    TRY(check_array_length("end", args->end.length, count, count));
    TRY(check_array_length("strides", args->strides.length, count, count));
    *unnamed = args->self->shape.rank;
    for (int64_t entry = 0; entry < count; entry++) {
        ellipses += has_bit(args->ellipsisMask, entry);
        *unnamed -= !has_bit(args->ellipsisMask | args->newAxisMask, entry);
    }
    TRY(check_range("The number of ellipses", ellipses, 0, 1));
    if (*unnamed < 0)
        return shim_fail(RULE_ARRAY_LENGTH, "begin names more axes than the %d of self.",
                         args->self->shape.rank);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_strided_slice(Plan *plan, const StridedSliceArgs *args)
{
    Tensor view = *args->self;
    Shape shape = {0};
    int unnamed = 0;
    int axis = 0;
    TRY(check_entries(args, &unnamed));
    for (int64_t entry = 0; entry <= args->begin.length; entry++) {
        if (entry == args->begin.length || has_bit(args->ellipsisMask, entry)) {
            for (; unnamed > 0; unnamed--)
                TRY(append_axis(&shape, view.shape.dims[axis++]));
        } else if (has_bit(args->newAxisMask, entry)) {
            TRY(append_axis(&shape, 1));
        } else {
            TRY(slice_axis(args, entry, axis++, &view));
            if (!has_bit(args->shrinkAxisMask, entry))
                TRY(append_axis(&shape, view.shape.dims[axis - 1]));
        }
    }
    (void)tensor_reshape(&view, &shape);
    return plan_view_output(plan, &view, args->out);
}

aclnnStatus plan_assign_slice(Plan *plan, const AssignSliceArgs *args)
{
    const StridedSliceArgs slices = {args->varRef, args->begin, args->end,
                                     .strides = args->strides};
    const int64_t count = args->begin.length;
    Tensor view = *args->varRef;
    AxisSet axes = 0;
    int unnamed = 0;
    TRY(check_same_dtype(args->inputValue, &view));
    TRY(check_entries(&slices, &unnamed));
    if (args->axes.length > 0) {
        TRY(check_array_length("axes", args->axes.length, count, count));
        TRY(check_axes(&view, args->axes, &axes));
    }
    for (int64_t entry = 0; entry < count; entry++) {
        int axis = 0;
        TRY(check_dim(&view, args->axes.length > 0 ? args->axes.values[entry] : entry, &axis));
        TRY(slice_axis(&slices, entry, axis, &view));
    }
    TRY(check_same_shape(args->inputValue, &view.shape));
    return plan_copy(plan, args->inputValue, &view);
}
