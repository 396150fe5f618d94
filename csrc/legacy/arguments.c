#include "legacy/arguments.h"

#include "runtime/finding.h"
#include "runtime/format_casts.h"

aclError legacy_find(HandleKind kind, const void *handle, const char *name, void *object_pointer)
{
    void *object = shim_handle_find(kind, handle);
    if (!object)
        return shim_handle_fail(RULE_RUNTIME_ARGUMENT, kind, handle, name);
    memcpy(object_pointer, (const void *)&object, sizeof object);
    return ACL_SUCCESS;
}

static void *create(HandleKind kind, const void *contents, size_t size)
{
    void *object = shim_alloc(size);
    void *handle = object ? shim_handle_open(kind, memcpy(object, contents, size)) : NULL;
    if (!handle)
        shim_free(object);
    return handle;
}

static aclError destroy(HandleKind kind, const void *handle, const char *name)
{
    if (shim_handle_is_stale(kind, handle))
        return shim_handle_refuse_stale(RULE_DOUBLE_DESTROY, handle, name);
    void *object = NULL;
    TRY(legacy_find(kind, handle, name, (void *)&object));
    shim_handle_close(handle);
    shim_free(object);
    return ACL_SUCCESS;
}

aclDataBuffer *api_aclCreateDataBuffer(void *data, size_t size)
{
    return create(HANDLE_DATA_BUFFER, &(DataBuffer){data, size}, sizeof(DataBuffer));
}

aclError api_aclDestroyDataBuffer(const aclDataBuffer *dataBuffer)
{
    return destroy(HANDLE_DATA_BUFFER, dataBuffer, "dataBuffer");
}

aclTensorDesc *api_aclCreateTensorDesc(aclDataType dataType, int numDims, const int64_t *dims,
                                       aclFormat format)
{
    if (numDims < 0 || numDims > MAX_DESC_RANK || (numDims > 0 && !dims)) {
        shim_fail(RULE_RUNTIME_ARGUMENT, "dims (%p) does not hold %d sizes, of at most %d.", dims,
                  numDims, MAX_DESC_RANK);
        return NULL;
    }
    TensorDesc desc = {.dtype = dataType, .format = format, .rank = numDims};
    for (int axis = 0; axis < numDims; axis++)
        desc.shape[axis] = dims[axis];
    return create(HANDLE_TENSOR_DESC, &desc, sizeof desc);
}

void api_aclDestroyTensorDesc(const aclTensorDesc *desc)
{
    if (desc)
        destroy(HANDLE_TENSOR_DESC, desc, "desc");
}

aclDataType api_aclGetTensorDescType(const aclTensorDesc *desc)
{
    const TensorDesc *found = shim_handle_find(HANDLE_TENSOR_DESC, desc);
    return found ? found->dtype : ACL_DT_UNDEFINED;
}

aclFormat api_aclGetTensorDescFormat(const aclTensorDesc *desc)
{
    const TensorDesc *found = shim_handle_find(HANDLE_TENSOR_DESC, desc);
    return found ? found->format : ACL_FORMAT_UNDEFINED;
}

size_t api_aclGetTensorDescNumDims(const aclTensorDesc *desc)
{
    const TensorDesc *found = shim_handle_find(HANDLE_TENSOR_DESC, desc);
    return found ? (size_t)found->rank : 0;
}

aclError api_aclGetTensorDescDimV2(const aclTensorDesc *desc, size_t index, int64_t *dimSize)
{
    const TensorDesc *found = NULL;
    TRY(legacy_find(HANDLE_TENSOR_DESC, desc, "desc", (void *)&found));
    REQUIRE(dimSize, RULE_RUNTIME_ARGUMENT);
    if (index >= (size_t)found->rank)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "index is %zu, and the rank is %d.", index,
                         found->rank);
    *dimSize = found->shape[index];
    return ACL_SUCCESS;
}

aclopAttr *api_aclopCreateAttr(void)
{
    return create(HANDLE_ATTRIBUTES, "", 1);
}

void api_aclopDestroyAttr(const aclopAttr *attr)
{
    if (attr)
        destroy(HANDLE_ATTRIBUTES, attr, "attr");
}

/* Identity has no attributes. Nor does it need a name, a placement, or the storage's format and
 * shape: in every format, elements lie in row-major order. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

void api_aclSetTensorDescName(aclTensorDesc *desc, const char *name)
{
}

#define DESC_SETTER(name, ...)                                                                     \
    aclError api_##name(aclTensorDesc *desc, __VA_ARGS__)                                          \
    {                                                                                              \
        return legacy_find(HANDLE_TENSOR_DESC, desc, "desc", (void *)&(void *){NULL});             \
    }
#define ATTRIBUTE_SETTER(name, ...)                                                                \
    aclError api_aclopSetAttr##name(aclopAttr *attr, const char *attrName, __VA_ARGS__)            \
    {                                                                                              \
        return legacy_find(HANDLE_ATTRIBUTES, attr, "attr", (void *)&(void *){NULL});              \
    }

DESC_SETTER(aclSetTensorFormat, aclFormat format)
DESC_SETTER(aclSetTensorPlaceMent, aclMemType memType)
ATTRIBUTE_SETTER(Bool, uint8_t attrValue)
ATTRIBUTE_SETTER(Int, int64_t attrValue)
ATTRIBUTE_SETTER(Float, float attrValue)
ATTRIBUTE_SETTER(String, const char *attrValue)
ATTRIBUTE_SETTER(DataType, aclDataType attrValue)
ATTRIBUTE_SETTER(ListBool, int numValues, const uint8_t *values)
ATTRIBUTE_SETTER(ListInt, int numValues, const int64_t *values)
ATTRIBUTE_SETTER(ListFloat, int numValues, const float *values)
ATTRIBUTE_SETTER(ListListInt, int numLists, const int *numValues, const int64_t *const *values)

/* NOLINTEND(misc-unused-parameters) */

/* The shape of the storage. It has more axes than the tensor only in a blocked format. */
aclError api_aclSetTensorShape(aclTensorDesc *desc, int numDims, const int64_t *dims)
{
    const TensorDesc *found = NULL;
    TRY(legacy_find(HANDLE_TENSOR_DESC, desc, "desc", (void *)&found));
    if (dims && numDims > found->rank && numDims <= MAX_DESC_RANK)
        format_cast_note(dims, numDims);
    return ACL_SUCCESS;
}
