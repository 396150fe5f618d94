/* What every built-in plan function uses. executor/plan.h says how a plan is built. */
#pragma once

#include "engine/isa.h"
#include "executor/plan.h"

/* Runs a planner once for each member of the operator's lists. A tensor that stands where the
 * planner takes a scalar has one element, or one for each member. */
aclnnStatus plan_foreach(Plan *plan, const Argument *arguments, Planner *member_planner);

/* Checks, each of which refuses with its own rule. */
aclnnStatus check_same_dtype(const Tensor *tensor, const Tensor *like); /* a null tensor passes */
aclnnStatus check_list_length(const char *name, int64_t length, int64_t expected);
aclnnStatus check_rank(const Tensor *tensor, int lowest, int highest);
/* Resolves a `dim` that may count from the end. */
aclnnStatus check_dim(const Tensor *tensor, int64_t dim, int *axis);
aclnnStatus check_broadcast(const Tensor *const *tensors, int count, Shape *shape);
aclnnStatus check_broadcast_to(const Tensor *tensor, const Tensor *target);
aclnnStatus check_single(const Tensor *tensor, int highest_rank); /* it has one element */
