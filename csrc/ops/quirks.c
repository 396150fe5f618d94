/* Defects of real devices, replayed on request. Each function stands in for an operator's plan
 * function while its quirk is on; catalog/quirks.toml says for which. */
#include <math.h>

#include "engine/loop.h"
#include "plan/elementwise.h"
#include "plan/promote.h"
#include "plans/elementwise.h"
#include "plans/shape.h"
#include "plans/vector.h"

aclnnStatus quirk_reflection_pad_late_failure(Plan *plan, const ReflectionPadArgs *args)
{
    const aclnnStatus status = plan_reflection_pad(plan, args);
    if (status == ACLNN_SUCCESS || shim_recent_rule() != RULE_PADDING_NEGATIVE)
        return status;
    plan->late_failure = RULE_REPLAYED_DEFECT;
    if (args->out->dtype == ACL_DT_UNDEFINED)
        return plan_output(plan, args->out, &args->self->shape, args->self->dtype);
    return ACLNN_SUCCESS;
}

/* The textbook formula, in which equal infinities meet as inf - inf. */
LOOP2(unguarded_logaddexp, SCALAR, float, float, (a > b ? a : b) + log1pf(expf(-fabsf(a - b))))

aclnnStatus quirk_logaddexp_same_sign_inf(Plan *plan, const LogAddExpArgs *args)
{
    static const MapKernel kernel = {.loops[ACL_FLOAT] = unguarded_logaddexp};
    const Map map = {&kernel, 2, {args->self, args->other}};
    if (!dtype_is_half(result_dtype(map.inputs, map.count)))
        return plan_log_add_exp(plan, args);
    return plan_elementwise(plan, &map, RESULT_FLOAT, args->out);
}

aclnnStatus quirk_cast_none_silent(Plan *plan, const VectorCastArgs *args)
{
    const aclnnStatus status = plan_vector_cast(plan, args);
    const bool is_defect = status != ACLNN_SUCCESS && shim_recent_rule() == RULE_ROUND_MODE &&
                           args->src->dtype == ACL_FLOAT;
    return is_defect ? ACLNN_SUCCESS : status; /* the plan has no steps yet */
}
