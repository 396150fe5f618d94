#include "plan/window.h"

#include "plan/attributes.h"
#include "plan/documented.h"

Window window_over(const Shape *shape, int rank)
{
    Window window;
    for (int back = 1; back <= WINDOW_RANK; back++) {
        const int64_t extent = back <= rank ? shape->dims[shape->rank - back] : 1;
        window.axes[WINDOW_RANK - back] = (WindowAxis){extent, extent, 1, 1, 1, 0};
    }
    return window;
}

aclnnStatus check_window(WindowArrays arrays, int rank, Window *window)
{
    int64_t sizes[WINDOW_RANK];
    int64_t strides[WINDOW_RANK];
    int64_t paddings[WINDOW_RANK];
    int64_t dilations[WINDOW_RANK];
    TRY(check_int_array("The kernel size", arrays.size, rank, 1, sizes));
    TRY(check_int_array("stride", arrays.stride, rank, 1, strides));
    TRY(check_int_array("padding", arrays.padding, rank, 0, paddings));
    TRY(check_int_array("dilation", arrays.dilation, rank, 1, dilations));
    Shape kernel = {.rank = rank};
    for (int i = 0; i < rank; i++) {
        WindowAxis *axis = &window->axes[WINDOW_RANK - rank + i];
        *axis = (WindowAxis){axis->input, axis->output, sizes[i],
                             strides[i],  dilations[i], paddings[i]};
        kernel.dims[i] = sizes[i];
    }
    return check_size("The kernel", &kernel);
}

aclnnStatus check_window_fits(Window *window, bool rounds_up)
{
    for (WindowAxis *axis = window->axes; axis < window->axes + WINDOW_RANK; axis++) {
        const int64_t span = axis->dilation * (axis->size - 1) + 1;
        const int64_t slack =
            axis->input + 2 * axis->padding - span + (rounds_up ? axis->stride - 1 : 0);
        if (slack < 0)
            return shim_fail(RULE_WINDOW_SIZE,
                             "A window of span %" PRId64 " does not fit an axis of extent %" PRId64
                             " with padding %" PRId64 ".",
                             span, axis->input, axis->padding);
        axis->output = slack / axis->stride + 1;
        if (rounds_up && (axis->output - 1) * axis->stride >= axis->input + axis->padding)
            axis->output--; /* it would start past the input */
    }
    return ACLNN_SUCCESS;
}

Shape shape_of_inputs(const Window *window, Shape shape, int rank)
{
    for (int back = 1; back <= rank; back++)
        shape.dims[shape.rank - back] = window->axes[WINDOW_RANK - back].input;
    return shape;
}

Shape shape_of_outputs(const Window *window, Shape shape, int rank)
{
    for (int back = 1; back <= rank; back++)
        shape.dims[shape.rank - back] = window->axes[WINDOW_RANK - back].output;
    return shape;
}

aclnnStatus check_four_paddings(const char *name, IntArray *padding)
{
    if (padding->length != 4)
        return ACLNN_SUCCESS;
    for (int i = 1; i < 4; i++)
        if (padding->values[i] != padding->values[0])
            return NOT_BUILT("four different paddings, and %s is %s.", name,
                             list_text(padding->values, 4).chars);
    padding->length = 1;
    return ACLNN_SUCCESS;
}

aclnnStatus check_channels_first(const Tensor *tensor, bool needs_tag)
{
    const aclFormat format = tensor->format;
    if (format == ACL_FORMAT_NHWC || format == ACL_FORMAT_NDHWC || format == ACL_FORMAT_HWCN)
        return NOT_BUILT("NHWC, NDHWC or HWCN, and %s has format %d. "
                         "Describe that memory with channels first, and strides.",
                         tensor->name, (int)format);
    if (needs_tag && tensor->shape.rank == 4 && format == ACL_FORMAT_ND)
        return shim_observed(
            shim_fail(RULE_FORMAT_TAG, "%s has format ND, expected NCHW.", tensor->name),
            "a public report on Convolution and the average pools");
    return ACLNN_SUCCESS;
}
