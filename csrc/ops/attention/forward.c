/* Attention by a running softmax: a unit of work is one block of rows, against all their keys. */
#include <math.h>

#include "ops/attention/block.h"
#include "plan/elementwise.h"
#include "plan/slots.h"

typedef struct {
    float *queries;
    float *query_ropes;
    float *keys; /* and then the values */
    float *scores;
    float *bias;
    float *sums;
    float *packed;
    Softmax *softmaxes;
} Pieces;

static Pieces take_pieces(SlotLayout *layout, const Attention *attention, const Tensor *operands)
{
    const int64_t rows = attention->group * attention->block_queries;
    const int64_t depth = extent(&operands[QUERY], CHANNEL);
    const int64_t rope_depth = extent(&operands[QUERY_ROPE], CHANNEL);
    const int64_t width = extent(&operands[VALUE], CHANNEL);
    Pieces pieces;
    pieces.queries = take_floats(layout, rows, depth);
    pieces.query_ropes = take_floats(layout, rows, rope_depth);
    pieces.keys =
        take_floats(layout, attention->block_keys, max_i64(max_i64(depth, rope_depth), width));
    pieces.scores = take_floats(layout, rows, attention->block_keys);
    pieces.bias = take_floats(layout, rows, attention->block_keys);
    pieces.sums = take_floats(layout, rows, width);
    pieces.packed = take_product_buffer(layout, attention, operands);
    pieces.softmaxes = (Softmax *)take_floats(layout, rows, sizeof(Softmax) / sizeof(float));
    return pieces;
}

static void score(const ScoreBlock *block, const Pieces *pieces, Matrix queries, int operand)
{
    const Matrix keys = block_read_keys(block, operand, pieces->keys);
    block_product(block, block_scores(block, pieces->scores), queries, matrix_transposed(keys),
                  block->attention->scale, operand == KEY_ROPE);
}

static void add_values(const ScoreBlock *block, const Pieces *pieces, int64_t bias_pitch)
{
    const int64_t rows = block_rows(block);
    const int64_t pitch = block_pitch(block);
    const int64_t width = extent(&block->operands[VALUE], CHANNEL);
    const bool drops = block_has(block, DROP_BITS);
    for (int64_t row = 0; row < rows; row++) {
        float *weights = pieces->scores + row * pitch;
        const float factor = block->attention->scores->extend(
            &pieces->softmaxes[row], weights, pieces->bias + row * bias_pitch, pitch);
        for (int64_t i = 0; factor != 1 && i < width; i++)
            pieces->sums[row * width + i] *= factor;
        if (drops)
            block_drop(block, row, weights);
    }
    /* Short sums, since the roundings of values with one sign add up. */
    enum { KEYS_A_SUM = 64 };
    const Matrix shares = block_scores(block, pieces->scores);
    const Matrix values = block_read_keys(block, VALUE, pieces->keys);
    for (int64_t first = 0; first < values.rows; first += KEYS_A_SUM)
        block_product(block, matrix_dense(pieces->sums, ACL_FLOAT, rows, width),
                      matrix_columns(shares, first, KEYS_A_SUM),
                      matrix_rows(values, first, KEYS_A_SUM), 1, true);
}

static void finish(const ScoreBlock *block, const Pieces *pieces)
{
    const int64_t width = extent(&block->operands[VALUE], CHANNEL);
    for (int64_t row = 0; row < block_rows(block); row++) {
        const Softmax softmax = pieces->softmaxes[row];
        const float factor = softmax.total == 0 ? 0 : 1 / softmax.total;
        for (int64_t i = 0; i < width; i++) /* a row that sees nothing is 0, whatever the values */
            pieces->sums[row * width + i] =
                factor == 0 ? 0 : pieces->sums[row * width + i] * factor;
        if (block_has(block, LOG_TOTALS))
            *(float *)block_query_part(block, LOG_TOTALS, row).data =
                softmax.peak + logf(softmax.total);
        if (!block_has(block, PEAKS))
            continue;
        const int64_t first = block_statistic(block, row);
        for (int64_t at = first; at < first + STATISTIC_COPIES; at++) {
            ((float *)block->operands[PEAKS].data)[at] = softmax.peak;
            ((float *)block->operands[TOTALS].data)[at] = softmax.total;
        }
    }
    block_write_rows(block, OUT, pieces->sums);
}

static void attend(ScoreBlock block, const Pieces *pieces)
{
    const int64_t rows = block_rows(&block);
    const Matrix queries = block_read_rows(&block, QUERY, pieces->queries);
    const Matrix ropes = block_read_rows(&block, QUERY_ROPE, pieces->query_ropes);
    const float *sinks = (const float *)block.operands[SINKS].data;
    memset(pieces->sums, 0,
           (size_t)(rows * extent(&block.operands[VALUE], CHANNEL)) * sizeof(float));
    for (int64_t row = 0; row < rows; row++) {
        const float sink = sinks ? sinks[block_head(&block, row)] : -INFINITY;
        pieces->softmaxes[row] = (Softmax){sink, sink == -INFINITY ? 0 : isfinite(sink) ? 1 : NAN};
    }
    int64_t next = 0;
    int64_t end = 0;
    block_band(&block, &next, &end);
    while (next < end) {
        block.first_key = next;
        next = min_i64(min_i64(next + block.attention->block_keys, end), block_run_end(&block));
        block.keys = next - block.first_key;
        const int64_t bias_pitch = block_bias(&block, pieces->bias);
        if (block.keys == 0)
            continue;
        score(&block, pieces, queries, KEY);
        if (ropes.columns > 0)
            score(&block, pieces, ropes, KEY_ROPE);
        add_values(&block, pieces, bias_pitch);
    }
    finish(&block, pieces);
}

