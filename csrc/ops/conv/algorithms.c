#include "ops/conv/algorithms.h"

#include "plan/elementwise.h"

/* For a result with no terms. */
static aclnnStatus plan_bias_alone(Plan *plan, const Tensor *bias, const Tensor *out)
{
    if (!bias)
        return plan_fill(plan, 0, out);
    Tensor channels_last = *out;
    tensor_move_axis(&channels_last, 1, out->shape.rank - 1);
    return plan_copy(plan, bias, &channels_last);
}

aclnnStatus plan_convolution_pass(Plan *plan, const Convolution *convolution, int target)
{
    static const struct {
        bool (*suits)(const Convolution *);
        aclnnStatus (*plan)(Plan *, const Convolution *);
    } direct[] = {[INPUT] = {suits_flipped, plan_flipped},
                  [OUTPUT] = {suits_direct, plan_direct},
                  [WEIGHT] = {suits_direct_weights, plan_direct_weights}};
    const Tensor *given[] = {convolution->input, convolution->output, convolution->weight};
    if (!tensor_count(given[INPUT]) || !tensor_count(given[OUTPUT]) || !tensor_count(given[WEIGHT]))
        return plan_bias_alone(plan, convolution->bias, given[target]);
    const uint64_t scratch_mark = plan_scratch_mark(plan);
    TRY(direct[target].suits(convolution) ? direct[target].plan(plan, convolution)
                                          : plan_im2col_gemm(plan, convolution, target));
    plan_scratch_release(plan, scratch_mark);
    return ACLNN_SUCCESS;
}
