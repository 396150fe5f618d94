/* The flash attention of training, and its gradient. */
#include "ops/attention/training.h"

#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/elementwise.h"
#include "plans/random.h"

typedef FlashAttentionArgs Args;
enum { PSE_BEFORE_SCALE = 1 };

static aclnnStatus check_no_start(const char *name, IntArray starts)
{
    if (starts.length > 1 || (starts.length == 1 && starts.values[0] != 0))
        return NOT_BUILT("%s of %s, but only [0].", name,
                         list_text(starts.values, starts.length).chars);
    return ACLNN_SUCCESS;
}

static aclnnStatus check_options(const Args *args, const char **layout)
{
    static const char *const padded[] = {"BSH", "SBH", "BSND", "BNSD", NULL};
    static const char *const packed[] = {"TND", NULL};
    const char *const *layouts = args->is_packed ? packed : padded;
    int index = 0;
    TRY(check_choice("inputLayout", args->inputLayout, layouts, &index));
    *layout = layouts[index];
    TRY(check_absent(args->paddingMask));
    TRY(check_absent(args->is_packed ? args->pse : NULL));
    TRY(check_no_start("qStartIdx", args->qStartIdx));
    TRY(check_no_start("kvStartIdx", args->kvStartIdx));
    TRY(check_range("innerPrecise", args->innerPrecise, 0, 2));
    TRY(check_range("sparseMode", args->sparseMode, 0, SPARSE_LAST));
    if (args->sparseMode > SPARSE_COMPRESSED_PREFIX ||
        (args->sparseMode == SPARSE_PREFIX && args->is_packed))
        return NOT_BUILT("sparseMode %" PRId64 " for %s.", args->sparseMode, *layout);
    if (args->pseType != PSE_BEFORE_SCALE)
        return NOT_BUILT("pseType %" PRId64 ", but only 1.", args->pseType);
    if (!(args->keepProb > 0 && args->keepProb <= 1))
        return shim_fail(RULE_ATTRIBUTE_RANGE, "keepProb is %g, expected above 0 and at most 1.",
                         args->keepProb);
    return ACLNN_SUCCESS;
}

/* No attribute counts the key heads, so the shapes must. */
static aclnnStatus set_inputs(const Args *args, const char *layout, Tensor *operands)
{
    const Tensor *query = &operands[QUERY];
    const Tensor *key = args->key;
    const int rank = (int)strlen(layout);
    TRY(check_heads(args->headNum, 1));
    TRY(view_heads(args->query, layout, args->headNum, &operands[QUERY]));
    TRY(check_rank(key, rank, rank));
    TRY(check_same_dtype(key, query));
    const char *head_axis = strchr(layout, 'N');
    const int64_t depth = extent(query, CHANNEL);
    const int64_t key_heads = head_axis   ? extent(key, (int)(head_axis - layout))
                              : depth > 0 ? extent(key, 2) / depth
                                          : args->headNum;
    TRY(check_heads(args->headNum, key_heads));
    TRY(view_heads(key, layout, key_heads, &operands[KEY]));
    TRY(check_extent(&operands[KEY], BATCH, extent(query, BATCH)));
    TRY(check_extent(&operands[KEY], CHANNEL, depth));
    return view_like(args->value, layout, &operands[KEY], CHANNEL, &operands[VALUE]);
}