static int64_t unit_count(const Attention *attention, const Tensor *operands)
{
    return attention->batches * extent(&operands[KEY], HEAD) *
           ceil_div(attention->most_queries, attention->block_queries);
}

static void attend_units(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Attention *attention = job->params;
    const Pieces pieces = take_pieces(&(SlotLayout){slot, 0}, attention, job->operands);
    const int64_t blocks = ceil_div(attention->most_queries, attention->block_queries);
    const int64_t key_heads = extent(&job->operands[KEY], HEAD);
    for (int64_t unit = begin; unit < end; unit++) {
        ScoreBlock block = {attention,
                            job->operands,
                            .batch = unit / blocks / key_heads,
                            .key_head = unit / blocks % key_heads,
                            .first_query = unit % blocks * attention->block_queries,
                            .buffer = pieces.packed};
        block.sequence = sequence_at(attention, block.batch);
        block.queries =
            min_i64(attention->block_queries, block.sequence->queries - block.first_query);
        if (block.queries > 0)
            attend(block, &pieces);
    }
}

/* Only the pages that hold keys count: callers leave anything in the rest of the table. */
static bool check_pages(const Job *job)
{
    const Attention *attention = job->params;
    const Tensor *pages = &job->operands[PAGES];
    const Tensor *key = &job->operands[KEY];
    for (int64_t batch = 0; pages->shape.rank == 2 && batch < attention->batches; batch++) {
        const int64_t used = ceil_div(sequence_at(attention, batch)->keys, extent(key, POSITION));
        for (int64_t at = 0; at < used; at++) {
            const int64_t page = ((const int64_t *)pages->data)[batch * extent(pages, 1) + at];
            if (page >= 0 && page < extent(key, BATCH))
                continue;
            job->fault->rule = RULE_INDEX_RANGE;
            text_add(&job->fault->message,
                     "Index %" PRId64 " out of range[0 %" PRId64 ")! It is blockTable[%" PRId64
                     ", %" PRId64 "].",
                     page, extent(key, BATCH), batch, at);
            return false;
        }
    }
    return true;
}

static void attend_all(const Job *job)
{
    if (check_pages(job))
        parallel_slots(job, &job->operands[SLOTS], unit_count(job->params, job->operands),
                       attend_units);
}

/* Rows past their sequence's length get what a row with no keys gets. */
static aclnnStatus plan_unused_rows(Plan *plan, const Problem *problem)
{
    const Attention *attention = &problem->attention;
    const Tensor *operands = problem->operands;
    int64_t rows = 0;
    for (int64_t i = 0; i < (attention->is_uniform ? 1 : attention->batches); i++)
        rows += attention->sequences[i].queries * (attention->is_uniform ? attention->batches : 1);
    if (rows == extent(&operands[QUERY], BATCH) * extent(&operands[QUERY], POSITION))
        return ACLNN_SUCCESS;
    static const int outputs[] = {OUT, TOTALS, PEAKS, LOG_TOTALS};
    for (int i = 0; i < COUNT_OF(outputs); i++)
        if (operands[outputs[i]].name)
            TRY(plan_fill(plan, i < 2 ? 0 : -INFINITY, &operands[outputs[i]]));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_attention_forward(Plan *plan, Problem *problem)
{
    const Attention *attention = &problem->attention;
    Tensor *operands = problem->operands;
    TRY(plan_unused_rows(plan, problem));
    choose_blocks(problem);
    problem->attention.from_float = conversion_between(ACL_FLOAT, operands[OUT].dtype);
    const int64_t units = unit_count(attention, operands);
    const int64_t rows = attention->group * attention->block_queries;
    if (units == 0 ||
        (tensor_count(&operands[OUT]) == 0 && !operands[PEAKS].name && !operands[LOG_TOTALS].name))
        return ACLNN_SUCCESS;
    SlotLayout layout = {0};
    (void)take_pieces(&layout, attention, operands);
    const int64_t cost =
        min_i64(attention->most_keys, PARALLEL_GRAIN) *
        min_i64(extent(&operands[QUERY], CHANNEL) * ceil_div(rows, 4), PARALLEL_GRAIN);
    TRY(plan_slots(plan, slot_count(units, cost), layout.size, ACL_UINT8, &operands[SLOTS]));
    return plan_block_step(plan, problem, attend_all,
                           1U << OUT | 1U << PEAKS | 1U << TOTALS | 1U << LOG_TOTALS);
}
