/* Which dtypes a parameter takes. */
#include "executor/plan.h"

static DtypeSet whitelist_of(const OperatorSpec *spec, const ParamSpec *param)
{
    const Settings *settings = shim_settings();
    return param->dtypes[settings->soc] &
           shim_profile_allows(settings->profile, spec->name, param->name);
}

bool whitelist_has(const OperatorSpec *spec, int parameter, aclDataType dtype)
{
    return dtype_in(whitelist_of(spec, &spec->params[parameter]), dtype);
}

aclnnStatus check_dtype(Plan *plan, const OperatorSpec *spec, int parameter, aclDataType dtype)
{
    (void)plan;
    const ParamSpec *param = &spec->params[parameter];
    const DtypeSet allowed = whitelist_of(spec, param);
    if (dtype_in(allowed, dtype))
        return ACLNN_SUCCESS;
    static const aclDataType order[] = {DTYPE_PRINT_ORDER};
    Text list = {""};
    for (int i = 0; i < COUNT_OF(order); i++)
        if (dtype_in(allowed, order[i]))
            text_add(&list, "%s,", dtype_name(order[i]));
    return shim_fail(RULE_DTYPE_UNSUPPORTED,
                     "%s %s not implemented for %s, should be in dtype support list [%s].",
                     param->kind == PARAM_TENSOR || param->kind == PARAM_TENSOR_LIST ? "Tensor"
                                                                                     : "The param",
                     param->name, dtype_name(dtype), list.chars);
}
