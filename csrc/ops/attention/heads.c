/* From one projection to the queries, keys and values of each head. */
#include "ops/attention/problem.h"
#include "plan/formula.h"
#include "plans/attention.h"

FORMULA(scaled_sum, 3, (a + b) * c);

aclnnStatus plan_split_heads(Plan *plan, const SplitHeadsArgs *args)
{
    Tensor *const outputs[] = {args->qOut, args->kOut, args->vOut};
    TRY(check_same_dtype(args->qkvBias, args->qkv));
    TRY(check_rank(args->qkv, 3, 3));
    const int64_t width = extent(args->qkv, 2) / COUNT_OF(outputs);
    if (width * COUNT_OF(outputs) != extent(args->qkv, 2))
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "qkv has shape %s, whose last extent 3 does not divide.",
                         shape_text(&args->qkv->shape).chars);
    TRY(check_same_shape(args->qkvBias, &(Shape){1, {extent(args->qkv, 2)}}));
    TRY(check_heads(args->numHeads, 1));
    for (int part = 0; part < COUNT_OF(outputs); part++) {
        Tensor terms[] = {*args->qkv, *args->qkvBias};
        Tensor views[2];
        Tensor scale;
        for (int i = 0; i < COUNT_OF(terms); i++) {
            tensor_broadcast(&terms[i], &args->qkv->shape);
            tensor_slice(&terms[i], 2, part * width, width, 1);
            TRY(view_heads(&terms[i], "BSH", args->numHeads, &views[i]));
        }
        TRY(plan_output(plan, outputs[part], &views->shape, args->qkv->dtype));
        TRY(plan_real_scalar(plan, "scale",
                             part == 0 ? 1 / sqrt((double)extent(views, CHANNEL)) : 1, &scale));
        TRY(PLAN_FORMULA(plan, outputs[part], scaled_sum, &views[0], &views[1], &scale));
    }
    return ACLNN_SUCCESS;
}
