/* Turns the tensors and attributes of a legacy call into the arguments of its type's operator. */
#include <stdlib.h>

#include "engine/convert.h"
#include "legacy/call.h"
#include "ops/legacy/type.h"

typedef struct {
    LegacyCall *call;
    const LegacyType *type;
    Argument given[MAX_PARAMS];
    const void **handles; /* those to close at the end */
    int handle_count;
} Binder;

/* The executor takes descriptors by their handles. */
static aclError lend(Binder *binder, HandleKind kind, void *descriptor, const void **handle)
{
    *handle = shim_handle_open(kind, descriptor);
    if (!*handle)
        return OUT_OF_MEMORY;
    shim_handle_excuse(*handle);
    binder->handles[binder->handle_count++] = *handle;
    return ACL_SUCCESS;
}

static aclError new_array(Binder *binder, HandleKind kind, int64_t length, Argument *argument,
                          void **items)
{
    if (length > MAX_ARRAY_LENGTH)
        return shim_fail(RULE_LIMIT_EXCEEDED, "A list has %" PRId64 " values, and the limit is %d.",
                         length, MAX_ARRAY_LENGTH);
    ArrayDescriptor *array =
        shim_legacy_alloc(binder->call, sizeof *array + (size_t)length * sizeof(int64_t));
    if (!array)
        return OUT_OF_MEMORY;
    array->length = length;
    *items = array->items;
    return lend(binder, kind, array, &argument->handle);
}

static aclError measure(const char *name, const LegacyTensor *tensor, size_t *size)
{
    *size = (size_t)dtype_size(tensor->dtype);
    bool is_valid = *size > 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        is_valid = is_valid && tensor->shape[axis] >= 0 &&
                   !__builtin_mul_overflow(*size, tensor->shape[axis], size);
    if (!is_valid || *size > tensor->size || (*size > 0 && !tensor->data))
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "%s is %s of shape %s, which does not fit its buffer of %zu bytes at %p.",
                         name, dtype_name(tensor->dtype),
                         list_text(tensor->shape, tensor->rank).chars, tensor->size, tensor->data);
    return ACL_SUCCESS;
}

/* Only a tag that puts channels last says anything about elements in row-major order. */
static aclFormat plain_format(const LegacyTensor *tensor)
{
    const aclFormat format = tensor->format;
    if (format == ACL_FORMAT_NHWC || format == ACL_FORMAT_NDHWC || format == ACL_FORMAT_HWCN)
        return format;
    return tensor->rank == 4 ? ACL_FORMAT_NCHW : ACL_FORMAT_ND;
}

static aclError bind_tensor(Binder *binder, const ParamSpec *param, const LegacyTensor *tensor,
                            const void **handle)
{
    size_t size = 0;
    TRY(measure(param->name, tensor, &size));
    if (tensor->is_on_host && param->mode != ACCESS_READ)
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "aclnn-py has not built the writing of %s on the host.", param->name);
    TensorDescriptor *descriptor = shim_legacy_alloc(binder->call, sizeof *descriptor);
    if (!descriptor)
        return OUT_OF_MEMORY;
    *descriptor = (TensorDescriptor){.dtype = tensor->dtype,
                                     .format = plain_format(tensor),
                                     .data = tensor->data,
                                     .constant_size = tensor->is_on_host ? size : 0,
                                     .rank = tensor->rank,
                                     .storage_rank = tensor->rank};
    uint64_t stride = 1; /* may wrap if the tensor is empty */
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        descriptor->dims[axis] = descriptor->storage_dims[axis] = tensor->shape[axis];
        descriptor->strides[axis] = (int64_t)stride;
        stride *= (uint64_t)tensor->shape[axis];
    }
    return lend(binder, HANDLE_TENSOR, descriptor, handle);
}

static void convert(const LegacyTensor *tensor, int64_t count, aclDataType dtype, void *values)
{
    const size_t size = (size_t)dtype_size(tensor->dtype);
    const Conversion conversion = conversion_between(tensor->dtype, dtype);
    for (int64_t i = 0; i < count; i++) {
        _Alignas(8) char value[8];
        char *to = (char *)values + i * dtype_size(dtype);
        memcpy(conversion.count ? value : to, (char *)tensor->data + (size_t)i * size, size);
        if (conversion.count)
            conversion_apply(&conversion, to, value, 1);
    }
}

