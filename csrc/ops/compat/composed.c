/* Operators that are one or two maps and reductions. */
#include <math.h>

#include "engine/loop.h"
#include "ops/loss/loss.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plan/window.h"
#include "plans/compat.h"
#include "plans/shape.h"

LOOP2(raise, SCALAR, double, double, pow(a, b))
static const MapKernel POWER = {.loops[ACL_DOUBLE] = raise};

aclnnStatus plan_log_space(Plan *plan, const LogSpaceArgs *args)
{
    Tensor base;
    Tensor exponents;
    TRY(check_range("steps", args->steps, 0, MAX_ELEMENTS));
    const Shape shape = {1, {args->steps}};
    const bool is_open = args->out->dtype == ACL_DT_UNDEFINED;
    TRY(plan_output(plan, args->out, &shape, is_open ? ACL_FLOAT : args->out->dtype));
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &exponents));
    TRY(plan_linspace(plan, &(LinspaceArgs){args->start, args->end, args->steps, &exponents}));
    TRY(plan_real_scalar(plan, "base", args->base, &base));
    return plan_map(plan, &(Map){&POWER, 2, {&base, &exponents}}, ACL_DOUBLE, args->out);
}

aclnnStatus plan_batch_norm_reduce(Plan *plan, const BatchNormReduceArgs *args)
{
    TRY(check_rank(args->self, 2, MAX_RANK));
    TRY(check_channels_first(args->self, false));
    const Shape channels = {1, {args->self->shape.dims[1]}};
    const AxisSet others = ALL_AXES & ~AXIS(1);
    TRY(plan_output(plan, args->sum, &channels, ACL_FLOAT));
    TRY(plan_output(plan, args->squareSum, &channels, ACL_FLOAT));
    TRY(plan_reduce(plan, REDUCE_SUM, args->self, others, args->sum));
    return plan_reduce(plan, REDUCE_SQUARE_SUM, args->self, others, args->squareSum);
}

LOOP1(real_angle, SCALAR, double, double, isnan(a) ? a : a < 0 ? acos(-1) : 0)
FOR_COMPLEX(angle, 1, carg(a))
static const MapKernel ANGLE = {.loops[ACL_DOUBLE] = real_angle, COMPLEX_LOOP(angle)};

aclnnStatus plan_angle(Plan *plan, const AngleArgs *args)
{
    const aclDataType dtype = args->self->dtype;
    const bool is_complex = dtype_kind(dtype) == KIND_COMPLEX;
    TRY(plan_output(plan, args->out, &args->self->shape,
                    dtype_kind(dtype) == KIND_FLOAT ? dtype : ACL_FLOAT));
    return plan_map(plan, &(Map){&ANGLE, 1, {args->self}}, is_complex ? ACL_COMPLEX128 : ACL_DOUBLE,
                    args->out);
}

/* gradient, input, target, divisor */
MAP_LOOP(target_slope, 4, SCALAR, double, double, c == 0 ? 0 : a * (log(c) + 1 - b) / d)
MAP_LOOP(log_target_slope, 4, SCALAR, double, double, (a * exp(c) * (c + 1 - b) / d))
static const MapKernel TARGET_SLOPES[] = {{.loops[ACL_DOUBLE] = target_slope},
                                          {.loops[ACL_DOUBLE] = log_target_slope}};

aclnnStatus plan_kl_div_target_backward(Plan *plan, const KlDivTargetBackwardArgs *args)
{
    Shape shape;
    Tensor terms;
    Tensor divisor;
    TRY(check_reduction(args->reduction));
    TRY(check_broadcast((const Tensor *[]){args->self, args->target}, 2, &shape));
    TRY(plan_output(plan, args->gradTarget, &args->target->shape, args->target->dtype));
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &terms));
    terms.name = "the loss";
    TRY(check_broadcast_to(args->gradOutput, &terms));
    const int64_t count = args->reduction == REDUCTION_MEAN ? shape_count(&shape) : 1;
    TRY(plan_real_scalar(plan, "the count", (double)count, &divisor));
    const Map map = {
        &TARGET_SLOPES[args->logTarget], 4, {args->gradOutput, args->self, args->target, &divisor}};
    TRY(plan_map(plan, &map, ACL_DOUBLE, &terms));
    return plan_sum_to(plan, &terms, args->gradTarget);
}
