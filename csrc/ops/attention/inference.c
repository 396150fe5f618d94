/* The fused, prompt and incremental attention of inference. */
#include "ops/attention/problem.h"
#include "ops/quantize/codes.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/reshape.h"
#include "plans/attention.h"

typedef FusedInferAttentionArgs Args;
enum { STAGE_ANY, STAGE_PROMPT, STAGE_INCREMENTAL };

/* After an underscore comes the layout of the output. */
static const char *const LAYOUTS[] = {"BSH",       "BSND",      "BNSD",     "NSD",       "TND",
                                      "NTD",       "BNSD_BSND", "BSH_BNSD", "BSND_BNSD", "BSH_NBSD",
                                      "BSND_NBSD", "BNSD_NBSD", "TND_NTD",  "NTD_TND",   NULL};

typedef struct {
    char in[5];
    const char *out;
    const char *cache; /* of the keys and values */
} Layouts;

static aclnnStatus read_layouts(const Args *args, Layouts *layouts)
{
    int index = 0;
    TRY(check_choice("inputLayout", args->inputLayout, LAYOUTS, &index));
    const size_t length = strcspn(LAYOUTS[index], "_");
    memcpy(layouts->in, LAYOUTS[index], length);
    layouts->in[length] = '\0';
    layouts->out = LAYOUTS[index] + (LAYOUTS[index][length] ? length + 1 : 0);
    layouts->cache = !is_given(args->blockTable)            ? layouts->in
                     : args->key.members[0].shape.rank == 3 ? "BSH"
                                                            : "BNSD";
    return ACLNN_SUCCESS;
}

static aclnnStatus check_options(const Args *args)
{
    const Tensor *const not_built[] = {args->deqScale1,        args->quantScale1,
                                       args->deqScale2,        args->queryPaddingSize,
                                       args->kvPaddingSize,    args->keyRopeAntiquantScale,
                                       args->dequantScaleQuery};
    for (int i = 0; i < COUNT_OF(not_built); i++)
        TRY(check_absent(not_built[i]));
    if (args->queryQuantMode != 0)
        return NOT_BUILT("queryQuantMode %" PRId64 ".", args->queryQuantMode);
    if (args->qStartIdx.length > 0 || args->kvStartIdx.length > 0 || args->pseType != 0)
        return NOT_BUILT("qStartIdx, kvStartIdx, or a pseType other than 0.");
    TRY(check_range("sparseMode", args->sparseMode, 0, SPARSE_BAND));
    TRY(check_range("innerPrecise", args->innerPrecise, 0, 3));
    TRY(check_list_length("key", args->key.length, max_i64(args->key.length, 1)));
    return check_list_length("value", args->value.length, args->key.length);
}

static aclnnStatus check_both_or_neither(const Tensor *first, const Tensor *second)
{
    if (is_given(first) != is_given(second))
        return shim_fail(RULE_NULL_ARGUMENT, "%s is given, and its counterpart is null.",
                         (is_given(first) ? first : second)->name);
    return ACLNN_SUCCESS;
}

/* Refuses options that exclude each other. */
static aclnnStatus check_combination(const Args *args, bool is_packed)
{
    const bool is_list = args->key.length > 1;
    const bool is_quantised = args->key.members[0].dtype == ACL_INT8;
    const bool is_plain = !is_list && !is_quantised && !is_packed;
    const char *refused =
        is_list && (is_packed || is_given(args->blockTable))
            ? "a list of keys with packed sequences or blockTable"
        : is_given(args->keySharedPrefix) &&
                (!is_plain || is_given(args->blockTable) || is_given(args->keyRope))
            ? "keySharedPrefix, but for one unpaged, unpacked tensor of float keys"
        : is_given(args->keyRope) && (is_list || is_quantised)
            ? "keyRope with a list of keys, or with DT_INT8 keys"
        : is_packed && (is_given(args->pseShift) || is_quantised)
            ? "packed sequences with pseShift, or with DT_INT8 keys"
            : NULL;
    if (refused)
        return NOT_BUILT("%s.", refused);
    TRY(check_both_or_neither(args->queryRope, args->keyRope));
    TRY(check_both_or_neither(args->keySharedPrefix, args->valueSharedPrefix));
    TRY(check_both_or_neither(args->keyAntiquantScale, args->valueAntiquantScale));
    return check_both_or_neither(args->keyAntiquantOffset, args->valueAntiquantOffset);
}

