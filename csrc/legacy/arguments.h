/* What the handles of acl/acl_op.h stand for. */
#pragma once

#include "api_ascendcl.h"
#include "runtime/call.h"

enum { MAX_DESC_RANK = 32 };

typedef struct {
    void *data;
    size_t size;
} DataBuffer;

typedef struct {
    aclDataType dtype;
    aclFormat format;
    int rank;
    int64_t shape[MAX_DESC_RANK];
} TensorDesc;

/* Finds what a handle stands for, or fails as a bad argument called `name`. */
aclError legacy_find(HandleKind kind, const void *handle, const char *name, void *object_pointer);
