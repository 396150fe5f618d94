/* One step of an LSTM without its products. All operands are dense FLOAT matrices with a row for
 * each member of the batch. A row of `gates` has PyTorch's four parts, and one of the rest has one.
 */
#pragma once

#include "plan/plan.h"

enum { INPUT_GATE, FORGET_GATE, CANDIDATE, OUTPUT_GATE, GATE_COUNT };

typedef struct {
    Tensor gates;
    Tensor old_cell;
    Tensor cell;
    Tensor hidden;
    /* Only in a packed batch: the rows past this INT64 count pass their states on unchanged. */
    bool is_packed;
    Tensor active;
    Tensor old_hidden;
} CellStep;

/* Activates the gates where they lie, and writes `cell` and `hidden`. */
aclnnStatus plan_cell_step(Plan *plan, const CellStep *step);
/* Here both hiddens are gradients. The activated gates become the gradient of their inputs, and
 * `cell_gradient` becomes that of the old cell. */
aclnnStatus plan_cell_step_backward(Plan *plan, const CellStep *step, const Tensor *cell_gradient);

/* Adds up to four tensors, of which any may be null. They broadcast to `out`. */
aclnnStatus plan_sum_of(Plan *plan, const Tensor *const *terms, int count, const Tensor *out);
/* A null tensor passes. */
aclnnStatus check_like(const Tensor *tensor, const Shape *shape, const Tensor *model);
