/* The C interface between compiled kernels and libascendc_runtime, which models an AI Core.
 * Kernels use it through kernel_operator.h. A kernel of another version is refused. */
#ifndef ACLSHIM_MACHINE_H
#define ACLSHIM_MACHINE_H

#include "aclnn_shim/operator.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ACLSHIM_MACHINE_VERSION 1
#define ACLSHIM_MAX_BLOCKS 65535
#define ACLSHIM_MAX_REGIONS 128

/* Launches */

typedef struct aclshimKernelCall {
    uint32_t version; /* ACLSHIM_MACHINE_VERSION */
    const char *name;
    void (*entry)(const void *arguments); /* called once for each block */
    const void *arguments;
    size_t argumentsSize;
    int64_t blocks;
    uint64_t tilingKey;
    void *workspace;        /* what GetSysWorkSpacePtr returns */
    uint64_t reservedBytes; /* what GetUserWorkspace skips */
} aclshimKernelCall;

/* Global memory that a kernel is given. */
typedef struct aclshimRegion {
    const char *name; /* null for "argument N" */
    const void *data;
    int64_t size;   /* in bytes; -1 for the whole allocation that data is in */
    bool isScratch; /* it may be sent bytes that nothing wrote */
} aclshimRegion;

/* Puts the kernel on a stream, with a copy of its arguments. `site` is where the program did. */
ACL_FUNC_VISIBILITY aclError aclshimLaunchKernel(const aclshimKernelCall *call,
                                                 const aclshimRegion *regions, int32_t count,
                                                 aclrtStream stream, const void *site);
/* Runs it at once, with no device. */
ACL_FUNC_VISIBILITY aclError aclshimRunKernel(const aclshimKernelCall *call,
                                              const aclshimRegion *regions, int32_t count,
                                              const void *site);
/* Runs it as the work of a registered operator's step, which returns the result. */
ACL_FUNC_VISIBILITY aclshimOutcome aclshimRunKernelInStep(aclshimJob *job,
                                                          const aclshimKernelCall *call,
                                                          const aclshimRegion *regions,
                                                          int32_t count);
ACL_FUNC_VISIBILITY void *aclshimAllocateGlobal(size_t size);
ACL_FUNC_VISIBILITY void aclshimFreeGlobal(void *memory);

/* The rest is for a running block. A call that faults does not return. */

typedef struct aclshimSite {
    const char *function;
    const char *file;
    int32_t line;
} aclshimSite;

typedef struct aclshimBlock {
    int64_t index;
    int64_t count;
    uint64_t tilingKey;
    uint8_t *workspace;
    uint64_t reservedBytes;
    void *pipe;         /* its TPipe */
    uint16_t merged[4]; /* what the latest MrgSort took from each list */
    bool isRunning;     /* false outside a kernel */
} aclshimBlock;

ACL_FUNC_VISIBILITY aclshimBlock *aclshimCoreBlock(void);
ACL_FUNC_VISIBILITY void aclshimCoreTrap(const aclshimSite *site, const char *reason);
ACL_FUNC_VISIBILITY void aclshimCoreRequireRange(const aclshimSite *site, const char *name,
                                                 int64_t value, int64_t low, int64_t high);

/* Pipes, and flags between pipes and between blocks */

typedef enum {
    ACLSHIM_PIPE_S,
    ACLSHIM_PIPE_V,
    ACLSHIM_PIPE_M,
    ACLSHIM_PIPE_MTE1,
    ACLSHIM_PIPE_MTE2,
    ACLSHIM_PIPE_MTE3,
    ACLSHIM_PIPE_ALL,
} aclshimPipe;

typedef enum { ACLSHIM_EVENT_FETCH, ACLSHIM_EVENT_ALLOCATE } aclshimEventRequest;

ACL_FUNC_VISIBILITY void aclshimCoreBarrier(const aclshimSite *site);
ACL_FUNC_VISIBILITY void aclshimCoreSetFlag(const aclshimSite *site, int from, int to, int id);
ACL_FUNC_VISIBILITY void aclshimCoreWaitFlag(const aclshimSite *site, int from, int to, int id);
ACL_FUNC_VISIBILITY int aclshimCoreFindEvent(const aclshimSite *site, int from, int to,
                                             aclshimEventRequest request);