/* A list has a member for each batch. They are copied into one tensor, as long as the longest. */
static aclnnStatus plan_joined(Plan *plan, TensorList list, const char *layout, Tensor *joined)
{
    Tensor first = *joined;
    Tensor member;
    Shape shape = first.shape;
    TRY(check_extent(&first, BATCH, 1));
    for (int64_t i = 0; i < list.length; i++) {
        TRY(view_like(&list.members[i], layout, &first, POSITION, &member));
        shape.dims[POSITION] = max_i64(shape.dims[POSITION], extent(&member, POSITION));
    }
    shape.dims[BATCH] = list.length;
    TRY(plan_scratch(plan, &shape, first.dtype, joined));
    joined->name = first.name;
    for (int64_t i = 0; i < list.length; i++) {
        Tensor place = *joined;
        TRY(view_like(&list.members[i], layout, &first, POSITION, &member));
        tensor_slice(&place, BATCH, i, 1, 1);
        tensor_slice(&place, POSITION, 0, extent(&member, POSITION), 1);
        TRY(plan_copy(plan, &member, &place));
    }
    return ACLNN_SUCCESS;
}

/* The lengths of a list's members are the default, and the limit, of its sequences' lengths. */
static aclnnStatus read_member_lengths(Plan *plan, const Args *args, const char *layout,
                                       int64_t heads, Lengths *lengths)
{
    const IntArray given = lengths->values;
    if (given.length > 1 && given.length < args->key.length)
        return ACLNN_SUCCESS; /* plan_sequences refuses it */
    int64_t *values = plan_alloc(plan, (size_t)args->key.length * sizeof *values);
    if (!values)
        return OUT_OF_MEMORY;
    for (int64_t i = 0; i < args->key.length; i++) {
        Tensor key;
        Tensor value;
        TRY(view_heads(&args->key.members[i], layout, heads, &key));
        TRY(view_like(&args->value.members[i], layout, &key, CHANNEL, &value));
        const int64_t capacity = extent(&key, POSITION);
        values[i] = given.length == 0 ? capacity : given.values[given.length == 1 ? 0 : i];
        if (values[i] > capacity)
            return shim_fail(RULE_SEQUENCE_LENGTH,
                             "%s has %" PRId64 " for %s, which has %" PRId64 " positions.",
                             lengths->name, values[i], key.name, capacity);
    }
    lengths->values = (IntArray){values, args->key.length};
    return ACLNN_SUCCESS;
}

