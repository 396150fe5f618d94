/* The gradient of KlDiv for its target. */
#include <math.h>

#include "engine/loop.h"
#include "ops/loss/loss.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plans/loss.h"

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
