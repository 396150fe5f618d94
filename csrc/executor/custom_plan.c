/* What the plan functions and kernels of a program's own operators see and call. */
#include "api_nnopbase.h"
#include "executor/custom.h"
#include "executor/registry.h"

static void show(aclshimOperand *operand, Tensor *tensor)
{
    *operand = (aclshimOperand){.data = tensor->data,
                                .dtype = tensor->dtype,
                                .format = tensor->format,
                                .count = tensor_count(tensor),
                                .rank = tensor->shape.rank,
                                .internal = tensor};
    memcpy(operand->shape, tensor->shape.dims, sizeof operand->shape);
    memcpy(operand->strides, tensor->strides, sizeof operand->strides);
}

static aclnnStatus show_all(Plan *plan, TensorList tensors, const aclshimOperand **shown)
{
    aclshimOperand *operands = plan_alloc(plan, (size_t)tensors.length * sizeof *operands);
    if (!operands)
        return OUT_OF_MEMORY;
    for (int64_t i = 0; i < tensors.length; i++)
        show(&operands[i], &tensors.members[i]);
    *shown = operands;
    return ACLNN_SUCCESS;
}

static aclnnStatus show_argument(Plan *plan, const ParamSpec *param, const Argument *argument,
                                 aclshimArgument *shown)
{
    *shown = (aclshimArgument){.operand = NULL};
    if (param->kind == PARAM_REAL)
        shown->real = argument->real;
    else if (param->kind > PARAM_STRING)
        shown->integer = argument->integer;
    else if (param->kind > PARAM_SCALAR_LIST)
        shown->values = argument->handle; /* a string, or an array's values */
    if (param->kind >= PARAM_STRING || !argument->handle)
        return ACLNN_SUCCESS;
    if (param_is_single(param))
        return show_all(plan, (TensorList){argument->tensor, 1}, &shown->operand);
    shown->length = argument->list.length;
    return param_is_list(param) ? show_all(plan, argument->list, &shown->operand) : ACLNN_SUCCESS;
}

