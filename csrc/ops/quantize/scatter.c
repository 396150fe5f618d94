#include "ops/quantize/codes.h"
#include "plan/attributes.h"
#include "plan/reshape.h"
#include "plans/index.h"
#include "plans/quantize.h"

enum { REDUCTION_UPDATE = 1 };

/* The tensor may have any shape with one element for each channel. */
static aclnnStatus plan_channels(Plan *plan, const Tensor *tensor, int64_t count, Tensor *vector)
{
    const Shape shape = {1, {count}};
    *vector = *tensor;
    return tensor_count(tensor) == count ? plan_reshape(plan, vector, &shape)
                                         : check_same_shape(tensor, &shape);
}

aclnnStatus plan_quant_scatter(Plan *plan, const QuantScatterArgs *args)
{
    const Tensor *updates = args->updates;
    const int last = updates->shape.rank - 1;
    int axis = 0;
    int quant_axis = 0;
    TRY(check_rint(args->roundMode));
    TRY(check_range("reduction", args->reduction, REDUCTION_UPDATE, REDUCTION_UPDATE));
    TRY(check_rank(updates, 3, MAX_RANK));
    TRY(check_dim(updates, args->axis, &axis));
    TRY(check_dim(updates, args->quantAxis, &quant_axis));
    if (axis == last || quant_axis != last)
        return shim_fail(RULE_DIM_RANGE,
                         "axis is %" PRId64 " and quantAxis %" PRId64
                         ". quantAxis must be the last axis, and axis another.",
                         args->axis, args->quantAxis);
    if (updates->shape.dims[last] * dtype_size(updates->dtype) % 32 != 0)
        TRY(plan_may_fail(plan, "updates", MANUAL("npu_quant_scatter"),
                          "A row of updates has %" PRId64
                          " elements, and must fill whole blocks of 32 bytes.",
                          updates->shape.dims[last]));
    Tensor scales;
    Tensor zero_points;
    TRY(plan_channels(plan, args->quantScales, updates->shape.dims[last], &scales));
    if (args->quantZeroPoints)
        TRY(plan_channels(plan, args->quantZeroPoints, updates->shape.dims[last], &zero_points));
    Tensor codes = OPEN_SCRATCH;
    TRY(plan_quantize(plan,
                      &(QuantizeArgs){updates, &scales, args->quantZeroPoints ? &zero_points : NULL,
                                      ACL_INT8, last, &codes}));
    codes.name = updates->name;
    return plan_inplace_scatter_update(
        plan, &(InplaceScatterUpdateArgs){args->selfRef, args->indices, &codes, args->axis});
}
