/* The indexer of DeepSeek's sparse attention, which picks the keys that a token attends to. */
#include "ops/attention/key_spans.h"
#include "ops/sort/rank.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/slots.h"
#include "plans/attention.h"

enum { INDICES, SCORES, QUERY, KEY, WEIGHTS, SPANS, BLOCKS, SLOTS };

typedef struct {
    int64_t heads;
    int64_t depth;
    int64_t count;
    int64_t most_keys;
    int64_t block_slots;
    Conversion load;
} Indexer;

typedef struct {
    double *query;
    double *key;
    double *scores;
    void *ranking;
} Buffers;

static Buffers take_buffers(SlotLayout *layout, const Indexer *indexer)
{
    Buffers buffers;
    buffers.query = slot_take(layout, indexer->heads * indexer->depth, ACL_DOUBLE);
    buffers.key = slot_take(layout, indexer->depth, ACL_DOUBLE);
    buffers.scores = slot_take(layout, indexer->most_keys, ACL_DOUBLE);
    buffers.ranking = slot_take(
        layout, rank_scratch_words(sizeof(double), indexer->most_keys, indexer->count), ACL_INT64);
    return buffers;
}

static void score_keys(const Job *job, int64_t token, const KeySpan *span, const Buffers *buffers)
{
    const Indexer *indexer = job->params;
    const float *weights = (const float *)job->operands[WEIGHTS].data;
    const int64_t depth = indexer->depth;
    read_run(&job->operands[QUERY], &indexer->load, token, indexer->heads * depth, buffers->query);
    for (int64_t key = 0; key < span->seen; key++) {
        read_run(&job->operands[KEY], &indexer->load,
                 key_row(span, key, &job->operands[BLOCKS], indexer->block_slots), depth,
                 buffers->key);
        buffers->scores[key] = 0;
        for (int64_t head = 0; head < indexer->heads; head++)
            buffers->scores[key] +=
                weights[token * indexer->heads + head] *
                larger(dot(buffers->query + head * depth, buffers->key, depth), 0);
    }
    for (int64_t key = span->seen; key < span->keys; key++)
        buffers->scores[key] = -INFINITY;
}

static void index_tokens(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Indexer *indexer = job->params;
    const Buffers buffers = take_buffers(&(SlotLayout){slot, 0}, indexer);
    const bool has_scores = tensor_count(&job->operands[SCORES]) > 0;
    for (int64_t token = begin; token < end; token++) {
        const KeySpan *span = (const KeySpan *)job->operands[SPANS].data + token;
        const Line line = {(const char *)buffers.scores, sizeof(double), span->keys,
                           key_format(ACL_DOUBLE), .descends = true};
        const int64_t found = min_i64(indexer->count, span->keys);
        score_keys(job, token, span, &buffers);
        const int64_t *order = found > 0 ? rank_first(&line, found, buffers.ranking) : NULL;
        for (int64_t i = 0, at = token * indexer->count; i < indexer->count; i++, at++) {
            ((int32_t *)job->operands[INDICES].data)[at] = i < found ? (int32_t)order[i] : -1;
            if (has_scores)
                ((double *)job->operands[SCORES].data)[at] =
                    i < found ? buffers.scores[order[i]] : -INFINITY;
        }
    }
}

static void index_all(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], job->operands[SPANS].shape.dims[0], index_tokens);
}

static aclnnStatus plan_sizes(Plan *plan, const LightningIndexerArgs *args, const KeySpans *spans)
{
    TRY(DOCUMENTED_SIZE(plan, "npu_lightning_indexer", "query", "The number of heads",
                        last_extent(args->query, 2), 1, 64, 1));
    TRY(DOCUMENTED_SIZE(plan, "npu_lightning_indexer", "query", "The number of channels",
                        last_extent(args->query, 1), 128, 128, 1));
    if (spans->block_slots > 0)
        TRY(DOCUMENTED_SIZE(plan, "npu_lightning_indexer", "key", "The size of a block",
                            spans->block_slots, 16, 1024, 16));
    if (args->sparseCount > 2048)
        TRY(DOCUMENTED_SIZE(plan, "npu_lightning_indexer", "sparseCount",
                            "sparseCount, being above 2048,", args->sparseCount, 3072, 8192, 1024));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_lightning_indexer(Plan *plan, const LightningIndexerArgs *args)
{
    const Tensor *query = args->query;
    KeySpans spans;
    TRY(check_range("sparseCount", args->sparseCount, 1, MAX_EXTENT));
    TRY(plan_key_spans(plan,
                       &(SpanInputs){query, args->key, args->actualSeqLengthsQuery,
                                     args->actualSeqLengthsKey, args->blockTable, args->layoutQuery,
                                     args->layoutKey, args->sparseMode, args->preTokens,
                                     args->nextTokens},
                       &spans));
    TRY(plan_sizes(plan, args, &spans));
    Shape shape = query->shape;
    shape.rank--;
    TRY(check_same_shape(args->weights, &shape));
    shape.dims[shape.rank - 1] = 1;
    shape.dims[shape.rank++] = args->sparseCount;
    Tensor *values = args->sparseValuesOut;
    TRY(plan_output(plan, args->sparseIndicesOut, &shape, ACL_INT32));
    TRY(plan_output_if(plan, args->returnValues, "sparseValuesOut", &values, &shape, query->dtype));
    if (shape_count(&shape) == 0)
        return ACLNN_SUCCESS;

    const Indexer indexer = {last_extent(query, 2), last_extent(query, 1),
                             args->sparseCount,     spans.most_keys,
                             spans.block_slots,     conversion_between(query->dtype, ACL_DOUBLE)};
    SlotLayout layout = {0};
    Tensor weights;
    Tensor indices;
    Tensor scores;
    Tensor slots;
    (void)take_buffers(&layout, &indexer);
    TRY(plan_dense(plan, args->weights, ACL_FLOAT, &weights));
    TRY(plan_result(plan, args->sparseIndicesOut, ACL_INT32, &indices));
    TRY(plan_scratch(plan, values ? &shape : &(Shape){1, {0}}, ACL_DOUBLE, &scores));
    TRY(plan_slots(plan, slot_count(spans.spans.shape.dims[0], layout.size), layout.size, ACL_UINT8,
                   &slots));
    TRY(plan_step(plan, &(StepSpec){index_all, PARAMS(indexer),
                                    USES(WRITES(&indices), WRITES(&scores), READS(query),
                                         READS(args->key), READS(&weights), READS(&spans.spans),
                                         READS(&spans.blocks), WRITES(&slots))}));
    TRY(plan_copy(plan, &indices, args->sparseIndicesOut));
    return plan_copy(plan, &scores, values);
}
