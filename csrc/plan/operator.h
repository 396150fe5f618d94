/* An operator as the generated entry points describe it, and the two phases that they call. */
#pragma once

#include "aclnn/acl_meta.h"
#include "base/executor.h"
#include "engine/job.h"

typedef enum {
    PARAM_TENSOR,
    PARAM_SCALAR,
    PARAM_INT_ARRAY,
    PARAM_DTYPE,
    PARAM_INTEGER,
    PARAM_UNSIGNED,
} ParamKind;

typedef struct {
    const char *name;
    ParamKind kind;
    AccessMode mode;
    bool is_castable;       /* an output may have any dtype that the result casts to safely */
    bool is_data_dependent; /* an output is given for the worst case, and then trimmed */
    DtypeSet dtypes[SOC_COUNT];
} ParamSpec;

typedef struct {
    const int64_t *values; /* valid during phase 1 only */
    int64_t length;
} IntArray;

/* The caller's arguments come in as handles and numbers. A planner gets them resolved. */
typedef union {
    const void *handle;
    int64_t integer;
    Tensor *tensor; /* a scalar too */
    IntArray ints;
} Argument;

typedef struct Plan Plan;
typedef aclnnStatus Planner(Plan *plan, const Argument *arguments);

enum { MAX_PARAMS = 48 };

typedef struct {
    const char *name;       /* "Cosh" */
    const char *symbol;     /* "aclnnCosh" */
    const char *first_half; /* "aclnnCoshGetWorkspaceSize" */
    int param_count;
    const ParamSpec *params;
    Planner *planner;
} OperatorSpec;

aclnnStatus operator_plan(const OperatorSpec *spec, const Argument *given, uint64_t *workspaceSize,
                          aclOpExecutor **executor);
aclnnStatus operator_launch(const OperatorSpec *spec, void *workspace, uint64_t workspaceSize,
                            aclOpExecutor *executor, aclrtStream stream);
