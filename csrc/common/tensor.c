#include "common/tensor.h"

bool shapes_equal(const Shape *a, const Shape *b)
{
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++)
        equal = a->dims[axis] == b->dims[axis];
    return equal;
}

bool tensors_coincide(const Tensor *a, const Tensor *b)
{
    bool same = a->buffer == b->buffer && a->data == b->data && a->offset == b->offset &&
                a->dtype == b->dtype && shapes_equal(&a->shape, &b->shape);
    for (int axis = 0; same && axis < a->shape.rank; axis++)
        same = a->shape.dims[axis] == 1 || a->strides[axis] == b->strides[axis];
    return same;
}

void tensor_make_dense(Tensor *tensor)
{
    int64_t stride = 1;
    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        tensor->strides[axis] = stride;
        stride *= max_i64(tensor->shape.dims[axis], 1);
    }
}

bool tensor_is_dense(const Tensor *tensor)
{
    int64_t stride = 1;
    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        if (tensor->shape.dims[axis] != 1 && tensor->strides[axis] != stride)
            return false;
        stride *= tensor->shape.dims[axis];
    }
    return true;
}

void tensor_broadcast(Tensor *tensor, const Shape *shape)
{
    const int added = shape->rank - tensor->shape.rank;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        const bool kept = axis >= added && tensor->shape.dims[axis - added] != 1;
        tensor->strides[axis] = kept ? tensor->strides[axis - added] : 0;
    }
    tensor->shape = *shape;
}

void tensor_move_axis(Tensor *tensor, int from, int to)
{
    const int64_t extent = tensor->shape.dims[from];
    const int64_t stride = tensor->strides[from];
    const int step = from < to ? 1 : -1;
    for (int axis = from; axis != to; axis += step) {
        tensor->shape.dims[axis] = tensor->shape.dims[axis + step];
        tensor->strides[axis] = tensor->strides[axis + step];
    }
    tensor->shape.dims[to] = extent;
    tensor->strides[to] = stride;
}

void tensor_keep_axes(Tensor *tensor, int first, int end)
{
    tensor->shape.rank = end - first;
    for (int axis = first; axis < end; axis++) {
        tensor->shape.dims[axis - first] = tensor->shape.dims[axis];
        tensor->strides[axis - first] = tensor->strides[axis];
    }
}

void tensor_ensure_axis(Tensor *tensor)
{
    if (tensor->shape.rank == 0)
        tensor_broadcast(tensor, &(Shape){1, {1}});
}

void tensor_slice(Tensor *tensor, int axis, int64_t first, int64_t length, int64_t step)
{
    const int64_t skipped =
        length > 0 ? first * tensor->strides[axis] * dtype_size(tensor->dtype) : 0;
    tensor->offset += skipped;
    if (tensor->data)
        tensor->data += skipped;
    tensor->shape.dims[axis] = length;
    tensor->strides[axis] *= length > 1 ? step : 0;
}

/* From the last axis on, each new axis takes its share of a run of old ones that are merged. */
bool tensor_reshape(Tensor *tensor, const Shape *shape)
{
    Tensor view = *tensor;
    view.shape = *shape;
    tensor_make_dense(&view);
    int old = tensor->shape.rank;
    int64_t left = 1;
    int64_t stride = 0;
    for (int axis = shape->rank - 1; axis >= 0 && tensor_count(tensor) > 0; axis--) {
        while (left % shape->dims[axis] != 0) {
            old--;
            if (left == 1)
                stride = tensor->strides[old];
            else if (tensor->shape.dims[old] != 1 && tensor->strides[old] != stride * left)
                return false;
            left *= tensor->shape.dims[old];
        }
        view.strides[axis] = shape->dims[axis] > 1 ? stride : 0;
        stride *= shape->dims[axis];
        left /= shape->dims[axis];
    }
    *tensor = view;
    return true;
}
