/* Sums, products, means, and the tests any and all. */
#include <math.h>

#include "plan/documented.h"
#include "plan/outputs.h"
#include "plans/reduce.h"

/* The input is cast to `dtype`, which is that of the result too. */
static aclnnStatus plan_total(Plan *plan, Reduction reduction, const Tensor *self, bool keeps_axes,
                              aclDataType dtype, Tensor *out)
{
    TRY(plan_reduced_output(plan, out, self, reduction.axes, keeps_axes, dtype));
    reduction.dtype = &dtype;
    return plan_reduction(plan, &reduction, self, out);
}

aclnnStatus plan_reduce_sum(Plan *plan, const ReduceSumArgs *args)
{
    const bool skips_nan = args->skips_nan && dtype_kind(args->self->dtype) == KIND_FLOAT;
    if (skips_nan && dtype_kind(args->dtype) != KIND_FLOAT)
        return shim_fail(RULE_DTYPE_CAST, "self is %s, whose NaN cannot be told in dtype %s.",
                         dtype_name(args->self->dtype), dtype_name(args->dtype));
    Reduction sum = {.kind = skips_nan ? REDUCE_NANSUM : REDUCE_SUM};
    TRY(check_axes(args->self, args->dims, &sum.axes));
    return plan_total(plan, sum, args->self, args->keepDims, args->dtype, args->out);
}

aclnnStatus plan_prod_dim(Plan *plan, const ProdDimArgs *args)
{
    Reduction product = {.kind = args->dtype == ACL_BOOL ? REDUCE_ALL : REDUCE_PRODUCT};
    TRY(check_axes(args->self, (IntArray){&args->dim, !args->is_whole}, &product.axes));
    return plan_total(plan, product, args->self, args->keepDim, args->dtype, args->out);
}

static aclnnStatus plan_mean_over(Plan *plan, const Tensor *self, AxisSet axes, bool keeps_axes,
                                  aclDataType dtype, Tensor *out)
{
    const double count = (double)reduced_count(&self->shape, axes);
    return plan_total(plan, (Reduction){REDUCE_SUM, axes, .divisor = &count}, self, keeps_axes,
                      dtype, out);
}

aclnnStatus plan_mean(Plan *plan, const MeanArgs *args)
{
    AxisSet axes = 0;
    TRY(check_axes(args->self, args->dim, &axes));
    return plan_mean_over(plan, args->self, axes, args->keepDim, args->dtype, args->out);
}

aclnnStatus plan_mean_v2(Plan *plan, const MeanV2Args *args)
{
    AxisSet axes = 0;
    if (args->dim.length > 0 || !args->noopWithEmptyAxes)
        TRY(check_axes(args->self, args->dim, &axes));
    return plan_mean_over(plan, args->self, axes, args->keepDim, args->self->dtype, args->out);
}

static double logarithm(double sum, double reference, double exponent)
{
    (void)reference, (void)exponent;
    return log(sum);
}

aclnnStatus plan_reduce_log_sum(Plan *plan, const ReduceLogSumArgs *args)
{
    if (args->axes.length == 0 && args->noopWithEmptyAxes)
        return NOT_BUILT("noopWithEmptyAxes with empty axes, since it is "
                         "unknown whether a device then takes the logarithm.");
    Reduction sum = {.kind = REDUCE_SUM, .finish = logarithm};
    TRY(check_axes(args->data, args->axes, &sum.axes));
    return plan_total(plan, sum, args->data, args->keepDims, args->data->dtype, args->reduce);
}

aclnnStatus plan_any(Plan *plan, const AnyArgs *args)
{
    AxisSet axes = 0;
    TRY(check_axes(args->self, args->dim, &axes));
    TRY(plan_reduced_output(plan, args->out, args->self, axes, args->keepdim, ACL_BOOL));
    return plan_reduce(plan, args->needs_all ? REDUCE_ALL : REDUCE_ANY, args->self, axes,
                       args->out);
}
