/* Merges updates into a table one element at a time, in their order. */
#pragma once

#include "plan/picks.h"

typedef enum { MERGE_SUM, MERGE_PRODUCT, MERGE_MAX, MERGE_MIN, MERGE_COUNT } Merge;

/* For real dtypes, and indexed axes that lie together. Sums and products are plain ones in 64 bits,
 * and NaN wins an extreme. A position of -1 is skipped. The updates have the shape of the picks.
 * It may copy the whole table. */
aclnnStatus plan_merge(Plan *plan, const Tensor *table, const Picks *picks, const Tensor *updates,
                       Merge merge);
