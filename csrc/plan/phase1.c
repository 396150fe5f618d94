/* Phase 1: resolves and checks the arguments that all operators have in common, then plans. */
#include "common/float_mode.h"
#include "plan/elementwise.h"

/* Bytes from a tensor's pointer. It keeps all arithmetic on addresses clear of overflow. */
#define MAX_REACH (INT64_C(1) << 56)

static const HandleKind HANDLE_OF[] = {[PARAM_TENSOR] = HANDLE_TENSOR,
                                       [PARAM_SCALAR] = HANDLE_SCALAR,
                                       [PARAM_INT_ARRAY] = HANDLE_INT_ARRAY};

typedef struct {
    Plan *plan;
    const ParamSpec *params;
    const Argument *given;
    void *descriptors[MAX_PARAMS];
    Argument resolved[MAX_PARAMS];
} Request;

static bool is_handle(const ParamSpec *param)
{
    return param->kind <= PARAM_INT_ARRAY;
}

static aclnnStatus check_not_null(Request *request, int at)
{
    const ParamSpec *param = &request->params[at];
    if (is_handle(param) && !request->given[at].handle)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null.", param->name);
    return ACLNN_SUCCESS;
}

static aclnnStatus find_descriptor(Request *request, int at)
{
    const ParamSpec *param = &request->params[at];
    if (!is_handle(param))
        return ACLNN_SUCCESS;
    return shim_descriptor_find(HANDLE_OF[param->kind], request->given[at].handle, param->name,
                                (void *)&request->descriptors[at]);
}

static aclnnStatus check_whitelist(Request *request, int at)
{
    const TensorDescriptor *tensor = request->descriptors[at];
    const ScalarDescriptor *scalar = request->descriptors[at];
    switch (request->params[at].kind) {
    case PARAM_TENSOR:
        if (tensor->is_open && request->params[at].mode == ACCESS_WRITE)
            return ACLNN_SUCCESS;
        return check_dtype(request->plan, at, tensor->dtype);
    case PARAM_SCALAR: return check_dtype(request->plan, at, scalar->dtype);
    case PARAM_DTYPE:
        return check_dtype(request->plan, at, (aclDataType)request->given[at].integer);
    default: return ACLNN_SUCCESS;
    }
}

/* These tags only name the axes. The others stand for a rearranged storage. */
static bool is_plain(aclFormat format)
{
    return format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NHWC ||
           format == ACL_FORMAT_HWCN || format == ACL_FORMAT_NDHWC || format == ACL_FORMAT_NCDHW ||
           format == ACL_FORMAT_NC || format == ACL_FORMAT_NCL;
}

static aclnnStatus check_rank_and_format(Request *request, int at)
{
    const ParamSpec *param = &request->params[at];
    const TensorDescriptor *tensor = request->descriptors[at];
    if (param->kind != PARAM_TENSOR)
        return ACLNN_SUCCESS;
    if (tensor->rank > MAX_RANK)
        return shim_fail(RULE_RANK_LIMIT,
                         "The %s tensor cannot be larger than 8 dimensions. It has %d.",
                         param->name, tensor->rank);
    if (!is_plain(tensor->format))
        return shim_fail(RULE_FORMAT, "%s has format %d, expected a plain one such as ND (2).",
                         param->name, (int)tensor->format);
    return ACLNN_SUCCESS;
}

static bool add_reach(int64_t *reach, int64_t elements, int64_t times)
{
    int64_t bytes = 0;
    if (__builtin_mul_overflow(elements, times, &bytes) || bytes < -MAX_REACH || bytes > MAX_REACH)
        return false;
    *reach += imaxabs(bytes);
    return *reach <= MAX_REACH;
}

/* A stride that is never taken can hold anything, and becomes 0. */
static aclnnStatus read_layout(const TensorDescriptor *descriptor, Tensor *tensor)
{
    tensor->shape.rank = descriptor->rank;
    for (int axis = 0; axis < descriptor->rank; axis++)
        tensor->shape.dims[axis] = descriptor->dims[axis];
    TRY(check_size(tensor->name, &tensor->shape));
    if (tensor_count(tensor) == 0)
        return ACLNN_SUCCESS;

    const int64_t size = dtype_size(tensor->dtype);
    int64_t reach = 0;
    bool fits = add_reach(&reach, descriptor->offset, size);
    for (int axis = 0; axis < descriptor->rank; axis++) {
        tensor->strides[axis] = descriptor->dims[axis] > 1 ? descriptor->strides[axis] : 0;
        fits =
            fits && add_reach(&reach, tensor->strides[axis], (descriptor->dims[axis] - 1) * size);
    }
    if (!fits)
        return shim_fail(RULE_SIZE_OVERFLOW,
                         "%s has shape %s, strides %s and offset %" PRId64
                         ", which reach past the limit of 2^56 bytes.",
                         tensor->name, shape_text(&tensor->shape).chars,
                         list_text(descriptor->strides, descriptor->rank).chars,
                         descriptor->offset);
    tensor->offset = descriptor->offset * size;
    return ACLNN_SUCCESS;
}

