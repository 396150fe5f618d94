/* The single-operator API that came before aclnn: enough of it to run Identity, and to refuse any
 * other operator by name. */
#include "legacy/arguments.h"

typedef struct {
    const TensorDesc *desc;
    const DataBuffer *buffer;
    size_t bytes;
} Side;

static aclError find_side(const char *name, const aclTensorDesc *const *descs,
                          const aclDataBuffer *const *buffers, Side *side)
{
    if (!descs || !buffers)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "The %s of Identity is null.", name);
    TRY(legacy_find(HANDLE_TENSOR_DESC, *descs, name, (void *)&side->desc));
    TRY(legacy_find(HANDLE_DATA_BUFFER, *buffers, name, (void *)&side->buffer));
    const TensorDesc *desc = side->desc;
    size_t *bytes = &side->bytes;
    *bytes = api_aclDataTypeSize(desc->dtype);
    bool is_valid = *bytes > 0;
    for (int axis = 0; axis < desc->rank; axis++)
        is_valid = is_valid && !__builtin_mul_overflow(*bytes, desc->shape[axis], bytes);
    if (!is_valid || *bytes > side->buffer->size)
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "The dtype and shape of Identity's %s do not fit its buffer of %zu bytes.",
                         name, side->buffer->size);
    return ACL_SUCCESS;
}

aclError api_aclopCompileAndExecute(const char *opType, int numInputs,
                                    const aclTensorDesc *const *inputDesc,
                                    const aclDataBuffer *const *inputs, int numOutputs,
                                    const aclTensorDesc *const *outputDesc,
                                    aclDataBuffer *const *outputs, const aclopAttr *attr,
                                    aclopEngineType engineType, aclopCompileType compileFlag,
                                    const char *opPath, aclrtStream stream)
{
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
    Side read;
    Side written;
    TRY(find_side("input", inputDesc, inputs, &read));
    TRY(find_side("output", outputDesc, (const aclDataBuffer *const *)outputs, &written));
    if (read.bytes != written.bytes || read.desc->dtype != written.desc->dtype)
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "Identity's input (%zu bytes) and output (%zu) differ in dtype or size.",
                         read.bytes, written.bytes);
    return api_aclrtMemcpyAsync(written.buffer->data, written.bytes, read.buffer->data, read.bytes,
                                ACL_MEMCPY_DEFAULT, stream);
}
