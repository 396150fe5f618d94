#include "ops/legacy/type.h"

#include "executor/registry.h"
#include "plan/elementwise.h"

aclnnStatus legacy_choose(const char *name, const char *value, const char *const *choices,
                          int64_t *index)
{
    for (*index = 0; choices[*index]; ++*index)
        if (strcmp(value, choices[*index]) == 0)
            return ACLNN_SUCCESS;
    Text built = {""};
    for (int i = 0; choices[i]; i++)
        text_add(&built, "%s%s", i > 0 ? ", " : "", choices[i]);
    return shim_fail(RULE_OPTION_UNSUPPORTED, "aclnn-py has not built %s = \"%.100s\", only %s.",
                     name, value, built.chars);
}

aclnnStatus legacy_require(const char *name, double value, double built)
{
    if (value != built)
        return shim_fail(RULE_OPTION_UNSUPPORTED, "aclnn-py has not built %s = %g, only %g.", name,
                         value, built);
    return ACLNN_SUCCESS;
}

aclnnStatus legacy_require_single(const char *name, IntArray array)
{
    if (array.length != 1)
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "aclnn-py has not built %s with %" PRId64 " values, only with one.", name,
                         array.length);
    return ACLNN_SUCCESS;
}

static aclnnStatus stage_constant(Plan *plan, Tensor *tensor)
{
    if (!tensor || !tensor_is_constant(tensor) || tensor_count(tensor) == 1)
        return ACLNN_SUCCESS;
    const Tensor constant = *tensor;
    TRY(plan_scratch(plan, &constant.shape, constant.dtype, tensor));
    tensor->name = constant.name;
    tensor->format = constant.format;
    return plan_copy(plan, &constant, tensor);
}

aclnnStatus legacy_stage_constants(Plan *plan, const Argument *arguments)
{
    for (int at = 0; at < plan->spec->param_count; at++) {
        const ParamKind kind = plan->spec->params[at].kind;
        if (kind == PARAM_TENSOR)
            TRY(stage_constant(plan, arguments[at].tensor));
        for (int64_t i = 0; kind == PARAM_TENSOR_LIST && i < arguments[at].list.length; i++)
            TRY(stage_constant(plan, &arguments[at].list.members[i]));
    }
    return ACLNN_SUCCESS;
}

aclnnStatus legacy_call(Plan *plan, const char *name, const Argument *arguments, int count)
{
    const OperatorSpec *callee = registry_find(name);
    if (!callee || callee->param_count != count)
        return shim_fail(RULE_INTERNAL, "There is no aclnn%s with %d parameters.", name, count);
    return plan_call(plan, callee, arguments);
}
