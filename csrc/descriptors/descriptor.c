/* Scalars, arrays and lists, and what all descriptors share. */
#include "descriptors/descriptor.h"

#include "api_nnopbase.h"
#include "common/dtype.h"
#include "runtime/finding.h"
#include "runtime/settings.h"

aclnnStatus api_aclnnInit(const char *configPath)
{
    (void)configPath; /* it configures debugging aids of the device */
    return shim_settings_check();
}

aclnnStatus api_aclnnFinalize(void)
{
    return ACLNN_SUCCESS; /* aclnnInit takes nothing that needs releasing */
}

aclnnStatus shim_descriptor_find(HandleKind kind, const void *handle, const char *name,
                                 void *descriptor_pointer)
{
    if (!handle)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null.", name);
    void *descriptor = shim_handle_find(kind, handle);
    if (!descriptor && kind == HANDLE_EXECUTOR && shim_handle_is_stale(kind, handle))
        return shim_handle_refuse_stale(RULE_EXECUTOR_STALE, handle, name);
    if (!descriptor)
        return shim_handle_fail(RULE_HANDLE_INVALID, kind, handle, name);
    memcpy(descriptor_pointer, (const void *)&descriptor, sizeof descriptor);
    return ACLNN_SUCCESS;
}

void *descriptor_publish(HandleKind kind, void *descriptor)
{
    void *handle = shim_handle_open(kind, descriptor);
    if (!handle)
        shim_free(descriptor);
    return handle;
}

aclnnStatus descriptor_destroy(HandleKind kind, const void *handle, const char *name)
{
    if (!handle)
        return ACLNN_SUCCESS; /* as free does: clients destroy their absent optional arguments */
    void *descriptor = shim_handle_find(kind, handle);
    if (!descriptor)
        return shim_handle_is_stale(kind, handle)
                   ? shim_handle_refuse_stale(RULE_DOUBLE_DESTROY, handle, name)
                   : shim_handle_fail(RULE_HANDLE_INVALID, kind, handle, name);
    shim_handle_close(handle);
    shim_free(descriptor);
    return ACLNN_SUCCESS;
}

void shim_descriptor_excuse(const void *handle)
{
    shim_handle_excuse(handle);
    const ArrayDescriptor *list = shim_handle_find(HANDLE_TENSOR_LIST, handle);
    list = list ? list : shim_handle_find(HANDLE_SCALAR_LIST, handle);
    for (int64_t i = 0; list && i < list->length; i++)
        shim_handle_excuse(((const void *const *)list->items)[i]);
}

aclScalar *api_aclCreateScalar(void *value, aclDataType dataType)
{
    if (!value) {
        shim_fail(RULE_NULL_ARGUMENT, "value is null.");
        return NULL;
    }
    ScalarDescriptor *scalar = shim_alloc(sizeof *scalar);
    if (!scalar)
        return NULL;
    *scalar = (ScalarDescriptor){.dtype = dataType};
    memcpy(scalar->value, value, (size_t)dtype_size(dataType));
    return descriptor_publish(HANDLE_SCALAR, scalar);
}

aclnnStatus api_aclDestroyScalar(const aclScalar *scalar)
{
    return descriptor_destroy(HANDLE_SCALAR, scalar, "scalar");
}

static aclnnStatus check_items(const void *value, uint64_t size)
{
    if (size > MAX_ARRAY_LENGTH)
        return shim_fail(RULE_LIMIT_EXCEEDED, "size is %" PRIu64 ", and the limit is %d.", size,
                         MAX_ARRAY_LENGTH);
    if (size > 0)
        REQUIRE(value, RULE_NULL_ARGUMENT);
    return ACLNN_SUCCESS;
}

static void *create_array(HandleKind kind, const void *value, uint64_t size, size_t item_size)
{
    if (check_items(value, size) != ACLNN_SUCCESS)
        return NULL;
    ArrayDescriptor *array = shim_alloc(sizeof *array + size * item_size);
    if (!array)
        return NULL;
    array->length = (int64_t)size;
    if (size > 0)
        memcpy(array->items, value, size * item_size);
    return descriptor_publish(kind, array);
}

