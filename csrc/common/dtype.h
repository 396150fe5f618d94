/* Facts about dtypes. The table is generated from catalog/dtypes.toml. */
#pragma once

#include "acl/acl_base.h"
#include "catalog.h"
#include "common/support.h"

/* A set of dtypes, one bit for each aclDataType value. */
typedef uint64_t DtypeSet;

/* In PyTorch's order of promotion. OTHER is any dtype that the engine cannot compute in. */
typedef enum { KIND_OTHER, KIND_BOOL, KIND_INTEGER, KIND_FLOAT, KIND_COMPLEX } DtypeKind;

typedef struct {
    const char *name; /* as the device prints it */
    int size;         /* in bytes; 0 if an element is no whole number of them */
    DtypeKind kind;
    bool is_unsigned;
} DtypeInfo;

static inline const DtypeInfo *dtype_info(aclDataType dtype)
{
    static const DtypeInfo table[DTYPE_LIMIT] = {DTYPE_ROWS};
    static const DtypeInfo undefined = {"DT_UNDEFINED", 0, KIND_OTHER, false};
    return (unsigned)dtype < DTYPE_LIMIT && table[dtype].name ? &table[dtype] : &undefined;
}

static inline const char *dtype_name(aclDataType dtype)
{
    return dtype_info(dtype)->name;
}

static inline int dtype_size(aclDataType dtype)
{
    return dtype_info(dtype)->size;
}

static inline DtypeKind dtype_kind(aclDataType dtype)
{
    return dtype_info(dtype)->kind;
}

static inline bool dtype_is_half(aclDataType dtype)
{
    return dtype == ACL_FLOAT16 || dtype == ACL_BF16;
}

static inline bool dtype_in(DtypeSet set, aclDataType dtype)
{
    return (unsigned)dtype < DTYPE_LIMIT && (set >> dtype & 1U);
}

/* A cast may lose precision, but not leave its kind for a lower one. */
static inline bool can_cast(aclDataType from, aclDataType to)
{
    return dtype_kind(from) <= dtype_kind(to);
}
