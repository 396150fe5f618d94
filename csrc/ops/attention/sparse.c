/* Attention in which each query token has its own list of keys. A unit of work is one token. */
#include "ops/attention/key_spans.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/slots.h"
#include "plans/attention.h"

enum {
    OUT,
    PEAKS,
    TOTALS,
    QUERY,
    KEY,
    VALUE,
    QUERY_ROPE,
    KEY_ROPE,
    SINKS,
    INDICES,
    SPANS,
    BLOCKS,
    SLOTS
};
enum { LATENT_MODE = 2 };

typedef struct {
    int64_t heads;
    int64_t depth;
    int64_t rope_depth;
    int64_t listed; /* indices of a token */
    int64_t run;    /* keys that an index stands for */
    int64_t block_slots;
    double scale;
    Conversion load;
} Sparse;

typedef struct {
    double *query;
    double *query_rope;
    double *key;
    double *key_rope;
    double *value;
    double *peaks;
    double *totals;
    double *sums;
} Buffers;

static Buffers take_buffers(SlotLayout *layout, const Sparse *sparse)
{
    Buffers buffers;
    buffers.query = slot_take(layout, sparse->heads * sparse->depth, ACL_DOUBLE);
    buffers.query_rope = slot_take(layout, sparse->heads * sparse->rope_depth, ACL_DOUBLE);
    buffers.key = slot_take(layout, sparse->depth, ACL_DOUBLE);
    buffers.key_rope = slot_take(layout, sparse->rope_depth, ACL_DOUBLE);
    buffers.value = slot_take(layout, sparse->depth, ACL_DOUBLE);
    buffers.peaks = slot_take(layout, sparse->heads, ACL_DOUBLE);
    buffers.totals = slot_take(layout, sparse->heads, ACL_DOUBLE);
    buffers.sums = slot_take(layout, sparse->heads * sparse->depth, ACL_DOUBLE);
    return buffers;
}

static double power_of(double score, double peak)
{
    return exp(score - (peak == -INFINITY ? 0 : peak));
}

/* The first pass finds the peaks, and the second the sums. */
static void take_key(const Job *job, int64_t row, const Buffers *buffers, bool is_summing)
{
    const Sparse *sparse = job->params;
    const int64_t depth = sparse->depth;
    const int64_t ropes = sparse->rope_depth;
    read_run(&job->operands[KEY], &sparse->load, row, depth, buffers->key);
    read_run(&job->operands[KEY_ROPE], &sparse->load, row, ropes, buffers->key_rope);
    if (is_summing)
        read_run(&job->operands[VALUE], &sparse->load, row, depth, buffers->value);
    for (int64_t head = 0; head < sparse->heads; head++) {
        const double score =
            sparse->scale * (dot(buffers->query + head * depth, buffers->key, depth) +
                             dot(buffers->query_rope + head * ropes, buffers->key_rope, ropes));
        if (!is_summing) {
            buffers->peaks[head] = larger(buffers->peaks[head], score);
            continue;
        }
        const double power = power_of(score, buffers->peaks[head]);
        buffers->totals[head] += power;
        for (int64_t i = 0; i < depth; i++)
            buffers->sums[head * depth + i] += power * buffers->value[i];
    }
}

static void take_keys(const Job *job, int64_t token, const Buffers *buffers, bool is_summing)
{
    const Sparse *sparse = job->params;
    const KeySpan *span = (const KeySpan *)job->operands[SPANS].data + token;
    const int32_t *indices = (const int32_t *)job->operands[INDICES].data + token * sparse->listed;
    for (int64_t i = 0; i < sparse->listed && indices[i] >= 0; i++) {
        const int64_t first = indices[i] * sparse->run;
        for (int64_t key = first; key < min_i64(first + sparse->run, span->seen); key++)
            take_key(job, key_row(span, key, &job->operands[BLOCKS], sparse->block_slots), buffers,
                     is_summing);
    }
}

