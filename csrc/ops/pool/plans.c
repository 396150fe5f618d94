#include "ops/pool/pooling.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/elementwise.h"
#include "plan/product.h"
#include "plan/reduce.h"
#include "plan/window.h"
#include "plans/pool.h"

static const int64_t ONE = 1;

/* Planes of `rank` axes, with channels and perhaps a batch before them. */
static aclnnStatus check_planes(const Tensor *self, int64_t rank, Window *window)
{
    TRY(check_rank(self, (int)rank + 1, (int)rank + 2));
    TRY(check_channels_first(self, false));
    *window = window_over(&self->shape, (int)rank);
    if (WINDOW_PRODUCT(window, input) == 0)
        return shim_fail(RULE_EMPTY_AXIS, "%s has shape %s, with empty planes.", self->name,
                         shape_text(&self->shape).chars);
    return ACLNN_SUCCESS;
}

/* Gives the pooled shape too. */
static aclnnStatus check_sliding(const Tensor *self, int64_t rank, WindowArrays arrays,
                                 bool rounds_up, Window *window, Shape *shape)
{
    if (arrays.stride.length == 0)
        arrays.stride = arrays.size;
    TRY(check_planes(self, rank, window));
    TRY(check_window(arrays, (int)rank, window));
    for (const WindowAxis *axis = window->axes; axis < window->axes + WINDOW_RANK; axis++)
        if (axis->padding > axis->size / 2)
            return shim_fail(RULE_WINDOW_SIZE,
                             "A padding of %" PRId64 " is over half of the kernel size %" PRId64
                             ".",
                             axis->padding, axis->size);
    TRY(check_window_fits(window, rounds_up));
    *shape = shape_of_outputs(window, self->shape, (int)rank);
    return check_size("The pooled tensor", shape);
}

/* The shape of `self`, with other extents for its planes. */
static aclnnStatus check_output_size(const Tensor *self, int64_t rank, IntArray size, Shape *shape)
{
    *shape = self->shape;
    TRY(check_array_length("outputSize", size.length, rank, rank));
    TRY(check_int_array("outputSize", size, (int)rank, 0, shape->dims + shape->rank - rank));
    return check_size("The output", shape);
}

static void set_outputs(Window *window, const Shape *narrow, int64_t rank)
{
    const Window pooled = window_over(narrow, (int)rank);
    for (int i = 0; i < WINDOW_RANK; i++)
        window->axes[i].output = pooled.axes[i].output;
}

/* The caller chooses INT32 or INT64. */
static aclnnStatus plan_index_output(Plan *plan, Tensor *indices, const Shape *shape,
                                     const Window *window, aclDataType usual)
{
    const aclDataType dtype = dtype_or(indices, usual);
    if (dtype == ACL_INT32 && WINDOW_PRODUCT(window, input) - 1 > INT32_MAX)
        return shim_fail(RULE_SIZE_OVERFLOW, "%s is INT32, and a plane has over 2^31 elements.",
                         indices->name);
    return plan_output(plan, indices, shape, dtype);
}

static aclnnStatus check_gradient(Plan *plan, const Tensor *grad_output, const Shape *shape,
                                  const Tensor *self, Tensor *grad_input)
{
    TRY(check_same_shape(grad_output, shape));
    TRY(check_same_dtype(grad_output, self));
    return plan_output(plan, grad_input, &self->shape, self->dtype);
}

static aclnnStatus check_average(const AvgPoolArgs *args, Pooling *pooling, Shape *shape)
{
    const WindowArrays arrays = {args->kernelSize, args->strides, args->paddings, {&ONE, 1}};
    *pooling = (Pooling){.rank = (int)args->rank,
                         .counts_padding = args->countIncludePad,
                         .divisor = args->divisorOverride};
    TRY(check_cube_math_type(args->cubeMathType, args->self, args->self));
    return check_sliding(args->self, args->rank, arrays, args->ceilMode, &pooling->window, shape);
}

aclnnStatus plan_avg_pool(Plan *plan, const AvgPoolArgs *args)
{
    Pooling pooling;
    Shape shape;
    TRY(check_channels_first(args->self, args->rank == 2));
    TRY(check_average(args, &pooling, &shape));
    TRY(plan_output(plan, args->out, &shape, args->self->dtype));
    return plan_window_means(plan, &pooling, args->self, args->out);
}