static aclnnStatus check_described(const Plan *plan, const aclshimArgument *shown,
                                   const ParamSpec *param)
{
    const int64_t count = param_is_list(param) ? shown->length : shown->operand != NULL;
    for (int64_t i = 0; i < count; i++)
        if (((const Tensor *)shown->operand[i].internal)->dtype == ACL_DT_UNDEFINED)
            return shim_fail(RULE_OPERATOR_INVALID, "The plan function of %s does not state %s.",
                             plan->spec->name, param->name);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_custom(Plan *plan, const Argument *arguments)
{
    const OperatorSpec *spec = plan->spec;
    aclshimArgument shown[MAX_PARAMS];
    for (int at = 0; at < spec->param_count; at++)
        TRY(show_argument(plan, &spec->params[at], &arguments[at], &shown[at]));
    const uint64_t failures = shim_failure_count();
    const aclnnStatus status = spec->custom->plan((aclshimPlan *)plan, shown);
    if (status != ACLNN_SUCCESS && failures == shim_failure_count())
        shim_fail(RULE_OPERATOR_REFUSED, "The plan function of %s returned %d.", spec->name,
                  status);
    TRY(status);
    for (int at = 0; at < spec->param_count; at++)
        TRY(check_described(plan, &shown[at], &spec->params[at]));
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclshimPlanRefuse(aclshimPlan *plan, const char *reason)
{
    (void)plan;
    return shim_fail(RULE_OPERATOR_REFUSED, "%s", reason ? reason : "");
}

static aclnnStatus read_shape(int32_t rank, const int64_t *dims, aclDataType dtype, Shape *shape)
{
    if (rank < 0 || rank > MAX_RANK || (rank > 0 && !dims))
        return shim_fail(RULE_OPERATOR_INVALID, "shape (%p) does not hold %d sizes, of at most %d.",
                         dims, rank, MAX_RANK);
    if (dtype_size(dtype) == 0)
        return shim_fail(RULE_OPERATOR_INVALID, "dtype is %s, which has no size.",
                         dtype_name(dtype));
    *shape = (Shape){.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape->dims[axis] = dims[axis];
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclshimPlanOutput(aclshimPlan *plan, const aclshimOperand *out, int32_t rank,
                                  const int64_t *shape, aclDataType dtype)
{
    REQUIRE(plan, RULE_OPERATOR_INVALID);
    Shape stated;
    TRY(read_shape(rank, shape, dtype, &stated));
    if (!out)
        return ACLNN_SUCCESS;
    if (!plan_may_write((Plan *)plan, out->internal))
        return shim_fail(RULE_OPERATOR_INVALID, "%s is no output.",
                         ((const Tensor *)out->internal)->name);
    TRY(plan_output((Plan *)plan, out->internal, &stated, dtype));
    show((aclshimOperand *)out, out->internal);
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclshimPlanScratch(aclshimPlan *plan, int32_t rank, const int64_t *shape,
                                   aclDataType dtype, const aclshimOperand **scratch)
{
    REQUIRE(plan, RULE_OPERATOR_INVALID);
    REQUIRE(scratch, RULE_OPERATOR_INVALID);
    Shape wanted;
    TRY(read_shape(rank, shape, dtype, &wanted));
    Tensor *tensor = plan_alloc((Plan *)plan, sizeof *tensor);
    if (!tensor)
        return OUT_OF_MEMORY;
    TRY(plan_scratch((Plan *)plan, &wanted, dtype, tensor));
    return show_all((Plan *)plan, (TensorList){tensor, 1}, scratch);
}

typedef struct {
    aclshimKernel kernel;
    int operand_count;
    const void *params;
} CustomStep;

static void run_custom_step(const Job *job)
{
    const CustomStep *step = job->params;
    aclshimOperand operands[ACLSHIM_MAX_OPERANDS];
    for (int i = 0; i < step->operand_count; i++)
        show(&operands[i], (Tensor *)&job->operands[i]);
    Attempt *attempt = job->attempt;
    aclshimJob shown = {operands,     step->params, job->retries,
                        .waitFd = -1, .waitMs = -1, .internal = job};
    const aclshimOutcome outcome = step->kernel(&shown);
    attempt->wakes_others |= shown.wakesOthers;
    attempt->is_unfinished = outcome == ACLSHIM_NOT_YET;
    attempt->fd = shown.waitFd;
    attempt->wait_ms = shown.waitMs;
    if (outcome == ACLSHIM_DONE || outcome == ACLSHIM_NOT_YET || job->fault->rule != RULE_NONE)
        return;
    job->fault->rule = RULE_KERNEL_FAULT;
    text_add(&job->fault->message, "%.*s", (int)sizeof shown.fault,
             *shown.fault ? shown.fault : "The kernel gave no reason.");
}

static aclnnStatus read_use(const Plan *plan, const aclshimUse *given, Use *use)
{
    *use = (Use){given->operand ? given->operand->internal : NULL, (AccessMode)given->access};
    if (given->access < ACLSHIM_READ || given->access > ACLSHIM_UPDATE)
        return shim_fail(RULE_OPERATOR_INVALID, "A step's access is %d, expected 1 to 3.",
                         (int)given->access);
    if (use->tensor && use->tensor->dtype == ACL_DT_UNDEFINED)
        return shim_fail(RULE_OPERATOR_INVALID,
                         "A step uses %s before aclshimPlanOutput states it.", use->tensor->name);
    if (use->tensor && (use->mode & ACCESS_WRITE) && !plan_may_write(plan, use->tensor))
        return shim_fail(RULE_OPERATOR_INVALID, "A step writes %s, which is no output.",
                         use->tensor->name);
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclshimPlanStep(aclshimPlan *plan, const aclshimStep *step)
{
    REQUIRE(plan, RULE_OPERATOR_INVALID);
    REQUIRE(step, RULE_OPERATOR_INVALID);
    REQUIRE(step->kernel, RULE_OPERATOR_INVALID);
    REQUIRE(step->uses, RULE_OPERATOR_INVALID);
    if (step->useCount < 1 || step->useCount > ACLSHIM_MAX_OPERANDS || step->paramsSize > INT32_MAX)
        return shim_fail(
            RULE_OPERATOR_INVALID,
            "A step has %d uses and %zu bytes of params, expected 1 to %d and under 2 GiB.",
            step->useCount, step->paramsSize, ACLSHIM_MAX_OPERANDS);
    Use uses[ACLSHIM_MAX_OPERANDS];
    for (int i = 0; i < step->useCount; i++)
        TRY(read_use((Plan *)plan, &step->uses[i], &uses[i]));
    ((Plan *)plan)->has_user_kernel = true;
    CustomStep custom = {step->kernel, step->useCount, NULL};
    if (step->params) {
        void *params = plan_alloc((Plan *)plan, step->paramsSize);
        if (!params)
            return OUT_OF_MEMORY;
        custom.params = memcpy(params, step->params, step->paramsSize);
    }
    return plan_step((Plan *)plan,
                     &(StepSpec){run_custom_step, PARAMS(custom), .uses = uses,
                                 .use_count = step->useCount, .needs_dense = !step->takesStrides,
                                 .may_wait = step->mayWait});
}

/* A scalar may be given as a number. */
static aclnnStatus read_number(Plan *plan, const ParamSpec *param, const aclshimArgument *given,
                               Argument *argument)
{
    const bool is_real = given->real != 0;
    argument->tensor = plan_alloc(plan, sizeof(Tensor));
    if (!argument->tensor)
        return OUT_OF_MEMORY;
    return plan_scalar(plan, param->name, is_real ? ACL_DOUBLE : ACL_INT64,
                       is_real ? (const void *)&given->real : &given->integer, argument->tensor);
}

static aclnnStatus read_argument(Plan *plan, const ParamSpec *param, const aclshimArgument *given,
                                 Argument *argument)
{
    *argument = (Argument){.ints = {given->values, given->length}}; /* any array, or a string */
    if (param->kind == PARAM_REAL)
        argument->real = given->real;
    else if (param->kind > PARAM_STRING)
        argument->integer = given->integer;
    else if (given->length < 0 || given->length > MAX_ARRAY_LENGTH ||
             (given->length > 0 && !given->values && !given->operand))
        return shim_fail(RULE_OPERATOR_INVALID, "%s does not hold %" PRId64 " items.", param->name,
                         given->length);
    else if (param->kind == PARAM_SCALAR && !given->operand &&
             (!param->is_optional || given->real != 0 || given->integer != 0))
        return read_number(plan, param, given, argument);
    else if (param_is_single(param))
        argument->tensor = given->operand ? given->operand->internal : NULL;
    else if (param_is_list(param))
        argument->list = (TensorList){
            given->operand ? plan_alloc(plan, (size_t)given->length * sizeof(Tensor)) : NULL,
            given->operand ? given->length : 0};
    if (param_is_list(param) && given->operand && !argument->list.members)
        return OUT_OF_MEMORY;
    for (int64_t i = 0; param_is_list(param) && i < argument->list.length; i++)
        argument->list.members[i] = *(const Tensor *)given->operand[i].internal;
    return ACLNN_SUCCESS;
}

/* The callee may have described outputs that were open. */
static void show_results(const ParamSpec *param, const aclshimArgument *given,
                         const Argument *argument)
{
    if (param->mode != ACCESS_WRITE || !given->operand)
        return;
    for (int64_t i = 0; i < (param_is_list(param) ? given->length : 1); i++) {
        Tensor *tensor = given->operand[i].internal;
        *tensor = argument->tensor[i]; /* or a list's member */
        show((aclshimOperand *)&given->operand[i], tensor);
    }
}

aclnnStatus api_aclshimPlanCall(aclshimPlan *plan, const char *name,
                                const aclshimArgument *arguments, int32_t count)
{
    REQUIRE(plan, RULE_OPERATOR_INVALID);
    REQUIRE(name, RULE_OPERATOR_INVALID);
    REQUIRE(arguments, RULE_OPERATOR_INVALID);
    const OperatorSpec *callee = registry_find(name);
    if (!callee)
        return shim_fail(RULE_OPERATOR_INVALID, "No operator is called %.100s.", name);
    if (count != callee->param_count)
        return shim_fail(RULE_OPERATOR_INVALID, "%s takes %d arguments, and was given %d.", name,
                         callee->param_count, count);
    Argument passed[MAX_PARAMS];
    for (int at = 0; at < count; at++)
        TRY(read_argument((Plan *)plan, &callee->params[at], &arguments[at], &passed[at]));
    TRY(plan_call((Plan *)plan, callee, passed));
    for (int at = 0; at < count; at++)
        show_results(&callee->params[at], &arguments[at], &passed[at]);
    return ACLNN_SUCCESS;
}

typedef struct {
    const aclshimJob *job;
    aclshimRangeWork work;
} CustomRange;

static void run_custom_range(const Job *job, int64_t begin, int64_t end)
{
    const CustomRange *range = job->params;
    range->work(range->job, begin, end);
}

void api_aclshimParallelFor(const aclshimJob *job, int64_t count, int64_t grain,
                            aclshimRangeWork work)
{
    if (!job || !work || count <= 0)
        return;
    const Job pieces = {.params = &(CustomRange){job, work},
                        .threads = ((const Job *)job->internal)->threads};
    parallel_for(&pieces, count, min_i64(max_i64(grain, 1), count), run_custom_range);
}
