/* Which dtypes a parameter takes, and what is said of the others. */
#include "executor/plan.h"
#include "executor/soc.h"

/* What the specs say of a dtype that no ground names. */
static const DtypeGround UNLISTED = {.answer = DTYPE_REFUSED};

typedef struct {
    DtypeSet allowed;
    DtypeSet settled; /* the user or a measurement has spoken for these */
    DtypeSet added;   /* by name, whether or not there is a kernel */
    DtypeSet removed;
} Whitelist;

static Whitelist whitelist_of(const OperatorSpec *spec, const ParamSpec *param)
{
    const Settings *settings = shim_settings();
    const DtypeSet listed = param->dtypes[settings->soc];
    const DtypeSet measured = shim_profile_allows(settings->profile, spec->name, param->name);
    Whitelist list = {listed & measured, .settled = ~measured ? measured : 0};
    for (int i = 0; i < settings->dtype_changes.count; i++) {
        const DtypeChange *change = &settings->dtype_changes.items[i];
        if (!shim_dtype_change_is_for(change, spec->name, param->name))
            continue;
        const DtypeSet dtypes = change->dtypes;
        if (change->widens) {
            list.allowed |= dtypes & (listed | param->built);
            list.settled |= dtypes;
            list.added |= ~dtypes ? dtypes : 0;
            list.removed &= ~dtypes;
        } else {
            list.allowed &= ~dtypes;
            list.added &= ~dtypes;
            list.removed |= dtypes;
        }
    }
    return list;
}

bool whitelist_has(const OperatorSpec *spec, int parameter, aclDataType dtype)
{
    return dtype_in(whitelist_of(spec, &spec->params[parameter]).allowed, dtype);
}

static const DtypeGround *ground_of(const ParamSpec *param, aclDataType dtype)
{
    for (const DtypeGround *ground = param->grounds; ground && ground->dtypes; ground++)
        if (ground->socs >> shim_settings()->soc & 1U && dtype_in(ground->dtypes, dtype))
            return ground;
    return &UNLISTED;
}

static const char *noun_of(const ParamSpec *param)
{
    return param->kind == PARAM_TENSOR || param->kind == PARAM_TENSOR_LIST ? "Tensor" : "The param";
}

/* No spec has a verdict on these, though a device of that kind takes them in many operators. */
static bool is_beyond_the_specs(const ParamSpec *param, aclDataType dtype)
{
    return param->grounds && soc_has(TRAIT_NARROW_FLOATS) && dtype >= ACL_HIFLOAT8 &&
           dtype <= ACL_FLOAT4_E1M2;
}

static void add_basis(Text *text, const ParamSpec *param, Whitelist list, aclDataType dtype)
{
    const DtypeGround *ground = ground_of(param, dtype);
    if (dtype_in(list.removed, dtype))
        text_add(text, " ACLNN_SHIM_DTYPES removes it.");
    else if (dtype_in(param->dtypes[shim_settings()->soc], dtype))
        text_add(text, " This is observed: ACLNN_SHIM_PROFILE leaves it out.");
    else if (ground->source)
        text_add(text, " This is %s: it rests on %s.", ground->evidence, ground->source);
    else
        text_add(text, " This is assumed: no source that we know lists it for %s.",
                 shim_settings()->chip);
}

static aclnnStatus refuse(const OperatorSpec *spec, const ParamSpec *param, Whitelist list,
                          aclDataType dtype)
{
    static const aclDataType order[] = {DTYPE_PRINT_ORDER};
    const char *name = dtype_name(dtype);
    Text text = {""};
    text_add(&text, "%s %s not implemented for %s, should be in dtype support list [",
             noun_of(param), param->name, name);
    for (int i = 0; i < COUNT_OF(order); i++)
        if (dtype_in(list.allowed, order[i]))
            text_add(&text, "%s,", dtype_name(order[i]));
    text_add(&text, "].");
    if (!param->grounds) /* a user's own operator, whose list is no claim of ours */
        return shim_fail(RULE_DTYPE_UNSUPPORTED, "%s", text.chars);
    add_basis(&text, param, list, dtype);
    if (!dtype_in(param->built, dtype))
        text_add(&text, " ACLNN_SHIM_DTYPES cannot add it, since aclnn-py has no such kernel.");
    else if (!dtype_in(list.removed, dtype))
        text_add(&text, " If your device takes it, set ACLNN_SHIM_DTYPES=%s%s:+%s.",
                 strcmp(spec->name, "All") ? "" : "aclnn", spec->name, name + strlen("DT_"));
    return shim_fail(RULE_DTYPE_UNSUPPORTED, "%s", text.chars);
}

aclnnStatus check_dtype(Plan *plan, const OperatorSpec *spec, int parameter, aclDataType dtype)
{
    const ParamSpec *param = &spec->params[parameter];
    const Whitelist list = whitelist_of(spec, param);
    const bool is_allowed = dtype_in(list.allowed, dtype);
    if (is_allowed && !dtype_in(param->doubtful & ~list.settled, dtype))
        return ACLNN_SUCCESS;
    const DtypeGround *ground = ground_of(param, dtype);
    if (is_allowed && ground->answer != DTYPE_DOUBTFUL) /* it is so on another SoC */
        return ACLNN_SUCCESS;
    if (is_allowed)
        return plan_may_fail(plan, param->name, ground->source,
                             "A device may refuse %s as %s of %s, or get it wrong.",
                             dtype_name(dtype), param->name, spec->name);
    if (ground->answer == DTYPE_NOT_BUILT || is_beyond_the_specs(param, dtype) ||
        (param->grounds && dtype_in(list.added, dtype)))
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "aclnn-py has not built this: %s as %s of %s. A device may take it.",
                         dtype_name(dtype), param->name, spec->name);
    return refuse(spec, param, list, dtype);
}