/* Sequences that are alike but for their prefixes need an entry each, too. */
static aclnnStatus plan_prefixes(Plan *plan, IntArray prefix, Attention *attention)
{
    if (prefix.length != attention->batches)
        return shim_fail(RULE_ARRAY_LENGTH,
                         "prefix has %" PRId64 " values, expected %" PRId64 ", one for each batch.",
                         prefix.length, attention->batches);
    Sequence *sequences = plan_alloc(plan, (size_t)prefix.length * sizeof *sequences);
    if (!sequences)
        return OUT_OF_MEMORY;
    for (int64_t batch = 0; batch < prefix.length; batch++) {
        sequences[batch] = *sequence_at(attention, batch);
        sequences[batch].always_seen = prefix.values[batch];
        TRY(check_range("prefix", prefix.values[batch], 0, sequences[batch].keys));
    }
    attention->sequences = sequences;
    attention->is_uniform = false;
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_drop_bits(Plan *plan, const Args *args, Additions additions,
                                  Problem *problem)
{
    const Attention *attention = &problem->attention;
    if (args->keepProb == 1 || attention->batches == 0)
        return ACLNN_SUCCESS;
    const Sequence *last = sequence_at(attention, attention->batches - 1);
    const int64_t pairs = last->first_pair + last->queries * last->keys *
                                                 (attention->is_packed ? 1 : attention->batches);
    const int64_t bytes = ceil_div(pairs * args->headNum, 8);
    Tensor drawn = OPEN_SCRATCH;
    const Tensor *mask = args->dropMask;
    if (!mask && additions.draws_mask) {
        TRY(plan_dropout_gen_mask(plan, &(DropoutGenMaskArgs){{(int64_t[]){bytes, 8}, 2},
                                                              1 - args->keepProb,
                                                              additions.seed,
                                                              additions.offset,
                                                              &drawn}));
        mask = &drawn;
    }
    if (!mask)
        return shim_fail(RULE_NULL_ARGUMENT, "dropMask is null, and keepProb is below 1.");
    if (tensor_count(mask) < bytes)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "dropMask has %" PRId64 " bytes, and a bit for each score takes %" PRId64
                         ".",
                         tensor_count(mask), bytes);
    Tensor *bits = &problem->operands[DROP_BITS];
    TRY(plan_dense(plan, mask, ACL_UINT8, bits));
    (void)tensor_reshape(bits, &(Shape){2, {1, tensor_count(bits)}});
    tensor_slice(bits, 1, 0, bytes, 1);
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_problem(Plan *plan, const Args *args, Additions additions,
                                const char **layout, Problem *problem)
{
    const float scale = (float)args->scaleValue;
    const bool is_packed = args->is_packed;
    *problem = (Problem){.attention = {.scale = scale,
                                       .bias_scale = scale,
                                       .kept_scale = (float)(1 / args->keepProb)}};
    const Tensor *operands = problem->operands;
    TRY(check_options(args, layout));
    TRY(set_inputs(args, *layout, problem->operands));
    const Lengths queries = {"actualSeqQLen", args->actualSeqQLen,
                             extent(&operands[QUERY], POSITION), is_packed, is_packed};
    const Lengths keys = {"actualSeqKvLen", args->actualSeqKvLen, extent(&operands[KEY], POSITION),
                          is_packed, is_packed};
    TRY(plan_sequences(plan, problem, &queries, &keys));
    TRY(set_bias(problem, args->pse, false));
    TRY(set_mask(problem, args->attenMask, is_packed, (SparseMode)args->sparseMode, args->preTokens,
                 args->nextTokens));
    if (is_given(args->attenMask) && args->sparseMode >= SPARSE_PREFIX)
        TRY(plan_prefixes(plan, args->prefix, &problem->attention));
    if (additions.sinks) {
        TRY(check_same_shape(additions.sinks, &(Shape){1, {args->headNum}}));
        TRY(plan_dense(plan, additions.sinks, ACL_FLOAT, &problem->operands[SINKS]));
    }
    return plan_drop_bits(plan, args, additions, problem);
}

static Shape statistics_shape(const Problem *problem)
{
    const int64_t *dims = problem->operands[QUERY].shape.dims;
    return problem->attention.is_packed
               ? (Shape){3, {dims[POSITION], dims[HEAD], STATISTIC_COPIES}}
               : (Shape){4, {dims[BATCH], dims[HEAD], dims[POSITION], STATISTIC_COPIES}};
}

aclnnStatus plan_training_forward(Plan *plan, const Args *args, Additions additions)
{
    Problem problem;
    const char *layout = NULL;
    TRY(plan_problem(plan, args, additions, &layout, &problem));
    Tensor *operands = problem.operands;
    const Shape statistics = statistics_shape(&problem);
    TRY(plan_output(plan, args->softmaxMaxOut, &statistics, ACL_FLOAT));
    TRY(plan_output(plan, args->softmaxSumOut, &statistics, ACL_FLOAT));
    TRY(plan_heads_output(plan, args->attentionOut, layout, &operands[QUERY],
                          extent(&operands[VALUE], CHANNEL), args->query->dtype, &operands[OUT]));
    TRY(plan_result(plan, args->softmaxMaxOut, ACL_FLOAT, &operands[PEAKS]));
    TRY(plan_result(plan, args->softmaxSumOut, ACL_FLOAT, &operands[TOTALS]));
    TRY(plan_attention_forward(plan, &problem));
    TRY(plan_copy(plan, &operands[PEAKS], args->softmaxMaxOut));
    return plan_copy(plan, &operands[TOTALS], args->softmaxSumOut);
}

aclnnStatus plan_flash_attention(Plan *plan, const Args *args)
{
    return plan_training_forward(plan, args, (Additions){0});
}

/* What the forward operator gave. */
static aclnnStatus plan_saved(Plan *plan, const FlashAttentionGradArgs *args, const char *layout,
                              Problem *problem)
{
    Tensor *operands = problem->operands;
    const Shape statistics = statistics_shape(problem);
    if (!args->softmaxMax || !args->softmaxSum || !args->attentionIn)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null.",
                         !args->softmaxMax   ? "softmaxMax"
                         : !args->softmaxSum ? "softmaxSum"
                                             : "attentionIn");
    TRY(check_same_shape(args->softmaxMax, &statistics));
    TRY(check_same_shape(args->softmaxSum, &statistics));
    TRY(plan_dense(plan, args->softmaxMax, ACL_FLOAT, &operands[PEAKS]));
    TRY(plan_dense(plan, args->softmaxSum, ACL_FLOAT, &operands[TOTALS]));
    Tensor model = operands[QUERY];
    model.shape.dims[CHANNEL] = extent(&operands[VALUE], CHANNEL);
    TRY(view_like(args->attentionIn, layout, &model, -1, &operands[OUT]));
    return view_like(args->dy, layout, &model, -1, &operands[OUT_GRAD]);
}