ACL_FUNC_VISIBILITY void aclshimCoreReleaseEvent(const aclshimSite *site, int from, int to, int id);

#define ACLSHIM_SYNC_ALL_FLAG 16 /* after the kernel's own */
ACL_FUNC_VISIBILITY void aclshimCoreArrive(const aclshimSite *site, int flag);
ACL_FUNC_VISIBILITY void aclshimCoreAwaitAll(const aclshimSite *site, int flag);
/* A block's signal is up or down. Raising it waits until it is down, and lowering until it is up.
 */
ACL_FUNC_VISIBILITY void aclshimCoreSignal(const aclshimSite *site, int64_t block, int id,
                                           bool raises);

/* Buffers and queues, which are numbered from 1 */

enum { ACLSHIM_NO_BUFFER = 0, ACLSHIM_ANY_BUFFER = -1, ACLSHIM_IMMEDIATE = -2 };

/* A place in the unified buffer. With ACLSHIM_IMMEDIATE it is a scalar, whose bits are `at`. */
typedef struct aclshimLocal {
    int64_t at;
    int32_t buffer;
    aclDataType dtype;
} aclshimLocal;

typedef struct aclshimBuffer {
    int64_t at;
    int64_t size;
    int32_t number;
} aclshimBuffer;

typedef struct aclshimQueueSpec {
    int32_t buffers;
    int64_t size;
    int32_t depth;
    aclshimPipe producer; /* ACLSHIM_PIPE_ALL if unknown */
    aclshimPipe consumer;
} aclshimQueueSpec;

ACL_FUNC_VISIBILITY aclshimBuffer aclshimCoreNewBuffer(const aclshimSite *site, int64_t size);
ACL_FUNC_VISIBILITY int32_t aclshimCoreNewQueue(const aclshimSite *site,
                                                const aclshimQueueSpec *spec);
ACL_FUNC_VISIBILITY void aclshimCoreResetBuffers(void);
ACL_FUNC_VISIBILITY aclshimBuffer aclshimCoreAllocate(const aclshimSite *site, int32_t queue);
ACL_FUNC_VISIBILITY void aclshimCoreFree(const aclshimSite *site, int32_t queue, int32_t buffer);
ACL_FUNC_VISIBILITY void aclshimCoreEnqueue(const aclshimSite *site, int32_t queue, int32_t buffer,
                                            aclshimPipe producer);
ACL_FUNC_VISIBILITY aclshimBuffer aclshimCoreDequeue(const aclshimSite *site, int32_t queue,
                                                     aclshimPipe consumer);
ACL_FUNC_VISIBILITY int32_t aclshimCoreQueued(const aclshimSite *site, int32_t queue);
ACL_FUNC_VISIBILITY int32_t aclshimCoreIdle(const aclshimSite *site, int32_t queue);

/* Scalar accesses and copies */

typedef struct aclshimGlobal {
    uintptr_t base; /* what SetGlobalBuffer was given, which picks the region */
    uintptr_t at;
} aclshimGlobal;

/* Each returns the address to use. */
ACL_FUNC_VISIBILITY void *aclshimCoreLocalElement(const aclshimSite *site, aclshimLocal place,
                                                  int32_t size, aclshimAccess access);
ACL_FUNC_VISIBILITY void *aclshimCoreGlobalElement(const aclshimSite *site, aclshimGlobal place,
                                                   int32_t size, aclshimAccess access);

/* In bytes. A row takes whole blocks of the unified buffer, and a gap follows each row. */
typedef struct aclshimRows {
    int64_t count;
    int64_t length;
    int64_t sourceGap;
    int64_t targetGap;
    bool isExact; /* otherwise only whole blocks are copied */
    bool fillsPadding;
    int32_t leftPadding;
    int32_t rightPadding;
    uint64_t paddingBits;
} aclshimRows;

typedef enum { ACLSHIM_SUM, ACLSHIM_MAXIMUM, ACLSHIM_MINIMUM } aclshimFold;

ACL_FUNC_VISIBILITY void aclshimCoreCopyIn(const aclshimSite *site, aclshimLocal to,
                                           aclshimGlobal from, const aclshimRows *rows);
ACL_FUNC_VISIBILITY void aclshimCoreCopyOut(const aclshimSite *site, aclshimGlobal to,
                                            aclshimLocal from, const aclshimRows *rows);
