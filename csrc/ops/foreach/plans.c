/* The Foreach operators that have no plain form. Each plans one member. */
#include "ops/elementwise/rounding.h"
#include "plan/elementwise.h"
#include "plans/foreach.h"

aclnnStatus plan_foreach_copy(Plan *plan, const ForeachCopyArgs *args)
{
    const bool is_open = args->out->dtype == ACL_DT_UNDEFINED;
    TRY(plan_output(plan, args->out, &args->x->shape, (is_open ? args->x : args->out)->dtype));
    return plan_copy(plan, args->x, args->out);
}

aclnnStatus plan_foreach_zero_inplace(Plan *plan, const ForeachZeroInplaceArgs *args)
{
    return plan_fill(plan, 0, args->x);
}

#define ROUND_OFF_ADVICE                                                                           \
    "roundMode is %g, expected 1 (nearest), 2 (floor), 3 (ceil), 5 (truncate) or 7 (fraction)."

static bool is_round_mode(double complex mode)
{
    return mode == OFF_NEAREST || mode == OFF_FLOOR || mode == OFF_CEIL || mode == OFF_TRUNCATE ||
           mode == OFF_FRACTION;
}

static void check_round_mode(const Job *job)
{
    const int8_t mode = *(const int8_t *)job->operands[0].data;
    if (is_round_mode(mode))
        return;
    job->fault->rule = RULE_MODE_IN_TENSOR;
    text_add(&job->fault->message, ROUND_OFF_ADVICE, (double)mode);
}

aclnnStatus plan_round_off(Plan *plan, const RoundOffArgs *args)
{
    const Tensor *mode = args->roundMode;
    if (!tensor_is_constant(mode))
        TRY(plan_step(plan, &(StepSpec){check_round_mode, USES(READS(mode))}));
    else if (!is_round_mode(scalar_value(mode)))
        return shim_fail(RULE_ATTRIBUTE_RANGE, ROUND_OFF_ADVICE, creal(scalar_value(mode)));
    return plan_elementwise(plan, &(Map){args->kernel, 2, {args->x, mode}}, RESULT_TENSORS,
                            args->out);
}
