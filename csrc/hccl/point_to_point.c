/* Sends and receives: alone, in a batch, or gathered by a group. */
#include "api_hccl.h"
#include "hccl/launch.h"

enum { MAX_ITEMS = 1 << 16 };

/* What an open group has gathered for one communicator and stream. */
typedef struct Batch {
    struct Batch *next;
    HcclComm comm;
    aclrtStream stream;
    uint32_t count;
    uint32_t capacity;
    HcclSendRecvItem items[];
} Batch;

static _Thread_local int64_t group_depth;
static _Thread_local Batch *batches;

static int launch_items(const HcclSendRecvItem *items, uint32_t count, HcclComm comm,
                        aclrtStream stream)
{
    return launch_request(&(Request){
        .collective = {.kind = COLLECTIVE_POINT_TO_POINT, .items = items, .item_count = count},
        .comm = comm,
        .stream = stream});
}

static int gather(const HcclSendRecvItem *items, uint32_t count, HcclComm comm, aclrtStream stream)
{
    Batch **link = &batches;
    while (*link && ((*link)->comm != comm || (*link)->stream != stream))
        link = &(*link)->next;
    const Batch old = *link ? **link : (Batch){.comm = comm, .stream = stream};
    if (old.count + count > MAX_ITEMS)
        return shim_fail(RULE_HCCL_ARGUMENT, "A group takes up to %d sends and receives.",
                         MAX_ITEMS);
    if (old.count + count > old.capacity) {
        const uint32_t capacity = 2 * (old.count + count);
        Batch *grown = shim_alloc(sizeof *grown + capacity * sizeof *items);
        if (!grown)
            return OUT_OF_MEMORY;
        *grown = old;
        grown->capacity = capacity;
        if (*link)
            memcpy(grown->items, (*link)->items, old.count * sizeof *items);
        shim_free(*link);
        *link = grown;
    }
    memcpy((*link)->items + old.count, items, count * sizeof *items);
    (*link)->count += count;
    return HCCL_SUCCESS;
}

int api_HcclBatchSendRecv(HcclSendRecvItem *sendRecvInfo, uint32_t itemNum, HcclComm comm,
                          aclrtStream stream)
{
    REQUIRE(sendRecvInfo, RULE_HCCL_NULL);
    if (itemNum < 1 || itemNum > MAX_ITEMS)
        return shim_fail(RULE_HCCL_ARGUMENT, "itemNum is %u, expected 1 to %d.", itemNum,
                         MAX_ITEMS);
    for (uint32_t i = 0; i < itemNum; i++)
        TRY(check_item(&sendRecvInfo[i], comm, stream));
    return (group_depth > 0 ? gather : launch_items)(sendRecvInfo, itemNum, comm, stream);
}

int api_HcclSend(void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank,
                 HcclComm comm, aclrtStream stream)
{
    return api_HcclBatchSendRecv(&(HcclSendRecvItem){HCCL_SEND, sendBuf, count, dataType, destRank},
                                 1, comm, stream);
}

int api_HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank,
                 HcclComm comm, aclrtStream stream)
{
    return api_HcclBatchSendRecv(&(HcclSendRecvItem){HCCL_RECV, recvBuf, count, dataType, srcRank},
                                 1, comm, stream);
}

int api_HcclGroupStart(void)
{
    group_depth++;
    return HCCL_SUCCESS;
}

/* One with no start is no error: if the current device changes, torch_npu sends the two through
 * different threads. */
int api_HcclGroupEnd(void)
{
    group_depth -= group_depth > 0;
    if (group_depth > 0)
        return HCCL_SUCCESS;
    int status = HCCL_SUCCESS;
    while (batches) {
        Batch *batch = batches;
        batches = batch->next;
        const int own = launch_items(batch->items, batch->count, batch->comm, batch->stream);
        status = status ? status : own;
        shim_free(batch);
    }
    return status;
}
