/* A transposed convolution is a plain one's gradient, so its input and output trade roles. */
#include "ops/conv/algorithms.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/product.h"
#include "plan/reduce.h"
#include "plan/window.h"
#include "plans/conv.h"

static const int64_t ONE = 1;

static aclnnStatus check_channels(const ConvolutionArgs *args, int64_t *out_channels)
{
    const int64_t *weight = args->weight->shape.dims;
    const int64_t channels = args->input->shape.dims[1];
    TRY(check_range("groups", args->groups, 1, MAX_EXTENT));
    bool fits = weight[0] % args->groups == 0;
    if (args->transposed)
        fits &= channels == weight[0] && weight[1] <= MAX_ELEMENTS / args->groups;
    else
        fits &= channels % args->groups == 0 && channels / args->groups == weight[1];
    if (!fits)
        return shim_fail(
            RULE_SHAPE_MISMATCH,
            "%s has shape %s, which does not suit %" PRId64 " channels in %" PRId64 " groups.",
            args->weight->name, shape_text(&args->weight->shape).chars, channels, args->groups);
    *out_channels = args->transposed ? weight[1] * args->groups : weight[0];
    return ACLNN_SUCCESS;
}

/* Sets the extents that the window slides over, from the count of its positions. */
static aclnnStatus check_transposed_extents(IntArray output_padding, int rank, Window *window)
{
    int64_t extras[WINDOW_RANK];
    TRY(check_int_array("outputPadding", output_padding, rank, 0, extras));
    for (int i = 0; i < rank; i++) {
        WindowAxis *axis = &window->axes[WINDOW_RANK - rank + i];
        TRY(check_range("outputPadding", extras[i], 0, max_i64(axis->stride, axis->dilation) - 1));
        if (axis->output > MAX_ELEMENTS / axis->stride + 1)
            return shim_fail(RULE_SIZE_OVERFLOW,
                             "The output would pass the limit of 2^48 elements.");
        axis->input = (axis->output - 1) * axis->stride + axis->dilation * (axis->size - 1) + 1 +
                      extras[i] - 2 * axis->padding;
        if (axis->input < 1)
            return shim_fail(RULE_WINDOW_SIZE, "A padding of %" PRId64 " leaves no output.",
                             axis->padding);
    }
    return ACLNN_SUCCESS;
}

/* Checks all but the output, and gives its shape. */
static aclnnStatus check_convolution(const ConvolutionArgs *args, Window *window, Shape *shape)
{
    const Tensor *input = args->input;
    const int rank = input->shape.rank - 2;
    int64_t channels = 0;
    TRY(check_rank(input, 3, 2 + WINDOW_RANK));
    TRY(check_rank(args->weight, rank + 2, rank + 2));
    TRY(check_channels_first(input, false));
    TRY(check_channels_first(args->weight, false));
    TRY(check_same_dtype(args->weight, input));
    TRY(check_same_dtype(args->bias, input));
    TRY(check_cube_math_type(args->cubeMathType, input, args->weight));
    TRY(check_channels(args, &channels));
    if (args->bias)
        TRY(check_same_shape(args->bias, &(Shape){1, {channels}}));
    *window = window_over(&input->shape, rank);
    const IntArray kernel = {args->weight->shape.dims + 2, rank};
    TRY(check_window((WindowArrays){kernel, args->stride, args->padding, args->dilation}, rank,
                     window));
    TRY(args->transposed ? check_transposed_extents(args->outputPadding, rank, window)
                         : check_window_fits(window, false));
    *shape = (args->transposed ? shape_of_inputs : shape_of_outputs)(window, input->shape, rank);
    shape->dims[1] = channels;
    return ACLNN_SUCCESS;
}

static Convolution between(const ConvolutionArgs *args, Window window, const Tensor *input,
                           const Tensor *output)
{
    return (Convolution){window,
                         args->groups,
                         args->transposed ? output : input,
                         args->transposed ? input : output,
                         args->weight,
                         NULL};
}

