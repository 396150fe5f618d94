/* Phase 1: resolves and checks the arguments that all operators have in common, then plans. */
#include <math.h>

#include "common/float_mode.h"
#include "executor/cache.h"
#include "executor/trace.h"
#include "executor/view.h"
#include "plan/elementwise.h"
#include "runtime/inject.h"

/* Bytes from a tensor's pointer. It keeps all arithmetic on addresses clear of overflow. */
#define MAX_REACH (INT64_C(1) << 56)

enum { TOKEN_WORKSPACE = 32 };

/* A tensor or a scalar, given by itself or in a list. */
typedef struct {
    int parameter;
    bool is_scalar;
    const char *name;
    const void *handle;
    void *descriptor;
} Item;

typedef struct {
    Plan *plan;
    const ParamSpec *params;
    const Argument *given;
    const ArrayDescriptor *arrays[MAX_PARAMS]; /* null for other kinds */
    Argument resolved[MAX_PARAMS];
    int item_count;
    Item *items;
    Tensor *tensors; /* one for each item */
} Request;

static bool is_single(const ParamSpec *param)
{
    return param->kind == PARAM_TENSOR || param->kind == PARAM_SCALAR;
}

static const void *handle_given(const OperatorSpec *spec, const Argument *given, int at)
{
    return spec->params[at].kind < PARAM_STRING ? given[at].handle : NULL;
}

static aclnnStatus check_not_null(Request *request, int at)
{
    const ParamSpec *param = &request->params[at];
    if (param->kind <= PARAM_STRING && !param->is_optional && !request->given[at].handle)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null.", param->name);
    return ACLNN_SUCCESS;
}

static aclnnStatus resolve_attribute(Request *request, int at)
{
    const ParamSpec *param = &request->params[at];
    Argument *resolved = &request->resolved[at];
    *resolved = request->given[at];
    request->arrays[at] = NULL;
    if (param->kind == PARAM_STRING && resolved->string &&
        strnlen(resolved->string, MAX_STRING_LENGTH + 1) > MAX_STRING_LENGTH)
        return shim_fail(RULE_LIMIT_EXCEEDED, "%s is longer than %d bytes.", param->name,
                         MAX_STRING_LENGTH);
    if (param->kind >= PARAM_STRING)
        return ACLNN_SUCCESS;
    const void *handle = resolved->handle;
    resolved->ints = (IntArray){NULL, 0}; /* all arrays and lists have this layout */
    if (!handle || is_single(param)) {
        request->item_count += handle != NULL;
        return ACLNN_SUCCESS;
    }
    const ArrayDescriptor *array = NULL;
    TRY(shim_descriptor_find(handle_kind_of(param->kind), handle, param->name, (void *)&array));
    request->arrays[at] = array;
    resolved->ints = (IntArray){(const int64_t *)array->items, array->length};
    request->item_count += param_is_list(param) ? (int)array->length : 0;
    return ACLNN_SUCCESS;
}

static aclnnStatus add_item(Request *request, int at, const char *name, const void *handle)
{
    const ParamKind kind = request->params[at].kind;
    Item *item = &request->items[request->item_count++];
    *item = (Item){at, kind == PARAM_SCALAR || kind == PARAM_SCALAR_LIST, name, handle, NULL};
    return shim_descriptor_find(item->is_scalar ? HANDLE_SCALAR : HANDLE_TENSOR, handle, name,
                                (void *)&item->descriptor);
}

