/* Steps that move rows along links. A link joins a token to one of its copies. */
#pragma once

#include "plan/elementwise.h"

/* Link i has the row indices[i] / divisor, or without indices, i / divisor. The indices are dense
 * INT64. One that is negative or past the last row stands for a copy that was dropped. */
typedef struct {
    const Tensor *indices;
    int64_t divisor; /* 0 is 1 */
} RowMap;

typedef struct {
    int64_t count;
    RowMap to;
    RowMap from;
} Links;

static inline Links links_reversed(Links links)
{
    return (Links){links.count, links.from, links.to};
}

/* In all of these, a row is a position of the first axis. */
/* Fills `out`, which may be null and has any shape, with a row of the table for each link. A
 * dropped one gives zeros. */
aclnnStatus plan_take_rows(Plan *plan, const Tensor *table, RowMap from, const Tensor *out);
/* The same, into new scratch of the table's dtype. */
aclnnStatus plan_taken_rows(Plan *plan, const Tensor *table, RowMap from, int64_t count,
                            Tensor *taken);
/* Zeros in dense DOUBLE scratch. */
aclnnStatus plan_zero_sums(Plan *plan, const Shape *shape, Tensor *sums);
/* sums[to] += weight * rows[from], for each link in order. Null weights are ones. */
aclnnStatus plan_add_rows(Plan *plan, Links links, const Tensor *weights, const Tensor *rows,
                          const Tensor *sums);
/* The same from zero, rounded once into `out`. */
aclnnStatus plan_sum_rows(Plan *plan, Links links, const Tensor *weights, const Tensor *rows,
                          const Tensor *out);
/* New scratch with the inner product of left[to] and right[from], for each link. */
aclnnStatus plan_dot_rows(Plan *plan, Links links, const Tensor *left, const Tensor *right,
                          Tensor *dots);

static inline int64_t *int64_operand(const Job *job, int operand)
{
    return (int64_t *)job->operands[operand].data;
}
