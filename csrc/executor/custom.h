/* Between aclnn_shim/operator.h, which stays as it is, and our own types, which may change. */
#pragma once

#include "aclnn_shim/operator.h"
#include "executor/plan.h"

/* The planner of every operator that a program registers. */
aclnnStatus plan_custom(Plan *plan, const Argument *arguments);
