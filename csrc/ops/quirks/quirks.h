/* Quirks of operators that share no plan function. Each wraps an operator's whole planner. The
 * others are declared beside the plan function that they stand in for. */
#pragma once

#include "ops/quirks/conditions.h"

aclnnStatus quirk_foreach_first_50(Plan *plan, const Argument *arguments, Planner *planner);
aclnnStatus quirk_strided_view_internal_error(Plan *plan, const Argument *arguments,
                                              Planner *planner);
aclnnStatus quirk_reduced_precision_matmul(Plan *plan, const Argument *arguments, Planner *planner);
