#include "ops/attention/problem.h"

#include "plan/attributes.h"
#include "plan/documented.h"

static const char *const AXIS_NAMES[] = {"batches", "heads", "positions", "channels a head"};

static int axis_of(char letter)
{
    return letter == 'B' ? BATCH : letter == 'N' ? HEAD : strchr("ST", letter) ? POSITION : CHANNEL;
}

aclnnStatus check_extent(const Tensor *view, int axis, int64_t expected)
{
    if (extent(view, axis) != expected)
        return shim_fail(axis == HEAD ? RULE_HEAD_COUNT : RULE_SHAPE_MISMATCH,
                         "%s has %" PRId64 " %s, expected %" PRId64 ".", view->name,
                         extent(view, axis), AXIS_NAMES[axis], expected);
    return ACLNN_SUCCESS;
}

aclnnStatus check_heads(int64_t heads, int64_t key_heads)
{
    if (heads < 1 || heads > MAX_EXTENT || key_heads < 1 || heads % key_heads != 0)
        return shim_fail(RULE_HEAD_COUNT,
                         "There are %" PRId64 " query heads and %" PRId64
                         " key heads, expected positive counts of which the second divides the "
                         "first.",
                         heads, key_heads);
    return ACLNN_SUCCESS;
}

aclnnStatus view_heads(const Tensor *tensor, const char *layout, int64_t heads, Tensor *view)
{
    const int rank = (int)strlen(layout);
    if (tensor->shape.rank != rank)
        return shim_fail(RULE_RANK_MISMATCH, "%s has shape %s, and its layout is %s.", tensor->name,
                         shape_text(&tensor->shape).chars, layout);
    *view = *tensor;
    view->shape = (Shape){4, {1, 1, 1, 1}};
    for (int at = 0; at < rank; at++) {
        view->shape.dims[axis_of(layout[at])] = extent(tensor, at);
        view->strides[axis_of(layout[at])] = tensor->strides[at];
    }
    if (strchr(layout, 'H')) {
        if (extent(view, CHANNEL) % heads != 0)
            return shim_fail(RULE_HEAD_COUNT,
                             "%s has shape %s, whose last axis is no multiple of %" PRId64
                             " heads.",
                             tensor->name, shape_text(&tensor->shape).chars, heads);
        view->shape.dims[HEAD] = heads;
        view->shape.dims[CHANNEL] /= heads;
        view->strides[HEAD] = extent(view, CHANNEL) * view->strides[CHANNEL];
    }
    for (int axis = 0; axis < 4; axis++)
        view->strides[axis] = extent(view, axis) == 1 ? 0 : view->strides[axis];
    TRY(check_size(view->name, &view->shape));
    TRY(check_range("The head size", extent(view, CHANNEL), 0, MAX_EXTENT));
    return check_extent(view, HEAD, heads);
}

