#include "executor/trace.h"

#include "executor/view.h"
#include "runtime/trace.h"

enum { MAX_TRACED_BYTES = 64 }; /* of a constant */

static void add_pointer(const char *before, const void *pointer)
{
    shim_line_add("%s\"0x%" PRIxPTR "\"", before, (uintptr_t)pointer);
}

static void add_dtype(const char *before, aclDataType dtype)
{
    shim_line_add("%s\"%s\"", before, dtype_name(dtype) + strlen("DT_"));
}

static void add_integers(const char *before, const int64_t *values, int64_t count)
{
    shim_line_add("%s[", before);
    for (int64_t i = 0; i < count; i++)
        shim_line_add("%s%" PRId64, i > 0 ? "," : "", values[i]);
    shim_line_add("]");
}

static void add_bytes(const char *bytes, int64_t size)
{
    shim_line_add(",\"bytes\":\"");
    for (int64_t i = 0; i < size; i++)
        shim_line_add("%02x", (unsigned char)bytes[i]);
    shim_line_add("\"");
}

static void add_tensor(const TensorDescriptor *tensor)
{
    if (tensor->is_open) {
        shim_line_add("{\"open\":true}");
        return;
    }
    add_dtype("{\"dtype\":", tensor->dtype);
    add_integers(",\"shape\":", tensor->dims, tensor->rank);
    add_integers(",\"strides\":", tensor->strides, tensor->rank);
    add_integers(",\"storage\":", tensor->storage_dims, tensor->storage_rank);
    shim_line_add(",\"offset\":%" PRId64 ",\"format\":%d", tensor->offset, (int)tensor->format);
    if (tensor->constant_size)
        add_bytes(tensor->data, min_i64((int64_t)tensor->constant_size, MAX_TRACED_BYTES));
    else
        add_pointer(",\"data\":", tensor->data);
    shim_line_add("}");
}

static void add_scalar(const ScalarDescriptor *scalar)
{
    add_dtype("{\"dtype\":", scalar->dtype);
    add_bytes(scalar->value, dtype_size(scalar->dtype));
    shim_line_add("}");
}

/* Null, with its stand-in written, unless the handle is live. */
static const void *find_or_add_stand_in(ParamKind kind, const void *handle)
{
    const void *descriptor = shim_handle_find(handle_kind_of(kind), handle);
    if (!descriptor)
        shim_line_add(handle ? "{\"invalid\":true}" : "null");
    return descriptor;
}

static void add_single(ParamKind kind, const void *handle)
{
    const void *descriptor = find_or_add_stand_in(kind, handle);
    if (descriptor)
        kind == PARAM_TENSOR ? add_tensor(descriptor) : add_scalar(descriptor);
}

static void add_item(ParamKind kind, const void *items, int64_t at)
{
    if (kind == PARAM_INT_ARRAY)
        shim_line_add("%" PRId64, ((const int64_t *)items)[at]);
    else if (kind == PARAM_FLOAT_ARRAY)
        shim_line_real(((const float *)items)[at]);
    else if (kind == PARAM_BOOL_ARRAY)
        shim_line_add(((const char *)items)[at] ? "true" : "false");
    else
        add_single(kind == PARAM_TENSOR_LIST ? PARAM_TENSOR : PARAM_SCALAR,
                   ((const void *const *)items)[at]);
}

static void add_array(ParamKind kind, const void *handle)
{
    const ArrayDescriptor *array = find_or_add_stand_in(kind, handle);
    if (!array)
        return;
    shim_line_add("[");
    for (int64_t i = 0; i < array->length; i++) {
        if (i > 0)
            shim_line_add(",");
        add_item(kind, array->items, i);
    }
    shim_line_add("]");
}

static void add_argument(ParamKind kind, const Argument *given)
{
    switch (kind) {
    case PARAM_TENSOR:
    case PARAM_SCALAR: add_single(kind, given->handle); break;
    case PARAM_STRING:
        if (given->string)
            shim_line_string(given->string, strnlen(given->string, MAX_STRING_LENGTH + 1));
        else
            shim_line_add("null");
        break;
    case PARAM_DTYPE: add_dtype("", (aclDataType)given->integer); break;
    case PARAM_INTEGER: shim_line_add("%" PRId64, given->integer); break;
    case PARAM_UNSIGNED: shim_line_add("%" PRIu64, (uint64_t)given->integer); break;
    case PARAM_BOOLEAN: shim_line_add(given->integer ? "true" : "false"); break;
    case PARAM_REAL: shim_line_real(given->real); break;
    default: add_array(kind, given->handle);
    }
}

static void add_arguments(const OperatorSpec *spec, const Argument *given)
{
    for (int at = 0; at < spec->param_count; at++) {
        shim_line_add("\"%s\":", spec->params[at].name);
        add_argument(spec->params[at].kind, &given[at]);
        shim_line_add(",");
    }
}

void trace_both_phases(const Call *call, int status, const OperatorSpec *spec,
                       const Argument *given, int64_t planning_ns, aclrtStream stream)
{
    shim_trace_open(call, status);
    add_arguments(spec, given);
    shim_line_add("\"planningNs\":%" PRId64, planning_ns);
    add_pointer(",\"stream\":", stream);
    shim_trace_close();
}

void trace_phase1(const Call *call, int status, const OperatorSpec *spec, const Argument *given,
                  const uint64_t *workspaceSize, aclOpExecutor *const *executor)
{
    shim_trace_open(call, status);
    add_arguments(spec, given);
    shim_line_add("\"workspaceSize\":%" PRIu64, status == 0 ? *workspaceSize : 0);
    add_pointer(",\"executor\":", status == 0 ? *executor : NULL);
    shim_trace_close();
}

void trace_phase2(const Call *call, int status, const void *workspace, uint64_t workspaceSize,
                  const aclOpExecutor *executor, aclrtStream stream)
{
    shim_trace_open(call, status);
    add_pointer("\"workspace\":", workspace);
    shim_line_add(",\"workspaceSize\":%" PRIu64, workspaceSize);
    add_pointer(",\"executor\":", executor);
    add_pointer(",\"stream\":", stream);
    shim_trace_close();
}
