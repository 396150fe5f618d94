/* The later versions of training's flash attention: sinks, rope channels, statistics in the order
 * of the tokens, and dropout from a seed. */
#include "ops/attention/training.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/reduce.h"

enum { EITHER_PACKING = -1 }; /* the versions that take any layout, and draw their own mask */

FORMULA(sink_term, 4, c == 0 ? 0 : -exp(a - b) / c * d);

typedef struct {
    bool is_packed;
    bool is_by_token; /* the statistics of packed sequences */
} Form;

static aclnnStatus check_form(const char *layout, const char *softmax_layout, int64_t packing,
                              int64_t out_dtype, Form *form)
{
    int order = 0;
    TRY(check_choice("softmaxLayout", softmax_layout, (const char *[]){"", "same_as_input", NULL},
                     &order));
    if (out_dtype != 0)
        return NOT_BUILT("outDtype %" PRId64 ".", out_dtype);
    form->is_packed = packing == EITHER_PACKING ? layout && strcmp(layout, "TND") == 0 : packing;
    form->is_by_token = form->is_packed && order;
    return ACLNN_SUCCESS;
}

static aclnnStatus check_unscaled(const Tensor *const *scales, int count)
{
    for (int i = 0; i < count; i++)
        if (is_given(scales[i]))
            return NOT_BUILT("the quantised attention that %s asks for.", scales[i]->name);
    return ACLNN_SUCCESS;
}

static int64_t channel_count(const Tensor *tensor)
{
    return extent(tensor, tensor->shape.rank - 1);
}

static aclnnStatus plan_with_rope(Plan *plan, const Tensor *plain, const Tensor *rope,
                                  Tensor *joined)
{
    TRY(check_same_dtype(rope, plain));
    TRY(check_rank(plain, 3, 4));
    TRY(check_rank(rope, plain->shape.rank, plain->shape.rank));
    Shape shape = plain->shape;
    shape.dims[shape.rank - 1] = channel_count(rope);
    TRY(check_same_shape(rope, &shape));
    shape.dims[shape.rank - 1] += channel_count(plain);
    TRY(plan_scratch(plan, &shape, plain->dtype, joined));
    joined->name = plain->name;
    const Tensor front = channel_range(joined, 0, channel_count(plain));
    const Tensor back = channel_range(joined, channel_count(plain), channel_count(rope));
    TRY(plan_copy(plan, plain, &front));
    return plan_copy(plan, rope, &back);
}

/* Gives the query and the key, each with its rope channels after its own. */
static aclnnStatus plan_with_ropes(Plan *plan, const char *layout, const Tensor *const *plain,
                                   const Tensor *const *ropes, Tensor *joined)
{
    joined[0] = *plain[0];
    joined[1] = *plain[1];
    if (!is_given(ropes[0]) && !is_given(ropes[1]))
        return ACLNN_SUCCESS;
    if (!is_given(ropes[0]) || !is_given(ropes[1]))
        return shim_fail(RULE_NULL_ARGUMENT, "Only one of queryRope and keyRope is given.");
    if (!layout || !strchr(layout, 'D'))
        return NOT_BUILT("queryRope in a layout with no axis of heads.");
    TRY(plan_with_rope(plan, plain[0], ropes[0], &joined[0]));
    TRY(plan_with_rope(plan, plain[1], ropes[1], &joined[1]));
    if (channel_count(ropes[0]) != channel_count(ropes[1]))
        return shim_fail(RULE_SHAPE_MISMATCH, "queryRope and keyRope differ in their channels.");
    return ACLNN_SUCCESS;
}

/* Copies packed statistics between the order of the tokens and the dense one, in which each
 * sequence's lie head by head. Rows after the last sequence count as one more. */
static aclnnStatus plan_reordering(Plan *plan, IntArray ends, const Tensor *by_token,
                                   const Tensor *by_head, bool is_to_tokens)
{
    const int64_t tokens = extent(by_token, 0);
    for (int64_t at = 0, first = 0; at <= ends.length && first < tokens; at++) {
        const int64_t end = at < ends.length ? min_i64(ends.values[at], tokens) : tokens;
        if (end <= first)
            continue;
        Tensor sides[] = {*by_token, *by_head};
        tensor_slice(&sides[0], 0, first, end - first, 1);
        tensor_slice(&sides[1], 0, first, end - first, 1);
        tensor_move_axis(&sides[0], 0, 1);
        (void)tensor_reshape(&sides[1], &sides[0].shape);
        TRY(plan_copy(plan, &sides[is_to_tokens], &sides[!is_to_tokens]));
        first = end;
    }
    return ACLNN_SUCCESS;
}

