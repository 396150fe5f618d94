/* Plans for operators that work on whole rows, such as a softmax or a layer norm.
 * Operands may have any strides and real dtypes. The loop sees dense floats, or doubles if a row
 * input or output is DOUBLE or the kernel has no other loop. */
#pragma once

#include "engine/rows.h"
#include "plan/plan.h"

typedef struct {
    RowLoop *in_float; /* also for the 16-bit dtypes */
    RowLoop *in_double;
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
    /* The sources. They broadcast to the shape of inputs[0]. */
    const Tensor *inputs[MAX_ROW_OPERANDS];
    /* Written from the target and the other buffers. They have that shape. */
    const Tensor *outputs[MAX_ROW_OPERANDS];
    /* These have any shape. A weight is the same for all rows, and a total gets all that the rows
     * add to it, as the gradient of a weight does. */
    const Tensor *weights[MAX_ROW_OPERANDS];
    const Tensor *totals[MAX_ROW_OPERANDS];
    /* Read into and written from the values, which are 0 if absent. They have any shape with one
     * element for each row. Rows of length 0 give NaN, or 0 if the values are sums. */
    const Tensor *value_inputs[MAX_ROW_VALUES];
    const Tensor *value_outputs[MAX_ROW_VALUES];
    bool values_are_sums;
    double constants[MAX_ROW_OPERANDS]; /* such as an epsilon */
    const void *context;                /* it must outlive the plan */
    bool needs_buffers; /* the loop works in the buffer of each input, even of one that is not
                           copied */
} Rows;

aclnnStatus plan_rows(Plan *plan, const Rows *rows);