ACL_FUNC_VISIBILITY void aclshimCoreCopyWithin(const aclshimSite *site, aclshimLocal to,
                                               aclshimLocal from, const aclshimRows *rows);
ACL_FUNC_VISIBILITY void aclshimCoreFillGlobal(const aclshimSite *site, aclshimGlobal to,
                                               aclshimLocal value, int64_t count);
/* ACL_DT_UNDEFINED turns it off. */
ACL_FUNC_VISIBILITY void aclshimCoreSetAtomic(const aclshimSite *site, aclshimFold fold,
                                              aclDataType dtype);

/* The vector unit */

typedef enum {
    ACLSHIM_FIRST_ELEMENTS, /* `low` dense elements; strides and repeats do not count */
    ACLSHIM_FIRST_LANES,    /* `low` lanes of each repeat */
    ACLSHIM_LANE_BITS,
    ACLSHIM_KEPT_MASK, /* the one that was set last */
} aclshimMaskForm;

typedef struct aclshimMask {
    aclshimMaskForm form;
    uint64_t low;
    uint64_t high;
    int64_t repeats;
} aclshimMask;

/* Strides count 32-byte blocks. */
typedef struct aclshimVector {
    aclshimLocal start;
    int64_t blockStride;
    int64_t repeatStride;
} aclshimVector;

/* Of the sources a, b and c. */
typedef enum {
    ACLSHIM_OP_COPY,
    ACLSHIM_OP_NOT,
    ACLSHIM_OP_AND,
    ACLSHIM_OP_OR,
    ACLSHIM_OP_XOR,
    ACLSHIM_OP_SHIFT_LEFT,
    ACLSHIM_OP_SHIFT_RIGHT,
    ACLSHIM_OP_ADD,
    ACLSHIM_OP_SUB,
    ACLSHIM_OP_MUL,
    ACLSHIM_OP_MAX,
    ACLSHIM_OP_MIN,
    ACLSHIM_OP_RELU,
    ACLSHIM_OP_ADD_RELU,
    ACLSHIM_OP_SUB_RELU,
    ACLSHIM_OP_MUL_ADD, /* a * b + c */
    ACLSHIM_OP_MUL_ADD_RELU,
    ACLSHIM_OP_ABS,
    ACLSHIM_OP_DIV,
    ACLSHIM_OP_LEAKY_RELU,
    ACLSHIM_OP_RECIPROCAL,
    ACLSHIM_OP_SQRT,
    ACLSHIM_OP_RSQRT,
    ACLSHIM_OP_EXP,
    ACLSHIM_OP_LN,
    ACLSHIM_OP_LOG2,
    ACLSHIM_OP_LOG10,
    ACLSHIM_OP_POWER,
    ACLSHIM_OP_FMOD,
    ACLSHIM_OP_SIN,
    ACLSHIM_OP_COS,
    ACLSHIM_OP_TAN,
    ACLSHIM_OP_ASIN,
    ACLSHIM_OP_ACOS,
    ACLSHIM_OP_ATAN,
    ACLSHIM_OP_SINH,
    ACLSHIM_OP_COSH,
    ACLSHIM_OP_TANH,
    ACLSHIM_OP_ERF,
    ACLSHIM_OP_SIGMOID,
    ACLSHIM_OP_SILU,
    ACLSHIM_OP_SWIGLU, /* a * b * sigmoid(c * b) */
    ACLSHIM_OP_SIGN,
    ACLSHIM_OP_FLOOR,
    ACLSHIM_OP_CEIL,
    ACLSHIM_OP_ROUND,
    ACLSHIM_OP_TRUNC,
    ACLSHIM_OP_COUNT,
} aclshimOperation;

typedef enum {
    ACLSHIM_LESS,
    ACLSHIM_GREATER,
    ACLSHIM_EQUAL,
    ACLSHIM_AT_MOST,
    ACLSHIM_AT_LEAST,
    ACLSHIM_UNEQUAL,
} aclshimRelation;

/* In counter mode, a mask is a number of elements for all repeats together. */
ACL_FUNC_VISIBILITY void aclshimCoreSetCounterMode(const aclshimSite *site, bool isOn);
ACL_FUNC_VISIBILITY void aclshimCoreSetMask(const aclshimSite *site, const aclshimMask *mask);

