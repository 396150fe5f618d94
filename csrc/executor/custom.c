/* Registering a program's own operators, and their two phases. */
#include "executor/custom.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "api_nnopbase.h"
#include "executor/registry.h"

_Static_assert((int)ACLSHIM_REAL == PARAM_REAL && (int)ACLSHIM_STRING == PARAM_STRING &&
                   (int)ACLSHIM_UPDATE == ACCESS_UPDATE && ACLSHIM_MAX_RANK == MAX_RANK,
               "The public numbers are ours.");

enum { MAX_NAME_LENGTH = 96 };

typedef struct {
    OperatorSpec spec;
    char names[2][MAX_NAME_LENGTH + sizeof "aclnnGetWorkspaceSize"];
    ParamSpec params[];
} CustomSpec;

/* Names are written into traces and messages as they are. */
static bool is_identifier(const char *name)
{
    static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return name && *name && !name[strspn(name, LETTERS)] && strlen(name) <= MAX_NAME_LENGTH;
}

static DtypeSet dtypes_with_elements(void)
{
    DtypeSet dtypes = 0;
    for (int dtype = 0; dtype < DTYPE_LIMIT; dtype++)
        dtypes |= (DtypeSet)(dtype_size(dtype) > 0) << dtype;
    return dtypes;
}

static aclnnStatus check_param(const aclshimOperator *op, int at)
{
    const aclshimParam *param = &op->params[at];
    const bool is_tensor = param->kind == ACLSHIM_TENSOR || param->kind == ACLSHIM_TENSOR_LIST;
    const char *fault =
        !is_identifier(param->name)            ? "has no name of letters, digits and _"
        : (unsigned)param->kind > ACLSHIM_REAL ? "has no valid kind"
        : (unsigned)param->access > (is_tensor ? ACLSHIM_UPDATE : ACLSHIM_READ)
            ? "has an access that its kind cannot have"
        : is_tensor && param->access == 0                                   ? "has no access"
        : (is_tensor || param->kind == ACLSHIM_DTYPE) && param->dtypes == 0 ? "has no dtypes"
        : param->dtypes & ~dtypes_with_elements() ? "has a dtype that is no whole number of bytes"
                                                  : NULL;
    return fault ? shim_fail(RULE_OPERATOR_INVALID, "params[%d] of %s %s.", at, op->name, fault)
                 : ACLNN_SUCCESS;
}

static aclnnStatus check_operator(const aclshimOperator *op)
{
    REQUIRE(op, RULE_OPERATOR_INVALID);
    if (op->version < 1 || op->version > ACLSHIM_OPERATOR_VERSION)
        return shim_fail(RULE_OPERATOR_INVALID,
                         "version is %u, and this release of aclnn-py knows 1 to %d.", op->version,
                         ACLSHIM_OPERATOR_VERSION);
    if (!is_identifier(op->name))
        return shim_fail(RULE_OPERATOR_INVALID, "name must be 1 to %d letters, digits or _.",
                         MAX_NAME_LENGTH);
    REQUIRE(op->plan, RULE_OPERATOR_INVALID);
    REQUIRE(op->params, RULE_OPERATOR_INVALID);
    if (op->paramCount < 1 || op->paramCount > MAX_PARAMS)
        return shim_fail(RULE_OPERATOR_INVALID, "paramCount of %s is %d, expected 1 to %d.",
                         op->name, op->paramCount, MAX_PARAMS);
    for (int at = 0; at < op->paramCount; at++)
        TRY(check_param(op, at));
    return ACLNN_SUCCESS;
}

static void describe(CustomSpec *custom, const aclshimOperator *op)
{
    (void)snprintf(custom->names[0], sizeof custom->names[0], "aclnn%sGetWorkspaceSize", op->name);
    (void)snprintf(custom->names[1], sizeof custom->names[1], "aclnn%s", op->name);
    custom->spec = (OperatorSpec){.name = op->name,
                                  .phase1 = PHASE(custom->names[0]),
                                  .phase2 = PHASE(custom->names[1]),
                                  .param_count = op->paramCount,
                                  .params = custom->params,
                                  .planner = plan_custom,
                                  .skips_cache = op->skipsPlanCache,
                                  .custom = op};
    for (int at = 0; at < op->paramCount; at++) {
        const aclshimParam *given = &op->params[at];
        ParamSpec *param = &custom->params[at];
        *param = (ParamSpec){.name = given->name,
                             .kind = (ParamKind)given->kind,
                             .mode = given->access ? (AccessMode)given->access : ACCESS_READ,
                             .is_optional = given->isOptional};
        for (int soc = 0; soc < SOC_COUNT; soc++)
            param->dtypes[soc] = given->dtypes ? given->dtypes : dtypes_with_elements();
    }
}

/* Kept plans and queued tasks point into the operator's library, so a dlclose must leave it. The
 * loader's lock is never taken under ours: a constructor holds it while it calls the API. */
static void keep_loaded(const aclshimOperator *op)
{
    shim_unlock();
    Dl_info library;
    if (dladdr((const void *)op->plan, &library))
        (void)dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    shim_lock();
}

aclnnStatus api_aclshimRegisterOperator(const aclshimOperator *op)
{
    TRY(check_operator(op));
    keep_loaded(op);
    const OperatorSpec *known = registry_find_custom(op->name);
    if (known)
        return known->custom == op ? ACLNN_SUCCESS
                                   : shim_fail(RULE_OPERATOR_INVALID,
                                               "Another operator is registered as %s.", op->name);
    CustomSpec *custom =
        shim_realloc_permanent(NULL, sizeof *custom + (size_t)op->paramCount * sizeof(ParamSpec));
    if (!custom)
        return OUT_OF_MEMORY;
    describe(custom, op);
    if (registry_add(&custom->spec))
        return ACLNN_SUCCESS;
    free(custom);
    return shim_fail(RULE_LIMIT_EXCEEDED, "%d operators are registered, which is the limit.",
                     MAX_OPERATORS);
}

static aclnnStatus find_or_register(const aclshimOperator *op, const OperatorSpec **spec)
{
    for (;;) {
        shim_lock();
        *spec = op && op->name ? registry_find_custom(op->name) : NULL;
        shim_unlock();
        if (*spec && (*spec)->custom == op)
            return ACLNN_SUCCESS;
        TRY(aclshimRegisterOperator(op));
    }
}

static Argument argument_of(ParamKind kind, aclshimValue value)
{
    if (kind == PARAM_REAL)
        return (Argument){.real = value.real};
    return kind <= PARAM_STRING ? (Argument){.handle = value.pointer}
                                : (Argument){.integer = value.integer};
}

aclnnStatus api_aclshimPlanOperator(const aclshimOperator *op, const aclshimValue *values,
                                    uint64_t *workspaceSize, aclOpExecutor **executor)
{
    if (executor)
        *executor = NULL;
    const OperatorSpec *spec = NULL;
    TRY(find_or_register(op, &spec));
    REQUIRE(values, RULE_OPERATOR_INVALID);
    Argument given[MAX_PARAMS];
    for (int at = 0; at < spec->param_count; at++)
        given[at] = argument_of(spec->params[at].kind, values[at]);
    return operator_plan(spec, given, workspaceSize, executor, NULL);
}

aclnnStatus api_aclshimLaunchOperator(const aclshimOperator *op, void *workspace,
                                      uint64_t workspaceSize, aclOpExecutor *executor,
                                      aclrtStream stream, const void *site)
{
    const OperatorSpec *spec = NULL;
    TRY(find_or_register(op, &spec));
    return operator_launch(spec, workspace, workspaceSize, executor, stream, site);
}
