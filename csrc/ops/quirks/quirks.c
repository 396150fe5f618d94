/* Defects of real devices, replayed on request. Each function stands in for an operator's plan
 * function while its quirk is on; catalog/quirks.toml says for which. */
#include "ops/quirks/quirks.h"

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

aclnnStatus quirk_foreach_first_50(Plan *plan, const Argument *arguments, Planner *planner)
{
    enum { PROCESSED = 50 };
    const OperatorSpec *spec = plan->spec;
    TRY(planner(plan, arguments)); /* every member is still checked */
    Argument shortened[MAX_PARAMS];
    const char *too_long = NULL;
    for (int at = spec->param_count - 1; at >= 0; at--) {
        shortened[at] = arguments[at];
        if (param_is_list(&spec->params[at]) && arguments[at].list.length > PROCESSED) {
            shortened[at].list.length = PROCESSED;
            too_long = spec->params[at].name;
        }
    }
    if (!too_long)
        return ACLNN_SUCCESS;
    if (strstr(spec->name, "ScalarList"))
        return shim_fail(RULE_LIST_LENGTH,
                         "%s has over %d members, and the quirk foreach-first-50 is on.", too_long,
                         PROCESSED);
    plan_start_over(plan);
    return planner(plan, shortened);
}

static aclnnStatus check_plain_layout(const Tensor *tensor)
{
    Tensor transposed = *tensor;
    if (tensor->shape.rank >= 2)
        tensor_move_axis(&transposed, tensor->shape.rank - 1, tensor->shape.rank - 2);
    if (tensor_count(tensor) == 0 || tensor_is_dense(tensor) || tensor_is_dense(&transposed))
        return ACLNN_SUCCESS;
    return shim_fail(
        RULE_REPLAYED_DEFECT,
        "%s has shape %s and strides %s, and the quirk strided-view-internal-error is on.",
        tensor->name, shape_text(&tensor->shape).chars,
        list_text(tensor->strides, tensor->shape.rank).chars);
}

aclnnStatus quirk_strided_view_internal_error(Plan *plan, const Argument *arguments,
                                              Planner *planner)
{
    TRY(planner(plan, arguments));
    for (int at = 0; at < plan->spec->param_count; at++) {
        const ParamSpec *param = &plan->spec->params[at];
        if (param->mode == ACCESS_WRITE)
            continue;
        if (param->kind == PARAM_TENSOR && arguments[at].tensor)
            TRY(check_plain_layout(arguments[at].tensor));
        for (int64_t i = 0; param->kind == PARAM_TENSOR_LIST && i < arguments[at].list.length; i++)
            TRY(check_plain_layout(&arguments[at].list.members[i]));
    }
    return ACLNN_SUCCESS;
}
