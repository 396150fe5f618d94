#include "ops/attention/block.h"

#include <math.h>

#include "ops/random/dropout_mask.h"

ISA_DECLARE(ScoreKernels, score_kernels);

void choose_blocks(Problem *problem)
{
    Attention *attention = &problem->attention;
    const Tensor *query = &problem->operands[QUERY];
    attention->group = extent(query, HEAD) / extent(&problem->operands[KEY], HEAD);
    attention->block_queries =
        max_i64(min_i64(BLOCK_ROWS / attention->group, attention->most_queries), 1);
    attention->block_keys = (int64_t)round_up(
        (size_t)max_i64(min_i64(BLOCK_KEYS, attention->most_keys), 1), SCORE_LANES);
    attention->scores = ISA_PICK(score_kernels);
    attention->floats = ISA_PICK(float_kernels);
    attention->from_float = conversion_between(ACL_FLOAT, query->dtype);
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (problem->operands[i].name)
            attention->to_float[i] = conversion_between(problem->operands[i].dtype, ACL_FLOAT);
}

aclnnStatus plan_block_step(Plan *plan, const Problem *problem, Kernel *kernel, uint32_t written)
{
    Use uses[OPERAND_COUNT];
    for (int i = 0; i < OPERAND_COUNT; i++)
        uses[i] = (Use){problem->operands[i].name ? &problem->operands[i] : NULL,
                        i == BIAS_GRAD                      ? ACCESS_UPDATE
                        : i == SLOTS || (written >> i & 1U) ? ACCESS_WRITE
                                                            : ACCESS_READ};
    return plan_step(plan, &(StepSpec){kernel, PARAMS(problem->attention), .uses = uses,
                                       .use_count = OPERAND_COUNT});
}

/* `count` positions of one head. An axis of extent 1 has stride 0, and so broadcasts. */
static Matrix part_of(const Tensor *tensor, int64_t batch, int64_t head, int64_t first,
                      int64_t count)
{
    const int64_t *strides = tensor->strides;
    const int64_t offset =
        batch * strides[BATCH] + head * strides[HEAD] + first * strides[POSITION];
    return (Matrix){offset ? tensor->data + offset * dtype_size(tensor->dtype) : tensor->data,
                    tensor->dtype,
                    count,
                    extent(tensor, CHANNEL),
                    strides[POSITION],
                    extent(tensor, CHANNEL) == 1 ? 1 : strides[CHANNEL]};
}

static int64_t stored_batch(const ScoreBlock *block)
{
    return block->attention->is_packed ? 0 : block->batch;
}

Matrix block_query_part(const ScoreBlock *block, int operand, int64_t row)
{
    const Tensor *tensor = &block->operands[operand];
    const int64_t query = row % block->queries;
    const int64_t head = block_head(block, row);
    if (operand != BIAS && operand != MASK && operand != BIAS_GRAD)
        return part_of(tensor, stored_batch(block), head,
                       block->sequence->first_query + block->first_query + query,
                       block->queries - query);
    const Matrix all =
        part_of(tensor, block->batch, head, block->first_query + query, block->queries - query);
    return matrix_columns(all, block->first_key, block->keys);
}

Matrix block_read_rows(const ScoreBlock *block, int operand, float *buffer)
{
    const int64_t width = extent(&block->operands[operand], CHANNEL);
    for (int64_t row = 0; width > 0 && row < block_rows(block); row += block->queries)
        matrix_read(matrix_dense(buffer + row * width, ACL_FLOAT, block->queries, width),
                    &block->attention->to_float[operand], block_query_part(block, operand, row));
    return matrix_dense(buffer, ACL_FLOAT, block_rows(block), width);
}

void block_write_rows(const ScoreBlock *block, int operand, const float *rows)
{
    const int64_t width = extent(&block->operands[operand], CHANNEL);
    for (int64_t row = 0; width > 0 && row < block_rows(block); row += block->queries)
        matrix_write(block_query_part(block, operand, row), &block->attention->from_float,
                     matrix_dense((float *)rows + row * width, ACL_FLOAT, block->queries, width));
}