aclnnStatus plan_training_backward(Plan *plan, const FlashAttentionGradArgs *args,
                                   Additions additions, Problem *problem)
{
    const Args forward = {args->query,         args->key,
                          args->value,         args->pse,
                          args->dropMask,      args->paddingMask,
                          args->attenMask,     args->prefix,
                          args->actualSeqQLen, args->actualSeqKvLen,
                          args->qStartIdx,     args->kvStartIdx,
                          args->scaleValue,    args->keepProb,
                          args->preTokens,     args->nextTokens,
                          args->headNum,       args->inputLayout,
                          args->innerPrecise,  args->sparseMode,
                          args->pseType,       .is_packed = args->is_packed};
    const char *layout = NULL;
    TRY(plan_problem(plan, &forward, additions, &layout, problem));
    TRY(plan_saved(plan, args, layout, problem));
    Tensor *operands = problem->operands;
    Tensor *const grads[] = {args->dqOut, args->dkOut, args->dvOut};
    for (int i = 0; i < COUNT_OF(grads); i++) {
        const Tensor *input = &operands[QUERY + i];
        TRY(plan_heads_output(plan, grads[i], layout, input, extent(input, CHANNEL), input->dtype,
                              &operands[QUERY_GRAD + i]));
    }
    if (!is_given(args->pse) || !is_given(args->dpseOut))
        return plan_attention_backward(plan, problem);
    Tensor *bias_grad = &operands[BIAS_GRAD];
    TRY(plan_output(plan, args->dpseOut, &args->pse->shape, args->pse->dtype));
    TRY(plan_scratch(plan, &args->pse->shape, ACL_FLOAT, bias_grad));
    tensor_broadcast(bias_grad, &args->pse->shape); /* gives its shared axes a stride of 0 */
    TRY(plan_fill(plan, 0, bias_grad));
    TRY(plan_attention_backward(plan, problem));
    return plan_copy(plan, bias_grad, args->dpseOut);
}

aclnnStatus plan_flash_attention_grad(Plan *plan, const FlashAttentionGradArgs *args)
{
    Problem problem;
    return plan_training_backward(plan, args, (Additions){0}, &problem);
}
