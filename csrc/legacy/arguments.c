/* Data buffers and tensor descriptions. */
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

void *legacy_create(HandleKind kind, const void *contents, size_t size)
{
    void *object = shim_alloc(size);
    void *handle = object ? shim_handle_open(kind, memcpy(object, contents, size)) : NULL;
    if (!handle)
        shim_free(object);
    return handle;
}

aclError legacy_destroy(HandleKind kind, const void *handle, const char *name)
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
    return legacy_create(HANDLE_DATA_BUFFER, &(DataBuffer){data, size}, sizeof(DataBuffer));
}

aclError api_aclDestroyDataBuffer(const aclDataBuffer *dataBuffer)
{
    return legacy_destroy(HANDLE_DATA_BUFFER, dataBuffer, "dataBuffer");
}

void *api_aclGetDataBufferAddr(const aclDataBuffer *dataBuffer)
{
    const DataBuffer *found = shim_handle_find(HANDLE_DATA_BUFFER, dataBuffer);
    return found ? found->data : NULL;
}

size_t api_aclGetDataBufferSizeV2(const aclDataBuffer *dataBuffer)
{
    const DataBuffer *found = shim_handle_find(HANDLE_DATA_BUFFER, dataBuffer);
    return found ? found->size : 0;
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
    return legacy_create(HANDLE_TENSOR_DESC, &desc, sizeof desc);
}

void api_aclDestroyTensorDesc(const aclTensorDesc *desc)
{
    const TensorDesc *found = shim_handle_find(HANDLE_TENSOR_DESC, desc);
    if (found)
        shim_free(found->data);
    if (desc)
        legacy_destroy(HANDLE_TENSOR_DESC, desc, "desc");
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

/* It is 0 if an extent is unknown, or the product too large. */
static size_t times_extents(const TensorDesc *desc, size_t product)
{
    for (int axis = 0; axis < desc->rank; axis++)
        if (desc->shape[axis] < 0 || __builtin_mul_overflow(product, desc->shape[axis], &product))
            return 0;
    return product;
}

size_t api_aclGetTensorDescElementCount(const aclTensorDesc *desc)
{
    const TensorDesc *found = shim_handle_find(HANDLE_TENSOR_DESC, desc);
    return found ? times_extents(found, 1) : 0;
}

size_t api_aclGetTensorDescSize(const aclTensorDesc *desc)
{
    const TensorDesc *found = shim_handle_find(HANDLE_TENSOR_DESC, desc);
    return found ? times_extents(found, api_aclDataTypeSize(found->dtype)) : 0;
}

aclError api_aclSetTensorPlaceMent(aclTensorDesc *desc, aclMemType memType)
{
    TensorDesc *found = NULL;
    TRY(legacy_find(HANDLE_TENSOR_DESC, desc, "desc", (void *)&found));
    if ((unsigned)memType > ACL_MEMTYPE_HOST_COMPILE_INDEPENDENT)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "memType is %d, expected 0..2.", (int)memType);
    found->is_on_host = memType != ACL_MEMTYPE_DEVICE;
    return ACL_SUCCESS;
}

aclError api_aclSetTensorConst(aclTensorDesc *desc, void *dataBuffer, size_t length)
{
    TensorDesc *found = NULL;
    TRY(legacy_find(HANDLE_TENSOR_DESC, desc, "desc", (void *)&found));
    REQUIRE(dataBuffer, RULE_RUNTIME_ARGUMENT);
    if (length == 0)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "length is 0.");
    void *copy = shim_alloc(length);
    if (!copy)
        return OUT_OF_MEMORY;
    shim_free(found->data);
    found->data = memcpy(copy, dataBuffer, length);
    found->size = length;
    return ACL_SUCCESS;
}

/* Tensors are matched by position. */
void api_aclSetTensorDescName(aclTensorDesc *desc, const char *name)
{
    (void)desc, (void)name;
}

/* The storage's format changes nothing: elements always lie in row-major order. */
aclError api_aclSetTensorFormat(aclTensorDesc *desc, aclFormat format)
{
    (void)format;
    return legacy_find(HANDLE_TENSOR_DESC, desc, "desc", (void *)&(void *){NULL});
}

/* The shape of the storage. It has more axes than the tensor only in a blocked format. */
aclError api_aclSetTensorShape(aclTensorDesc *desc, int numDims, const int64_t *dims)
{
    const TensorDesc *found = NULL;
    TRY(legacy_find(HANDLE_TENSOR_DESC, desc, "desc", (void *)&found));
    if (dims && numDims > found->rank && numDims <= MAX_DESC_RANK)
        format_cast_note(dims, numDims);
    return ACL_SUCCESS;
}