int64_t block_run_end(const ScoreBlock *block)
{
    const int64_t page_size = extent(&block->operands[KEY], POSITION);
    if (block_has(block, PAGES))
        return (block->first_key / page_size + 1) * page_size;
    return block->first_key < block->attention->shared_keys ? block->attention->shared_keys
                                                            : ENDLESS;
}

static Matrix unpaged_part(const ScoreBlock *block, int operand)
{
    return part_of(&block->operands[operand], stored_batch(block), block->key_head,
                   block->sequence->first_key + block->first_key - block->attention->shared_keys,
                   block->keys);
}

Matrix block_key_part(const ScoreBlock *block, int operand)
{
    const Tensor *tensor = &block->operands[operand];
    if (block->first_key < block->attention->shared_keys)
        return part_of(&block->operands[operand == KEY ? SHARED_KEY : SHARED_VALUE], 0,
                       block->key_head, block->first_key, block->keys);
    if (!block_has(block, PAGES))
        return unpaged_part(block, operand);
    const Tensor *pages = &block->operands[PAGES];
    const int64_t page_size = extent(tensor, POSITION);
    const int64_t at = block->batch * extent(pages, 1) + block->first_key / page_size;
    return part_of(tensor, ((const int64_t *)pages->data)[at], block->key_head,
                   block->first_key % page_size, block->keys);
}

static void dequantise(const ScoreBlock *block, int scale_operand, int offset_operand, Matrix keys)
{
    static const float zero = 0;
    const Matrix scales = unpaged_part(block, scale_operand);
    const Matrix offsets = block_has(block, offset_operand) ? unpaged_part(block, offset_operand)
                                                            : (Matrix){.data = (char *)&zero};
    for (int64_t key = 0; key < keys.rows; key++) {
        const float *scale = (const float *)scales.data + key * scales.row_step;
        const float *offset = (const float *)offsets.data + key * offsets.row_step;
        float *values = (float *)keys.data + key * keys.columns;
        for (int64_t i = 0; i < keys.columns; i++)
            values[i] =
                (values[i] + offset[i * offsets.column_step]) * scale[i * scales.column_step];
    }
}

Matrix block_read_keys(const ScoreBlock *block, int operand, float *buffer)
{
    const Matrix part = block_key_part(block, operand);
    if (part.columns == 0 || is_float_factor(part.dtype))
        return part;
    const Matrix keys = matrix_dense(buffer, ACL_FLOAT, part.rows, part.columns);
    matrix_read(keys, &block->attention->to_float[operand], part);
    if (part.dtype == ACL_INT8)
        dequantise(block, operand == KEY ? KEY_SCALE : VALUE_SCALE,
                   operand == KEY ? KEY_OFFSET : VALUE_OFFSET, keys);
    return keys;
}

void block_product(const ScoreBlock *block, Matrix c, Matrix a, Matrix b, float alpha, bool adds)
{
    if (c.columns == 0 || a.columns == 0) {
        for (int64_t row = 0; !adds && row < c.rows; row++)
            memset((float *)c.data + row * c.row_step, 0, (size_t)c.columns * sizeof(float));
    } else {
        block->attention->floats->multiply(
            &(FloatProduct){c, a, b, alpha, adds, .buffer = block->buffer});
    }
}

static void band_of(const ScoreBlock *block, int64_t query, int64_t *begin, int64_t *end)
{
    const Attention *attention = block->attention;
    const Sequence *sequence = block->sequence;
    const int64_t centre = block->first_query + query +
                           (attention->aligns_ends ? sequence->keys - sequence->queries : 0);
    *begin = max_i64(centre - attention->before, 0);
    *end = min_i64(max_i64(centre + attention->after + 1, sequence->always_seen), sequence->keys);
}

