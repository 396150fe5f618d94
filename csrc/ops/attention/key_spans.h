/* Which keys each query token has, where tensors hold the lengths and so only phase 2 knows. */
#pragma once

#include "engine/cursor.h"
#include "plan/plan.h"

typedef struct {
    const Tensor *query;
    const Tensor *key; /* it has one head */
    const Tensor *query_lengths;
    const Tensor *key_lengths;
    const Tensor *block_table;
    const char *query_layout;
    const char *key_layout;
    int64_t sparse_mode;
    int64_t before;
    int64_t after;
} SpanInputs;

/* A padding token has no keys. */
typedef struct {
    int64_t
        first; /* a row of the keys, or if they are paged a place in the rows of the block table */
    int64_t keys;
    int64_t seen; /* those that are not later than the token */
} KeySpan;

typedef struct {
    Tensor spans;        /* a KeySpan for each query token */
    Tensor blocks;       /* the dense INT64 block table, which is empty if there is none */
    int64_t block_slots; /* 0 if there is none */
    int64_t most_keys;
} KeySpans;

aclnnStatus plan_key_spans(Plan *plan, const SpanInputs *inputs, KeySpans *spans);

/* The row of the keys that holds one of a span's. */
static inline int64_t key_row(const KeySpan *span, int64_t key, const Tensor *blocks,
                              int64_t block_slots)
{
    const int64_t place = span->first + key;
    return block_slots == 0 ? place
                            : ((const int64_t *)blocks->data)[place / block_slots] * block_slots +
                                  place % block_slots;
}

/* Reads a run of `count` elements as doubles. Runs are numbered in row-major order. */
static inline void read_run(const Tensor *tensor, const Conversion *to_double, int64_t run,
                            int64_t count, double *values)
{
    Cursor cursor;
    if (count == 0)
        return;
    cursor_start(&cursor, tensor, to_double, run * count);
    cursor_read(&cursor, values, sizeof *values, count);
}

static inline double dot(const double *a, const double *b, int64_t count)
{
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += a[i] * b[i];
    return total;
}

/* The tensor must have the axes of `model` but for its last `count`, which have these extents. */
aclnnStatus check_last_axes(const Tensor *tensor, const Tensor *model, int count,
                            const int64_t *last);

static inline int64_t last_extent(const Tensor *tensor, int from_end)
{
    return tensor->shape.rank >= from_end ? tensor->shape.dims[tensor->shape.rank - from_end] : 0;
}