static aclnnStatus resolve(Request *request, int at)
{
    const ParamSpec *param = &request->params[at];
    Argument *resolved = &request->resolved[at];
    *resolved = request->given[at];
    if (param->kind == PARAM_INT_ARRAY) {
        const ArrayDescriptor *array = request->descriptors[at];
        resolved->ints = (IntArray){(const int64_t *)array->items, array->length};
    }
    if (param->kind != PARAM_TENSOR && param->kind != PARAM_SCALAR)
        return ACLNN_SUCCESS;

    Tensor *tensor = resolved->tensor = plan_alloc(request->plan, sizeof *tensor);
    if (!tensor)
        return OUT_OF_MEMORY;
    if (param->kind == PARAM_SCALAR) {
        const ScalarDescriptor *scalar = request->descriptors[at];
        return plan_scalar(request->plan, param->name, scalar->dtype, scalar->value, tensor);
    }
    const TensorDescriptor *descriptor = request->descriptors[at];
    Executor *executor = &request->plan->executor;
    *tensor = (Tensor){.name = param->name,
                       .dtype = descriptor->dtype,
                       .buffer = executor->binding_count,
                       .is_output = param->mode == ACCESS_WRITE};
    executor->bindings[executor->binding_count++] = (Binding){.address = descriptor->data,
                                                              .tensor = request->given[at].handle,
                                                              .parameter = at,
                                                              .mode = param->mode};
    return read_layout(descriptor, tensor);
}

static void describe_open_outputs(const Request *request)
{
    for (int at = 0; at < request->plan->spec->param_count; at++) {
        TensorDescriptor *descriptor = request->descriptors[at];
        if (request->params[at].kind != PARAM_TENSOR || !descriptor->is_open)
            continue;
        const Tensor *tensor = request->resolved[at].tensor;
        descriptor->is_open = false;
        descriptor->dtype = tensor->dtype;
        descriptor->rank = descriptor->storage_rank = tensor->shape.rank;
        memcpy(descriptor->dims, tensor->shape.dims, sizeof tensor->shape.dims);
        memcpy(descriptor->storage_dims, tensor->shape.dims, sizeof tensor->shape.dims);
        memcpy(descriptor->strides, tensor->strides, sizeof tensor->strides);
    }
}

/* Each pass covers every argument before the next begins, so a null outranks a bad dtype. */
static aclnnStatus build(Request *request, aclOpExecutor **executor)
{
    static aclnnStatus (*const passes[])(Request *, int) = {
        check_not_null, find_descriptor, check_whitelist, check_rank_and_format, resolve};
    Plan *plan = request->plan;
    const int count = plan->spec->param_count;
    memset((void *)request->descriptors, 0, (size_t)count * sizeof(void *));
#pragma GCC unroll 5
    for (int pass = 0; pass < COUNT_OF(passes); pass++)
        for (int at = 0; at < count; at++)
            TRY(passes[pass](request, at));

    const FloatMode host = float_mode_enter(); /* plans read scalars and build tables */
    const aclnnStatus status = plan->spec->planner(plan, request->resolved);
    float_mode_leave(host);
    TRY(status);
    *executor = shim_handle_open(HANDLE_EXECUTOR, &plan->executor);
    if (!*executor)
        return OUT_OF_MEMORY;
    describe_open_outputs(request);
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_locked(const OperatorSpec *spec, const Argument *given,
                               uint64_t *workspaceSize, aclOpExecutor **executor)
{
    if (workspaceSize)
        *workspaceSize = 0;
    REQUIRE(executor, RULE_NULL_ARGUMENT);
    *executor = NULL;
    REQUIRE(workspaceSize, RULE_NULL_ARGUMENT);
    TRY(shim_settings_check());
    Request request;
    request.plan = plan_new(spec);
    request.params = spec->params;
    request.given = given;
    if (!request.plan)
        return OUT_OF_MEMORY;
    const aclnnStatus status = build(&request, executor);
    if (status == ACLNN_SUCCESS)
        *workspaceSize = request.plan->workspace_size;
    else
        executor_release(&request.plan->executor);
    return status;
}

aclnnStatus operator_plan(const OperatorSpec *spec, const Argument *given, uint64_t *workspaceSize,
                          aclOpExecutor **executor)
{
    Call call;
    shim_call_begin(&call, spec->first_half);
    const aclnnStatus status = plan_locked(spec, given, workspaceSize, executor);
    shim_call_end(&call);
    return status;
}
