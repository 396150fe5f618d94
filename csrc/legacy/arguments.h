/* What the handles of acl/acl_op.h stand for. */
#pragma once

#include "api_ascendcl.h"
#include "legacy/call.h"

typedef struct {
    void *data;
    size_t size;
} DataBuffer;

/* Its data, which it owns, is null until aclSetTensorConst. */
typedef LegacyTensor TensorDesc;

typedef struct {
    Attribute *first;
} Attributes;

/* Finds what a handle stands for, or fails as a bad argument called `name`. */
aclError legacy_find(HandleKind kind, const void *handle, const char *name, void *object_pointer);
void *legacy_create(HandleKind kind, const void *contents, size_t size);
aclError legacy_destroy(HandleKind kind, const void *handle, const char *name);
