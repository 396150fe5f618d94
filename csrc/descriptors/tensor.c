/* Tensor descriptors. They take almost anything, as on a device: phase 1 is the judge. */
#include "api_nnopbase.h"
#include "descriptors/descriptor.h"

/* operator new[](size_t, const std::nothrow_t &), if the process has a C++ library. */
extern void *cxx_new_array(size_t size, const void *nothrow) __asm__("_ZnamRKSt9nothrow_t")
    __attribute__((weak));

static aclnnStatus check_dims(const int64_t *dims, uint64_t rank, const char *name)
{
    if (rank > MAX_DESCRIBED_RANK)
        return shim_fail(RULE_LIMIT_EXCEEDED, "%sNum is %" PRIu64 ", and the limit is %d.", name,
                         rank, MAX_DESCRIBED_RANK);
    if (rank > 0 && !dims)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null.", name);
    return ACLNN_SUCCESS;
}

/* Null strides mean a dense layout, and null storage dimensions the view's own. */
aclnnStatus api_aclInitTensor(aclTensor *tensor, const int64_t *viewDims, uint64_t viewDimsNum,
                              aclDataType dataType, const int64_t *stride, int64_t offset,
                              aclFormat format, const int64_t *storageDims, uint64_t storageDimsNum,
                              void *tensorDataAddr)
{
    TensorDescriptor *found = NULL;
    TRY(shim_descriptor_find(HANDLE_TENSOR, tensor, "tensor", (void *)&found));
    const bool declares_storage = storageDims != NULL;
    if (!declares_storage) {
        storageDims = viewDims;
        storageDimsNum = viewDimsNum;
    }
    TRY(check_dims(viewDims, viewDimsNum, "viewDims"));
    TRY(check_dims(storageDims, storageDimsNum, "storageDims"));

    found->dtype = dataType;
    found->format = format;
    found->data = tensorDataAddr;
    found->offset = offset;
    found->is_open = false;
    found->declares_storage = declares_storage;
    found->rank = (int)viewDimsNum;
    found->storage_rank = (int)storageDimsNum;
    uint64_t dense = 1; /* may wrap: phase 1 refuses such a shape */
    for (int axis = found->rank - 1; axis >= 0; axis--) {
        found->dims[axis] = viewDims[axis];
        found->strides[axis] = stride ? stride[axis] : (int64_t)dense;
        dense *= (uint64_t)viewDims[axis];
    }
    for (int axis = 0; axis < found->storage_rank; axis++)
        found->storage_dims[axis] = storageDims[axis];
    return ACLNN_SUCCESS;
}

aclTensor *api_aclshimCreateOutputTensor(void)
{
    TensorDescriptor *tensor = shim_alloc(sizeof *tensor);
    if (!tensor)
        return NULL;
    memset(tensor, 0, offsetof(TensorDescriptor, dims));
    tensor->dtype = ACL_DT_UNDEFINED;
    tensor->format = ACL_FORMAT_ND;
    tensor->is_open = true;
    return descriptor_publish(HANDLE_TENSOR, tensor);
}

aclTensor *api_aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType,
                               const int64_t *stride, int64_t offset, aclFormat format,
                               const int64_t *storageDims, uint64_t storageDimsNum,
                               void *tensorData)
{
    aclTensor *tensor = api_aclshimCreateOutputTensor();
    if (!tensor || api_aclInitTensor(tensor, viewDims, viewDimsNum, dataType, stride, offset,
                                     format, storageDims, storageDimsNum, tensorData) == 0)
        return tensor;
    api_aclDestroyTensor(tensor);
    return NULL;
}

aclnnStatus api_aclDestroyTensor(const aclTensor *tensor)
{
    return descriptor_destroy(HANDLE_TENSOR, tensor, "tensor");
}

static aclnnStatus find_to_read(const aclTensor *tensor, const void *result,
                                TensorDescriptor **found)
{
    TRY(shim_descriptor_find(HANDLE_TENSOR, tensor, "tensor", (void *)found));
    REQUIRE(result, RULE_NULL_ARGUMENT);
    return ACLNN_SUCCESS;
}

/* Callers release the array with delete[]. */
static aclnnStatus hand_out(const int64_t *values, int length, int64_t **result, uint64_t *count)
{
    REQUIRE(count, RULE_NULL_ARGUMENT);
    const size_t size = (size_t)max_i64(length, 1) * sizeof *values;
    int64_t *copy = cxx_new_array ? cxx_new_array(size, "") : malloc(size);
    if (!copy)
        return shim_fail(RULE_HOST_MEMORY, "The host has no %zu bytes to spare.", size);
    *result = memcpy(copy, values, (size_t)length * sizeof *values);
    *count = (uint64_t)length;
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclGetViewShape(const aclTensor *tensor, int64_t **viewDims, uint64_t *viewDimsNum)
{
    TensorDescriptor *found = NULL;
    TRY(find_to_read(tensor, (const void *)viewDims, &found));
    return hand_out(found->dims, found->rank, viewDims, viewDimsNum);
}

aclnnStatus api_aclGetStorageShape(const aclTensor *tensor, int64_t **storageDims,
                                   uint64_t *storageDimsNum)
{
    TensorDescriptor *found = NULL;
    TRY(find_to_read(tensor, (const void *)storageDims, &found));
    return hand_out(found->storage_dims, found->storage_rank, storageDims, storageDimsNum);
}

aclnnStatus api_aclGetViewStrides(const aclTensor *tensor, int64_t **stridesValue,
                                  uint64_t *stridesNum)
{
    TensorDescriptor *found = NULL;
    TRY(find_to_read(tensor, (const void *)stridesValue, &found));
    return hand_out(found->strides, found->rank, stridesValue, stridesNum);
}

aclnnStatus api_aclGetViewOffset(const aclTensor *tensor, int64_t *offset)
{
    TensorDescriptor *found = NULL;
    TRY(find_to_read(tensor, offset, &found));
    *offset = found->offset;
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclGetFormat(const aclTensor *tensor, aclFormat *format)
{
    TensorDescriptor *found = NULL;
    TRY(find_to_read(tensor, format, &found));
    *format = found->format;
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclGetDataType(const aclTensor *tensor, aclDataType *dataType)
{
    TensorDescriptor *found = NULL;
    TRY(find_to_read(tensor, dataType, &found));
    *dataType = found->dtype;
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclGetRawTensorAddr(const aclTensor *tensor, void **addr)
{
    TensorDescriptor *found = NULL;
    TRY(find_to_read(tensor, (const void *)addr, &found));
    *addr = found->data;
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclSetRawTensorAddr(aclTensor *tensor, void *addr)
{
    TensorDescriptor *found = NULL;
    TRY(shim_descriptor_find(HANDLE_TENSOR, tensor, "tensor", (void *)&found));
    found->data = addr;
    return ACLNN_SUCCESS;
}