aclnnStatus view_like(const Tensor *tensor, const char *layout, const Tensor *model, int differs,
                      Tensor *view)
{
    TRY(check_same_dtype(tensor, model));
    TRY(view_heads(tensor, layout, extent(model, HEAD), view));
    for (int axis = 0; axis < 4; axis++)
        if (axis != differs)
            TRY(check_extent(view, axis, extent(model, axis)));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_heads_output(Plan *plan, Tensor *out, const char *layout, const Tensor *model,
                              int64_t channels, aclDataType dtype, Tensor *view)
{
    Shape shape = {.rank = (int)strlen(layout)};
    for (int at = 0; at < shape.rank; at++)
        shape.dims[at] = layout[at] == 'H'   ? extent(model, HEAD) * channels
                         : layout[at] == 'D' ? channels
                                             : extent(model, axis_of(layout[at]));
    TRY(plan_output(plan, out, &shape, dtype));
    return view_heads(out, layout, extent(model, HEAD), view);
}

aclnnStatus check_absent(const Tensor *tensor)
{
    if (is_given(tensor))
        return NOT_BUILT("%s, so it must be null.", tensor->name);
    return ACLNN_SUCCESS;
}

static aclnnStatus check_length_count(const Lengths *lengths, int64_t batches)
{
    const int64_t count = lengths->values.length;
    if (lengths->is_cumulative && (count == 0 || count != batches))
        return shim_fail(RULE_ARRAY_LENGTH,
                         "%s has %" PRId64 " values, and packed sequences need one each.",
                         lengths->name, count);
    if (count > 1 && count < batches)
        return shim_observed(shim_fail(RULE_ARRAY_LENGTH,
                                       "%s has %" PRId64 " values, expected 1 or at least %" PRId64
                                       ", one for each batch.",
                                       lengths->name, count, batches),
                             "a public report on FusedInferAttentionScoreV3, from an A3");
    return ACLNN_SUCCESS;
}

/* Reads one sequence's length. `end` is where the sequences before it end, and moves on. */
static aclnnStatus read_length(const Lengths *lengths, int64_t batch, int64_t *end, int64_t *length)
{
    const IntArray array = lengths->values;
    const int64_t at = array.length == 1 ? 0 : batch;
    int64_t value = array.length == 0 ? lengths->capacity : array.values[at];
    if (lengths->may_end_early && value == 0 && array.length > 0 &&
        array.values[min_i64(at + 1, array.length - 1)] == 0)
        value = *end;
    const bool is_last =
        lengths->is_cumulative && !lengths->may_end_early && at == array.length - 1;
    const int64_t lowest = is_last ? lengths->capacity : *end;
    if (value < lowest || value > lengths->capacity) {
        const aclnnStatus status =
            shim_fail(RULE_SEQUENCE_LENGTH,
                      "%s[%" PRId64 "] is %" PRId64 ", expected %" PRId64 " to %" PRId64 ".",
                      lengths->name, at, value, lowest, lengths->capacity);
        return is_last ? shim_observed(status, "a public report in which a device returned 561002")
                       : status;
    }
    *length = value - *end;
    *end = lengths->is_cumulative ? value : 0;
    return ACLNN_SUCCESS;
}

aclnnStatus plan_sequences(Plan *plan, Problem *problem, const Lengths *queries,
                           const Lengths *keys)
{
    Attention *attention = &problem->attention;
    attention->is_packed = queries->is_cumulative;
    attention->batches =
        attention->is_packed ? queries->values.length : extent(&problem->operands[QUERY], BATCH);
    TRY(check_length_count(queries, attention->batches));
    TRY(check_length_count(keys, attention->batches));
    attention->is_uniform = queries->values.length <= 1 && keys->values.length <= 1;
    const int64_t count = attention->is_uniform ? 1 : attention->batches;
    attention->sequences = plan_alloc(plan, (size_t)count * sizeof(Sequence));
    if (!attention->sequences)
        return OUT_OF_MEMORY;
    Sequence next = {0};
    for (int64_t batch = 0; batch < count; batch++) {
        Sequence *sequence = &attention->sequences[batch];
        *sequence = next;
        TRY(read_length(queries, batch, &next.first_query, &sequence->queries));
        TRY(read_length(keys, batch, &next.first_key, &sequence->keys));
        sequence->keys += attention->shared_keys;
        attention->most_queries = max_i64(attention->most_queries, sequence->queries);
        attention->most_keys = max_i64(attention->most_keys, sequence->keys);
        TRY(check_size("The scores",
                       &(Shape){4,
                                {attention->batches, extent(&problem->operands[QUERY], HEAD),
                                 attention->most_queries, attention->most_keys}}));
        next.first_pair += attention->is_packed ? sequence->queries * sequence->keys : 0;
    }
    return ACLNN_SUCCESS;
}

/* For a tensor with a value for each score. `shareable` has a bit for each axis that may be 1. */
static aclnnStatus view_scores(const Problem *problem, const Tensor *tensor, unsigned shareable,
                               bool may_be_larger, Tensor *view)
{
    const Attention *attention = &problem->attention;
    const Shape scores = {4,
                          {attention->batches, extent(&problem->operands[QUERY], HEAD),
                           attention->most_queries, attention->most_keys}};
    TRY(view_heads(tensor, "BNSD", extent(tensor, HEAD), view));
    for (int axis = 0; axis < 4; axis++) {
        const int64_t has = extent(view, axis);
        if (has != scores.dims[axis] && !(has == 1 && (shareable >> axis & 1U)) &&
            !(may_be_larger && axis >= POSITION && has > scores.dims[axis]))
            return shim_fail(
                RULE_SHAPE_MISMATCH, "%s counts as shape %s, and does not fit scores of shape %s.",
                tensor->name, shape_text(&view->shape).chars, shape_text(&scores).chars);
    }
    return ACLNN_SUCCESS;
}

aclnnStatus set_bias(Problem *problem, const Tensor *bias, bool may_be_larger)
{
    if (!is_given(bias))
        return ACLNN_SUCCESS;
    TRY(check_same_dtype(bias, &problem->operands[QUERY]));
    TRY(check_rank(bias, 4, 4));
    return view_scores(problem, bias, 1U << BATCH | 1U << (may_be_larger ? HEAD : POSITION),
                       may_be_larger, &problem->operands[BIAS]);
}

/* Such a mask only stands for a triangle, which the band gives. */
static aclnnStatus set_compressed_mask(Problem *problem, const Tensor *mask, SparseMode mode)
{
    const int64_t rows = mode == SPARSE_COMPRESSED_PREFIX ? 3072 : 2048;
    const int rank = mask->shape.rank;
    if (extent(mask, rank - 2) != rows || extent(mask, rank - 1) != 2048 ||
        tensor_count(mask) != rows * 2048)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "%s has shape %s, and sparseMode %d takes [%" PRId64 ", 2048].",
                         mask->name, shape_text(&mask->shape).chars, (int)mode, rows);
    problem->operands[MASK] = *mask;
    return ACLNN_SUCCESS;
}