static aclnnStatus plan_forward(Plan *plan, const ConvolutionArgs *args, Window window,
                                const Tensor *output)
{
    Convolution convolution = between(args, window, args->input, output);
    convolution.bias = args->bias;
    return plan_convolution_pass(plan, &convolution, args->transposed ? INPUT : OUTPUT);
}

static aclnnStatus plan_with_any_tag(Plan *plan, const ConvolutionArgs *args)
{
    Window window;
    Shape shape;
    TRY(check_convolution(args, &window, &shape));
    TRY(check_channels_first(args->output, false));
    TRY(plan_output(plan, args->output, &shape, args->input->dtype));
    return plan_forward(plan, args, window, args->output);
}

aclnnStatus plan_convolution(Plan *plan, const ConvolutionArgs *args)
{
    TRY(check_channels_first(args->input, true));
    if (args->input->shape.rank != 4 || args->padding.length != 4)
        return plan_with_any_tag(plan, args);
    const int64_t *sides = args->padding.values;
    if (sides[0] != sides[1] || sides[2] != sides[3])
        return NOT_BUILT("unequal ends of an axis, and padding is %s.", list_text(sides, 4).chars);
    ConvolutionArgs by_axis = *args;
    by_axis.padding = (IntArray){(const int64_t[]){sides[0], sides[2]}, 2};
    return plan_with_any_tag(plan, &by_axis);
}

aclnnStatus plan_conv_depthwise2d(Plan *plan, const ConvDepthwise2dArgs *args)
{
    Shape expected = args->weight->shape;
    TRY(check_rank(args->self, 4, 4));
    TRY(check_rank(args->weight, 4, 4));
    TRY(check_int_array("kernelSize", args->kernelSize, 2, 1, expected.dims + 2));
    TRY(check_same_shape(args->weight, &expected));
    return plan_with_any_tag(plan, &(ConvolutionArgs){.input = args->self,
                                                      .weight = args->weight,
                                                      .bias = args->bias,
                                                      .stride = args->stride,
                                                      .padding = args->padding,
                                                      .dilation = args->dilation,
                                                      .groups = args->self->shape.dims[1],
                                                      .output = args->out,
                                                      .cubeMathType = args->cubeMathType});
}

/* Those of the input, the weight and the bias, each of which may be null. */
static aclnnStatus plan_gradients(Plan *plan, const ConvolutionArgs *args, Window window,
                                  const Tensor *grad_output, Tensor *const *gradients)
{
    if (gradients[0]) {
        const Convolution convolution = between(args, window, gradients[0], grad_output);
        TRY(plan_convolution_pass(plan, &convolution, args->transposed ? OUTPUT : INPUT));
    }
    if (gradients[1]) {
        Convolution convolution = between(args, window, args->input, grad_output);
        convolution.weight = gradients[1];
        TRY(plan_convolution_pass(plan, &convolution, WEIGHT));
    }
    if (!gradients[2])
        return ACLNN_SUCCESS;
    return plan_reduce(plan, REDUCE_SUM, grad_output, ALL_AXES & ~AXIS(1), gradients[2]);
}

