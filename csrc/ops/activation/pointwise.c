/* Plans for the pointwise activations that need more than their kernel. */
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plans/activation.h"
#include "plans/elementwise.h"

ISA_DECLARE(MapKernel, relu_kernel);
ISA_DECLARE(MapKernel, leaky_relu_kernel);
ISA_DECLARE(MapKernel, leaky_relu_backward_kernel);
ISA_DECLARE(MapKernel, prelu_weight_terms_kernel);
ISA_DECLARE(MapKernel, elu_backward_kernel);
ISA_DECLARE(MapKernel, elu_backward_from_result_kernel);
ISA_DECLARE(MapKernel, silu_kernel);
ISA_DECLARE(MapKernel, silu_backward_kernel);

static double real_value(const Tensor *scalar)
{
    return creal(scalar_value(scalar));
}

aclnnStatus plan_add_relu(Plan *plan, const AddReluArgs *args)
{
    Tensor sum = OPEN_SCRATCH;
    TRY(plan_add(plan, &(AddArgs){args->self, args->other, args->alpha, &sum}));
    return plan_elementwise_in(plan, &(Map){ISA_PICK(relu_kernel), 1, {&sum}}, sum.dtype,
                               args->out);
}

aclnnStatus plan_celu(Plan *plan, const CeluArgs *args)
{
    if (scalar_value(args->alpha) == 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "alpha is 0, and self is divided by it.");
    return plan_elementwise(plan, &(Map){args->kernel, 2, {args->self, args->alpha}},
                            RESULT_TENSORS, args->out);
}

aclnnStatus plan_softshrink(Plan *plan, const SoftshrinkArgs *args)
{
    if (!(real_value(args->lambd) >= 0))
        return shim_fail(RULE_ATTRIBUTE_RANGE, "lambd is %g, expected 0 or more.",
                         real_value(args->lambd));
    return plan_elementwise(plan, &(Map){args->kernel, 2, {args->self, args->lambd}},
                            RESULT_TENSORS, args->out);
}

static aclnnStatus check_sign_is_kept(bool is_result, const Tensor *slope)
{
    if (is_result && real_value(slope) < 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "%s is %g, so the result does not tell the sign of the input.",
                         slope->name, real_value(slope));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_leaky_relu_backward(Plan *plan, const LeakyReluBackwardArgs *args)
{
    TRY(check_sign_is_kept(args->selfIsResult, args->negativeSlope));
    const Map map = {args->kernel, 3, {args->gradOutput, args->self, args->negativeSlope}};
    return plan_elementwise(plan, &map, RESULT_TENSORS, args->out);
}

aclnnStatus plan_elu_backward(Plan *plan, const EluBackwardArgs *args)
{
    TRY(check_sign_is_kept(args->isResult, args->alpha));
    const Map map = {
        args->isResult ? ISA_PICK(elu_backward_from_result_kernel) : ISA_PICK(elu_backward_kernel),
        5,
        {args->gradOutput, args->selfOrResult, args->alpha, args->scale, args->inputScale}};
    return plan_elementwise(plan, &map, RESULT_TENSORS, args->gradInput);
}

aclnnStatus plan_log_sigmoid_backward(Plan *plan, const LogSigmoidBackwardArgs *args)
{
    return plan_elementwise(plan, &(Map){args->kernel, 2, {args->gradOutput, args->self}},
                            RESULT_TENSORS, args->gradInput);
}

aclnnStatus plan_swish(Plan *plan, const SwishArgs *args)
{
    const Map map = args->betaOptional ? (Map){args->kernel, 2, {args->self, args->betaOptional}}
                                       : (Map){ISA_PICK(silu_kernel), 1, {args->self}};
    return plan_elementwise(plan, &map, RESULT_TENSORS, args->out);
}

aclnnStatus plan_swish_backward(Plan *plan, const SwishBackwardArgs *args)
{
    const Map map = {args->betaOptional ? args->kernel : ISA_PICK(silu_backward_kernel),
                     args->betaOptional ? 3 : 2,
                     {args->gradOutput, args->self, args->betaOptional}};
    return plan_elementwise(plan, &map, RESULT_TENSORS, args->gradInput);
}

/* Turns a tensor with one element, or one for each channel, so that it broadcasts along axis 1. */
static aclnnStatus along_channels(const Tensor *self, Tensor *weight)
{
    const int rank = self->shape.rank;
    const int64_t channels = rank > 1 ? self->shape.dims[1] : 1;
    const int64_t count = tensor_count(weight);
    int long_axes = 0;
    for (int axis = 0; axis < weight->shape.rank; axis++)
        long_axes += weight->shape.dims[axis] != 1;
    if (long_axes > 1 || (count != 1 && count != channels))
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "%s has shape %s, expected one element, or a row of %" PRId64
                         " for the channels of self.",
                         weight->name, shape_text(&weight->shape).chars, channels);
    Shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = axis == 1 ? count : 1;
    (void)tensor_reshape(weight, &shape); /* only axes of extent 1 come and go */
    return ACLNN_SUCCESS;
}

aclnnStatus plan_prelu(Plan *plan, const PreluArgs *args)
{
    Tensor weight = *args->weight;
    TRY(check_same_dtype(&weight, args->self));
    TRY(along_channels(args->self, &weight));
    return plan_elementwise_in(plan, &(Map){ISA_PICK(leaky_relu_kernel), 2, {args->self, &weight}},
                               weight.dtype, args->out);
}

aclnnStatus plan_prelu_backward(Plan *plan, const PreluBackwardArgs *args)
{
    const Tensor *self = args->self;
    Tensor weight = *args->weight;
    TRY(check_same_dtype(args->gradOutput, self));
    TRY(check_same_dtype(&weight, self));
    TRY(check_same_shape(args->gradOutput, &self->shape));
    TRY(along_channels(self, &weight));
    TRY(plan_output(plan, args->gradWeight, &args->weight->shape, self->dtype));
    Map map = {ISA_PICK(leaky_relu_backward_kernel), 3, {args->gradOutput, self, &weight}};
    TRY(plan_elementwise_in(plan, &map, self->dtype, args->gradInput));

    Tensor terms = OPEN_SCRATCH;
    Tensor totals = *args->gradWeight;
    map = (Map){ISA_PICK(prelu_weight_terms_kernel), 2, {args->gradOutput, self}};
    TRY(plan_elementwise_in(plan, &map, ACL_FLOAT, &terms));
    TRY(along_channels(self, &totals));
    return plan_sum_to(plan, &terms, &totals);
}
