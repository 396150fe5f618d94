/* ACLNN_SHIM_DTYPES, with which a user widens or narrows whitelists. */
#pragma once

#include "common/dtype.h"
#include "common/text.h"

enum { MAX_DTYPE_CHANGES = 32 };

typedef struct {
    DtypeSet dtypes;
    const char *operator_name; /* as runtime/spelling.h gives it, or null for all */
    const char *parameter;     /* the same */
    bool widens;
} DtypeChange;

/* Where two overlap, the later holds. */
typedef struct {
    int count;
    DtypeChange items[MAX_DTYPE_CHANGES];
} DtypeChanges;

/* Reads entries such as Neg:+int16, Add.out:-bf16-f64 and all:+all. On failure it adds to `why`. */
bool dtype_changes_read(const char *text, DtypeChanges *changes, Text *why);
SHARED bool shim_dtype_change_is_for(const DtypeChange *change, const char *operator_name,
                                     const char *parameter);