static aclnnStatus find_items(Request *request, int at)
{
    const ParamSpec *param = &request->params[at];
    const ArrayDescriptor *list = request->arrays[at];
    if ((!is_single(param) && !param_is_list(param)) || !request->given[at].handle)
        return ACLNN_SUCCESS;
    request->resolved[at].tensor = &request->tensors[request->item_count]; /* or a list's members */
    if (!list)
        return add_item(request, at, param->name, request->given[at].handle);
    const size_t name_size = strlen(param->name) + sizeof "[1048576]";
    for (int64_t i = 0; i < list->length; i++) {
        char *name = plan_alloc(request->plan, name_size);
        if (!name)
            return OUT_OF_MEMORY;
        (void)snprintf(name, name_size, "%s[%" PRId64 "]", param->name, i);
        TRY(add_item(request, at, name, ((const void *const *)list->items)[i]));
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus check_whitelists(const Request *request)
{
    const Item *item = request->items;
    for (int at = 0; at < request->plan->spec->param_count; at++) {
        if (request->params[at].kind == PARAM_DTYPE)
            TRY(check_dtype(request->plan, at, (aclDataType)request->given[at].integer));
        for (; item < request->items + request->item_count && item->parameter == at; item++) {
            const TensorDescriptor *tensor = item->descriptor;
            const ScalarDescriptor *scalar = item->descriptor;
            if (item->is_scalar || !tensor->is_open || request->params[at].mode != ACCESS_WRITE)
                TRY(check_dtype(request->plan, at,
                                item->is_scalar ? scalar->dtype : tensor->dtype));
        }
    }
    return ACLNN_SUCCESS;
}

/* These tags only name the axes. The others stand for a rearranged storage. */
static bool is_plain(aclFormat format)
{
    return format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NHWC ||
           format == ACL_FORMAT_HWCN || format == ACL_FORMAT_NDHWC || format == ACL_FORMAT_NCDHW ||
           format == ACL_FORMAT_NC || format == ACL_FORMAT_NCL;
}

static aclnnStatus check_rank_and_format(const Item *item, const ParamSpec *param)
{
    const TensorDescriptor *tensor = item->descriptor;
    if (item->is_scalar)
        return ACLNN_SUCCESS;
    if (tensor->rank > MAX_RANK)
        return shim_fail(RULE_RANK_LIMIT,
                         "The %s tensor cannot be larger than 8 dimensions. It has %d.", item->name,
                         tensor->rank);
    if (!is_plain(tensor->format) && !(param->is_nz && tensor->format == ACL_FORMAT_FRACTAL_NZ))
        return shim_fail(RULE_FORMAT, "%s has format %d, expected a plain one such as ND (2).",
                         item->name, (int)tensor->format);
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

    const int64_t size = max_i64(dtype_size(tensor->dtype), 1); /* pack_nibbles halves INT4 */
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

/* Kernels and footprints count whole bytes, so pairs must not straddle them. */
static aclnnStatus pack_nibbles(Tensor *tensor)
{
    int packed = tensor->shape.rank - 1;
    while (packed >= 0 && tensor->strides[packed] != 1 && tensor_count(tensor) > 0)
        packed--;
    bool is_even = packed >= 0 && tensor->offset % 2 == 0;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        is_even &= (axis == packed ? tensor->shape.dims : tensor->strides)[axis] % 2 == 0;
    if (!is_even)
        return shim_fail(RULE_FORMAT,
                         "%s is DT_INT4 of shape %s and strides %s, so its pairs fill no bytes.",
                         tensor->name, shape_text(&tensor->shape).chars,
                         list_text(tensor->strides, tensor->shape.rank).chars);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        (axis == packed ? tensor->shape.dims : tensor->strides)[axis] /= 2;
    tensor->offset /= 2;
    tensor->dtype = ACL_UINT8;
    tensor->is_int4 = true;
    tensor->packed_axis = (int8_t)packed;
    return ACLNN_SUCCESS;
}

static aclnnStatus resolve_item(const Request *request, const Item *item, Tensor *tensor)
{
    if (item->is_scalar) {
        const ScalarDescriptor *scalar = item->descriptor;
        return plan_scalar(request->plan, item->name, scalar->dtype, scalar->value, tensor);
    }
    const TensorDescriptor *descriptor = item->descriptor;
    const AccessMode mode = request->params[item->parameter].mode;
    Executor *executor = &request->plan->executor;
    *tensor = (Tensor){.name = item->name,
                       .dtype = descriptor->dtype,
                       .format = descriptor->format,
                       .buffer = executor->binding_count,
                       .is_output = mode == ACCESS_WRITE};
    Binding *binding = &executor->bindings[executor->binding_count++];
    binding->address = descriptor->data;
    binding->tensor = item->handle;
    binding->parameter = item->parameter;
    binding->mode = mode;
    TRY(read_layout(descriptor, tensor));
    if (tensor->dtype == ACL_INT4)
        TRY(pack_nibbles(tensor));
    view_describe(&binding->view, tensor, descriptor);
    return ACLNN_SUCCESS;
}

ALWAYS_INLINE void describe_if_open(Plan *plan, const Tensor *tensor, TensorDescriptor *descriptor)
{
    if (!descriptor->is_open || tensor->dtype == ACL_DT_UNDEFINED) /* it was not asked for */
        return;
    descriptor->is_open = false;
    descriptor->dtype = tensor->dtype;
    descriptor->rank = descriptor->storage_rank = tensor->shape.rank;
    memcpy(descriptor->dims, tensor->shape.dims, sizeof tensor->shape.dims);
    memcpy(descriptor->storage_dims, tensor->shape.dims, sizeof tensor->shape.dims);
    memcpy(descriptor->strides, tensor->strides, sizeof tensor->strides);
    view_describe(&plan->executor.bindings[tensor->buffer].view, tensor, descriptor);
}

static void note_handles(Plan *plan, const Argument *given)
{
    for (int at = 0; at < plan->spec->param_count; at++)
        plan->executor.handles[at] = handle_given(plan->spec, given, at);
}

/* Each pass covers every argument before the next begins, so a null outranks a bad dtype. */
static aclnnStatus resolve(Request *request)
{
    Plan *plan = request->plan;
    const int count = plan->spec->param_count;
    request->item_count = 0;
    for (int at = 0; at < count; at++)
        TRY(check_not_null(request, at));
    for (int at = 0; at < count; at++)
        TRY(resolve_attribute(request, at));

    const size_t items = (size_t)request->item_count;
    request->tensors = plan_alloc(plan, items * (sizeof(Tensor) + sizeof(Item) + sizeof(Binding)) +
                                            (size_t)count * sizeof(void *));
    if (!request->tensors)
        return OUT_OF_MEMORY;
    request->items = (Item *)(request->tensors + items);
    plan->executor.bindings = (Binding *)(request->items + items);
    plan->executor.handles = (const void **)(plan->executor.bindings + items);
    note_handles(plan, request->given);
    request->item_count = 0;
    for (int at = 0; at < count; at++)
        TRY(find_items(request, at));

    TRY(check_whitelists(request));
    for (int i = 0; i < request->item_count; i++)
        TRY(check_rank_and_format(&request->items[i],
                                  &request->params[request->items[i].parameter]));
    for (int i = 0; i < request->item_count; i++)
        TRY(resolve_item(request, &request->items[i], &request->tensors[i]));
    return ACLNN_SUCCESS;
}

/* The rest of a data-dependent output holds anything, so such an operator is not watched. */
static bool must_stay_finite(const Request *request)
{
    bool is_finite = request->plan->trim_count == 0;
    for (int at = 0; at < request->plan->spec->param_count; at++)
        is_finite &= request->params[at].kind != PARAM_REAL || isfinite(request->given[at].real);
    for (int i = 0; i < request->item_count; i++) {
        const ScalarDescriptor *scalar = request->items[i].descriptor;
        if (request->items[i].is_scalar)
            is_finite &= !shim_holds_nonfinite(scalar->value, sizeof scalar->value, scalar->dtype);
    }
    return is_finite;
}

/* Under strict there is always one, since on a device it is the operator's to decide. */
static uint64_t workspace_to_ask(const Plan *plan)
{
    const Settings *settings = shim_settings();
    const bool token =
        settings->checks == CHECKS_STRICT && !settings->muted[RULE_WORKSPACE_MISSING];
    return plan->workspace_size == 0 && token ? TOKEN_WORKSPACE : plan->workspace_size;
}

static aclnnStatus build(Request *request, const PlanKey *key, aclOpExecutor **executor)
{
    Plan *plan = request->plan;
    TRY(resolve(request));
    const FloatMode host = float_mode_enter(); /* plans read scalars and build tables */
    const aclnnStatus status = plan->spec->planner(plan, request->resolved);
    float_mode_leave(host);
    TRY(status);
    plan->executor.must_stay_finite = shim_settings()->nonfinite && must_stay_finite(request);
    plan->executor.workspace_asked = workspace_to_ask(plan);
    TRY(plan_cache_keep(key, (KeptPlan){plan, request->tensors}));
    *executor = shim_handle_open(HANDLE_EXECUTOR, &plan->executor);
    if (!*executor)
        return OUT_OF_MEMORY;
    for (int i = 0; i < request->item_count; i++)
        if (!request->items[i].is_scalar)
            describe_if_open(plan, &request->tensors[i], request->items[i].descriptor);
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_afresh(const OperatorSpec *spec, const Argument *given, const PlanKey *key,
                               uint64_t *workspaceSize, aclOpExecutor **executor)
{
    Request request;
    request.plan = plan_new(spec);
    request.params = spec->params;
    request.given = given;
    if (!request.plan)
        return OUT_OF_MEMORY;
    const aclnnStatus status = build(&request, key, executor);
    if (status == ACLNN_SUCCESS)
        *workspaceSize = request.plan->executor.workspace_asked;
    else
        executor_release(&request.plan->executor);
    return status;
}

/* Makes the plan of an earlier call this one's. */
static aclnnStatus plan_again(const KeptPlan *kept, const Argument *given, const PlanKey *key,
                              uint64_t *workspaceSize, aclOpExecutor **executor)
{
    Plan *plan = kept->plan;
    *executor = shim_handle_open(HANDLE_EXECUTOR, &plan->executor);
    if (!*executor)
        return OUT_OF_MEMORY;
    plan->executor.references++;
    plan->executor.repeatable = false;
    note_handles(plan, given);
    Binding *binding = plan->executor.bindings;
    for (int i = 0; i < key->item_count; i++) {
        TensorDescriptor *descriptor = key->items[i].tensor;
        if (!descriptor)
            continue;
        binding->address = descriptor->data;
        binding->tensor = key->items[i].handle;
        binding++;
        describe_if_open(plan, &kept->items[i], descriptor);
    }
    *workspaceSize = plan->executor.workspace_asked;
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
    TRY(shim_inject(INJECT_PHASE1, spec->name));
    PlanKey key;
    plan_key_read(&key, spec, given);
    const KeptPlan *kept = plan_cache_find(&key);
    return kept ? plan_again(kept, given, &key, workspaceSize, executor)
                : plan_afresh(spec, given, &key, workspaceSize, executor);
}

aclnnStatus operator_plan(const OperatorSpec *spec, const Argument *given, uint64_t *workspaceSize,
                          aclOpExecutor **executor)
{
    Call call;
    shim_call_begin(&call, spec->first_half, NULL); /* its caller is the generated code */
    const aclnnStatus status = plan_locked(spec, given, workspaceSize, executor);
    /* A failure on demand tests the caller's error path, leaks included. */
    if (status != ACLNN_SUCCESS && shim_recent_rule() != RULE_FAULT_INJECTED)
        for (int at = 0; at < spec->param_count; at++)
            shim_descriptor_excuse(handle_given(spec, given, at));
    if (call.is_traced)
        trace_phase1(&call, status, spec, given, workspaceSize, executor);
    shim_call_end(&call);
    return status;
}
