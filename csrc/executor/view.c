#include "executor/view.h"

static int64_t declared_storage(const Tensor *tensor, const TensorDescriptor *descriptor)
{
    if (!descriptor->declares_storage)
        return STORAGE_UNDECLARED;
    int64_t bytes = dtype_size(tensor->dtype);
    for (int axis = 0; axis < descriptor->storage_rank; axis++)
        if (__builtin_mul_overflow(bytes, max_i64(descriptor->storage_dims[axis], 0), &bytes))
            return STORAGE_UNDECLARED;
    return tensor->is_int4 ? bytes - bytes / 2 : bytes;
}

static uint64_t mix(uint64_t hash, int64_t count, int64_t stride)
{
    const uint64_t mixer = UINT64_C(0x9e3779b97f4a7c15);
    return ((hash + (uint64_t)count) * mixer + (uint64_t)stride) * mixer;
}

/* Axes that continue each other count as one, so that a reshaped view has the same hash. The last
 * two arguments are an innermost axis to start from. */
static uint64_t hash_axes(const Tensor *tensor, int64_t step, int64_t count)
{
    uint64_t hash = 0;
    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        const int64_t stride = tensor->strides[axis] * dtype_size(tensor->dtype);
        if (tensor->shape.dims[axis] == 1)
            continue;
        if (stride != step * count) {
            hash = mix(hash, count, stride);
            step = stride;
            count = 1;
        }
        count *= tensor->shape.dims[axis];
    }
    return hash + (uint64_t)count;
}

void view_describe(View *view, const Tensor *tensor, const TensorDescriptor *descriptor)
{
    view->name = tensor->name;
    view->bytes.begin = view->bytes.end = 0;
    int64_t count = 1;
    bool is_dense = true;
    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        is_dense &= tensor->strides[axis] == count || tensor->shape.dims[axis] == 1;
        count *= tensor->shape.dims[axis];
    }
    if (descriptor->is_open || count == 0)
        return;
    const int size = dtype_size(tensor->dtype);
    view->storage = declared_storage(tensor, descriptor);
    if (is_dense) { /* the same as below, sooner */
        footprint_of_range(&view->bytes, (const void *)tensor->offset, (size_t)(count * size));
        view->repeats = false;
        view->layout = (uint64_t)(count * size);
        view->grid = count > 1 ? mix(0, 1, size) + (uint64_t)count : 1;
        return;
    }
    view->repeats =
        footprint_of_view(&view->bytes, (uintptr_t)tensor->offset, size, tensor->shape.rank,
                          tensor->shape.dims, tensor->strides) == OVERLAP_YES;
    view->layout = hash_axes(tensor, 1, size); /* the bytes of an element are an axis */
    view->grid = hash_axes(tensor, 0, 1);
}
