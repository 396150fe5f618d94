/* Joining the results of attention over parts of the keys. */
#include "ops/attention/problem.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plans/attention.h"

FORMULA(add_power, 3, a + exp(b - c));
FORMULA(add_share, 5, a + b * exp(c - d) / e);
FORMULA(log_total, 2, a + log(b));
FORMULA(rescaled, 3, (a * exp(b - c)));
FORMULA(weighted_mean, 4, (a * b + c * d) / (b + d));

static aclnnStatus check_parts(const AttentionUpdateArgs *args)
{
    const TensorList outs = args->localOut;
    TRY(check_range("updateType", args->updateType, 0, 1));
    TRY(check_list_length("lse", args->lse.length, max_i64(args->lse.length, 1)));
    TRY(check_list_length("localOut", outs.length, args->lse.length));
    TRY(check_rank(outs.members, 2, 2));
    for (int64_t part = 0; part < outs.length; part++) {
        TRY(check_same_dtype(&outs.members[part], outs.members));
        TRY(check_same_shape(&outs.members[part], &outs.members->shape));
        TRY(check_same_shape(&args->lse.members[part], &(Shape){1, {extent(outs.members, 0)}}));
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_attention_update(Plan *plan, const AttentionUpdateArgs *args)
{
    TRY(check_parts(args));
    const Tensor *logs = args->lse.members;
    const Tensor *outs = args->localOut.members;
    Tensor *joint = args->lseOut;
    Tensor peak;
    Tensor total;
    Tensor result;
    TRY(DOCUMENTED_SIZE(plan, "npu_attention_update", "lse", "The number of parts",
                        args->lse.length, 1, 16, 1));
    TRY(DOCUMENTED_SIZE(plan, "npu_attention_update", "localOut", "The number of channels",
                        extent(outs, 1), 8, 512, 8));
    TRY(plan_output(plan, args->out, &outs->shape, outs->dtype));
    TRY(plan_output_if(plan, args->updateType, "lseOut", &joint, &logs->shape, ACL_FLOAT));
    TRY(plan_scratch(plan, &logs->shape, ACL_DOUBLE, &peak));
    TRY(plan_scratch(plan, &logs->shape, ACL_DOUBLE, &total));
    TRY(plan_scratch(plan, &outs->shape, ACL_DOUBLE, &result));
    TRY(plan_fill(plan, -INFINITY, &peak));
    TRY(plan_fill(plan, 0, &total));
    TRY(plan_fill(plan, 0, &result));
    for (int64_t part = 0; part < args->lse.length; part++)
        TRY(PLAN_FORMULA(plan, &peak, formula_maximum, &peak, &logs[part]));
    for (int64_t part = 0; part < args->lse.length; part++)
        TRY(PLAN_FORMULA(plan, &total, add_power, &total, &logs[part], &peak));
    for (int64_t part = 0; part < args->lse.length; part++) {
        const Tensor columns[] = {with_axis(&logs[part], 1), with_axis(&peak, 1),
                                  with_axis(&total, 1)};
        TRY(PLAN_FORMULA(plan, &result, add_share, &result, &outs[part], &columns[0], &columns[1],
                         &columns[2]));
    }
    TRY(plan_copy(plan, &result, args->out));
    return joint ? PLAN_FORMULA(plan, joint, log_total, &peak, &total) : ACLNN_SUCCESS;
}

static aclnnStatus check_ring(const RingAttentionUpdateArgs *args, int *is_packed)
{
    enum { BY_TOKEN = 2 };
    const Tensor *peaks = args->prevSoftmaxMax;
    int order = 0;
    TRY(check_choice("inputLayout", args->inputLayout, (const char *[]){"SBH", "TND", NULL},
                     is_packed));
    TRY(check_choice("inputSoftmaxLayout", args->inputSoftmaxLayout,
                     (const char *[]){"", "SBH", "TND", NULL}, &order));
    if (*is_packed && order != BY_TOKEN)
        return NOT_BUILT("the inputLayout TND with another inputSoftmaxLayout.");
    TRY(check_rank(args->prevAttnOut, 3, 3));
    TRY(check_same_dtype(args->curAttnOut, args->prevAttnOut));
    TRY(check_same_shape(args->curAttnOut, &args->prevAttnOut->shape));
    TRY(check_rank(peaks, 4 - *is_packed, 4 - *is_packed));
    const int64_t *dims = args->prevAttnOut->shape.dims;
    const Shape shape = *is_packed
                            ? (Shape){3, {dims[0], dims[1], STATISTIC_COPIES}}
                            : (Shape){4, {dims[1], extent(peaks, HEAD), dims[0], STATISTIC_COPIES}};
    const Tensor *const statistics[] = {peaks, args->prevSoftmaxSum, args->curSoftmaxMax,
                                        args->curSoftmaxSum};
    for (int i = 0; i < COUNT_OF(statistics); i++)
        TRY(check_same_shape(statistics[i], &shape));
    return check_heads(extent(peaks, HEAD), 1);
}

aclnnStatus plan_ring_attention_update(Plan *plan, const RingAttentionUpdateArgs *args)
{
    int is_packed = 0;
    TRY(check_ring(args, &is_packed));
    const Shape *shape = &args->prevSoftmaxMax->shape;
    TRY(plan_output(plan, args->attnOut, &args->prevAttnOut->shape, args->prevAttnOut->dtype));
    TRY(plan_output(plan, args->softmaxMaxOut, shape, ACL_FLOAT));
    TRY(plan_output(plan, args->softmaxSumOut, shape, ACL_FLOAT));
    Tensor views[] = {*args->prevAttnOut, *args->curAttnOut, *args->attnOut};
    for (int i = 0; !is_packed && i < COUNT_OF(views); i++) {
        const Tensor given = views[i];
        TRY(view_heads(&given, "SBH", shape->dims[HEAD], &views[i]));
    }

    Tensor peak;
    Tensor totals[2];
    TRY(plan_scratch(plan, shape, ACL_FLOAT, &peak));
    TRY(plan_scratch(plan, shape, ACL_DOUBLE, &totals[0]));
    TRY(plan_scratch(plan, shape, ACL_DOUBLE, &totals[1]));
    TRY(PLAN_FORMULA(plan, &peak, formula_maximum, args->prevSoftmaxMax, args->curSoftmaxMax));
    TRY(PLAN_FORMULA(plan, &totals[0], rescaled, args->prevSoftmaxSum, args->prevSoftmaxMax,
                     &peak));
    TRY(PLAN_FORMULA(plan, &totals[1], rescaled, args->curSoftmaxSum, args->curSoftmaxMax, &peak));
    TRY(plan_copy(plan, &peak, args->softmaxMaxOut));
    TRY(PLAN_FORMULA(plan, args->softmaxSumOut, formula_sum, &totals[0], &totals[1]));
    for (int i = 0; i < COUNT_OF(totals); i++)
        tensor_slice(&totals[i], shape->rank - 1, 0, 1, 1);
    return PLAN_FORMULA(plan, &views[2], weighted_mean, &views[0], &totals[0], &views[1],
                        &totals[1]);
}
