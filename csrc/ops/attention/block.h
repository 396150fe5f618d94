/* What the forward and backward kernels share: a block of rows against a block of keys. */
#pragma once

#include "ops/attention/attention.h"
#include "plan/slots.h"

/* Its rows are `queries` positions of the first head of a group, then of the next, and so on. */
typedef struct {
    const Attention *attention;
    const Tensor *operands;
    const Sequence *sequence;
    int64_t batch;
    int64_t key_head;
    int64_t first_query; /* positions count within the sequence */
    int64_t queries;
    int64_t first_key;
    int64_t keys;
    float *buffer; /* for block_product */
} ScoreBlock;

static inline bool block_has(const ScoreBlock *block, int operand)
{
    return tensor_count(&block->operands[operand]) > 0;
}

static inline int64_t block_rows(const ScoreBlock *block)
{
    return block->attention->group * block->queries;
}

static inline int64_t block_head(const ScoreBlock *block, int64_t row)
{
    return block->key_head * block->attention->group + row / block->queries;
}

/* Floats from one row of scores, or of their bias, to the next. */
static inline int64_t block_pitch(const ScoreBlock *block)
{
    return (int64_t)round_up((size_t)block->keys, SCORE_LANES);
}

static inline Matrix block_scores(const ScoreBlock *block, float *scores)
{
    return (Matrix){(char *)scores, ACL_FLOAT,          block_rows(block),
                    block->keys,    block_pitch(block), 1};
}

static inline float *take_floats(SlotLayout *layout, int64_t rows, int64_t columns)
{
    return slot_take(layout, rows * columns, ACL_FLOAT);
}

/* A factor of a block's product has rows, keys or channels along each axis. */
static inline float *take_product_buffer(SlotLayout *layout, const Attention *attention,
                                         const Tensor *operands)
{
    int64_t most = max_i64(attention->group * attention->block_queries, attention->block_keys);
    most = max_i64(most, extent(&operands[QUERY], CHANNEL));
    most = max_i64(most, extent(&operands[QUERY_ROPE], CHANNEL));
    most = max_i64(most, extent(&operands[VALUE], CHANNEL));
    return take_floats(layout, 1, float_product_buffer_size(most, most));
}

/* Sets the sizes of blocks, and what else follows from the operands. */
void choose_blocks(Problem *problem);
aclnnStatus plan_block_step(Plan *plan, const Problem *problem, Kernel *kernel, uint32_t written);

/* The first key that the band lets a row see, and the end of those. */
void block_band(const ScoreBlock *block, int64_t *begin, int64_t *end);
/* Fills the bias of the scores, and drops keys at the end that no row sees. It returns the floats
 * from one row of the bias to the next, which is 0 if they are all alike. */
int64_t block_bias(ScoreBlock *block, float *bias);
/* Zeroes the values of a row that dropout drops, and scales the others. */
void block_drop(const ScoreBlock *block, int64_t row, float *values);
/* Where a row's statistics lie in PEAKS and TOTALS. */
int64_t block_statistic(const ScoreBlock *block, int64_t row);

/* The part of an operand that is laid out like QUERY, from a row to the last of its head. */
Matrix block_query_part(const ScoreBlock *block, int operand, int64_t row);
Matrix block_read_rows(const ScoreBlock *block, int operand, float *buffer);
void block_write_rows(const ScoreBlock *block, int operand, const float *rows);

/* The end of the keys that lie evenly spaced from `first_key` on. */
int64_t block_run_end(const ScoreBlock *block);
/* The part of an operand that is laid out like KEY. */
Matrix block_key_part(const ScoreBlock *block, int operand);
/* The same, ready for block_product: where it lies if that will do, or else in `buffer`. */
Matrix block_read_keys(const ScoreBlock *block, int operand, float *buffer);

/* c = alpha a b, or with `adds`, c plus that. */
void block_product(const ScoreBlock *block, Matrix c, Matrix a, Matrix b, float alpha, bool adds);
