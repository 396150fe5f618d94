/* An operator as its spec describes it, and its two phases. */
#pragma once

#include "aclnn/acl_meta.h"
#include "descriptors/descriptor.h"
#include "executor/job.h"

/* The kinds up to PARAM_BOOL_ARRAY are handles. */
typedef enum {
    PARAM_TENSOR,
    PARAM_SCALAR,
    PARAM_TENSOR_LIST,
    PARAM_SCALAR_LIST,
    PARAM_INT_ARRAY,
    PARAM_FLOAT_ARRAY,
    PARAM_BOOL_ARRAY,
    PARAM_STRING,
    PARAM_DTYPE,
    PARAM_INTEGER,
    PARAM_UNSIGNED,
    PARAM_BOOLEAN,
    PARAM_REAL,
} ParamKind;

typedef enum { DTYPE_REFUSED, DTYPE_DOUBTFUL, DTYPE_NOT_BUILT } DtypeAnswer;

/* Why some dtypes are not simply accepted on some SoCs. */
typedef struct {
    DtypeSet dtypes;
    unsigned socs; /* a bit for each */
    DtypeAnswer answer;
    const char *evidence; /* these two are null where no source speaks */
    const char *source;
} DtypeGround;

typedef struct {
    const char *name;
    ParamKind kind;
    AccessMode mode;
    bool is_optional;       /* it may be null, and then resolves to null or to no items */
    bool is_castable;       /* an output may have any dtype that the result casts to safely */
    bool is_same_count;     /* an output may have any shape that the result's is a view of */
    bool is_data_dependent; /* an output is given for the worst case, and then trimmed */
    bool is_nz; /* it may be tagged FRACTAL_NZ, and is then read by its strides all the same */
    DtypeSet dtypes[SOC_COUNT];
    DtypeSet built;             /* what its list can be widened to */
    DtypeSet doubtful;          /* on some SoC */
    const DtypeGround *grounds; /* ended by one with no dtypes; null in a user's operator */
} ParamSpec;

static inline bool param_is_single(const ParamSpec *param)
{
    return param->kind == PARAM_TENSOR || param->kind == PARAM_SCALAR;
}

static inline bool param_is_list(const ParamSpec *param)
{
    return param->kind == PARAM_TENSOR_LIST || param->kind == PARAM_SCALAR_LIST;
}

/* The values of arrays and strings are valid during phase 1 only. They are null if absent. */
typedef struct {
    const int64_t *values;
    int64_t length;
} IntArray;

typedef struct {
    const float *values;
    int64_t length;
} FloatArray;

typedef struct {
    const bool *values;
    int64_t length;
} BoolArray;

typedef struct {
    Tensor *members;
    int64_t length;
} TensorList;

/* The caller's arguments come in as handles and numbers. A planner gets them resolved. */
typedef union {
    const void *handle;
    int64_t integer;
    double real;
    const char *string;
    Tensor *tensor;  /* a scalar too */
    TensorList list; /* of scalars too */
    IntArray ints;
    FloatArray floats;
    BoolArray bools;
} Argument;

typedef struct Plan Plan;
typedef aclnnStatus Planner(Plan *plan, const Argument *arguments);

enum { MAX_PARAMS = 64, MAX_STRING_LENGTH = 4096 };

typedef struct {
    const char *name; /* "Cosh" */
    ApiFunction phase1;
    ApiFunction phase2;
    int param_count;
    const ParamSpec *params;
    Planner *planner;
    bool skips_cache;    /* its plans depend on more than the arguments and the settings */
    bool owns_workspace; /* each launch allocates it, and the caller gives none */
    const struct aclshimOperator *custom; /* null for a built-in one */
} OperatorSpec;

#define PHASE(name) {(name), API_SUBMITS, ACLNN_ERR_PARAM_INVALID}

aclnnStatus operator_plan(const OperatorSpec *spec, const Argument *given, uint64_t *workspaceSize,
                          aclOpExecutor **executor, const void *site) SHARED_AS(operator_plan);
aclnnStatus operator_launch(const OperatorSpec *spec, void *workspace, uint64_t workspaceSize,
                            aclOpExecutor *executor, aclrtStream stream, const void *site)
    SHARED_AS(operator_launch);

/* Both phases as one, inside a call that holds the lock and is traced here. It is for an operator
 * that owns its workspace. */
aclnnStatus operator_run(Call *call, const OperatorSpec *spec, const Argument *given,
                         aclrtStream stream) SHARED_AS(operator_run);
aclnnStatus operator_plan_locked(const OperatorSpec *spec, const Argument *given,
                                 uint64_t *workspaceSize, aclOpExecutor **executor);
