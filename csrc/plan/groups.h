/* Runs of rows, one for each expert, that a tensor gives and so only phase 2 knows. */
#pragma once

#include "plan/links.h"

/* As groupListType numbers them. A pair is a group and its size. */
typedef enum { GROUP_ENDS, GROUP_SIZES, GROUP_PAIRS } GroupForm;

typedef struct {
    const Tensor *list;
    int64_t form;
    int64_t count;
    int64_t rows;
    bool claims_all_rows; /* or else some may follow the last group */
} Grouping;

/* New scratch with the first row and the end of each group. A bad list is a stream fault. */
aclnnStatus plan_group_ranges(Plan *plan, const Grouping *grouping, Tensor *ranges);
/* New scratch with the group of each row, or -1. */
aclnnStatus plan_row_groups(Plan *plan, const Tensor *ranges, int64_t rows, Tensor *groups);
/* New scratch with the table's row for each row's group, or zeros. */
aclnnStatus plan_by_group(Plan *plan, const Tensor *table, const Tensor *groups, Tensor *expanded);

/* A position of the first axis, without that axis. */
static inline Tensor layer_of(const Tensor *stack, int64_t index)
{
    Tensor view = *stack;
    tensor_slice(&view, 0, index, 1, 1);
    tensor_keep_axes(&view, 1, view.shape.rank);
    return view;
}