static int64_t held_to_endless(int64_t tokens)
{
    return max_i64(min_i64(tokens, ENDLESS), -ENDLESS);
}

aclnnStatus set_mask(Problem *problem, const Tensor *mask, bool may_be_larger, SparseMode mode,
                     int64_t before, int64_t after)
{
    Attention *attention = &problem->attention;
    attention->before = attention->after = ENDLESS;
    if (!is_given(mask))
        return ACLNN_SUCCESS;
    TRY(check_rank(mask, 2, 4));
    attention->aligns_ends = mode >= SPARSE_CAUSAL_FROM_END;
    if (mode == SPARSE_DEFAULT || mode == SPARSE_BAND) {
        attention->before = held_to_endless(before);
        attention->after = held_to_endless(after);
        if (attention->before + attention->after < 0)
            return shim_fail(RULE_ATTRIBUTE_RANGE,
                             "preTokens is %" PRId64 " and nextTokens %" PRId64
                             ", which leave no band.",
                             before, after);
    } else if (mode != SPARSE_FULL_MASK) {
        attention->after = 0;
    }
    if (mode > SPARSE_FULL_MASK && mode != SPARSE_PREFIX)
        return set_compressed_mask(problem, mask, mode);

    const int rank = mask->shape.rank;
    Tensor full = *mask;
    if (rank < 4)
        (void)tensor_reshape(&full, &(Shape){4,
                                             {rank == 3 ? extent(mask, 0) : 1, 1,
                                              extent(mask, rank - 2), extent(mask, rank - 1)}});
    attention->reads_mask = true;
    const aclnnStatus status = view_scores(problem, &full, 1U << BATCH | 1U << HEAD, may_be_larger,
                                           &problem->operands[MASK]);
    return may_be_larger ? status
                         : shim_observed(status, "a public report in which a device listed its "
                                                 "shapes of masks, and returned 561103");
}