static void attend_tokens(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Sparse *sparse = job->params;
    const Buffers buffers = take_buffers(&(SlotLayout){slot, 0}, sparse);
    const double *sinks = (const double *)job->operands[SINKS].data;
    const int64_t heads = sparse->heads;
    const int64_t depth = sparse->depth;
    for (int64_t token = begin; token < end; token++) {
        read_run(&job->operands[QUERY], &sparse->load, token, heads * depth, buffers.query);
        read_run(&job->operands[QUERY_ROPE], &sparse->load, token, heads * sparse->rope_depth,
                 buffers.query_rope);
        memcpy(buffers.peaks, sinks, (size_t)heads * sizeof *sinks);
        memset(buffers.sums, 0, (size_t)(heads * depth) * sizeof *buffers.sums);
        take_keys(job, token, &buffers, false);
        for (int64_t head = 0; head < heads; head++)
            buffers.totals[head] = power_of(sinks[head], buffers.peaks[head]);
        take_keys(job, token, &buffers, true);
        for (int64_t head = 0, row = token * heads; head < heads; head++, row++) {
            const double total = buffers.totals[head];
            ((float *)job->operands[PEAKS].data)[row] = (float)buffers.peaks[head];
            ((float *)job->operands[TOTALS].data)[row] = (float)total;
            for (int64_t i = 0; i < depth; i++)
                ((float *)job->operands[OUT].data)[row * depth + i] =
                    (float)(buffers.sums[head * depth + i] / (total == 0 ? 1 : total));
        }
    }
}

static void attend_all(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], job->operands[SPANS].shape.dims[0], attend_tokens);
}

static aclnnStatus check_operands(const SparseAttentionArgs *args, Sparse *sparse)
{
    const Tensor *query = args->query;
    TRY(check_range("sparseBlockSize", args->sparseBlockSize, 1, MAX_EXTENT));
    if (args->attentionMode != 0 && args->attentionMode != LATENT_MODE)
        return NOT_BUILT("attentionMode %" PRId64 ".", args->attentionMode);
    if (!args->queryRope != !args->keyRope)
        return shim_fail(RULE_NULL_ARGUMENT, "Only one of queryRope and keyRope is given.");
    const Tensor *const alike[] = {args->value, args->queryRope, args->keyRope};
    for (int i = 0; i < COUNT_OF(alike); i++)
        TRY(check_same_dtype(alike[i], query));
    *sparse = (Sparse){last_extent(query, 2),
                       last_extent(query, 1),
                       args->queryRope ? last_extent(args->queryRope, 1) : 0,
                       last_extent(args->sparseIndices, 1),
                       args->sparseBlockSize,
                       .scale = args->scaleValue,
                       .load = conversion_between(query->dtype, ACL_DOUBLE)};
    TRY(check_same_shape(args->value, &args->key->shape));
    TRY(check_last_axes(args->sparseIndices, query, 2, (int64_t[]){1, sparse->listed}));
    if (args->queryRope) {
        TRY(check_last_axes(args->queryRope, query, 1, &sparse->rope_depth));
        TRY(check_last_axes(args->keyRope, args->key, 1, &sparse->rope_depth));
    }
    return args->sinks ? check_same_shape(args->sinks, &(Shape){1, {sparse->heads}})
                       : ACLNN_SUCCESS;
}

static aclnnStatus plan_sizes(Plan *plan, const SparseAttentionArgs *args, const Sparse *sparse)
{
    TRY(DOCUMENTED_SIZE(plan, "npu_sparse_flash_attention", "query", "The number of heads",
                        sparse->heads, 1, 128, 1));
    TRY(DOCUMENTED_SIZE(plan, "npu_sparse_flash_attention", "query", "The number of channels",
                        sparse->depth, 512, 512, 1));
    TRY(DOCUMENTED_SIZE(plan, "npu_sparse_flash_attention", "queryRope",
                        "The number of rope channels", sparse->rope_depth, 64, 64, 1));
    TRY(DOCUMENTED_SIZE(plan, "npu_sparse_flash_attention", "sparseBlockSize", "sparseBlockSize",
                        sparse->run, 1, 128, 1));
    TRY(DOCUMENTED_SIZE(plan, "npu_sparse_flash_attention", "attentionMode", "attentionMode",
                        args->attentionMode, LATENT_MODE, LATENT_MODE, 1));
    if (sparse->block_slots > 0)
        TRY(DOCUMENTED_SIZE(plan, "npu_sparse_flash_attention", "key", "The size of a block",
                            sparse->block_slots, 16, 1024, 16));
    return ACLNN_SUCCESS;
}

