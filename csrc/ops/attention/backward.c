/* The gradients of attention, from scores that are computed again. A unit of work is one key head
 * of one sequence, so no two units add to the same gradient. */
#include "ops/attention/block.h"
#include "plan/elementwise.h"
#include "plan/slots.h"

typedef struct {
    float *queries;
    float *out_grads;
    float *keys;
    float *values;
    float *key_grads;
    float *value_grads;
    float *shares;
    float *score_grads;
    float *bias;
    float *packed;
    float *query_grads; /* these two cover all blocks of rows */
    float *means;       /* of the gradients of a row's shares, weighted by the shares */
} Pieces;

static Pieces take_pieces(SlotLayout *layout, const Attention *attention, const Tensor *operands)
{
    const int64_t rows = attention->group * attention->block_queries;
    const int64_t keys = attention->block_keys;
    const int64_t depth = extent(&operands[QUERY], CHANNEL);
    const int64_t width = extent(&operands[VALUE], CHANNEL);
    Pieces pieces;
    pieces.queries = take_floats(layout, rows, max_i64(depth, width));
    pieces.out_grads = take_floats(layout, rows, width);
    pieces.keys = take_floats(layout, keys, depth);
    pieces.values = take_floats(layout, keys, width);
    pieces.key_grads = take_floats(layout, keys, depth);
    pieces.value_grads = take_floats(layout, keys, width);
    pieces.shares = take_floats(layout, rows, keys);
    pieces.score_grads = take_floats(layout, rows, keys);
    pieces.bias = take_floats(layout, rows, keys);
    pieces.packed = take_product_buffer(layout, attention, operands);
    pieces.query_grads = take_floats(layout, attention->group * attention->most_queries, depth);
    pieces.means = take_floats(layout, attention->group, attention->most_queries);
    return pieces;
}

/* Moves to the block of rows that starts at a query. Returns false past the last. */
static bool move_to(ScoreBlock *block, int64_t query)
{
    block->first_query = query;
    block->queries = min_i64(block->attention->block_queries, block->sequence->queries - query);
    return block->queries > 0;
}

static int64_t first_row(const ScoreBlock *block)
{
    return block->first_query * block->attention->group;
}

static void find_means(const ScoreBlock *block, const Pieces *pieces)
{
    const int64_t width = block_read_rows(block, OUT, pieces->queries).columns;
    (void)block_read_rows(block, OUT_GRAD, pieces->out_grads);
    for (int64_t row = 0; row < block_rows(block); row++) {
        double mean = 0;
        for (int64_t i = row * width; i < (row + 1) * width; i++)
            mean += (double)pieces->queries[i] * pieces->out_grads[i];
        pieces->means[first_row(block) + row] = (float)mean;
    }
}

/* Turns a row's scores into shares, and the gradients of those into gradients of the scores. */
static void differentiate(const ScoreBlock *block, const Pieces *pieces, int64_t row,
                          const float *bias)
{
    const int64_t statistic = block_statistic(block, row);
    const Softmax softmax = {((const float *)block->operands[PEAKS].data)[statistic],
                             ((const float *)block->operands[TOTALS].data)[statistic]};
    const float mean = pieces->means[first_row(block) + row];
    float *restrict shares = pieces->shares + row * block_pitch(block);
    float *restrict grads = pieces->score_grads + row * block_pitch(block);
    const int64_t keys = block->keys;
    const bool drops = block_has(block, DROP_BITS);
    block->attention->scores->share(softmax, shares, bias, block_pitch(block));
    if (drops)
        block_drop(block, row, grads);
    for (int64_t i = 0; i < keys; i++)
        grads[i] = shares[i] * (grads[i] - mean);
    if (drops)
        block_drop(block, row, shares);
    if (!block_has(block, BIAS_GRAD))
        return;
    float *bias_grads = (float *)block_query_part(block, BIAS_GRAD, row).data;
    for (int64_t i = 0; i < keys; i++)
        bias_grads[i] += grads[i] * block->attention->bias_scale;
}