/* The arguments that all versions have, under the same names in the forward and the gradient. */
#define SHARED_ARGUMENTS(args, joined, form)                                                       \
    .query = &(joined)[0], .key = &(joined)[1], .value = (args)->value, .pse = (args)->pse,        \
    .dropMask = (args)->dropMask, .paddingMask = (args)->paddingMask,                              \
    .attenMask = (args)->attenMask, .prefix = (args)->prefix,                                      \
    .actualSeqQLen = (args)->actualSeqQLen, .actualSeqKvLen = (args)->actualSeqKvLen,              \
    .qStartIdx = (args)->qStartIdx, .kvStartIdx = (args)->kvStartIdx,                              \
    .scaleValue = (args)->scaleValue, .keepProb = (args)->keepProb,                                \
    .preTokens = (args)->preTokens, .nextTokens = (args)->nextTokens, .headNum = (args)->headNum,  \
    .inputLayout = (args)->inputLayout, .innerPrecise = (args)->innerPrecise,                      \
    .sparseMode = (args)->sparseMode, .pseType = (args)->pseType, .is_packed = (form).is_packed
#define ADDITIONS(args)                                                                            \
    ((Additions){is_given((args)->sink) ? (args)->sink : NULL,                                     \
                 (args)->is_packed == EITHER_PACKING, (args)->seed, (args)->offset})

aclnnStatus plan_extended_attention(Plan *plan, const ExtendedAttentionArgs *args)
{
    Form form = {0};
    Tensor joined[2];
    Tensor by_head[] = {OPEN_SCRATCH, OPEN_SCRATCH};
    Tensor *const statistics[] = {args->softmaxMaxOut, args->softmaxSumOut};
    TRY(check_form(args->inputLayout, args->softmaxLayout, args->is_packed, args->outDtype, &form));
    TRY(check_unscaled((const Tensor *[]){args->dScaleQ, args->dScaleK, args->dScaleV}, 3));
    TRY(plan_with_ropes(plan, args->inputLayout, (const Tensor *[]){args->query, args->key},
                        (const Tensor *[]){args->queryRope, args->keyRope}, joined));
    const FlashAttentionArgs forward = {
        SHARED_ARGUMENTS(args, joined, form),
        .softmaxMaxOut = form.is_by_token ? &by_head[0] : statistics[0],
        .softmaxSumOut = form.is_by_token ? &by_head[1] : statistics[1],
        .attentionOut = args->attentionOut};
    TRY(plan_training_forward(plan, &forward, ADDITIONS(args)));
    for (int i = 0; form.is_by_token && i < COUNT_OF(statistics); i++) {
        TRY(plan_output(plan, statistics[i], &by_head[i].shape, ACL_FLOAT));
        TRY(plan_reordering(plan, args->actualSeqQLen, statistics[i], &by_head[i], true));
    }
    return ACLNN_SUCCESS;
}

/* Packed statistics in the order that they are not in. */
static aclnnStatus plan_other_order(Plan *plan, IntArray ends, const Tensor *given,
                                    bool is_by_token, Tensor *other)
{
    TRY(check_rank(given, 3, 3));
    TRY(plan_scratch(plan, &given->shape, ACL_FLOAT, other));
    other->name = given->name;
    return is_by_token ? plan_reordering(plan, ends, given, other, false)
                       : plan_reordering(plan, ends, other, given, true);
}

