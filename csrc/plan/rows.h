/* Plans for operators that work on one whole row at a time, such as a softmax or a layer norm.
 * Operands may have any strides and real dtypes. The loop sees dense floats, or doubles if a row
 * input or output is DOUBLE or the kernel has no other loop. */
#pragma once

#include "engine/convert.h"
#include "plan/plan.h"

enum { MAX_ROW_OPERANDS = 4, MAX_ROW_VALUES = 6 };

typedef struct {
    int64_t length; /* 1 or more */
    int64_t index;  /* of the row */
    /* Private copies to work on in place, with zeros up to the next multiple of BLOCK. One that
     * only has an output starts undefined, and one that has nothing is null. */
    void *rows[MAX_ROW_OPERANDS];
    /* For a direct kernel, the inputs are here and output 0 goes there. Each is the caller's own
     * memory if that will do, and else the member of `rows`. Nothing is padded. The target may be
     * any of the sources, so it takes the last pass only. */
    const void *sources[MAX_ROW_OPERANDS];
    void *target;
    /* They are dense for `piece` elements, and their pieces begin this many elements apart. */
    int64_t piece;
    int64_t source_steps[MAX_ROW_OPERANDS];
    int64_t target_step;
    /* Padded as the rows are. Null if absent. */
    const void *weights[MAX_ROW_OPERANDS];
    double *totals[MAX_ROW_OPERANDS]; /* to add to. Not padded, and null if absent. */
    double values[MAX_ROW_VALUES];
    const double *constants;
} Row;

typedef void RowLoop(Row *row);

typedef struct {
    RowLoop *in_float; /* also for the 16-bit dtypes */
    RowLoop *in_double;
    bool is_direct;
} RowKernel;

/* Every tensor but inputs[0] may be null. The caller has checked their shapes. */
typedef struct {
    const RowKernel *kernel;
    /* A row runs over the axes from `axis` on: one of them, or `axis_count` if that is more. */
    int axis;
    int axis_count;
    /* If set, it replaces those two: rows are runs of this many elements in row-major order. */
    int64_t length;
    int64_t piece; /* a divisor of a row's length, if the kernel takes rows in pieces */
    /* Read into rows[i]. They broadcast to the shape of inputs[0]. */
    const Tensor *inputs[MAX_ROW_OPERANDS];
    /* Written from rows[i]. They have that shape. */
    const Tensor *outputs[MAX_ROW_OPERANDS];
    /* These have any shape. A weight is the same for all rows, and a total gets all that the rows
     * add to it, as the gradient of a weight does. */
    const Tensor *weights[MAX_ROW_OPERANDS];
    const Tensor *totals[MAX_ROW_OPERANDS];
    /* Read into and written from values[i]. They have any shape with one element for each row.
     * Rows of length 0 give NaN, or 0 if the values are sums. */
    const Tensor *value_inputs[MAX_ROW_VALUES];
    const Tensor *value_outputs[MAX_ROW_VALUES];
    bool values_are_sums;
    double constants[MAX_ROW_OPERANDS]; /* such as an epsilon */
} Rows;

aclnnStatus plan_rows(Plan *plan, const Rows *rows);
