#include "hccl/launch.h"

#include "ops/distributed/reduction.h"
#include "runtime/inject.h"
#include "runtime/origin.h"
#include "runtime/queue.h"

/* In one buffer. With MAX_RANKS parts of the widest type, the size still fits 64 bits. */
#define MAX_COUNT (UINT64_C(1) << 48)

/* Its accesses, slices and items follow it. */
typedef struct {
    Task task;
    Collective collective;
    RankReduction reduction;
    Access accesses[];
} CollectiveTask;

static void run_collective(Task *task, Attempt *attempt, Fault *fault)
{
    shim_collective_attempt(task->communicator, &((CollectiveTask *)task)->collective, attempt,
                            fault);
}

static void destroy_collective(Task *task)
{
    shim_free(task);
}

static int check_elements(uint64_t count, HcclDataType type)
{
    if (element_type(type).size == 0)
        return shim_fail(RULE_HCCL_ARGUMENT, "The dtype is %d, which is no HcclDataType.",
                         (int)type);
    if (count > MAX_COUNT)
        return shim_fail(RULE_HCCL_ARGUMENT, "A count or offset is %" PRIu64 ", more than 2^48.",
                         count);
    return HCCL_SUCCESS;
}

static int check_rank(const char *name, uint32_t rank, const CommunicatorFacts *group)
{
    if (rank >= (uint32_t)group->size)
        return shim_fail(RULE_HCCL_ARGUMENT, "%s is %u, expected 0 to %d.", name, rank,
                         group->size - 1);
    return HCCL_SUCCESS;
}

static int find_both(HcclComm comm, aclrtStream handle, CommunicatorFacts *group, Stream **stream)
{
    TRY(shim_communicator_facts(comm, group));
    TRY(shim_stream_for_launch(handle, stream));
    if ((*stream)->device->id != group->device)
        return shim_fail(RULE_HCCL_ARGUMENT, "stream is of device %d, and comm of device %d.",
                         (*stream)->device->id, group->device);
    return HCCL_SUCCESS;
}

int check_item(const HcclSendRecvItem *item, HcclComm comm, aclrtStream stream)
{
    CommunicatorFacts group;
    TRY(find_both(comm, stream, &group, &(Stream *){NULL}));
    if ((unsigned)item->sendRecvType > HCCL_RECV)
        return shim_fail(RULE_HCCL_ARGUMENT, "sendRecvType is %d, expected 0 or 1.",
                         (int)item->sendRecvType);
    TRY(check_elements(item->count, item->dataType));
    if (item->count > 0 && !item->buf)
        return shim_fail(RULE_HCCL_NULL, "The buffer is null.");
    return check_rank("The other rank", item->remoteRank, &group);
}

static int check_request(const Request *request, const CommunicatorFacts *group)
{
    const Collective *collective = &request->collective;
    TRY(check_elements(collective->count, collective->type));
    TRY(check_rank("root", collective->root, group));
    if ((unsigned)collective->operation >= HCCL_REDUCE_RESERVED)
        return shim_fail(RULE_HCCL_ARGUMENT, "op is %d, expected 0 to 3.",
                         (int)collective->operation);
    if (kind_reduces(collective->kind) && element_type(collective->type).dtype == ACL_DT_UNDEFINED)
        return shim_fail(RULE_HCCL_UNSUPPORTED, "%s cannot be reduced.",
                         element_type(collective->type).name);
    return HCCL_SUCCESS;
}

static int copy_slices(const Uneven *uneven, HcclDataType type, int size, Slice *slices)
{
    if (!uneven->counts || !uneven->offsets)
        return shim_fail(RULE_HCCL_NULL, "%s or its offsets are null.", uneven->name);
    for (int rank = 0; rank < size; rank++) {
        slices[rank] = (Slice){((const uint64_t *)uneven->offsets)[rank],
                               ((const uint64_t *)uneven->counts)[rank]};
        TRY(check_elements(slices[rank].count, type));
        TRY(check_elements(slices[rank].count > 0 ? slices[rank].offset : 0, type));
    }
    return HCCL_SUCCESS;
}