/* A sink has no value, so its gradient is minus its share times out . dy, summed over the rows. */
static aclnnStatus plan_sink_grad(Plan *plan, const ExtendedAttentionGradArgs *args,
                                  const Problem *problem)
{
    const Tensor *operands = problem->operands;
    Tensor statistics[2];
    for (int i = 0; i < COUNT_OF(statistics); i++) {
        statistics[i] = operands[PEAKS + i];
        if (problem->attention.is_packed) {
            TRY(plan_other_order(plan, args->actualSeqQLen, &operands[PEAKS + i], false,
                                 &statistics[i]));
            tensor_move_axis(&statistics[i], 0, 1);
            statistics[i] = with_axis(&statistics[i], BATCH);
        }
        statistics[i] = at_position(&statistics[i], CHANNEL, 0);
    }
    Tensor products;
    Tensor terms;
    const Tensor sinks = with_axis(args->sink, 1);
    TRY(plan_output_if(plan, true, "dsinkOut", &(Tensor *){args->dsinkOut}, &args->sink->shape,
                       ACL_FLOAT));
    TRY(plan_scratch(plan, &operands[OUT].shape, ACL_FLOAT, &products));
    TRY(plan_scratch(plan, &statistics[0].shape, ACL_DOUBLE, &terms));
    TRY(PLAN_FORMULA(plan, &products, formula_product, &operands[OUT], &operands[OUT_GRAD]));
    TRY(plan_reduce(plan, REDUCE_SUM, &products, AXIS(CHANNEL), &terms));
    TRY(PLAN_FORMULA(plan, &terms, sink_term, &sinks, &statistics[0], &statistics[1], &terms));
    return plan_reduce(plan, REDUCE_SUM, &terms, AXIS(BATCH) | AXIS(POSITION), args->dsinkOut);
}

static aclnnStatus plan_split_grad(Plan *plan, const Tensor *joined, const Tensor *plain,
                                   Tensor *out, const char *rope_name, Tensor *rope_out)
{
    const int64_t count = channel_count(plain);
    const Tensor front = channel_range(joined, 0, count);
    const Tensor back = channel_range(joined, count, channel_count(joined) - count);
    TRY(plan_output(plan, out, &front.shape, front.dtype));
    TRY(plan_output_if(plan, true, rope_name, &rope_out, &back.shape, back.dtype));
    TRY(plan_copy(plan, &front, out));
    return plan_copy(plan, &back, rope_out);
}

aclnnStatus plan_extended_attention_grad(Plan *plan, const ExtendedAttentionGradArgs *args)
{
    const Tensor *const scales[] = {args->dScaleQ, args->dScaleK, args->dScaleV, args->dScaleDy,
                                    args->dScaleO};
    const Tensor *statistics[] = {args->softmaxMax, args->softmaxSum};
    const bool has_ropes = is_given(args->queryRope);
    Form form = {0};
    Tensor joined[2];
    Tensor by_head[2];
    Tensor grads[] = {OPEN_SCRATCH, OPEN_SCRATCH};
    Problem problem;
    TRY(check_form(args->inputLayout, args->softmaxLayout, args->is_packed, args->outDtype, &form));
    TRY(check_unscaled(scales, COUNT_OF(scales)));
    TRY(plan_with_ropes(plan, args->inputLayout, (const Tensor *[]){args->query, args->key},
                        (const Tensor *[]){args->queryRope, args->keyRope}, joined));
    for (int i = 0; form.is_by_token && i < COUNT_OF(statistics) && statistics[i]; i++) {
        TRY(plan_other_order(plan, args->actualSeqQLen, statistics[i], true, &by_head[i]));
        statistics[i] = &by_head[i];
    }
    const FlashAttentionGradArgs backward = {SHARED_ARGUMENTS(args, joined, form),
                                             .dy = args->dy,
                                             .softmaxMax = statistics[0],
                                             .softmaxSum = statistics[1],
                                             .attentionIn = args->attentionIn,
                                             .dqOut = has_ropes ? &grads[0] : args->dqOut,
                                             .dkOut = has_ropes ? &grads[1] : args->dkOut,
                                             .dvOut = args->dvOut,
                                             .dpseOut = args->dpseOut};
    TRY(plan_training_backward(plan, &backward, ADDITIONS(args), &problem));
    if (has_ropes) {
        TRY(plan_split_grad(plan, &grads[0], args->query, args->dqOut, "dqRopeOut",
                            args->dqRopeOut));
        TRY(plan_split_grad(plan, &grads[1], args->key, args->dkOut, "dkRopeOut", args->dkRopeOut));
    }
    return is_given(args->sink) ? plan_sink_grad(plan, args, &problem) : ACLNN_SUCCESS;
}
