#include "ops/loss/loss.h"

aclnnStatus plan_terms(Plan *plan, const Shape *shape, aclDataType dtype, int64_t reduction,
                       AxisSet axes, Tensor *out, Tensor *terms)
{
    TRY(check_reduction(reduction));
    if (reduction == REDUCTION_NONE) {
        TRY(plan_output(plan, out, shape, dtype));
        *terms = *out;
        return ACLNN_SUCCESS;
    }
    const Shape reduced = reduced_shape(shape, axes, false);
    const bool is_fraction = reduction == REDUCTION_MEAN && dtype_kind(dtype) < KIND_FLOAT;
    TRY(plan_output(plan, out, &reduced, is_fraction ? ACL_FLOAT : dtype));
    return plan_scratch(plan, shape, dtype_is_half(dtype) ? ACL_FLOAT : dtype, terms);
}

aclnnStatus plan_total(Plan *plan, const Tensor *terms, int64_t reduction, AxisSet axes,
                       const Tensor *out)
{
    if (reduction == REDUCTION_NONE)
        return ACLNN_SUCCESS;
    return reduction == REDUCTION_MEAN ? plan_average(plan, terms, axes, out)
                                       : plan_reduce(plan, REDUCE_SUM, terms, axes, out);
}