/* `operands` are the target and then the sources. */
ACL_FUNC_VISIBILITY void aclshimCoreMap(const aclshimSite *site, aclshimOperation operation,
                                        const aclshimVector *operands, int32_t count,
                                        const aclshimMask *mask);
ACL_FUNC_VISIBILITY void aclshimCoreCast(const aclshimSite *site, int roundMode,
                                         const aclshimVector operands[2], const aclshimMask *mask);
ACL_FUNC_VISIBILITY uint64_t aclshimCoreCastScalar(int roundMode, aclshimLocal value,
                                                   aclDataType to);
/* The sources are two scalars: the first value, and the step. */
ACL_FUNC_VISIBILITY void aclshimCoreSequence(const aclshimSite *site,
                                             const aclshimVector operands[3],
                                             const aclshimMask *mask);
/* The target gets a bit for each lane. */
ACL_FUNC_VISIBILITY void aclshimCoreCompare(const aclshimSite *site, aclshimRelation relation,
                                            const aclshimVector operands[3],
                                            const aclshimMask *mask);
ACL_FUNC_VISIBILITY void aclshimCoreSelect(const aclshimSite *site, aclshimLocal bits,
                                           bool reusesBits, const aclshimVector operands[3],
                                           const aclshimMask *mask);
/* Packs the elements that the pattern's bits choose, of `length` in each repeat, or of all lanes if
 * that is negative. An immediate pattern is one byte that repeats. Returns how many it packed. */
ACL_FUNC_VISIBILITY uint64_t aclshimCoreCompress(const aclshimSite *site,
                                                 const aclshimVector operands[3], int64_t length,
                                                 int64_t repeats);
/* The source holds offsets in bytes from `table`. */
ACL_FUNC_VISIBILITY void aclshimCoreGather(const aclshimSite *site, aclshimLocal table,
                                           const aclshimVector operands[2],
                                           const aclshimMask *mask);

/* Strides count elements, and the last axis is the innermost. */
typedef struct aclshimLayout {
    int64_t shape[3];
    int64_t targetStrides[3];
    int64_t sourceStrides[3];
    int64_t sourceOffset;
} aclshimLayout;

ACL_FUNC_VISIBILITY void aclshimCoreRearrange(const aclshimSite *site, aclshimLocal to,
                                              aclshimLocal from, const aclshimLayout *layout);

typedef enum {
    ACLSHIM_OF_PAIRS,
    ACLSHIM_OF_BLOCKS,
    ACLSHIM_OF_REPEATS,
    ACLSHIM_OF_ALL
} aclshimScope;
typedef enum {
    ACLSHIM_VALUE_THEN_INDEX,
    ACLSHIM_INDEX_THEN_VALUE,
    ACLSHIM_VALUE_ALONE,
    ACLSHIM_INDEX_ALONE,
} aclshimResult;

typedef struct aclshimReduction {
    aclshimFold fold;
    aclshimScope scope;
    aclshimResult result;
} aclshimReduction;

/* The target's repeat stride counts the results of one repeat. */
ACL_FUNC_VISIBILITY void aclshimCoreReduce(const aclshimSite *site, aclshimReduction reduction,
                                           const aclshimVector operands[2],
                                           const aclshimMask *mask);
/* Running sums along the last axis of the layout. */
ACL_FUNC_VISIBILITY void aclshimCoreScan(const aclshimSite *site, aclshimLocal to,
                                         aclshimLocal from, const aclshimLayout *layout);

/* Sorts make and merge 8-byte records of a score and an index, the highest score first. */
ACL_FUNC_VISIBILITY void aclshimCoreSort(const aclshimSite *site, aclshimLocal to,
                                         aclshimLocal scores, aclshimLocal indices, int64_t groups,
                                         int64_t length);

typedef struct aclshimMerge {
    aclshimLocal lists[4];
    int64_t lengths[4];
    int32_t listCount;
    bool stopsAtEmptyList;
    int64_t repeats;
} aclshimMerge;

ACL_FUNC_VISIBILITY void aclshimCoreMerge(const aclshimSite *site, aclshimLocal to,
                                          const aclshimMerge *merge);

#ifdef __cplusplus
}
#endif

#endif