void block_band(const ScoreBlock *block, int64_t *begin, int64_t *end)
{
    int64_t unused = 0;
    band_of(block, 0, begin, &unused);
    band_of(block, block->queries - 1, &unused, end);
}

static void fill(float *values, int64_t begin, int64_t end, float value)
{
    for (int64_t i = begin; i < end; i++)
        values[i] = value;
}

ALWAYS_INLINE void hide(float *restrict bias, const char *restrict mask, int64_t step,
                        int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        bias[i] = mask[i * step] ? -INFINITY : bias[i];
}

static void fill_row_bias(const ScoreBlock *block, int64_t row, float *bias)
{
    const Attention *attention = block->attention;
    const int64_t keys = block->keys;
    if (block_has(block, BIAS)) {
        matrix_read(matrix_dense(bias, ACL_FLOAT, 1, keys), &attention->to_float[BIAS],
                    matrix_rows(block_query_part(block, BIAS, row), 0, 1));
        const float scale = attention->bias_scale;
        for (int64_t i = 0; scale != 1 && i < keys; i++)
            bias[i] *= scale;
    } else {
        fill(bias, 0, keys, 0);
    }
    if (attention->reads_mask) {
        const Matrix mask = block_query_part(block, MASK, row);
        if (mask.column_step == 1)
            hide(bias, mask.data, 1, keys);
        else
            hide(bias, mask.data, mask.column_step, keys);
    }
    int64_t begin = 0;
    int64_t end = 0;
    band_of(block, row % block->queries, &begin, &end);
    fill(bias, 0, min_i64(begin - block->first_key, keys), -INFINITY);
    fill(bias, min_i64(max_i64(end - block->first_key, 0), keys), block_pitch(block), -INFINITY);
}

static bool is_inside_band(const ScoreBlock *block)
{
    int64_t begin = 0;
    int64_t end = 0;
    int64_t unused = 0;
    band_of(block, block->queries - 1, &begin, &unused);
    band_of(block, 0, &unused, &end);
    return begin <= block->first_key && block->first_key + block->keys <= end;
}

int64_t block_bias(ScoreBlock *block, float *bias)
{
    if (!block_has(block, BIAS) && !block->attention->reads_mask && is_inside_band(block)) {
        fill_row_bias(block, 0, bias);
        return 0;
    }
    const int64_t pitch = block_pitch(block);
    int64_t seen = 0;
    for (int64_t row = 0; row < block_rows(block); row++) {
        fill_row_bias(block, row, bias + row * pitch);
        int64_t end = block->keys;
        while (end > seen && bias[row * pitch + end - 1] == -INFINITY)
            end--;
        seen = end;
    }
    block->keys = seen;
    return pitch;
}

/* Counts rows by sequence, then by head, then by query. */
static int64_t row_in_sequence(const ScoreBlock *block, int64_t row)
{
    return block_head(block, row) * block->sequence->queries + block->first_query +
           row % block->queries;
}

int64_t block_statistic(const ScoreBlock *block, int64_t row)
{
    const Sequence *sequence = block->sequence;
    const int64_t earlier = stored_batch(block) * sequence->queries + sequence->first_query;
    return (earlier * extent(&block->operands[QUERY], HEAD) + row_in_sequence(block, row)) *
           STATISTIC_COPIES;
}

void block_drop(const ScoreBlock *block, int64_t row, float *values)
{
    const Sequence *sequence = block->sequence;
    const int64_t earlier =
        stored_batch(block) * sequence->queries * sequence->keys + sequence->first_pair;
    const int64_t first = earlier * extent(&block->operands[QUERY], HEAD) +
                          row_in_sequence(block, row) * sequence->keys + block->first_key;
    const uint8_t *bits = (const uint8_t *)block->operands[DROP_BITS].data;
    const float factors[] = {0, block->attention->kept_scale};
    for (int64_t bit = first; bit < first + block->keys; bit++)
        values[bit - first] *= factors[dropout_keeps(bits, bit)];
}