/* For a layer without a bias PyTorch passes [0], and torch_npu hands that on. */
static aclnnStatus check_bias_sizes(IntArray sizes, bool is_wanted, int64_t channels)
{
    if (!sizes.values)
        return ACLNN_SUCCESS;
    if (sizes.length != 1 || (sizes.values[0] != channels && (is_wanted || sizes.values[0] != 0)))
        return shim_fail(RULE_SHAPE_MISMATCH, "biasSizes is %s, expected [%" PRId64 "].",
                         list_text(sizes.values, sizes.length).chars, channels);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_convolution_backward(Plan *plan, const ConvolutionBackwardArgs *args)
{
    ConvolutionArgs forward = {args->input,
                               args->weight,
                               NULL,
                               args->stride,
                               args->padding,
                               args->dilation,
                               args->transposed,
                               args->outputPadding,
                               args->groups,
                               NULL,
                               args->cubeMathType};
    Window window;
    Shape shape;
    if (args->input->shape.rank == 4)
        TRY(check_four_paddings("padding", &forward.padding));
    TRY(check_convolution(&forward, &window, &shape));
    TRY(check_same_shape(args->gradOutput, &shape));
    TRY(check_same_dtype(args->gradOutput, args->input));
    if (args->outputMask.length != 3)
        return shim_fail(RULE_ARRAY_LENGTH, "outputMask has %" PRId64 " values, expected 3.",
                         args->outputMask.length);
    TRY(check_bias_sizes(args->biasSizes, args->outputMask.values[2], shape.dims[1]));
    static const char *const names[] = {"gradInput", "gradWeight", "gradBias"};
    const Shape shapes[] = {args->input->shape, args->weight->shape, {1, {shape.dims[1]}}};
    Tensor *gradients[] = {args->gradInput, args->gradWeight, args->gradBias};
    for (int i = 0; i < 3; i++)
        TRY(plan_output_if(plan, args->outputMask.values[i], names[i], &gradients[i], &shapes[i],
                           args->input->dtype));
    return plan_gradients(plan, &forward, window, args->gradOutput, gradients);
}

/* [time, batch, channels] as [batch, channels, time]. */
static Tensor time_last(const Tensor *tensor)
{
    Tensor view = *tensor;
    tensor_move_axis(&view, 0, 2);
    return view;
}

/* [taps, in, out] as [out, in, taps]. */
static Tensor taps_last(const Tensor *weight)
{
    Tensor view = time_last(weight);
    tensor_move_axis(&view, 0, 1);
    return view;
}

/* ConvTbc as a Convolution, whose arguments point into this. */
typedef struct {
    Tensor input;
    Tensor weight;
    ConvolutionArgs args;
    Window window;
    Shape shape; /* of the output, with time first */
} TimeFirst;

static aclnnStatus check_time_first(const ConvTbcArgs *args, TimeFirst *made)
{
    Shape shape;
    TRY(check_rank(args->self, 3, 3));
    TRY(check_rank(args->weight, 3, 3));
    made->input = time_last(args->self);
    made->weight = taps_last(args->weight);
    made->args = (ConvolutionArgs){.input = &made->input,
                                   .weight = &made->weight,
                                   .bias = args->bias,
                                   .stride = {&ONE, 1},
                                   .padding = {&args->pad, 1},
                                   .dilation = {&ONE, 1},
                                   .groups = 1,
                                   .cubeMathType = args->cubeMathType};
    TRY(check_convolution(&made->args, &made->window, &shape));
    made->shape = (Shape){3, {shape.dims[2], shape.dims[0], shape.dims[1]}};
    return ACLNN_SUCCESS;
}

aclnnStatus plan_conv_tbc(Plan *plan, const ConvTbcArgs *args)
{
    TimeFirst made;
    TRY(check_time_first(args, &made));
    TRY(plan_output(plan, args->output, &made.shape, args->self->dtype));
    const Tensor output = time_last(args->output);
    return plan_forward(plan, &made.args, made.window, &output);
}

aclnnStatus plan_conv_tbc_backward(Plan *plan, const ConvTbcBackwardArgs *args)
{
    const ConvTbcArgs forward = {args->input, args->weight, args->bias,
                                 args->pad,   NULL,         args->cubeMathType};
    const aclDataType dtype = args->input->dtype;
    TimeFirst made;
    TRY(check_time_first(&forward, &made));
    TRY(check_same_shape(args->self, &made.shape));
    TRY(check_same_dtype(args->self, args->input));
    TRY(plan_output(plan, args->gradInput, &args->input->shape, dtype));
    TRY(plan_output(plan, args->gradWeight, &args->weight->shape, dtype));
    TRY(plan_output(plan, args->gradBias, &args->bias->shape, dtype));
    const Tensor grad_output = time_last(args->self);
    Tensor grad_input = time_last(args->gradInput);
    Tensor grad_weight = taps_last(args->gradWeight);
    return plan_gradients(plan, &made.args, made.window, &grad_output,
                          (Tensor *[]){&grad_input, &grad_weight, args->gradBias});
}