static void add_block(ScoreBlock block, const Pieces *pieces, Matrix keys, Matrix values)
{
    int64_t begin = 0;
    int64_t end = 0;
    block_band(&block, &begin, &end);
    if (begin >= block.first_key + block.keys || end <= block.first_key)
        return;
    const int64_t bias_pitch = block_bias(&block, pieces->bias);
    if (block.keys == 0)
        return;
    keys.rows = values.rows = block.keys;
    const float scale = block.attention->scale;
    const Matrix queries = block_read_rows(&block, QUERY, pieces->queries);
    const Matrix out_grads = block_read_rows(&block, OUT_GRAD, pieces->out_grads);
    const Matrix shares = block_scores(&block, pieces->shares);
    const Matrix grads = block_scores(&block, pieces->score_grads);
    block_product(&block, shares, queries, matrix_transposed(keys), scale, false);
    block_product(&block, grads, out_grads, matrix_transposed(values), 1, false);
    for (int64_t row = 0; row < queries.rows; row++)
        differentiate(&block, pieces, row, pieces->bias + row * bias_pitch);

    const int64_t depth = keys.columns;
    float *query_grads = pieces->query_grads + first_row(&block) * depth;
    block_product(&block, matrix_dense(pieces->value_grads, ACL_FLOAT, block.keys, values.columns),
                  matrix_transposed(shares), out_grads, 1, true);
    block_product(&block, matrix_dense(pieces->key_grads, ACL_FLOAT, block.keys, depth),
                  matrix_transposed(grads), queries, scale, true);
    block_product(&block, matrix_dense(query_grads, ACL_FLOAT, queries.rows, depth), grads, keys,
                  scale, true);
}

static void write_keys(const ScoreBlock *block, int operand, float *grads)
{
    const Matrix part = block_key_part(block, operand);
    if (part.columns > 0)
        matrix_write(part, &block->attention->from_float,
                     matrix_dense(grads, ACL_FLOAT, part.rows, part.columns));
}

static void differentiate_head(ScoreBlock block, const Pieces *pieces)
{
    const Attention *attention = block.attention;
    const int64_t step = attention->block_queries;
    const int64_t depth = extent(&block.operands[QUERY], CHANNEL);
    memset(pieces->query_grads, 0,
           (size_t)(attention->group * block.sequence->queries * depth) * sizeof(float));
    for (int64_t query = 0; move_to(&block, query); query += step)
        find_means(&block, pieces);
    for (; block.first_key < block.sequence->keys; block.first_key += block.keys) {
        block.keys = min_i64(attention->block_keys, block.sequence->keys - block.first_key);
        const Matrix keys = block_read_keys(&block, KEY, pieces->keys);
        const Matrix values = block_read_keys(&block, VALUE, pieces->values);
        memset(pieces->key_grads, 0, (size_t)(block.keys * depth) * sizeof(float));
        memset(pieces->value_grads, 0, (size_t)(block.keys * values.columns) * sizeof(float));
        for (int64_t query = 0; move_to(&block, query); query += step)
            add_block(block, pieces, keys, values);
        write_keys(&block, KEY_GRAD, pieces->key_grads);
        write_keys(&block, VALUE_GRAD, pieces->value_grads);
    }
    for (int64_t query = 0; move_to(&block, query); query += step)
        block_write_rows(&block, QUERY_GRAD, pieces->query_grads + first_row(&block) * depth);
}

static void differentiate_units(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Attention *attention = job->params;
    const Pieces pieces = take_pieces(&(SlotLayout){slot, 0}, attention, job->operands);
    const int64_t key_heads = extent(&job->operands[KEY], HEAD);
    for (int64_t unit = begin; unit < end; unit++)
        differentiate_head((ScoreBlock){attention, job->operands,
                                        sequence_at(attention, unit / key_heads),
                                        .batch = unit / key_heads, .key_head = unit % key_heads,
                                        .buffer = pieces.packed},
                           &pieces);
}

static void differentiate_all(const Job *job)
{
    const Attention *attention = job->params;
    parallel_slots(job, &job->operands[SLOTS],
                   attention->batches * extent(&job->operands[KEY], HEAD), differentiate_units);
}

aclnnStatus plan_attention_backward(Plan *plan, Problem *problem)
{
    const Attention *attention = &problem->attention;
    Tensor *operands = problem->operands;
    const bool is_empty =
        attention->batches == 0 || attention->most_queries == 0 || attention->most_keys == 0;
    for (int grad = QUERY_GRAD; (is_empty || attention->is_packed) && grad <= VALUE_GRAD; grad++)
        TRY(plan_fill(plan, 0, &operands[grad]));
    if (is_empty)
        return ACLNN_SUCCESS;
    choose_blocks(problem);
    SlotLayout layout = {0};
    (void)take_pieces(&layout, attention, operands);
    const int64_t units = attention->batches * extent(&operands[KEY], HEAD);
    const int64_t cost = min_i64(attention->most_queries, PARALLEL_GRAIN) *
                         min_i64(attention->most_keys, PARALLEL_GRAIN) * SCORE_LANES;
    /* Batches that share a bias add to one gradient, and so must take turns. */
    const bool takes_turns =
        operands[BIAS_GRAD].name && extent(&operands[BIAS_GRAD], BATCH) < attention->batches;
    TRY(plan_slots(plan, takes_turns ? 1 : slot_count(units, cost), layout.size, ACL_UINT8,
                   &operands[SLOTS]));
    return plan_block_step(plan, problem, differentiate_all,
                           1U << QUERY_GRAD | 1U << KEY_GRAD | 1U << VALUE_GRAD);
}
