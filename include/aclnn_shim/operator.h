/* Operators of your own, run by the same executor as the built-in ones. They get its argument
 * checks, workspaces, findings, traces and capture. docs/custom-operators.md explains it.
 *
 * This is version 1 of the interface. Later versions only add to it. */
#ifndef ACLNN_SHIM_OPERATOR_H
#define ACLNN_SHIM_OPERATOR_H

#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ACLSHIM_OPERATOR_VERSION 1
#define ACLSHIM_MAX_RANK 8
#define ACLSHIM_MAX_OPERANDS 64

/* The spec */

typedef enum {
    ACLSHIM_TENSOR = 0,
    ACLSHIM_SCALAR = 1,
    ACLSHIM_TENSOR_LIST = 2,
    ACLSHIM_SCALAR_LIST = 3,
    ACLSHIM_INT_ARRAY = 4,
    ACLSHIM_FLOAT_ARRAY = 5,
    ACLSHIM_BOOL_ARRAY = 6,
    ACLSHIM_STRING = 7,
    ACLSHIM_DTYPE = 8,
    ACLSHIM_INTEGER = 9,
    ACLSHIM_UNSIGNED = 10,
    ACLSHIM_BOOLEAN = 11,
    ACLSHIM_REAL = 12,
} aclshimKind;

typedef enum {
    ACLSHIM_READ = 1,
    ACLSHIM_WRITE = 2,
    ACLSHIM_UPDATE = 3,
} aclshimAccess;

#define ACLSHIM_DTYPE_BIT(dtype) (UINT64_C(1) << (dtype))

typedef struct aclshimParam {
    const char *name;
    aclshimKind kind;
    aclshimAccess access;
    uint64_t dtypes; /* ACLSHIM_DTYPE_BIT of each that it takes; 0 lets a scalar have any */
    bool isOptional; /* it may be null */
} aclshimParam;

/* A tensor or a scalar, as plan functions and kernels see it. Do not change one. */
typedef struct aclshimOperand {
    void *data; /* the first element; in a plan function only a scalar has one */
    aclDataType dtype;
    aclFormat format;
    int64_t count; /* of elements */
    int32_t rank;
    int64_t shape[ACLSHIM_MAX_RANK];
    int64_t strides[ACLSHIM_MAX_RANK]; /* in elements */
    void *internal;
} aclshimOperand;

/* One argument of a plan function. A pointer is null if the argument is absent. */
typedef struct aclshimArgument {
    const aclshimOperand *operand; /* a tensor or a scalar, or the members of a list */
    const void *values;            /* an array's int64_t, float or bool; or a string */
    int64_t length;                /* of a list or an array */
    int64_t integer;               /* a dtype or a bool too */
    double real;
} aclshimArgument;

/* One argument of phase 1, as its caller gave it. */
typedef union aclshimValue {
    const void *pointer; /* a descriptor or a string */
    int64_t integer;
    double real;
} aclshimValue;

typedef struct aclshimPlan aclshimPlan;

/* Phase 1. Nulls, dtypes, ranks and formats have been checked. No lock is held, so it may call the
 * API, and may run on several threads at once. */
typedef aclnnStatus (*aclshimPlanFunction)(aclshimPlan *plan, const aclshimArgument *arguments);

/* It and all that it points to must last as long as the process. */
typedef struct aclshimOperator {
    uint32_t version; /* ACLSHIM_OPERATOR_VERSION */
    const char *name; /* "Twice" for aclnnTwice */
    const aclshimParam *params;
    int32_t paramCount;
    aclshimPlanFunction plan;
    /* A plan is reused for later calls with equal shapes and attributes. Set this if yours depends
     * on anything else. */
    bool skipsPlanCache;
} aclshimOperator;

/* Kernels */

typedef enum {
    ACLSHIM_DONE = 0,
    ACLSHIM_NOT_YET = 1, /* its stream waits, and the kernel is called again later */
    ACLSHIM_FAULT = 2,   /* bad data: later steps do not run, and synchronising returns 507035 */
} aclshimOutcome;

