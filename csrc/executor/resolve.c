#include "executor/resolve.h"

#include "executor/view.h"
#include "runtime/format_casts.h"

/* Bytes from a tensor's pointer. It keeps all arithmetic on addresses clear of overflow. */
#define MAX_REACH (INT64_C(1) << 56)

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
    if (!handle || param_is_single(param)) {
        request->item_count += handle != NULL;
        return ACLNN_SUCCESS;
    }
    const ArrayDescriptor *array = NULL;
    TRY(shim_descriptor_find(handle_kind_of(param->kind), handle, param->name, (void *)&array));
    request->arrays[at] = array;
    resolved->ints = (IntArray){(const int64_t *)array->items, array->length};
    request->item_count += param_is_list(param) ? (int)array->length : 0;
    if (param_is_list(param))
        return ACLNN_SUCCESS;
    const size_t size = (size_t)array->length * array_item_size(param->kind);
    void *values = plan_alloc(request->plan, size);
    if (!values)
        return OUT_OF_MEMORY;
    resolved->ints.values = memcpy(values, array->items, size);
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
    if ((!param_is_single(param) && !param_is_list(param)) || !request->given[at].handle)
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

static bool is_empty(const Item *item)
{
    const TensorDescriptor *tensor = item->descriptor;
    for (int axis = 0; !item->is_scalar && axis < tensor->rank; axis++)
        if (tensor->dims[axis] == 0)
            return true;
    return false;
}

static bool has_empty_required_tensor(const Request *request)
{
    for (const Item *item = request->items; item < request->items + request->item_count; item++)
        if (!request->params[item->parameter].is_optional && is_empty(item))
            return true;
    return false;
}

/* Frameworks pass an empty tensor of any dtype for an optional one that they do not have. Beside
 * required tensors that are empty too it may be a real one, if its dtype fits. */
static void drop_placeholders(Request *request)
{
    for (const Item *item = request->items; item < request->items + request->item_count; item++) {
        const ParamSpec *param = &request->params[item->parameter];
        const TensorDescriptor *tensor = item->descriptor;
        if (param->is_optional && param->kind == PARAM_TENSOR && is_empty(item) &&
            !(has_empty_required_tensor(request) &&
              whitelist_has(request->plan->spec, item->parameter, tensor->dtype)))
            request->resolved[item->parameter].tensor = NULL;
    }
}

static bool is_placeholder(const Request *request, const Item *item)
{
    return !request->resolved[item->parameter].tensor;
}

static aclnnStatus check_whitelists(const Request *request)
{
    const Item *item = request->items;
    for (int at = 0; at < request->plan->spec->param_count; at++) {
        if (request->params[at].kind == PARAM_DTYPE)
            TRY(check_dtype(request->plan, request->plan->spec, at,
                            (aclDataType)request->given[at].integer));
        for (; item < request->items + request->item_count && item->parameter == at; item++) {
            const TensorDescriptor *tensor = item->descriptor;
            const ScalarDescriptor *scalar = item->descriptor;
            if (is_placeholder(request, item))
                continue;
            if (item->is_scalar || !tensor->is_open || request->params[at].mode != ACCESS_WRITE)
                TRY(check_dtype(request->plan, request->plan->spec, at,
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
        return shim_observed(
            shim_fail(RULE_RANK_LIMIT,
                      "The %s tensor cannot be larger than 8 dimensions. It has %d.", item->name,
                      tensor->rank),
            "a public report on InplaceCopy, from a 910B");
    if (!is_plain(tensor->format) && !(param->is_nz && tensor->format == ACL_FORMAT_FRACTAL_NZ))
        return shim_fail(RULE_FORMAT,
                         "%s has format %d, expected a plain one such as ND (2). "
                         "aclnn-py has not built it for this parameter, and a device may take it.",
                         item->name, (int)tensor->format);
    if (tensor->format == ACL_FORMAT_FRACTAL_NZ && param->mode == ACCESS_READ &&
        shim_format_cast_made(tensor->dims, tensor->rank))
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "aclnn-py has not built this: %s has the shape %s of the blocks that a "
                         "format cast made, and such a cast moves no data here. Pass the cast's "
                         "result in the shape that it had before.",
                         item->name, list_text(tensor->dims, tensor->rank).chars);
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

static aclnnStatus read_constant(Plan *plan, const TensorDescriptor *descriptor, Tensor *tensor)
{
    tensor->buffer = BUFFER_CONSTANT;
    tensor->data = plan_alloc(plan, descriptor->constant_size);
    if (!tensor->data)
        return OUT_OF_MEMORY;
    memcpy(tensor->data, descriptor->data, descriptor->constant_size);
    return read_layout(descriptor, tensor);
}

static aclnnStatus resolve_item(const Request *request, const Item *item, Tensor *tensor)
{
    if (item->is_scalar) {
        const ScalarDescriptor *scalar = item->descriptor;
        return plan_scalar(request->plan, item->name, scalar->dtype, scalar->value, tensor);
    }
    const TensorDescriptor *descriptor = item->descriptor;
    const AccessMode mode = request->params[item->parameter].mode;
    Plan *plan = request->plan;
    *tensor = (Tensor){.name = item->name,
                       .dtype = descriptor->dtype,
                       .format = descriptor->format,
                       .buffer = plan->binding_count,
                       .is_output = mode == ACCESS_WRITE};
    if (descriptor->constant_size)
        return read_constant(plan, descriptor, tensor);
    Binding *binding = &plan->bindings[plan->binding_count++];
    binding->address = descriptor->data;
    binding->tensor = item->handle;
    binding->parameter = item->parameter;
    binding->mode = mode;
    const ArrayDescriptor *list = request->arrays[item->parameter];
    binding->siblings = list ? (int)list->length : 1;
    if (is_placeholder(request, item)) { /* it keeps its index, for rebinding */
        binding->view = (View){.name = item->name};
        return ACLNN_SUCCESS;
    }
    TRY(read_layout(descriptor, tensor));
    if (tensor->dtype == ACL_INT4)
        TRY(pack_nibbles(tensor));
    view_describe(&binding->view, tensor, descriptor);
    return ACLNN_SUCCESS;
}

/* Each pass covers every argument before the next begins, so a null outranks a bad dtype. */
aclnnStatus resolve_arguments(Request *request)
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
    plan->bindings = (Binding *)(request->items + items);
    plan->handles = (const void **)(plan->bindings + items);
    note_handles(plan, request->given);
    request->item_count = 0;
    for (int at = 0; at < count; at++)
        TRY(find_items(request, at));

    drop_placeholders(request);
    TRY(check_whitelists(request));
    for (int i = 0; i < request->item_count; i++)
        if (!is_placeholder(request, &request->items[i]))
            TRY(check_rank_and_format(&request->items[i],
                                      &request->params[request->items[i].parameter]));
    for (int i = 0; i < request->item_count; i++)
        TRY(resolve_item(request, &request->items[i], &request->tensors[i]));
    return ACLNN_SUCCESS;
}