/* A member may be null, as an absent optional tensor is. */
static void *create_list(HandleKind kind, HandleKind member_kind, const void *const *value,
                         uint64_t size)
{
    if (check_items((const void *)value, size) != ACLNN_SUCCESS)
        return NULL;
    for (uint64_t i = 0; i < size; i++) {
        if (value[i] && !shim_handle_find(member_kind, value[i])) {
            Text name = {""};
            text_add(&name, "value[%" PRIu64 "]", i);
            shim_handle_fail(RULE_HANDLE_INVALID, member_kind, value[i], name.chars);
            return NULL;
        }
    }
    return create_array(kind, (const void *)value, size, sizeof *value);
}

/* A member that is listed twice, or was destroyed already, is passed over. */
static aclnnStatus destroy_list(HandleKind kind, HandleKind member_kind, const void *handle)
{
    const ArrayDescriptor *list = shim_handle_find(kind, handle);
    const void *const *members = list ? (const void *const *)list->items : NULL;
    for (int64_t i = 0; list && i < list->length; i++)
        if (shim_handle_is_stale(member_kind, members[i]))
            shim_report(
                (Finding){.rule = RULE_DOUBLE_DESTROY, .argument = "array"},
                "array[%" PRId64 "] was already destroyed, and a list destroys its members.", i);
    for (int64_t i = 0; list && i < list->length; i++)
        if (shim_handle_find(member_kind, members[i]))
            descriptor_destroy(member_kind, members[i], "member");
    return descriptor_destroy(kind, handle, "array");
}

static aclnnStatus get_length(HandleKind kind, const void *handle, uint64_t *size)
{
    REQUIRE(size, RULE_NULL_ARGUMENT);
    const ArrayDescriptor *array = NULL;
    TRY(shim_descriptor_find(kind, handle, "array", (void *)&array));
    *size = (uint64_t)array->length;
    return ACLNN_SUCCESS;
}

#define DEFINE_ARRAY(Name, Item, kind)                                                             \
    acl##Name *api_aclCreate##Name(const Item *value, uint64_t size)                               \
    {                                                                                              \
        return create_array(kind, value, size, sizeof(Item));                                      \
    }                                                                                              \
    aclnnStatus api_aclDestroy##Name(const acl##Name *array)                                       \
    {                                                                                              \
        return descriptor_destroy(kind, array, "array");                                           \
    }                                                                                              \
    aclnnStatus api_aclGet##Name##Size(const acl##Name *array, uint64_t *size)                     \
    {                                                                                              \
        return get_length(kind, array, size);                                                      \
    }

DEFINE_ARRAY(IntArray, int64_t, HANDLE_INT_ARRAY)
DEFINE_ARRAY(FloatArray, float, HANDLE_FLOAT_ARRAY)
DEFINE_ARRAY(BoolArray, bool, HANDLE_BOOL_ARRAY)

aclTensorList *api_aclCreateTensorList(const aclTensor *const *value, uint64_t size)
{
    return create_list(HANDLE_TENSOR_LIST, HANDLE_TENSOR, (const void *const *)value, size);
}

aclScalarList *api_aclCreateScalarList(const aclScalar *const *value, uint64_t size)
{
    return create_list(HANDLE_SCALAR_LIST, HANDLE_SCALAR, (const void *const *)value, size);
}

aclnnStatus api_aclDestroyTensorList(const aclTensorList *array)
{
    return destroy_list(HANDLE_TENSOR_LIST, HANDLE_TENSOR, array);
}

aclnnStatus api_aclDestroyScalarList(const aclScalarList *array)
{
    return destroy_list(HANDLE_SCALAR_LIST, HANDLE_SCALAR, array);
}

aclnnStatus api_aclGetTensorListSize(const aclTensorList *tensorList, uint64_t *size)
{
    return get_length(HANDLE_TENSOR_LIST, tensorList, size);
}

aclnnStatus api_aclGetScalarListSize(const aclScalarList *scalarList, uint64_t *size)
{
    return get_length(HANDLE_SCALAR_LIST, scalarList, size);
}
