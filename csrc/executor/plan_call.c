/* One operator as a part of another's plan. */
#include "executor/plan.h"

enum { MAX_CALL_DEPTH = 8 };

/* Turns a copy of the caller's operand into what the callee's own phase 1 would have made. */
static aclnnStatus hand_over(Plan *plan, const OperatorSpec *callee, int at, Tensor *tensor)
{
    const ParamSpec *param = &callee->params[at];
    const bool is_scalar = param->kind == PARAM_SCALAR || param->kind == PARAM_SCALAR_LIST;
    if (is_scalar != tensor_is_constant(tensor) && (is_scalar || param->mode != ACCESS_READ))
        return shim_fail(RULE_OPERATOR_INVALID, "%s of %s must be a %s.", param->name, callee->name,
                         is_scalar ? "scalar" : "tensor");
    if ((param->mode & ACCESS_WRITE) && !plan_may_write(plan, tensor))
        return shim_fail(RULE_OPERATOR_INVALID, "%s writes %s, and was given the input %s.",
                         callee->name, param->name, tensor->name);
    if (param->is_data_dependent)
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "aclnn-py has not built calls from another operator to %s, whose output "
                         "shape depends on data.",
                         callee->name);
    if (param->mode != ACCESS_WRITE || tensor->dtype != ACL_DT_UNDEFINED)
        TRY(check_dtype(plan, callee, at, tensor->is_int4 ? ACL_INT4 : tensor->dtype));
    tensor->is_output |= param->mode == ACCESS_WRITE;
    tensor->is_callee_output = param->mode != ACCESS_READ;
    tensor->is_castable = param->is_castable;
    return ACLNN_SUCCESS;
}

static TensorList operands_of(const ParamSpec *param, const Argument *argument)
{
    if (param_is_list(param))
        return argument->list;
    return param_is_single(param) && argument->tensor ? (TensorList){argument->tensor, 1}
                                                      : (TensorList){NULL, 0};
}

static aclnnStatus pass_argument(Plan *plan, const OperatorSpec *callee, int at, Argument *argument)
{
    const ParamSpec *param = &callee->params[at];
    if ((param_is_single(param) || param->kind == PARAM_STRING) && !param->is_optional &&
        !argument->handle)
        return shim_fail(RULE_NULL_ARGUMENT, "%s of %s is null.", param->name, callee->name);
    if (param->kind == PARAM_DTYPE)
        return check_dtype(plan, callee, at, (aclDataType)argument->integer);
    const TensorList given = operands_of(param, argument);
    if (given.length == 0)
        return ACLNN_SUCCESS;
    argument->tensor = plan_alloc(plan, (size_t)given.length * sizeof(Tensor)); /* or the members */
    if (!argument->tensor)
        return OUT_OF_MEMORY;
    for (int64_t i = 0; i < given.length; i++) {
        argument->tensor[i] = given.members[i];
        TRY(hand_over(plan, callee, at, &argument->tensor[i]));
    }
    return ACLNN_SUCCESS;
}

/* The callee has described the outputs that were left open. */
static aclnnStatus take_back(Plan *plan, const OperatorSpec *callee, int at, const Argument *given,
                             const Argument *passed)
{
    const TensorList own = operands_of(&callee->params[at], given);
    for (int64_t i = 0; i < own.length; i++) {
        const Tensor *described = &passed->tensor[i];
        if (own.members[i].dtype != ACL_DT_UNDEFINED || described->dtype == ACL_DT_UNDEFINED)
            continue;
        TRY(check_dtype(plan, callee, at, described->dtype));
        own.members[i] = *described;
        own.members[i].is_callee_output = false;
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_call(Plan *plan, const OperatorSpec *callee, const Argument *arguments)
{
    if (plan->call_depth == MAX_CALL_DEPTH)
        return shim_fail(RULE_LIMIT_EXCEEDED, "%s is called %d operators deep, which is the limit.",
                         callee->name, MAX_CALL_DEPTH);
    Argument passed[MAX_PARAMS];
    for (int at = 0; at < callee->param_count; at++) {
        passed[at] = arguments[at];
        TRY(pass_argument(plan, callee, at, &passed[at]));
    }
    const OperatorSpec *caller = plan->spec;
    plan->spec = callee;
    plan->skips_cache |= callee->skips_cache;
    plan->call_depth++;
    const aclnnStatus status = callee->planner(plan, passed);
    plan->call_depth--;
    plan->spec = caller;
    TRY(status);
    for (int at = 0; at < callee->param_count; at++)
        TRY(take_back(plan, callee, at, &arguments[at], &passed[at]));
    return ACLNN_SUCCESS;
}
