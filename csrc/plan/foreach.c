/* The Foreach forms: one operator's plan, once for each member of a list. */
#include "plan/plan.h"

static aclnnStatus check_lengths(const OperatorSpec *spec, const Argument *arguments,
                                 int64_t *length)
{
    int first = 0;
    while (!param_is_list(&spec->params[first]))
        first++;
    *length = arguments[first].list.length;
    if (*length == 0)
        return shim_fail(RULE_LIST_LENGTH, "%s is empty.", spec->params[first].name);
    for (int at = 0; at < spec->param_count; at++) {
        const ParamSpec *param = &spec->params[at];
        if (param_is_list(param))
            TRY(check_list_length(param->name, arguments[at].list.length, *length));
        if (param->kind != PARAM_TENSOR)
            continue;
        const Tensor *scalars = arguments[at].tensor;
        if (tensor_count(scalars) != 1 && !shapes_equal(&scalars->shape, &(Shape){1, {*length}}))
            return shim_fail(RULE_SHAPE_MISMATCH,
                             "%s has shape %s, expected one element or [%" PRId64 "].", param->name,
                             shape_text(&scalars->shape).chars, *length);
    }
    return ACLNN_SUCCESS;
}

static Tensor scalar_for_member(const Tensor *scalars, int64_t member)
{
    Tensor scalar = *scalars;
    if (tensor_count(scalars) > 1)
        tensor_slice(&scalar, 0, member, 1, 1);
    scalar.shape.rank = 0;
    scalar.is_scalar = true;
    return scalar;
}

aclnnStatus plan_foreach(Plan *plan, const Argument *arguments, Planner *member_planner)
{
    const OperatorSpec *spec = plan->spec;
    int64_t length = 0;
    TRY(check_lengths(spec, arguments, &length));
    const uint64_t scratch_mark = plan_scratch_mark(plan);
    for (int64_t member = 0; member < length; member++) {
        Argument own[MAX_PARAMS];
        Tensor scalars[MAX_PARAMS];
        for (int at = 0; at < spec->param_count; at++) {
            own[at] = arguments[at];
            if (param_is_list(&spec->params[at])) {
                own[at].tensor = &arguments[at].list.members[member];
            } else if (spec->params[at].kind == PARAM_TENSOR) {
                scalars[at] = scalar_for_member(arguments[at].tensor, member);
                own[at].tensor = &scalars[at];
            }
        }
        plan_scratch_release(plan, scratch_mark); /* the members take turns */
        TRY(member_planner(plan, own));
    }
    return ACLNN_SUCCESS;
}