/* Pages may come in tiles, as [pages, heads, channels / width, positions, width]. */
static aclnnStatus plan_untiled(Plan *plan, const Args *args, const Tensor *cache, Tensor *pages)
{
    const int64_t *dims = cache->shape.dims;
    *pages = *cache;
    if (!is_given(args->blockTable) || cache->shape.rank != 5)
        return ACLNN_SUCCESS;
    tensor_move_axis(pages, 2, 3);
    TRY(plan_reshape(plan, pages, &(Shape){4, {dims[0], dims[1], dims[3], dims[2] * dims[4]}}));
    pages->name = cache->name;
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_inputs(Plan *plan, const Args *args, const Layouts *layouts,
                               Tensor *operands)
{
    const int64_t key_heads = args->numKeyValueHeads ? args->numKeyValueHeads : args->numHeads;
    Tensor *key = &operands[KEY];
    Tensor cache;
    TRY(check_heads(args->numHeads, key_heads));
    TRY(view_heads(args->query, layouts->in, args->numHeads, &operands[QUERY]));
    TRY(plan_untiled(plan, args, args->key.members, &cache));
    TRY(view_heads(&cache, layouts->cache, key_heads, key));
    TRY(plan_untiled(plan, args, args->value.members, &cache));
    TRY(view_like(&cache, layouts->cache, key, CHANNEL, &operands[VALUE]));
    TRY(check_extent(key, CHANNEL, extent(&operands[QUERY], CHANNEL)));
    if (key->dtype != ACL_INT8)
        TRY(check_same_dtype(key, args->query));
    if (args->stage == STAGE_INCREMENTAL)
        TRY(check_extent(&operands[QUERY], POSITION, 1));
    if (args->key.length > 1) {
        TRY(check_list_length("key", args->key.length, extent(&operands[QUERY], BATCH)));
        TRY(plan_joined(plan, args->key, layouts->cache, key));
        TRY(plan_joined(plan, args->value, layouts->cache, &operands[VALUE]));
    } else if (!is_given(args->blockTable)) {
        TRY(check_extent(key, BATCH, extent(&operands[QUERY], BATCH)));
    }
    if (!is_given(args->keyRope))
        return ACLNN_SUCCESS;
    TRY(view_like(args->queryRope, layouts->in, &operands[QUERY], CHANNEL, &operands[QUERY_ROPE]));
    TRY(plan_untiled(plan, args, args->keyRope, &cache));
    TRY(view_like(&cache, layouts->cache, key, CHANNEL, &operands[KEY_ROPE]));
    return check_extent(&operands[KEY_ROPE], CHANNEL, extent(&operands[QUERY_ROPE], CHANNEL));
}

static aclnnStatus set_shared_prefix(const Args *args, const char *layout, Problem *problem)
{
    Tensor *operands = problem->operands;
    Tensor model = operands[KEY];
    model.shape.dims[BATCH] = 1;
    TRY(view_like(args->keySharedPrefix, layout, &model, POSITION, &operands[SHARED_KEY]));
    const int64_t capacity = model.shape.dims[POSITION] = extent(&operands[SHARED_KEY], POSITION);
    model.shape.dims[CHANNEL] = extent(&operands[VALUE], CHANNEL);
    TRY(view_like(args->valueSharedPrefix, layout, &model, -1, &operands[SHARED_VALUE]));
    const IntArray length = args->actualSharedPrefixLen;
    if (length.length > 1)
        return shim_fail(RULE_ARRAY_LENGTH,
                         "actualSharedPrefixLen has %" PRId64 " values, expected 1.",
                         length.length);
    problem->attention.shared_keys = length.length == 1 ? length.values[0] : capacity;
    return check_range("actualSharedPrefixLen", problem->attention.shared_keys, 0, capacity);
}

static aclnnStatus plan_pages(Plan *plan, const Args *args, Problem *problem, Lengths *keys)
{
    const Tensor *table = args->blockTable;
    TRY(check_rank(table, 2, 2));
    TRY(check_range("blockSize", args->blockSize, 1, MAX_EXTENT));
    TRY(check_extent(&problem->operands[KEY], POSITION, args->blockSize));
    TRY(check_size("The pages", &(Shape){2, {extent(table, 1), args->blockSize}}));
    if (keys->values.length == 0)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null, and blockTable needs it.", keys->name);
    keys->is_cumulative = false;
    keys->capacity = extent(table, 1) * args->blockSize;
    /* Always a copy, which the caller cannot change once it is checked. */
    TRY(plan_scratch(plan, &table->shape, ACL_INT64, &problem->operands[PAGES]));
    return plan_copy(plan, table, &problem->operands[PAGES]);
}

static aclnnStatus plan_lengths(Plan *plan, const Args *args, const Layouts *layouts,
                                Problem *problem)
{
    const Tensor *operands = problem->operands;
    const bool is_packed = layout_is_packed(layouts->in);
    Lengths queries = {"actualSeqLengths", args->actualSeqLengths,
                       extent(&operands[QUERY], POSITION), .is_cumulative = is_packed};
    Lengths keys = {args->stage == STAGE_INCREMENTAL ? "actualSeqLengths" : "actualSeqLengthsKv",
                    args->actualSeqLengthsKv, extent(&operands[KEY], POSITION),
                    .is_cumulative = is_packed, .may_end_early = false};
    if (!is_packed && queries.capacity == 1 && args->stage != STAGE_PROMPT)
        queries.values.length = 0; /* a step of decoding ignores them */
    if (args->key.length > 1)
        TRY(read_member_lengths(plan, args, layouts->cache, extent(&operands[KEY], HEAD), &keys));
    if (is_given(args->keySharedPrefix))
        TRY(set_shared_prefix(args, layouts->cache, problem));
    if (is_given(args->blockTable))
        TRY(plan_pages(plan, args, problem, &keys));
    TRY(plan_sequences(plan, problem, &queries, &keys));
    if (!is_given(args->blockTable))
        return ACLNN_SUCCESS;
    return check_extent(args->blockTable, BATCH, problem->attention.batches);
}

static aclnnStatus set_masks(const Args *args, Problem *problem)
{
    const Attention *attention = &problem->attention;
    const bool decodes = !attention->is_packed && args->stage != STAGE_PROMPT &&
                         extent(&problem->operands[QUERY], POSITION) == 1;
    const bool ignores_mode = decodes && !is_given(args->keyRope);
    const SparseMode mode = ignores_mode ? SPARSE_FULL_MASK : (SparseMode)args->sparseMode;
    TRY(set_bias(problem, args->pseShift, true));
    if (!args->attenMask && !ignores_mode && mode != SPARSE_DEFAULT)
        return shim_fail(RULE_NULL_ARGUMENT, "attenMask is null, and sparseMode %d needs it.",
                         (int)mode);
    Tensor mask = args->attenMask ? *args->attenMask : (Tensor){.shape = {1, {0}}};
    if (ignores_mode && mask.shape.rank == 2) /* a row for each batch */
        (void)tensor_reshape(&mask, &(Shape){3, {extent(&mask, 0), 1, extent(&mask, 1)}});
    return set_mask(problem, &mask, true, mode, args->preTokens, args->nextTokens);
}

typedef enum { PER_CHANNEL, PER_TOKEN, PER_HEAD, PER_TOKEN_AND_HEAD, LAST_MODE = 5 } QuantMode;

/* Gives a scale or an offset the axes of the tensor that it belongs to. */
static aclnnStatus plan_factors(Plan *plan, const Problem *problem, const Tensor *given,
                                int64_t mode, const Tensor *quantised, Tensor *view)
{
    const int64_t count = tensor_count(given);
    const int64_t heads = extent(quantised, HEAD);
    const int64_t tokens = given->shape.rank > 0 ? extent(given, given->shape.rank - 1) : 1;
    Shape shape = {4, {1, mode == PER_TOKEN ? 1 : heads, 1, 1}};
    if (mode == PER_CHANNEL) {
        shape.dims[HEAD] = count == 1 ? 1 : heads;
        shape.dims[CHANNEL] = count == 1 ? 1 : extent(quantised, CHANNEL);
    } else if (mode != PER_HEAD) {
        shape.dims[BATCH] = problem->attention.batches;
        shape.dims[POSITION] = max_i64(tokens, problem->attention.most_keys);
    }
    TRY(check_size(given->name, &shape));
    if (count != shape_count(&shape))
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "%s has shape %s for %s, and mode %" PRId64 " takes the elements of %s.",
                         given->name, shape_text(&given->shape).chars, quantised->name, mode,
                         shape_text(&shape).chars);
    TRY(plan_dense(plan, given, ACL_FLOAT, view));
    (void)tensor_reshape(view, &shape);
    shape.dims[CHANNEL] = extent(quantised, CHANNEL);
    tensor_broadcast(view, &shape);
    return ACLNN_SUCCESS;
}