aclnnStatus plan_avg_pool_backward(Plan *plan, const AvgPoolBackwardArgs *args)
{
    const AvgPoolArgs forward = {args->self,
                                 args->kernelSize,
                                 args->stride,
                                 args->padding,
                                 args->ceilMode,
                                 args->countIncludePad,
                                 args->divisorOverride,
                                 args->cubeMathType,
                                 NULL,
                                 args->rank};
    Pooling pooling;
    Shape shape;
    TRY(check_average(&forward, &pooling, &shape));
    TRY(check_gradient(plan, args->gradOutput, &shape, args->self, args->gradInput));
    return plan_window_means_backward(plan, &pooling, args->gradOutput, args->gradInput);
}

static aclnnStatus check_adaptive(Plan *plan, const AdaptiveAvgPoolArgs *args, Window *window)
{
    Shape shape;
    TRY(check_planes(args->self, args->rank, window));
    TRY(check_output_size(args->self, args->rank, args->outputSize, &shape));
    set_outputs(window, &shape, args->rank);
    return plan_output(plan, args->out, &shape, args->self->dtype);
}

aclnnStatus plan_adaptive_avg_pool(Plan *plan, const AdaptiveAvgPoolArgs *args)
{
    Pooling pooling = {.rank = (int)args->rank, .is_adaptive = true};
    TRY(check_channels_first(args->self, args->rank == 2));
    TRY(check_adaptive(plan, args, &pooling.window));
    return plan_window_means(plan, &pooling, args->self, args->out);
}

aclnnStatus plan_adaptive_max_pool(Plan *plan, const AdaptiveMaxPoolArgs *args)
{
    const AdaptiveAvgPoolArgs values = {args->self, args->outputSize, args->outputOut, args->rank};
    Pooling pooling = {.rank = (int)args->rank, .is_adaptive = true};
    TRY(check_adaptive(plan, &values, &pooling.window));
    TRY(plan_index_output(plan, args->indicesOut, &args->outputOut->shape, &pooling.window,
                          ACL_INT64));
    return plan_window_maxima(plan, &pooling, args->self, args->outputOut, args->indicesOut);
}

/* The gradient of the output gives its extents. With indices, it is that of a maximum. */
static aclnnStatus plan_adaptive_backward(Plan *plan, const AdaptiveAvgPoolBackwardArgs *args,
                                          const Tensor *indices)
{
    Pooling pooling = {.rank = (int)args->rank, .is_adaptive = true};
    TRY(check_planes(args->self, args->rank, &pooling.window));
    TRY(check_rank(args->gradOutput, args->self->shape.rank, args->self->shape.rank));
    set_outputs(&pooling.window, &args->gradOutput->shape, args->rank);
    const Shape shape = shape_of_outputs(&pooling.window, args->self->shape, (int)args->rank);
    TRY(check_gradient(plan, args->gradOutput, &shape, args->self, args->out));
    if (!indices)
        return plan_window_means_backward(plan, &pooling, args->gradOutput, args->out);
    TRY(check_same_shape(indices, &shape));
    return plan_indexed_move(plan, INDEXED_ADD, &pooling.window, args->gradOutput, indices,
                             args->out);
}

aclnnStatus plan_adaptive_avg_pool_backward(Plan *plan, const AdaptiveAvgPoolBackwardArgs *args)
{
    return plan_adaptive_backward(plan, args, NULL);
}

aclnnStatus plan_adaptive_max_pool_backward(Plan *plan, const AdaptiveMaxPoolBackwardArgs *args)
{
    const AdaptiveAvgPoolBackwardArgs common = {args->gradOutput, args->self, args->gradInput,
                                                args->rank};
    return plan_adaptive_backward(plan, &common, args->indices);
}

/* A row of bytes for each tap, in blocks of 32 for every 16 positions, and one block more. */
static Shape mask_shape(const Window *window, Shape pooled)
{
    pooled.dims[pooled.rank - 2] = WINDOW_PRODUCT(window, size);
    pooled.dims[pooled.rank - 1] = 32 * (ceil_div(WINDOW_PRODUCT(window, output), 16) + 1);
    return pooled;
}

aclnnStatus plan_indexed_max_pool(Plan *plan, const IndexedMaxPoolArgs *args)
{
    const WindowArrays arrays = {args->kernelSize, args->stride, args->padding, args->dilation};
    Pooling pooling = {.rank = (int)args->rank};
    Shape shape;
    TRY(check_sliding(args->self, args->rank, arrays, args->ceilMode, &pooling.window, &shape));
    TRY(plan_output(plan, args->out, &shape, args->self->dtype));
    if (args->has_mask) {
        shape = mask_shape(&pooling.window, shape);
        TRY(plan_output(plan, args->indices, &shape, ACL_INT8));
        TRY(plan_fill(plan, 0, args->indices));
    } else if (args->indices)
        TRY(plan_index_output(plan, args->indices, &shape, &pooling.window, ACL_INT32));
    const Tensor *indices = args->has_mask ? NULL : args->indices;
    return plan_window_maxima(plan, &pooling, args->self, args->out, indices);
}

