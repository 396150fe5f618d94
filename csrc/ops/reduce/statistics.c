/* Variances, norms and log-sum-exp. */
#include <math.h>

#include "plan/elementwise.h"
#include "plan/outputs.h"
#include "plans/reduce.h"

static double square_root(double sum, double reference, double exponent)
{
    (void)reference, (void)exponent;
    return sqrt(sum);
}

/* The mean comes first, so that a large offset does not cancel the digits of a small spread. */
aclnnStatus plan_var_mean(Plan *plan, const VarMeanArgs *args)
{
    const Tensor *self = args->self;
    AxisSet axes = 0;
    TRY(check_axes(self, args->dim, &axes));
    TRY(plan_reduced_output(plan, args->varOut, self, axes, args->keepdim, self->dtype));
    TRY(plan_reduced_output(plan, args->meanOut, self, axes, args->keepdim, self->dtype));

    Tensor means;
    TRY(plan_scratch(plan, &args->varOut->shape, ACL_DOUBLE, &means));
    TRY(plan_average(plan, self, axes, &means));
    const double count = (double)reduced_count(&self->shape, axes);
    const double freedom = count > 0 ? fmax(count - (double)args->correction, 0) : 0;
    const Reduction spread = {REDUCE_SQUARE_SUM, axes, .references = &means, .divisor = &freedom,
                              .finish = args->takes_root ? square_root : NULL};
    TRY(plan_reduction(plan, &spread, self, args->varOut));
    return plan_copy(plan, &means, args->meanOut);
}

/* A unit of 0, infinity or NaN is the norm itself. That of an empty group is minus infinity. */
static double scaled_root(double sum, double unit, double exponent)
{
    if (unit < 0)
        return 0;
    return unit > 0 && isfinite(unit) ? unit * pow(sum, 1 / exponent) : unit;
}

static aclnnStatus plan_norm_of_order(Plan *plan, double order, const Tensor *self, AxisSet axes,
                                      const Tensor *out)
{
    const ReduceKind dominant = order > 0 ? REDUCE_ABS_MAX : REDUCE_ABS_MIN;
    if (isinf(order))
        return plan_reduce(plan, dominant, self, axes, out);
    if (order == 0 || order == 1)
        return plan_reduce(plan, order == 0 ? REDUCE_NONZERO_COUNT : REDUCE_ABS_SUM, self, axes,
                           out);
    if (order == 2)
        return plan_reduction(plan, &(Reduction){REDUCE_SQUARE_SUM, axes, .finish = square_root},
                              self, out);

    /* In units of the dominant element, no power overflows and not all of them vanish. */
    Tensor units;
    TRY(plan_scratch(plan, &out->shape, ACL_DOUBLE, &units));
    TRY(plan_reduce(plan, dominant, self, axes, &units));
    const Reduction powers = {REDUCE_POWER_SUM, axes, .references = &units, .exponent = order,
                              .finish = scaled_root};
    return plan_reduction(plan, &powers, self, out);
}

aclnnStatus plan_linalg_vector_norm(Plan *plan, const LinalgVectorNormArgs *args)
{
    const Tensor *self = args->self;
    const aclDataType dtype = args->dtype == ACL_DT_UNDEFINED ? self->dtype : args->dtype;
    if (dtype != self->dtype && dtype_size(dtype) <= dtype_size(self->dtype))
        return shim_fail(RULE_DTYPE_NARROWING, "%s is %s, which does not fit in dtype %s.",
                         self->name, dtype_name(self->dtype), dtype_name(dtype));
    const double order = creal(scalar_value(args->ord));
    AxisSet axes = 0;
    TRY(check_axes(self, args->dims, &axes));
    if (order < 0 || order == INFINITY)
        TRY(check_groups_filled(self, axes));
    TRY(plan_reduced_output(plan, args->out, self, axes, args->keepDims, dtype));
    return plan_norm_of_order(plan, order, self, axes, args->out);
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