/* `side` is 0 for keys and 1 for values. A joint tensor has both on its first axis. */
static aclnnStatus plan_side_factors(Plan *plan, Problem *problem, const Tensor *given,
                                     bool is_joint, int side, int64_t mode, int operand)
{
    if (!is_given(given))
        return ACLNN_SUCCESS;
    Tensor part = *given;
    if (is_joint && (part.shape.rank == 0 || extent(&part, 0) != 2))
        return shim_fail(RULE_SHAPE_MISMATCH, "%s has shape %s, expected 2 on its first axis.",
                         part.name, shape_text(&part.shape).chars);
    if (is_joint)
        tensor_slice(&part, 0, side, 1, 1);
    return plan_factors(plan, problem, &part, mode, &problem->operands[KEY + side],
                        &problem->operands[operand + side]);
}

static aclnnStatus plan_dequantisation(Plan *plan, const Args *args, Problem *problem)
{
    const bool is_joint = !is_given(args->keyAntiquantScale);
    const Tensor *const scales[] = {is_joint ? args->antiquantScale : args->keyAntiquantScale,
                                    is_joint ? args->antiquantScale : args->valueAntiquantScale};
    const Tensor *const offsets[] = {is_joint ? args->antiquantOffset : args->keyAntiquantOffset,
                                     is_joint ? args->antiquantOffset : args->valueAntiquantOffset};
    const Tensor *unused = is_joint ? args->keyAntiquantOffset : args->antiquantOffset;
    if (is_given(unused) || (is_given(offsets[0]) && !is_given(scales[0])))
        return shim_fail(RULE_NULL_ARGUMENT, "%s is given, and its scale is null or unused.",
                         (is_given(unused) ? unused : offsets[0])->name);
    if ((problem->operands[KEY].dtype == ACL_INT8) != is_given(scales[0]))
        return shim_fail(RULE_DTYPE_MISMATCH,
                         "key is %s. DT_INT8 needs an antiquant scale, and no other takes one.",
                         dtype_name(problem->operands[KEY].dtype));
    for (int side = 0; is_given(scales[0]) && side < 2; side++) {
        const char *name = is_joint ? "antiquantMode"
                           : side   ? "valueAntiquantMode"
                                    : "keyAntiquantMode";
        const int64_t mode = is_joint ? args->antiquantMode
                             : side   ? args->valueAntiquantMode
                                      : args->keyAntiquantMode;
        TRY(check_range(name, mode, 0, is_joint ? PER_TOKEN : LAST_MODE));
        if (mode > PER_TOKEN_AND_HEAD)
            return NOT_BUILT("%s %" PRId64 ".", name, mode);
        TRY(plan_side_factors(plan, problem, scales[side], is_joint, side, mode, KEY_SCALE));
        TRY(plan_side_factors(plan, problem, offsets[side], is_joint, side, mode, KEY_OFFSET));
    }
    return ACLNN_SUCCESS;
}

