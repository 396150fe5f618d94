/* What the losses share. */
#pragma once

#include "plan/attributes.h"
#include "plan/reduce.h"

enum { REDUCTION_NONE, REDUCTION_MEAN, REDUCTION_SUM };

static inline aclnnStatus check_reduction(int64_t reduction)
{
    return check_range("reduction", reduction, REDUCTION_NONE, REDUCTION_SUM);
}

/* States the result of a loss whose terms have that shape, and says where to compute them. */
aclnnStatus plan_terms(Plan *plan, const Shape *shape, aclDataType dtype, int64_t reduction,
                       AxisSet axes, Tensor *out, Tensor *terms);
/* Turns the computed terms into the result. */
aclnnStatus plan_total(Plan *plan, const Tensor *terms, int64_t reduction, AxisSet axes,
                       const Tensor *out);
