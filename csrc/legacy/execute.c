/* The single-operator API that came before aclnn. Programs find it in libascendcl, which lies below
 * the operators, so it copies its arguments and hands them to libopapi. */
#include <dlfcn.h>

#include "legacy/arguments.h"
#include "runtime/queue.h"

enum { MAX_TENSORS = 1 << 16 };

struct Held {
    Held *next;
    _Alignas(16) char bytes[];
};

void *shim_legacy_alloc(LegacyCall *call, size_t size)
{
    Held *held = shim_alloc(size < SIZE_MAX / 2 ? sizeof *held + size : SIZE_MAX / 2);
    if (!held)
        return NULL;
    held->next = call->held;
    call->held = held;
    return held->bytes;
}

aclError shim_legacy_fetch(LegacyCall *call, LegacyTensor *tensor, size_t size)
{
    void *copy = shim_legacy_alloc(call, size);
    if (!copy)
        return OUT_OF_MEMORY;
    TRY(api_aclrtSynchronizeStream(call->stream));
    TRY(api_aclrtMemcpy(copy, size, tensor->data, size, ACL_MEMCPY_DEVICE_TO_HOST));
    tensor->data = copy;
    tensor->is_on_host = true;
    return ACL_SUCCESS;
}

/* The loader's lock is never taken under ours, and libopapi's constructors take ours. */
static aclError load_runner(LegacyRunner **runner)
{
    static LegacyRunner *loaded;
    *runner = loaded;
    if (loaded)
        return ACL_SUCCESS;
    shim_unlock();
    void *library = dlopen("libopapi.so", RTLD_NOW);
    *runner = library ? (LegacyRunner *)dlsym(library, "shim_legacy_run") : NULL;
    const char *reason = *runner ? NULL : dlerror();
    shim_lock();
    if (!*runner)
        return shim_fail(RULE_INTERNAL, "libopapi.so cannot be loaded: %s", reason);
    loaded = *runner;
    return ACL_SUCCESS;
}

typedef struct {
    const char *descs_name;
    const char *buffers_name;
    int count;
    const aclTensorDesc *const *descs;
    const aclDataBuffer *const *buffers;
} Side;

static aclError find_member(HandleKind kind, const void *handle, const char *list, int at,
                            void *object_pointer)
{
    Text name;
    name.chars[0] = '\0';
    if (!shim_handle_find(kind, handle))
        text_add(&name, "%s[%d]", list, at);
    return legacy_find(kind, handle, name.chars, object_pointer);
}

static aclError copy_tensor(LegacyCall *call, const Side *side, int at, LegacyTensor *tensor)
{
    const TensorDesc *desc = NULL;
    const DataBuffer *buffer = NULL;
    TRY(find_member(HANDLE_TENSOR_DESC, side->descs[at], side->descs_name, at, (void *)&desc));
    TRY(find_member(HANDLE_DATA_BUFFER, side->buffers[at], side->buffers_name, at,
                    (void *)&buffer));
    *tensor = *desc;
    if (!desc->data) {
        tensor->data = buffer->data;
        tensor->size = buffer->size;
        return ACL_SUCCESS;
    }
    tensor->is_on_host = true;
    tensor->data = shim_legacy_alloc(call, desc->size);
    if (!tensor->data)
        return OUT_OF_MEMORY;
    memcpy(tensor->data, desc->data, desc->size);
    return ACL_SUCCESS;
}

static aclError copy_tensors(LegacyCall *call, const Side *sides)
{
    for (const Side *side = sides; side < sides + 2; side++)
        if (side->count < 0 || side->count > MAX_TENSORS ||
            (side->count > 0 && !(side->descs && side->buffers)))
            return shim_fail(RULE_RUNTIME_ARGUMENT, "%s and %s are no lists of %d, of at most %d.",
                             side->descs_name, side->buffers_name, side->count, MAX_TENSORS);
    call->input_count = sides[0].count;
    call->output_count = sides[1].count;
    LegacyTensor *next = call->tensors =
        shim_legacy_alloc(call, (size_t)(sides[0].count + sides[1].count) * sizeof *next);
    if (!next)
        return OUT_OF_MEMORY;
    for (const Side *side = sides; side < sides + 2; side++)
        for (int at = 0; at < side->count; at++)
            TRY(copy_tensor(call, side, at, next++));
    return ACL_SUCCESS;
}

static aclError copy_attributes(LegacyCall *call, const aclopAttr *attr)
{
    const Attributes *found = &(Attributes){NULL};
    if (attr)
        TRY(legacy_find(HANDLE_ATTRIBUTES, attr, "attr", (void *)&found));
    for (const Attribute *each = found->first; each; each = each->next) {
        Attribute *copy = shim_legacy_alloc(call, each->size);
        if (!copy)
            return OUT_OF_MEMORY;
        memcpy(copy, each, each->size);
        copy->next = call->attributes;
        call->attributes = copy;
    }
    return ACL_SUCCESS;
}

static aclError hand_over(LegacyCall *call, const Side *sides, const aclopAttr *attr)
{
    LegacyRunner *run = NULL;
    Stream *stream = NULL;
    TRY(load_runner(&run));
    TRY(copy_tensors(call, sides));
    TRY(copy_attributes(call, attr));
    TRY(stream_find(call->stream, false, &stream));
    call->device = stream->device->id;
    return run(call);
}

aclError api_aclopCompileAndExecute(const char *opType, int numInputs,
                                    const aclTensorDesc *const *inputDesc,
                                    const aclDataBuffer *const *inputs, int numOutputs,
                                    const aclTensorDesc *const *outputDesc,
                                    aclDataBuffer *const *outputs, const aclopAttr *attr,
                                    aclopEngineType engineType, aclopCompileType compileFlag,
                                    const char *opPath, aclrtStream stream)
{
    (void)engineType, (void)compileFlag, (void)opPath;
    REQUIRE(opType, RULE_RUNTIME_ARGUMENT);
    const Side sides[] = {
        {"inputDesc", "inputs", numInputs, inputDesc, inputs},
        {"outputDesc", "outputs", numOutputs, outputDesc, (const aclDataBuffer *const *)outputs}};
    LegacyCall call = {.call = call_thread()->call, .type = opType, .stream = stream};
    const aclError status = hand_over(&call, sides, attr);
    for (Held *held = call.held, *next = NULL; held; held = next) {
        next = held->next;
        shim_free(held);
    }
    return status;
}

aclError api_aclopCompileAndExecuteV2(const char *opType, int numInputs, aclTensorDesc **inputDesc,
                                      aclDataBuffer **inputs, int numOutputs,
                                      aclTensorDesc **outputDesc, aclDataBuffer **outputs,
                                      aclopAttr *attr, aclopEngineType engineType,
                                      aclopCompileType compileFlag, const char *opPath,
                                      aclrtStream stream)
{
    return api_aclopCompileAndExecute(opType, numInputs, (const aclTensorDesc *const *)inputDesc,
                                      (const aclDataBuffer *const *)inputs, numOutputs,
                                      (const aclTensorDesc *const *)outputDesc, outputs, attr,
                                      engineType, compileFlag, opPath, stream);
}
