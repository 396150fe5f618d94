/* What the handles of acl_meta.h stand for. Phase 1 reads these and keeps copies. */
#pragma once

#include "aclnn/acl_meta.h"
#include "runtime/call.h"

enum {
    MAX_DESCRIBED_RANK = 32, /* phase 1 judges anything up to this */
    MAX_ARRAY_LENGTH = 1 << 20,
};

typedef struct {
    aclDataType dtype;
    aclFormat format;
    void *data;
    int64_t offset;
    bool is_open; /* waiting for phase 1 to describe it */
    bool declares_storage;
    size_t constant_size; /* if not 0, `data` is that many dense bytes of the host for phase 1 */
    int rank;
    int storage_rank;
    int64_t dims[MAX_DESCRIBED_RANK];
    int64_t strides[MAX_DESCRIBED_RANK];
    int64_t storage_dims[MAX_DESCRIBED_RANK];
} TensorDescriptor;

typedef struct {
    aclDataType dtype;
    char value[16];
} ScalarDescriptor;

/* Any array or list. A list's items are handles. */
typedef struct {
    int64_t length;
    _Alignas(8) char items[];
} ArrayDescriptor;

/* Finds a descriptor, or fails as a null or an invalid argument called `name`. */
SHARED aclnnStatus shim_descriptor_find(HandleKind kind, const void *handle, const char *name,
                                        void *descriptor_pointer);
/* Clients give up on the descriptors of a call that was refused, so those are no leak. */
SHARED void shim_descriptor_excuse(const void *handle);
/* Gives a descriptor its handle. On failure, frees it and returns null. */
void *descriptor_publish(HandleKind kind, void *descriptor);
aclnnStatus descriptor_destroy(HandleKind kind, const void *handle, const char *name);
