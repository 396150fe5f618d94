/* The order of the copies of tokens. */
#pragma once

#include "plan/links.h"

/* plan_indices for the rows of copies, where -1 marks one that was dropped. */
aclnnStatus plan_copy_indices(Plan *plan, const Tensor *index, int64_t extent, Tensor *checked);
/* All the elements of `keys` in rising order, and where each was, as dense INT64 vectors. Equal
 * ones keep their order. */
aclnnStatus plan_sorted_keys(Plan *plan, const Tensor *keys, Tensor *sorted, Tensor *order);
/* New scratch with inverse[order[i]] = i. `order` is dense INT64, and in range. */
aclnnStatus plan_inverse_order(Plan *plan, const Tensor *order, Tensor *inverse);
