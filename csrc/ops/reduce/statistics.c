/* Variances, norms and log-sum-exp. */
#include <math.h>

#include "ops/reduce/outputs.h"
#include "plan/elementwise.h"
#include "plans/reduce.h"

static double root(double sum, double reference, double exponent)
{
    (void)reference;
    return exponent == 2 ? sqrt(sum) : pow(sum, 1 / exponent);
}

/* The mean comes first, so that a large offset does not cancel the digits of a small spread. */
aclnnStatus plan_var_mean(Plan *plan, const VarMeanArgs *args)
{
    const Tensor *self = args->self;
    AxisSet axes = 0;
    TRY(check_axes(self, args->dim, &axes));
    TRY(plan_reduced_output(plan, args->varOut, self, axes, args->keepdim, self->dtype));
    TRY(plan_output(plan, args->meanOut, &args->varOut->shape, self->dtype));

    Tensor means;
    TRY(plan_scratch(plan, &args->varOut->shape, ACL_DOUBLE, &means));
    TRY(plan_average(plan, self, axes, &means));
    const double count = (double)reduced_count(&self->shape, axes);
    const double freedom = count > 0 ? fmax(count - (double)args->correction, 0) : 0;
    const Reduction spread = {REDUCE_SQUARE_SUM,    axes,
                              .references = &means, .exponent = 2,
                              .divisor = &freedom,  .finish = args->takes_root ? root : NULL};
    TRY(plan_reduction(plan, &spread, self, args->varOut));
    return plan_copy(plan, &means, args->meanOut);
}

static Reduction norm_of_order(double order)
{
    if (isinf(order))
        return (Reduction){.kind = order > 0 ? REDUCE_ABS_MAX : REDUCE_ABS_MIN};
    if (order == 0 || order == 1)
        return (Reduction){.kind = order == 0 ? REDUCE_NONZERO_COUNT : REDUCE_ABS_SUM};
    return (Reduction){order == 2 ? REDUCE_SQUARE_SUM : REDUCE_POWER_SUM, .exponent = order,
                       .finish = root};
}

aclnnStatus plan_linalg_vector_norm(Plan *plan, const LinalgVectorNormArgs *args)
{
    const Tensor *self = args->self;
    const aclDataType dtype = args->dtype == ACL_DT_UNDEFINED ? self->dtype : args->dtype;
    if (dtype != self->dtype && dtype_size(dtype) <= dtype_size(self->dtype))
        return shim_fail(RULE_DTYPE_NARROWING, "%s is %s, which does not fit in dtype %s.",
                         self->name, dtype_name(self->dtype), dtype_name(dtype));
    const double order = creal(scalar_value(args->ord));
    Reduction norm = norm_of_order(order);
    TRY(check_axes(self, args->dims, &norm.axes));
    if (order < 0 || order == INFINITY)
        TRY(check_groups_filled(self, norm.axes));
    TRY(plan_reduced_output(plan, args->out, self, norm.axes, args->keepDims, dtype));
    return plan_reduction(plan, &norm, self, args->out);
}

static double shifted_logarithm(double sum, double peak, double exponent)
{
    (void)exponent;
    return isfinite(peak) ? peak + log(sum) : peak;
}

aclnnStatus plan_log_sum_exp(Plan *plan, const LogSumExpArgs *args)
{
    const Tensor *self = args->self;
    const aclDataType dtype = dtype_kind(self->dtype) == KIND_FLOAT ? self->dtype : ACL_FLOAT;
    Tensor peaks;
    Reduction reduction = {.kind = REDUCE_MAX, .dtype = &dtype};
    TRY(check_axes(self, args->dim, &reduction.axes));
    TRY(plan_reduced_output(plan, args->out, self, reduction.axes, args->keepDim, dtype));
    TRY(plan_scratch(plan, &args->out->shape, dtype, &peaks));
    TRY(plan_reduction(plan, &reduction, self, &peaks));
    reduction.kind = REDUCE_EXP_SUM;
    reduction.references = &peaks;
    reduction.finish = shifted_logarithm;
    return plan_reduction(plan, &reduction, self, args->out);
}
