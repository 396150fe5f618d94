#include "ops/attention/key_spans.h"

#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/elementwise.h"

enum { PADDED, PACKED, PAGED };
enum { ALL_KEYS = 0, CAUSAL_FROM_END = 3 };
enum { SPANS, QUERY_LENGTHS, KEY_LENGTHS, BLOCKS };

typedef struct {
    int layout;
    int64_t room; /* tokens of one batch, or of all if they are packed */
} Side;

typedef struct {
    Side sides[2]; /* of the queries and the keys */
    int64_t batches;
    int64_t blocks;
    int64_t block_slots;
    bool is_causal;
} Layouts;

typedef struct {
    int64_t first;
    int64_t count; /* negative if the length does not fit */
} Extent;

static Extent sequence_of(const Side *side, const Tensor *given, int64_t batch)
{
    const int64_t *lengths = (const int64_t *)given->data;
    const int64_t end = tensor_count(given) > 0 ? lengths[batch] : side->room;
    const int64_t start = side->layout == PACKED && batch > 0 ? lengths[batch - 1] : 0;
    return (Extent){side->layout == PACKED ? start : batch * side->room,
                    end > side->room ? -1 : end - start};
}

static bool blocks_exist(const Job *job, Extent keys)
{
    const Layouts *layouts = job->params;
    for (int64_t key = 0; layouts->block_slots > 0 && key < keys.count;
         key += layouts->block_slots) {
        const int64_t block = ((const int64_t *)job->operands[BLOCKS]
                                   .data)[(keys.first + key) / layouts->block_slots];
        if (block < 0 || block >= layouts->blocks)
            return false;
    }
    return true;
}

static void list_spans(const Job *job)
{
    const Layouts *layouts = job->params;
    KeySpan *spans = (KeySpan *)job->operands[SPANS].data;
    memset(spans, 0, (size_t)job->operands[SPANS].shape.dims[0] * sizeof *spans);
    for (int64_t batch = 0; batch < layouts->batches; batch++) {
        const Extent queries =
            sequence_of(&layouts->sides[0], &job->operands[QUERY_LENGTHS], batch);
        const Extent keys = sequence_of(&layouts->sides[1], &job->operands[KEY_LENGTHS], batch);
        if (queries.count < 0 || keys.count < 0 || !blocks_exist(job, keys)) {
            job->fault->rule = RULE_INDEX_RANGE;
            text_add(&job->fault->message, "The %s of batch %" PRId64 " do not fit.",
                     queries.count < 0 ? "queries"
                     : keys.count < 0  ? "keys"
                                       : "blocks",
                     batch);
            return;
        }
        for (int64_t i = 0; i < queries.count; i++)
            spans[queries.first + i] = (KeySpan){
                keys.first, keys.count,
                layouts->is_causal ? max_i64(keys.count - queries.count + i + 1, 0) : keys.count};
    }
}

aclnnStatus check_last_axes(const Tensor *tensor, const Tensor *model, int count,
                            const int64_t *last)
{
    Shape shape = model->shape;
    memcpy(shape.dims + shape.rank - count, last, (size_t)count * sizeof *last);
    return check_same_shape(tensor, &shape);
}

static aclnnStatus check_sides(const SpanInputs *inputs, Layouts *layouts)
{
    Side *queries = &layouts->sides[0];
    Side *keys = &layouts->sides[1];
    TRY(check_choice("layoutQuery", inputs->query_layout, (const char *[]){"BSND", "TND", NULL},
                     &queries->layout));
    TRY(check_choice("layoutKey", inputs->key_layout,
                     (const char *[]){"BSND", "TND", "PA_BSND", NULL}, &keys->layout));
    if (keys->layout != PAGED && keys->layout != queries->layout)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "layoutKey is neither PA_BSND nor the layout of the query.");
    const char *missing = queries->layout == PACKED && !inputs->query_lengths
                              ? "actualSeqLengthsQuery"
                          : keys->layout != PADDED && !inputs->key_lengths ? "actualSeqLengthsKey"
                          : keys->layout == PAGED && !inputs->block_table  ? "blockTable"
                                                                           : NULL;
    if (missing)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null, and the layouts need it.", missing);
    TRY(check_rank(inputs->query, 4 - queries->layout % 2, 4 - queries->layout % 2));
    TRY(check_rank(inputs->key, 4 - keys->layout % 2, 4 - keys->layout % 2));
    TRY(check_same_dtype(inputs->key, inputs->query));
    TRY(check_last_axes(inputs->key, inputs->key, 2,
                        (int64_t[]){1, last_extent(inputs->query, 1)}));
    queries->room = last_extent(inputs->query, 3);
    keys->room = last_extent(inputs->key, 3);
    layouts->batches = queries->layout == PACKED ? tensor_count(inputs->query_lengths)
                                                 : inputs->query->shape.dims[0];
    if (keys->layout == PADDED)
        return check_last_axes(inputs->key, inputs->query, 3, inputs->key->shape.dims + 1);
    if (keys->layout == PACKED)
        return ACLNN_SUCCESS;
    const Shape table = {2, {layouts->batches, last_extent(inputs->block_table, 1)}};
    layouts->blocks = inputs->key->shape.dims[0];
    layouts->block_slots = keys->room;
    TRY(check_range("The number of slots in a block", keys->room, 1, MAX_EXTENT));
    TRY(check_same_shape(inputs->block_table, &table));
    TRY(check_size("The paged keys", &(Shape){3, {table.dims[0], table.dims[1], keys->room}}));
    keys->room *= table.dims[1];
    return ACLNN_SUCCESS;
}

aclnnStatus plan_key_spans(Plan *plan, const SpanInputs *inputs, KeySpans *spans)
{
    Layouts layouts = {.is_causal = inputs->sparse_mode == CAUSAL_FROM_END};
    if (!layouts.is_causal && inputs->sparse_mode != ALL_KEYS)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "sparseMode is %" PRId64 ", expected 0 or 3.",
                         inputs->sparse_mode);
    if (inputs->before != INT64_MAX || inputs->after != INT64_MAX)
        return NOT_BUILT("a band by preTokens or nextTokens.");
    TRY(check_sides(inputs, &layouts));
    const Tensor *const given[] = {inputs->query_lengths, inputs->key_lengths};
    Tensor lengths[2];
    for (int i = 0; i < COUNT_OF(given); i++) {
        if (given[i]) {
            TRY(check_same_shape(given[i], &(Shape){1, {layouts.batches}}));
            TRY(plan_dense(plan, given[i], ACL_INT64, &lengths[i]));
        }
    }
    const Side *queries = &layouts.sides[0];
    const int64_t tokens = queries->room * (queries->layout == PACKED ? 1 : layouts.batches);
    spans->block_slots = layouts.block_slots;
    spans->most_keys = layouts.sides[1].room;
    TRY(layouts.block_slots > 0 ? plan_dense(plan, inputs->block_table, ACL_INT64, &spans->blocks)
                                : plan_scratch(plan, &(Shape){1, {0}}, ACL_INT64, &spans->blocks));
    TRY(plan_scratch(plan, &(Shape){2, {tokens, sizeof(KeySpan) / sizeof(int64_t)}}, ACL_INT64,
                     &spans->spans));
    return plan_step(
        plan, &(StepSpec){list_spans, PARAMS(layouts),
                          USES(WRITES(&spans->spans), READS(given[0] ? &lengths[0] : NULL),
                               READS(given[1] ? &lengths[1] : NULL), READS(&spans->blocks))});
}
