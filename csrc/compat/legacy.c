/* The single-operator API that came before aclnn: enough of it to run Identity, and to refuse any
 * other operator by name. */
#include "compat/entry.h"

struct aclDataBuffer {
    void *data;
    size_t size;
};

typedef struct {
    aclDataType dtype;
    aclFormat format;
    int rank;
    int64_t shape[];
} TensorDesc;

aclDataBuffer *api_aclCreateDataBuffer(void *data, size_t size)
{
    aclDataBuffer *buffer = shim_alloc(sizeof *buffer);
    if (buffer)
        *buffer = (aclDataBuffer){data, size};
    return buffer;
}

aclError api_aclDestroyDataBuffer(const aclDataBuffer *dataBuffer)
{
    REQUIRE(dataBuffer, RULE_RUNTIME_ARGUMENT);
    shim_free((void *)dataBuffer);
    return ACL_SUCCESS;
}

EXPORTED TensorDesc *aclCreateTensorDesc(aclDataType dataType, int numDims, const int64_t *dims,
                                         aclFormat format)
{
    API_CALL;
    if (numDims < 0 || (numDims > 0 && !dims)) {
        shim_fail(RULE_RUNTIME_ARGUMENT, "dims (%p) does not hold %d sizes.", dims, numDims);
        return NULL;
    }
    TensorDesc *desc = shim_alloc(sizeof *desc + (size_t)numDims * sizeof *dims);
    if (!desc)
        return NULL;
    *desc = (TensorDesc){dataType, format, numDims};
    for (int axis = 0; axis < numDims; axis++)
        desc->shape[axis] = dims[axis];
    return desc;
}

EXPORTED void aclDestroyTensorDesc(TensorDesc *desc)
{
    API_CALL;
    shim_free(desc);
}

EXPORTED aclDataType aclGetTensorDescType(const TensorDesc *desc)
{
    return desc ? desc->dtype : ACL_DT_UNDEFINED;
}

EXPORTED aclFormat aclGetTensorDescFormat(const TensorDesc *desc)
{
    return desc ? desc->format : ACL_FORMAT_UNDEFINED;
}

EXPORTED size_t aclGetTensorDescNumDims(const TensorDesc *desc)
{
    return desc ? (size_t)desc->rank : 0;
}

EXPORTED aclError aclGetTensorDescDimV2(const TensorDesc *desc, size_t index, int64_t *dimSize)
{
    API_CALL;
    REQUIRE(desc, RULE_RUNTIME_ARGUMENT);
    REQUIRE(dimSize, RULE_RUNTIME_ARGUMENT);
    if (index >= (size_t)desc->rank)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "index is %zu, and the rank is %d.", index,
                         desc->rank);
    *dimSize = desc->shape[index];
    return ACL_SUCCESS;
}

/* Identity has no attributes, so all sets of them can be one empty object. */
EXPORTED void *aclopCreateAttr(void)
{
    static char attributes;
    return &attributes;
}

/* Nor does it need a name, a placement, or the storage's format and shape: in every format,
 * elements lie in row-major order. */
#define IGNORED(name)                                                                              \
    EXPORTED aclError name(void)                                                                   \
    {                                                                                              \
        return ACL_SUCCESS;                                                                        \
    }

IGNORED(aclSetTensorDescName)
IGNORED(aclSetTensorFormat)
IGNORED(aclSetTensorPlaceMent)
IGNORED(aclSetTensorShape)
IGNORED(aclopDestroyAttr)
IGNORED(aclopSetAttrBool)
IGNORED(aclopSetAttrDataType)
IGNORED(aclopSetAttrFloat)
IGNORED(aclopSetAttrInt)
IGNORED(aclopSetAttrListBool)
IGNORED(aclopSetAttrListFloat)
IGNORED(aclopSetAttrListInt)
IGNORED(aclopSetAttrListListInt)
IGNORED(aclopSetAttrString)

static aclError count_bytes(const char *name, const TensorDesc *const *descs,
                            const aclDataBuffer *const *buffers, size_t *bytes)
{
    if (!descs || !buffers || !*descs || !*buffers)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "The %s of Identity is null.", name);
    const TensorDesc *desc = *descs;
    *bytes = api_aclDataTypeSize(desc->dtype);
    bool is_valid = *bytes > 0;
    for (int axis = 0; axis < desc->rank; axis++)
        is_valid = is_valid && !__builtin_mul_overflow(*bytes, desc->shape[axis], bytes);
    if (!is_valid || *bytes > (*buffers)->size)
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "The dtype and shape of Identity's %s do not fit its buffer of %zu bytes.",
                         name, (*buffers)->size);
    return ACL_SUCCESS;
}

EXPORTED aclError aclopCompileAndExecute(const char *opType, int numInputs,
                                         const TensorDesc *const inputDesc[],
                                         const aclDataBuffer *const inputs[], int numOutputs,
                                         const TensorDesc *const outputDesc[],
                                         const aclDataBuffer *const outputs[], const void *attr,
                                         int engineType, int compileFlag, const char *opPath,
                                         aclrtStream stream)
{
    API_CALL;
    (void)attr, (void)engineType, (void)compileFlag, (void)opPath;
    REQUIRE(opType, RULE_RUNTIME_ARGUMENT);
    if (strcmp(opType, "Identity") != 0)
        return shim_fail(RULE_LEGACY_OPERATOR,
                         "%.100s was called as a legacy operator, and aclnn-py runs only aclnn "
                         "operators.",
                         opType);
    if (numInputs != 1 || numOutputs != 1)
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "Identity got %d inputs and %d outputs, expected one of each.", numInputs,
                         numOutputs);
    size_t read = 0;
    size_t written = 0;
    TRY(count_bytes("input", inputDesc, inputs, &read));
    TRY(count_bytes("output", outputDesc, outputs, &written));
    if (read != written || inputDesc[0]->dtype != outputDesc[0]->dtype)
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "Identity's input (%zu bytes) and output (%zu) differ in dtype or size.",
                         read, written);
    return api_aclrtMemcpyAsync(outputs[0]->data, written, inputs[0]->data, read,
                                ACL_MEMCPY_DEFAULT, stream);
}
