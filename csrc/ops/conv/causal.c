/* A short depthwise convolution over the tokens so far, one tap at a time. */
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/reduce.h"
#include "plans/conv.h"

FORMULA(masked, 2, b != 0 ? a : 0);

/* Gives the mask the axes of x. */
static aclnnStatus plan_mask(Plan *plan, const Tensor *x, const Tensor *weight, const Tensor *given,
                             Tensor *mask)
{
    TRY(check_same_dtype(weight, x));
    TRY(check_rank(x, 3, 3));
    TRY(check_rank(weight, 2, 2));
    TRY(check_same_shape(weight, &(Shape){2, {weight->shape.dims[0], x->shape.dims[2]}}));
    TRY(DOCUMENTED_SIZE(plan, "npu_masked_causal_conv1d", "weight", "The number of taps",
                        weight->shape.dims[0], 3, 3, 1));
    if (!given)
        return plan_real_scalar(plan, "mask", 1, mask);
    TRY(check_same_shape(given, &(Shape){2, {x->shape.dims[1], x->shape.dims[0]}}));
    *mask = with_axis(given, 2);
    tensor_move_axis(mask, 1, 0);
    return ACLNN_SUCCESS;
}

/* All positions but the first `lag`, or but the last. */
static Tensor shortened(const Tensor *tensor, int64_t lag, bool drops_first)
{
    Tensor view = *tensor;
    tensor_slice(&view, 0, drops_first ? lag : 0, view.shape.dims[0] - lag, 1);
    return view;
}

static Tensor tap_at(const Tensor *weight, int64_t lag)
{
    return at_position(weight, 0, weight->shape.dims[0] - 1 - lag);
}

static int64_t lag_count(const Tensor *x, const Tensor *weight)
{
    return tensor_count(x) > 0 ? min_i64(weight->shape.dims[0], x->shape.dims[0]) : 0;
}

/* A gradient flows from later positions to earlier ones. */
static aclnnStatus plan_taps(Plan *plan, const Tensor *in, const Tensor *weight, bool is_gradient,
                             Tensor *sums)
{
    TRY(plan_scratch(plan, &in->shape, ACL_DOUBLE, sums));
    TRY(plan_fill(plan, 0, sums));
    for (int64_t lag = 0; lag < lag_count(in, weight); lag++) {
        const Tensor from = shortened(in, lag, is_gradient);
        const Tensor to = shortened(sums, lag, !is_gradient);
        const Tensor tap = tap_at(weight, lag);
        TRY(PLAN_FORMULA(plan, &to, formula_add_product, &to, &from, &tap));
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_masked_causal_conv1d(Plan *plan, const MaskedCausalConv1dArgs *args)
{
    Tensor mask;
    Tensor sums;
    TRY(plan_mask(plan, args->x, args->weight, args->mask, &mask));
    TRY(plan_output(plan, args->out, &args->x->shape, args->x->dtype));
    TRY(plan_taps(plan, args->x, args->weight, false, &sums));
    return PLAN_FORMULA(plan, args->out, masked, &sums, &mask);
}

aclnnStatus plan_masked_causal_conv1d_backward(Plan *plan,
                                               const MaskedCausalConv1dBackwardArgs *args)
{
    const Tensor *x = args->x;
    Tensor mask;
    Tensor grad;
    Tensor sums;
    TRY(plan_mask(plan, x, args->weight, args->mask, &mask));
    TRY(check_same_dtype(args->gradOutput, x));
    TRY(check_same_shape(args->gradOutput, &x->shape));
    TRY(plan_output(plan, args->gradInput, &x->shape, x->dtype));
    TRY(plan_output(plan, args->gradWeight, &args->weight->shape, x->dtype));
    TRY(plan_scratch(plan, &x->shape, x->dtype, &grad));
    TRY(PLAN_FORMULA(plan, &grad, masked, args->gradOutput, &mask));
    TRY(plan_taps(plan, &grad, args->weight, true, &sums));
    TRY(plan_copy(plan, &sums, args->gradInput));
    TRY(plan_fill(plan, 0, args->gradWeight));
    for (int64_t lag = 0; lag < lag_count(x, args->weight); lag++) {
        const Tensor later = shortened(&grad, lag, true);
        const Tensor earlier = shortened(x, lag, false);
        const Tensor terms = shortened(&sums, lag, false);
        const Tensor tap = tap_at(args->gradWeight, lag);
        TRY(PLAN_FORMULA(plan, &terms, formula_product, &later, &earlier));
        TRY(plan_reduce(plan, REDUCE_SUM, &terms, AXIS(0) | AXIS(1), &tap));
    }
    return ACLNN_SUCCESS;
}