typedef struct aclshimJob {
    const aclshimOperand *operands; /* in the order of the step's uses */
    const void *params;
    uint64_t attempt; /* how often this run has answered ACLSHIM_NOT_YET */

    /* The kernel may set these. After ACLSHIM_NOT_YET it is called again when waitFd is readable,
     * when waitMs have passed, or after a wake-up; and sometimes for no reason. */
    int waitFd;       /* -1 at first, for none */
    int32_t waitMs;   /* -1 at first, for no limit */
    bool wakesOthers; /* it has done something that other kernels may be waiting for */
    char fault[256];  /* the reason for ACLSHIM_FAULT */

    const void *internal;
} aclshimJob;

/* Phase 2. No lock is held, and it may run on any thread. It must not block. */
typedef aclshimOutcome (*aclshimKernel)(aclshimJob *job);

typedef struct aclshimUse {
    const aclshimOperand *operand; /* null gives the kernel an operand without elements */
    aclshimAccess access;
} aclshimUse;

typedef struct aclshimStep {
    aclshimKernel kernel;
    const aclshimUse *uses; /* all the memory that the kernel touches */
    int32_t useCount;
    const void *params; /* they are copied */
    size_t paramsSize;
    bool takesStrides; /* without this, each operand is dense and row-major, copied if need be */
    bool mayWait;      /* it can answer ACLSHIM_NOT_YET, so it starts early under either schedule */
} aclshimStep;

/* Makes the operator known by its name. Its first phase 1 does that too. */
ACL_FUNC_VISIBILITY aclnnStatus aclshimRegisterOperator(const aclshimOperator *op);

/* The bodies of the operator's two functions. `site` is where the program called the second. */
ACL_FUNC_VISIBILITY aclnnStatus aclshimPlanOperator(const aclshimOperator *op,
                                                    const aclshimValue *values,
                                                    uint64_t *workspaceSize,
                                                    aclOpExecutor **executor);
ACL_FUNC_VISIBILITY aclnnStatus aclshimLaunchOperator(const aclshimOperator *op, void *workspace,
                                                      uint64_t workspaceSize,
                                                      aclOpExecutor *executor, aclrtStream stream,
                                                      const void *site);
#define ACLSHIM_CALLER __builtin_return_address(0)

/* For plan functions. Return any status but 0 at once. */

/* Returns 161002, and keeps the reason for aclGetRecentErrMsg. */
ACL_FUNC_VISIBILITY aclnnStatus aclshimPlanRefuse(aclshimPlan *plan, const char *reason);
/* States an output's shape and dtype, and refuses a tensor that has others. */
ACL_FUNC_VISIBILITY aclnnStatus aclshimPlanOutput(aclshimPlan *plan, const aclshimOperand *out,
                                                  int32_t rank, const int64_t *shape,
                                                  aclDataType dtype);
/* Adds a dense piece to the workspace. */
ACL_FUNC_VISIBILITY aclnnStatus aclshimPlanScratch(aclshimPlan *plan, int32_t rank,
                                                   const int64_t *shape, aclDataType dtype,
                                                   const aclshimOperand **scratch);
/* Adds a step. It is left out if its first operand and all that it writes are empty. */
ACL_FUNC_VISIBILITY aclnnStatus aclshimPlanStep(aclshimPlan *plan, const aclshimStep *step);
/* Adds the steps of another operator: a built-in one such as "Add", or a registered one. */
ACL_FUNC_VISIBILITY aclnnStatus aclshimPlanCall(aclshimPlan *plan, const char *name,
                                                const aclshimArgument *arguments, int32_t count);

/* For kernels: calls `work` on pieces of [0, count), multiples of `grain`, on the thread pool. */
typedef void (*aclshimRangeWork)(const aclshimJob *job, int64_t begin, int64_t end);
ACL_FUNC_VISIBILITY void aclshimParallelFor(const aclshimJob *job, int64_t count, int64_t grain,
                                            aclshimRangeWork work);

/* From any thread outside a kernel: calls every kernel again that answered ACLSHIM_NOT_YET. */
ACL_FUNC_VISIBILITY void aclshimWake(void);

#ifdef __cplusplus
}
#endif

#endif
