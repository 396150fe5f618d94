/* A call of aclopCompileAndExecute, as libascendcl hands it to libopapi. It has its own copy of all
 * that the handles stood for, since the lock is let go while it is planned. */
#pragma once

#include "acl/acl_op.h"
#include "runtime/call.h"

enum { MAX_DESC_RANK = 32 };

typedef struct {
    aclDataType dtype; /* undefined for an optional tensor that is left out */
    aclFormat format;
    int rank;
    int64_t shape[MAX_DESC_RANK];
    bool is_on_host;
    void *data;
    size_t size;
} LegacyTensor;

/* Booleans and dtypes are integers, and one number is a list of one. */
typedef enum {
    ATTRIBUTE_INTEGERS,
    ATTRIBUTE_REALS,
    ATTRIBUTE_STRING,
    ATTRIBUTE_OTHER
} AttributeKind;

typedef struct Attribute {
    struct Attribute *next;
    size_t size; /* of all this */
    AttributeKind kind;
    int count;
    size_t name_offset;        /* in `values` */
    _Alignas(8) char values[]; /* int64_t, float or char */
} Attribute;

static inline const char *attribute_name(const Attribute *attribute)
{
    return attribute->values + attribute->name_offset;
}

typedef struct Held Held;

typedef struct {
    Call *call;
    const char *type;
    int input_count;
    int output_count;
    LegacyTensor *tensors; /* the inputs, and then the outputs */
    Attribute *attributes;
    aclrtStream stream;
    int32_t device;
    Held *held;
} LegacyCall;

/* Memory that lasts until the call returns. Null when out of memory. */
SHARED void *shim_legacy_alloc(LegacyCall *call, size_t size);
/* Waits for the stream, and moves the first bytes of a tensor to the host. */
SHARED aclError shim_legacy_fetch(LegacyCall *call, LegacyTensor *tensor, size_t size);

/* The one function of libopapi. It runs under the lock. */
typedef aclError LegacyRunner(LegacyCall *call);
