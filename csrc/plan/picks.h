/* The engine behind every gather and scatter: elements of a table, picked by position. */
#pragma once

#include "plan/reduce.h"

enum { NO_AXIS = -1 };

/* It fits any table of the shape that it was made for. */
typedef struct {
    Shape shape;              /* of what is picked */
    int table_axes[MAX_RANK]; /* for each of its axes, the one that moves with it, or NO_AXIS */
    AxisSet indexed;          /* the table's axes that a position runs over, in row-major order */
    Tensor positions;         /* checked, INT64, in the workspace, and broadcast to `shape` */
} Picks;

static inline bool axes_lie_together(AxisSet axes)
{
    return ((axes + (axes & -axes)) & axes) == 0;
}

/* The indexed axes give way to those of `positions`, which come first if the former lie apart. */
aclnnStatus pick_slices(const Tensor *table, AxisSet indexed, const Tensor *positions,
                        Picks *picks);

aclnnStatus check_is_index(const Tensor *member);

/* These check their indices, and so add steps. */
/* One index runs over all the indexed axes. */
aclnnStatus pick_by_index(Plan *plan, const Tensor *table, AxisSet indexed, const Tensor *index,
                          bool wraps, Picks *picks);
/* `indices` has an entry for each axis, null for a whole one. They broadcast together. */
aclnnStatus pick_by_indices(Plan *plan, const Tensor *table, const Tensor *const *indices,
                            bool wraps, Picks *picks);
/* Each row of `indices` has coordinates for the table's leading axes. */
aclnnStatus pick_by_rows(Plan *plan, const Tensor *table, const Tensor *indices, bool wraps,
                         Picks *picks);
/* A list as Index takes it, in which a tensor of shape [0] may stand for a whole axis. */
aclnnStatus pick_by_list(Plan *plan, const Tensor *table, TensorList list, Picks *picks);
/* As in PyTorch's gather: each element of `index` replaces its own coordinate on `axis`. */
aclnnStatus pick_elements(Plan *plan, const Tensor *table, int axis, const Tensor *index,
                          bool wraps, Picks *picks);

/* `out` has the table's dtype and the shape of the picks. */
aclnnStatus plan_picked(Plan *plan, const Tensor *table, const Picks *picks, const Tensor *out);

/* The first three are the values of Scatter's `reduce`. */
typedef enum {
    COMBINE_REPLACE, /* the last update of an element wins */
    COMBINE_ADD,
    COMBINE_MULTIPLY,
    COMBINE_AVERAGE, /* the sum, divided by the number of updates; for floats */
} Combine;

/* Its cost follows the updates, which broadcast to the picks, and not the table. Arithmetic is in
 * 64 bits, skips a position of -1, and rounds once for each element. Nothing is replaced if the
 * first position is -1. */
aclnnStatus plan_updates(Plan *plan, const Tensor *table, const Picks *picks, const Tensor *updates,
                         Combine combine);
/* The dtype of that arithmetic. */
aclDataType combining_dtype(aclDataType dtype);