/* A part that repeats or continues the one before is joined to it. */
static int declare(Task *task, AccessMode mode, const void *base, Span span, HcclDataType type)
{
    const char *name = mode == ACCESS_READ ? "sendBuf" : "recvBuf";
    if (span.size == 0)
        return HCCL_SUCCESS;
    if (!base)
        return shim_fail(RULE_HCCL_NULL, "%s is null.", name);
    uintptr_t begin = (uintptr_t)base + span.offset;
    const uintptr_t end = begin + span.size;
    const Access *last = task->access_count > 0 ? &task->accesses[task->access_count - 1] : NULL;
    if (last && last->mode == mode && last->base == base && last->bytes.begin <= begin &&
        begin <= last->bytes.end && last->bytes.end <= end) {
        begin = last->bytes.begin;
        task->access_count--;
    }
    Access *access = &task->accesses[task->access_count++];
    *access = (Access){.name = name, .mode = mode, .base = base, .dtype = element_type(type).dtype};
    footprint_of_range(&access->bytes, (const void *)begin, end - begin);
    return HCCL_SUCCESS;
}

static int declare_accesses(Task *task, const Collective *call, const CommunicatorFacts *group)
{
    for (const HcclSendRecvItem *item = call->items; item < call->items + call->item_count; item++)
        TRY(declare(task, item->sendRecvType == HCCL_SEND ? ACCESS_READ : ACCESS_WRITE, item->buf,
                    (Span){0, item->count * element_type(item->dataType).size}, item->dataType));
    for (int peer = 0; peer < group->size; peer++)
        TRY(declare(task, ACCESS_READ, call->send, shim_collective_source(call, group->rank, peer),
                    call->type));
    for (int peer = 0; peer < group->size; peer++)
        TRY(declare(task, ACCESS_WRITE, call->recv, shim_collective_target(call, group->rank, peer),
                    call->type));
    return HCCL_SUCCESS;
}

static int describe(CollectiveTask *own, const Request *request, const CommunicatorFacts *group,
                    size_t access_count)
{
    Collective *call = &own->collective;
    Slice *slices = (Slice *)(own->accesses + access_count);
    HcclSendRecvItem *items = (HcclSendRecvItem *)(slices + 2 * (size_t)group->size);
    for (uint32_t i = 0; i < call->item_count; i++)
        items[i] = call->items[i];
    call->items = items;
    if (request->sent.name) {
        TRY(copy_slices(&request->sent, call->type, group->size, slices));
        call->send_slices = slices;
    }
    if (request->received.name) {
        TRY(copy_slices(&request->received, call->type, group->size, slices + group->size));
        call->recv_slices = slices + group->size;
    }
    const size_t sent = shim_collective_source(call, group->rank, group->rank).size;
    const size_t received = shim_collective_target(call, group->rank, group->rank).size;
    if ((call->send_slices || call->recv_slices) && sent != received)
        return shim_fail(RULE_HCCL_ARGUMENT,
                         "Rank %d would send %zu bytes to itself, and expects %zu.", group->rank,
                         sent, received);
    if (kind_reduces(call->kind)) {
        own->reduction = shim_rank_reduction(call->type, call->operation);
        call->combiner = &own->reduction.combiner;
    }
    return declare_accesses(&own->task, call, group);
}

int launch_request(const Request *request)
{
    shim_origin_record_python();
    CommunicatorFacts group;
    Stream *stream = NULL;
    TRY(find_both(request->comm, request->stream, &group, &stream));
    TRY(check_request(request, &group));
    const size_t items = request->collective.item_count;
    const size_t slices = 2 * (size_t)group.size;
    CollectiveTask *own = shim_alloc(sizeof *own + (items + slices) * sizeof(Access) +
                                     slices * sizeof(Slice) + items * sizeof(HcclSendRecvItem));
    if (!own)
        return OUT_OF_MEMORY;
    /* What only moves bytes may move padding that nothing wrote, as a copy may. */
    *own = (CollectiveTask){.task = {.run = run_collective,
                                     .destroy = destroy_collective,
                                     .accesses = own->accesses,
                                     .may_wait = true,
                                     .communicator = group.handle,
                                     .may_skip_bytes = !kind_reduces(request->collective.kind)},
                            .collective = request->collective};
    int status = describe(own, request, &group, items + slices);
    status = status ? status : shim_launch_check(stream, &own->task);
    if (status != HCCL_SUCCESS) {
        shim_free(own);
        return status;
    }
    own->task.injected_status = shim_inject_status(INJECT_SYNC, own->task.origin.name);
    return shim_launch(stream, &own->task, false);
}