/* The statistics have the axis of the one key head before that of the tokens. */
static aclnnStatus plan_results(Plan *plan, const SparseAttentionArgs *args, Tensor **outputs,
                                Tensor *results)
{
    Shape rows = args->query->shape;
    rows.dims[rows.rank - 1] = rows.dims[rows.rank - 2];
    rows.dims[rows.rank - 2] = rows.dims[rows.rank - 3];
    rows.dims[rows.rank - 3] = 1;
    TRY(plan_output(plan, outputs[OUT], &args->query->shape, args->query->dtype));
    TRY(plan_output_if(plan, args->returnSoftmaxLse, "softmaxMaxOut", &outputs[PEAKS], &rows,
                       ACL_FLOAT));
    TRY(plan_output_if(plan, args->returnSoftmaxLse, "softmaxSumOut", &outputs[TOTALS], &rows,
                       ACL_FLOAT));
    for (int i = OUT; i <= TOTALS; i++)
        TRY(plan_scratch(plan, i == OUT ? &args->query->shape : &rows, ACL_FLOAT, &results[i]));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_sparse_attention(Plan *plan, const SparseAttentionArgs *args)
{
    Tensor *outputs[] = {args->attentionOut, args->softmaxMaxOut, args->softmaxSumOut};
    Tensor results[COUNT_OF(outputs)];
    KeySpans spans;
    Sparse sparse = {0};
    TRY(plan_key_spans(plan,
                       &(SpanInputs){args->query, args->key, args->actualSeqLengthsQuery,
                                     args->actualSeqLengthsKey, args->blockTable, args->layoutQuery,
                                     args->layoutKey, args->sparseMode, args->preTokens,
                                     args->nextTokens},
                       &spans));
    TRY(check_operands(args, &sparse));
    sparse.block_slots = spans.block_slots;
    TRY(plan_sizes(plan, args, &sparse));
    TRY(plan_results(plan, args, outputs, results));
    if (tensor_count(&results[PEAKS]) == 0)
        return ACLNN_SUCCESS;

    SlotLayout layout = {0};
    Tensor sinks;
    Tensor indices;
    Tensor slots;
    (void)take_buffers(&layout, &sparse);
    TRY(plan_scratch(plan, &(Shape){1, {sparse.heads}}, ACL_DOUBLE, &sinks));
    TRY(args->sinks ? plan_copy(plan, args->sinks, &sinks) : plan_fill(plan, -INFINITY, &sinks));
    TRY(plan_dense(plan, args->sparseIndices, ACL_INT32, &indices));
    TRY(plan_slots(plan, slot_count(spans.spans.shape.dims[0], layout.size), layout.size, ACL_UINT8,
                   &slots));
    TRY(plan_step(plan,
                  &(StepSpec){attend_all, PARAMS(sparse),
                              USES(WRITES(&results[OUT]), WRITES(&results[PEAKS]),
                                   WRITES(&results[TOTALS]), READS(args->query), READS(args->key),
                                   READS(args->value), READS(args->queryRope), READS(args->keyRope),
                                   READS(&sinks), READS(&indices), READS(&spans.spans),
                                   READS(&spans.blocks), WRITES(&slots))}));
    for (int i = OUT; i <= TOTALS; i++)
        TRY(plan_copy(plan, &results[i], outputs[i]));
    return ACLNN_SUCCESS;
}