aclnnStatus plan_indexed_max_pool_backward(Plan *plan, const IndexedMaxPoolBackwardArgs *args)
{
    const WindowArrays arrays = {args->kernelSize, args->stride, args->padding, args->dilation};
    Pooling pooling = {.rank = (int)args->rank};
    Shape shape;
    TRY(check_sliding(args->self, args->rank, arrays, args->ceilMode, &pooling.window, &shape));
    TRY(check_gradient(plan, args->gradOutput, &shape, args->self, args->gradInput));
    const Shape given = args->has_mask ? mask_shape(&pooling.window, shape) : shape;
    TRY(check_same_shape(args->indices, &given));
    Tensor indices = *args->indices;
    if (args->has_mask) {
        const bool is_vast = WINDOW_PRODUCT(&pooling.window, input) > INT32_MAX;
        TRY(plan_scratch(plan, &shape, is_vast ? ACL_INT64 : ACL_INT32, &indices));
        TRY(plan_window_maxima(plan, &pooling, args->self, NULL, &indices));
    }
    return plan_indexed_move(plan, INDEXED_ADD, &pooling.window, args->gradOutput, &indices,
                             args->gradInput);
}

aclnnStatus plan_max_pool(Plan *plan, const MaxPoolArgs *args)
{
    IndexedMaxPoolArgs indexed = {.self = args->self,
                                  .kernelSize = args->kernelShape,
                                  .stride = args->strides,
                                  .padding = args->pads,
                                  .dilation = args->dilations,
                                  .ceilMode = args->ceilMode != 0,
                                  .out = args->out,
                                  .rank = 2};
    if (args->autoPad != 0)
        return NOT_BUILT("autoPad %" PRId64 ", but only 0.", args->autoPad);
    TRY(check_int_array("strides", args->strides, 2, 1, (int64_t[2]){0}));
    TRY(check_four_paddings("pads", &indexed.padding));
    return plan_indexed_max_pool(plan, &indexed);
}

/* Gives the unpooled shape too. */
static aclnnStatus check_unpooling(const MaxUnpoolArgs *args, Window *window, Shape *shape)
{
    int64_t unused[WINDOW_RANK];
    TRY(check_planes(args->self, args->rank, window));
    TRY(check_same_shape(args->indices, &args->self->shape));
    TRY(check_output_size(args->self, args->rank, args->outputSize, shape));
    if (args->rank == 3) {
        TRY(check_int_array("stride", args->stride, 3, 1, unused));
        TRY(check_int_array("padding", args->padding, 3, 0, unused));
    }
    *window = window_over(shape, (int)args->rank);
    set_outputs(window, &args->self->shape, args->rank);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_max_unpool(Plan *plan, const MaxUnpoolArgs *args)
{
    Window window;
    Shape shape;
    TRY(check_unpooling(args, &window, &shape));
    TRY(plan_output(plan, args->outRef, &shape, args->self->dtype));
    return plan_indexed_move(plan, INDEXED_SCATTER, &window, args->self, args->indices,
                             args->outRef);
}

aclnnStatus plan_max_unpool_backward(Plan *plan, const MaxUnpoolBackwardArgs *args)
{
    const MaxUnpoolArgs forward = {args->self,    args->indices, args->outputSize, args->stride,
                                   args->padding, NULL,          args->rank};
    Window window;
    Shape shape;
    TRY(check_unpooling(&forward, &window, &shape));
    TRY(check_gradient(plan, args->gradOutput, &shape, args->self, args->out));
    return plan_indexed_move(plan, INDEXED_GATHER, &window, args->gradOutput, args->indices,
                             args->out);
}

aclnnStatus plan_global_pool(Plan *plan, const GlobalPoolArgs *args)
{
    const Tensor *self = args->self;
    const AxisSet axes = ALL_AXES & ~(AXIS(0) | AXIS(1));
    TRY(check_rank(self, 3, MAX_RANK));
    TRY(check_channels_first(self, false));
    if (reduced_count(&self->shape, axes) == 0)
        return shim_fail(RULE_EMPTY_AXIS, "self has shape %s, with empty planes.",
                         shape_text(&self->shape).chars);
    const Shape shape = reduced_shape(&self->shape, axes, true);
    TRY(plan_output(plan, args->out, &shape, self->dtype));
    return args->is_max ? plan_reduce(plan, REDUCE_MAX, self, axes, args->out)
                        : plan_average(plan, self, axes, args->out);
}