/* For an input that shapes the plan, such as axes. */
static aclError bind_constant(Binder *binder, const ParamSpec *param, LegacyTensor *tensor,
                              Argument *argument)
{
    size_t size = 0;
    TRY(measure(param->name, tensor, &size));
    const int64_t count = (int64_t)size / dtype_size(tensor->dtype);
    const DtypeKind kind = dtype_kind(tensor->dtype);
    const bool is_whole = param->kind == PARAM_INT_ARRAY || param->kind == PARAM_INTEGER;
    if (is_whole ? kind != KIND_INTEGER : kind == KIND_OTHER || kind == KIND_COMPLEX)
        return shim_fail(RULE_DTYPE_UNSUPPORTED, "%s is %s, expected %s.", param->name,
                         dtype_name(tensor->dtype), is_whole ? "integers" : "a real number");
    if (param->kind != PARAM_INT_ARRAY && count != 1)
        return shim_fail(RULE_SHAPE_MISMATCH, "%s has %" PRId64 " elements, expected one.",
                         param->name, count);
    void *values = argument;
    if (param->kind == PARAM_INT_ARRAY)
        TRY(new_array(binder, HANDLE_INT_ARRAY, count, argument, &values));
    if (!tensor->is_on_host && size > 0)
        TRY(shim_legacy_fetch(binder->call, tensor, size));
    if (param->kind != PARAM_SCALAR) {
        convert(tensor, count, is_whole ? ACL_INT64 : ACL_DOUBLE, values);
        return ACL_SUCCESS;
    }
    ScalarDescriptor *scalar = shim_legacy_alloc(binder->call, sizeof *scalar);
    if (!scalar)
        return OUT_OF_MEMORY;
    *scalar = (ScalarDescriptor){.dtype = tensor->dtype};
    memcpy(scalar->value, tensor->data, size);
    return lend(binder, HANDLE_SCALAR, scalar, &argument->handle);
}

static aclError bind_list(Binder *binder, int at, const LegacyTensor *tensors, int count)
{
    void *members = NULL;
    TRY(new_array(binder, HANDLE_TENSOR_LIST, count, &binder->given[at], &members));
    for (int i = 0; i < count; i++)
        TRY(bind_tensor(binder, &binder->type->spec.params[at], &tensors[i],
                        (const void **)members + i));
    return ACL_SUCCESS;
}

/* Optional tensors at the end may be left out. A list takes all the tensors of its side. */
static aclError bind_side(Binder *binder, LegacySource source, LegacyTensor *tensors, int count)
{
    const LegacyType *type = binder->type;
    const char *noun = source == FROM_INPUT ? "inputs" : "outputs";
    int used = 0;
    for (int at = 0; at < type->spec.param_count; at++) {
        const ParamSpec *param = &type->spec.params[at];
        if (type->params[at].source != source)
            continue;
        if (param->kind == PARAM_TENSOR_LIST)
            return bind_list(binder, at, tensors, count);
        LegacyTensor *tensor = used < count ? &tensors[used] : NULL;
        used++;
        const bool is_absent = !tensor || tensor->dtype == ACL_DT_UNDEFINED;
        if (is_absent && type->params[at].is_required)
            return shim_fail(RULE_RUNTIME_ARGUMENT, "%s is missing: it is number %d of the %s.",
                             param->name, used, noun);
        if (is_absent || type->params[at].is_unused)
            continue;
        TRY(param->kind == PARAM_TENSOR
                ? bind_tensor(binder, param, tensor, &binder->given[at].handle)
                : bind_constant(binder, param, tensor, &binder->given[at]));
    }
    if (count > used)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "There are %d %s, and %s takes %d.", count, noun,
                         binder->call->type, used);
    return ACL_SUCCESS;
}

static aclError bind_integers(Binder *binder, int at, const void *values, int64_t length)
{
    void *items = NULL;
    TRY(new_array(binder, HANDLE_INT_ARRAY, length, &binder->given[at], &items));
    if (length > 0)
        memcpy(items, values, (size_t)length * sizeof(int64_t));
    return ACL_SUCCESS;
}

static aclError bind_fallback(Binder *binder, int at)
{
    const ParamSpec *param = &binder->type->spec.params[at];
    const LegacyParam *own = &binder->type->params[at];
    if (own->is_required)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "The attribute %s is not set.", param->name);
    if (param->kind == PARAM_INT_ARRAY)
        return bind_integers(binder, at, own->fallback.ints.values, own->fallback.ints.length);
    binder->given[at] = own->fallback;
    return ACL_SUCCESS;
}

