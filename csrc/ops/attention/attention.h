/* The one engine behind every attention operator. It works on blocks of scores, and so never holds
 * a whole matrix of them. */
#pragma once

#include "engine/float_product.h"
#include "ops/attention/scores.h"
#include "plan/plan.h"

/* The operands of both kernels. Most are views with the axes below, and most may be absent. */
enum { BATCH, HEAD, POSITION, CHANNEL };
enum {
    OUT,
    QUERY,
    KEY,
    VALUE,
    BIAS, /* these two have keys for channels */
    MASK,
    DROP_BITS, /* dense, a bit for each score */
    PEAKS,     /* dense, with STATISTIC_COPIES floats for each row of scores */
    TOTALS,
    LOG_TOTALS,
    QUERY_ROPE, /* more channels of QUERY and KEY */
    KEY_ROPE,
    PAGES, /* dense [batch, page]: each page's place on the batch axis of KEY and VALUE */
    SINKS, /* dense [head]: one more score, which has no value */
    SHARED_KEY,
    SHARED_VALUE,
    KEY_SCALE,
    VALUE_SCALE,
    KEY_OFFSET,
    VALUE_OFFSET,
    OUT_GRAD,
    QUERY_GRAD,
    KEY_GRAD,
    VALUE_GRAD,
    BIAS_GRAD, /* FLOAT, and added to */
    SLOTS,
    OPERAND_COUNT,
};

enum { BLOCK_ROWS = 128, BLOCK_KEYS = 256, STATISTIC_COPIES = 8 };

/* A band this wide hides nothing, and adding positions to it cannot overflow. */
#define ENDLESS (INT64_C(1) << 50)

typedef struct {
    int64_t first_query; /* these three are 0 unless the sequences are packed */
    int64_t first_key;
    int64_t first_pair;
    int64_t queries;
    int64_t keys;        /* with the shared ones, which come first */
    int64_t always_seen; /* keys at the start that no band hides */
} Sequence;

typedef struct {
    int64_t batches;
    bool is_packed;  /* the sequences lie end to end in one batch */
    bool is_uniform; /* one entry stands for all */
    Sequence *sequences;
    int64_t most_queries;
    int64_t most_keys;
    int64_t shared_keys;

    /* Query i sees the keys from i - before to i + after. */
    int64_t before;
    int64_t after;
    bool aligns_ends; /* the last query stands at the last key, and not the first at the first */
    bool reads_mask;

    float scale;
    float bias_scale;
    float kept_scale; /* for the weights that dropout keeps */

    int64_t group;         /* query heads for each key head */
    int64_t block_queries; /* a block has as many rows for each head of a group */
    int64_t block_keys;
    const ScoreKernels *scores;
    const FloatKernels *floats;
    Conversion to_float[OPERAND_COUNT];
    Conversion from_float; /* to the dtype of the results */
} Attention;

/* What a plan gathers. An operand with no name is absent. */
typedef struct {
    Attention attention;
    Tensor operands[OPERAND_COUNT];
} Problem;

static inline int64_t extent(const Tensor *tensor, int axis)
{
    return tensor->shape.dims[axis];
}

static inline const Sequence *sequence_at(const Attention *attention, int64_t batch)
{
    return &attention->sequences[attention->is_uniform ? 0 : batch];
}

aclnnStatus plan_attention_forward(Plan *plan, Problem *problem);
aclnnStatus plan_attention_backward(Plan *plan, Problem *problem);
