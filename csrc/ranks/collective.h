/* What libhccl and the fused operators ask of the ranks. */
#pragma once

#include "hccl/hccl_types.h"
#include "runtime/task.h"

enum { MAX_RANKS = 256 };

typedef struct {
    const char *name;
    size_t size;       /* 0 if it is no HcclDataType */
    aclDataType dtype; /* undefined if it cannot be reduced */
} ElementType;

static inline ElementType element_type(HcclDataType type)
{
#define ROW(name, size, dtype) [HCCL_DATA_TYPE_##name] = {#name, size, ACL_##dtype}
    static const ElementType TYPES[] = {
        ROW(INT8, 1, INT8),           ROW(INT16, 2, INT16),          ROW(INT32, 4, INT32),
        ROW(INT64, 8, INT64),         ROW(UINT8, 1, UINT8),          ROW(UINT16, 2, UINT16),
        ROW(UINT32, 4, UINT32),       ROW(UINT64, 8, UINT64),        ROW(FP16, 2, FLOAT16),
        ROW(BFP16, 2, BF16),          ROW(FP32, 4, FLOAT),           ROW(FP64, 8, DOUBLE),
        ROW(HIF8, 1, DT_UNDEFINED),   ROW(FP8E4M3, 1, DT_UNDEFINED), ROW(FP8E5M2, 1, DT_UNDEFINED),
        ROW(INT128, 16, DT_UNDEFINED)};
#undef ROW
    return (unsigned)type < COUNT_OF(TYPES) ? TYPES[type] : (ElementType){0};
}

/* Reduces `count` elements of two or more parts, in their order. `out` may be one of the parts. */
typedef struct Combiner Combiner;
struct Combiner {
    void (*run)(const Combiner *combiner, char *out, const char *const *parts, int part_count,
                int64_t count);
};

typedef enum {
    COLLECTIVE_BARRIER,
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_REDUCE,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_POINT_TO_POINT,
} CollectiveKind;

static inline bool kind_reduces(CollectiveKind kind)
{
    return kind == COLLECTIVE_ALL_REDUCE || kind == COLLECTIVE_REDUCE ||
           kind == COLLECTIVE_REDUCE_SCATTER;
}

/* A rank's part of a buffer, in elements. */
typedef struct {
    uint64_t offset;
    uint64_t count;
} Slice;

/* One rank's call, with valid arguments. A field that its kind lacks is 0. */
typedef struct {
    CollectiveKind kind;
    HcclDataType type;
    HcclReduceOp operation;
    uint32_t root;
    uint64_t count; /* of one rank's part */
    const char *send;
    char *recv;
    const Slice *send_slices; /* an uneven form has one for each rank, in either buffer or both */
    const Slice *recv_slices;
    const Combiner *combiner;      /* if it reduces */
    const HcclSendRecvItem *items; /* point to point */
    uint32_t item_count;
} Collective;

/* `size` bytes, which start `offset` bytes into a buffer. Size 0 means no data. */
typedef struct {
    size_t offset;
    size_t size;
} Span;

/* What rank `me` reads for `peer`, and writes from it. The peer may be itself. */
SHARED Span shim_collective_source(const Collective *collective, int me, int peer);
SHARED Span shim_collective_target(const Collective *collective, int me, int peer);

/* The body of a task whose `communicator` is that handle. It is called outside the lock. */
SHARED void shim_collective_attempt(const void *communicator, const Collective *collective,
                                    Attempt *attempt, Fault *fault);

typedef struct {
    HcclComm handle;
    int rank;
    int size;
    int32_t device;
    bool has_failed; /* and its finding was made */
    char name[COMM_NAME_MAX_LENGTH];
} CommunicatorFacts;

SHARED int shim_communicator_facts(HcclComm handle, CommunicatorFacts *facts);
/* For plan functions, so it takes the lock. Of several, it is the one on the current device. */
SHARED int shim_communicator_named(const char *name, CommunicatorFacts *facts);

/* These may let go of the lock. An empty name asks for an invented one. */
SHARED int shim_rendezvous_open(HcclRootInfo *root_info);
SHARED int shim_communicator_join(const HcclRootInfo *root_info, int size, int rank,
                                  const char *name, HcclComm *handle);
SHARED int shim_communicators_in_process(int size, const int32_t *devices, HcclComm *handles);
SHARED int shim_communicator_destroy(HcclComm handle);