static aclError bind_attribute(Binder *binder, int at, const Attribute *attribute)
{
    const ParamSpec *param = &binder->type->spec.params[at];
    const ParamKind kind = param->kind;
    Argument *argument = &binder->given[at];
    const bool is_integer = attribute->kind == ATTRIBUTE_INTEGERS && attribute->count == 1;
    const int64_t integer = is_integer ? *(const int64_t *)attribute->values : 0;
    if (kind == PARAM_INT_ARRAY && attribute->kind == ATTRIBUTE_INTEGERS)
        return bind_integers(binder, at, attribute->values, attribute->count);
    if (kind == PARAM_STRING && integer == 1) /* in op-plugin, C++ turns some literals into true */
        return bind_fallback(binder, at);
    if (kind == PARAM_STRING && attribute->kind == ATTRIBUTE_STRING)
        argument->string = attribute->values;
    else if (kind == PARAM_REAL && attribute->kind == ATTRIBUTE_REALS && attribute->count == 1)
        argument->real = *(const float *)attribute->values;
    else if (kind == PARAM_REAL && is_integer)
        argument->real = (double)integer;
    else if (kind != PARAM_STRING && is_integer)
        argument->integer = kind == PARAM_BOOLEAN ? integer != 0 : integer;
    else
        return shim_fail(RULE_RUNTIME_ARGUMENT, "The attribute %s must be %s.", param->name,
                         kind == PARAM_STRING      ? "a string"
                         : kind == PARAM_INT_ARRAY ? "a list of integers"
                         : kind == PARAM_REAL      ? "a number"
                                                   : "an integer or a boolean");
    return ACL_SUCCESS;
}

static aclError bind_attributes(Binder *binder)
{
    const LegacyType *type = binder->type;
    const Attribute *found[MAX_PARAMS] = {0};
    for (const Attribute *each = binder->call->attributes; each; each = each->next) {
        const char *name = attribute_name(each);
        int at = 0;
        while (at < type->spec.param_count && (type->params[at].source != FROM_ATTRIBUTE ||
                                               strcmp(type->spec.params[at].name, name) != 0))
            at++;
        if (at < type->spec.param_count)
            found[at] = each;
        else if (name[0] != '_') /* those are hints to the compiler */
            return shim_fail(RULE_OPTION_UNSUPPORTED,
                             "aclnn-py has not built the attribute %.100s of %s.", name,
                             binder->call->type);
    }
    for (int at = 0; at < type->spec.param_count; at++)
        if (type->params[at].source == FROM_ATTRIBUTE)
            TRY(found[at] ? bind_attribute(binder, at, found[at]) : bind_fallback(binder, at));
        else if (type->params[at].source == FROM_DEVICE)
            binder->given[at].integer = binder->call->device;
    return ACL_SUCCESS;
}

static aclError bind_and_run(Binder *binder)
{
    LegacyCall *call = binder->call;
    TRY(bind_attributes(binder));
    TRY(bind_side(binder, FROM_OUTPUT, call->tensors + call->input_count, call->output_count));
    TRY(bind_side(binder, FROM_INPUT, call->tensors, call->input_count));
    return operator_run(call->call, &binder->type->spec, binder->given, call->stream);
}

static int compare_names(const void *name, const void *type)
{
    return strcmp(name, ((const LegacyType *)type)->spec.name);
}

SHARED LegacyRunner shim_legacy_run;

aclError shim_legacy_run(LegacyCall *call)
{
    Binder binder = {.call = call,
                     .type = bsearch(call->type, legacy_types, (size_t)legacy_type_count,
                                     sizeof(LegacyType), compare_names)};
    if (!binder.type)
        return shim_fail(RULE_LEGACY_OPERATOR,
                         "%.100s was called as a legacy operator, and aclnn-py has not built that "
                         "type. `aclnn ops --legacy` lists those that run.",
                         call->type);
    call->call->origin.name = binder.type->spec.phase2.name;
    const int most_handles = call->input_count + call->output_count + binder.type->spec.param_count;
    binder.handles = (const void **)shim_legacy_alloc(call, (size_t)most_handles * sizeof(void *));
    const aclError status = binder.handles ? bind_and_run(&binder) : OUT_OF_MEMORY;
    for (int i = 0; i < binder.handle_count; i++)
        shim_handle_close(binder.handles[i]);
    return status;
}
