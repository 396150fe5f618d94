/* Operators that only put other plans together. */
#include <math.h>

#include "engine/loop.h"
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