/* The result goes to scratch first if attentionOut is to hold its codes. */
static aclnnStatus plan_attention_output(Plan *plan, const Args *args, const char *layout,
                                         Tensor *operands, Tensor *out)
{
    const bool is_coded = is_given(args->quantScale2);
    if (!is_coded && is_given(args->quantOffset2))
        return shim_fail(RULE_NULL_ARGUMENT, "quantOffset2 is given, and its scale is null.");
    TRY(plan_heads_output(plan, args->attentionOut, layout, &operands[QUERY],
                          extent(&operands[VALUE], CHANNEL),
                          is_coded ? ACL_INT8 : operands[QUERY].dtype, out));
    operands[OUT] = *out;
    return is_coded ? plan_scratch(plan, &out->shape, ACL_FLOAT, &operands[OUT]) : ACLNN_SUCCESS;
}

static aclnnStatus plan_output_codes(Plan *plan, const Args *args, const Problem *problem,
                                     const Tensor *out)
{
    const Tensor *result = &problem->operands[OUT];
    const bool has_offset = is_given(args->quantOffset2);
    Tensor scale, offset;
    Tensor codes = OPEN_SCRATCH;
    TRY(plan_factors(plan, problem, args->quantScale2, PER_CHANNEL, out, &scale));
    if (has_offset)
        TRY(plan_factors(plan, problem, args->quantOffset2, PER_CHANNEL, out, &offset));
    TRY(plan_static_codes(plan, result, &scale, has_offset ? &offset : NULL, false, ACL_INT8,
                          &codes));
    return plan_copy(plan, &codes, out);
}

aclnnStatus plan_fused_infer_attention(Plan *plan, const Args *args)
{
    Problem problem = {.attention = {.scale = (float)args->scaleValue, .bias_scale = 1}};
    Tensor *operands = problem.operands;
    const Tensor *query = &operands[QUERY];
    Layouts layouts;
    Tensor out;
    TRY(check_options(args));
    TRY(read_layouts(args, &layouts));
    const bool is_packed = layout_is_packed(layouts.in);
    TRY(check_combination(args, is_packed));
    TRY(plan_inputs(plan, args, &layouts, operands));
    TRY(plan_lengths(plan, args, &layouts, &problem));
    TRY(set_masks(args, &problem));
    TRY(plan_dequantisation(plan, args, &problem));
    if (is_given(args->learnableSink)) {
        TRY(check_same_shape(args->learnableSink, &(Shape){1, {args->numHeads}}));
        TRY(plan_dense(plan, args->learnableSink, ACL_FLOAT, &operands[SINKS]));
    }
    TRY(plan_attention_output(plan, args, layouts.out, operands, &out));
    if (args->softmaxLseFlag && !args->softmaxLse)
        return shim_fail(RULE_NULL_ARGUMENT, "softmaxLse is null, and softmaxLseFlag asks for it.");
    if (args->softmaxLseFlag)
        TRY(plan_heads_output(plan, args->softmaxLse, is_packed ? "TND" : "BNSD", query, 1,
                              ACL_FLOAT, &operands[LOG_TOTALS]));
    TRY(plan_attention_forward(plan, &problem));
    if (is_given(args->quantScale2))
        TRY(plan_output_codes(plan, args, &problem, &out));
    return ACLNN_SUCCESS;
}
