#include "ops/quantize/codes.h"
#include "plan/attributes.h"
#include "plans/index.h"
#include "plans/quantize.h"

enum { REDUCTION_UPDATE = 1 };

aclnnStatus plan_quant_scatter(Plan *plan, const QuantScatterArgs *args)
{
    const Tensor *updates = args->updates;
    const int last = updates->shape.rank - 1;
    int axis = 0;
    int quant_axis = 0;
    TRY(check_all_null(&args->quantZeroPoints, 1));
    TRY(check_range("reduction", args->reduction, REDUCTION_UPDATE, REDUCTION_UPDATE));
    TRY(check_rank(updates, 3, MAX_RANK));
    TRY(check_dim(updates, args->axis, &axis));
    TRY(check_dim(updates, args->quantAxis, &quant_axis));
    if (axis == last || quant_axis != last)
        return shim_fail(RULE_DIM_RANGE,
                         "axis is %" PRId64 " and quantAxis %" PRId64
                         ". quantAxis must be the last axis, and axis another.",
                         args->axis, args->quantAxis);
    const Shape channels = {1, {updates->shape.dims[last]}};
    Tensor scales = *args->quantScales;
    if (tensor_count(&scales) != channels.dims[0] || !tensor_reshape(&scales, &channels))
        return check_same_shape(&scales, &channels);
    Tensor codes = OPEN_SCRATCH;
    TRY(plan_quantize(plan, &(QuantizeArgs){updates, &scales, NULL, ACL_INT8, last, &codes}));
    codes.name = updates->name;
    return plan_inplace_scatter_update(
        plan, &(InplaceScatterUpdateArgs){args->selfRef, args->indices, &codes, args->axis});
}
