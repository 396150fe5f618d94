/* The calls that all ranks of a communicator make together. */
#include "api_hccl.h"
#include "hccl/launch.h"

#define LAUNCH(...) launch_request(&(Request){__VA_ARGS__, .comm = comm, .stream = stream})

int api_HcclBarrier(HcclComm comm, aclrtStream stream)
{
    return LAUNCH(.collective = {.kind = COLLECTIVE_BARRIER});
}

int api_HcclAllReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                      HcclReduceOp op, HcclComm comm, aclrtStream stream)
{
    return LAUNCH(.collective = {COLLECTIVE_ALL_REDUCE, dataType, op, .count = count, sendBuf,
                                 recvBuf});
}

int api_HcclReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                   HcclReduceOp op, uint32_t root, HcclComm comm, aclrtStream stream)
{
    return LAUNCH(.collective = {COLLECTIVE_REDUCE, dataType, op, root, .count = count, sendBuf,
                                 recvBuf});
}

int api_HcclBroadcast(void *buf, uint64_t count, HcclDataType dataType, uint32_t root,
                      HcclComm comm, aclrtStream stream)
{
    return LAUNCH(.collective = {COLLECTIVE_BROADCAST, dataType, .root = root, count, buf, buf});
}

int api_HcclAllGather(void *sendBuf, void *recvBuf, uint64_t sendCount, HcclDataType dataType,
                      HcclComm comm, aclrtStream stream)
{
    return LAUNCH(.collective = {COLLECTIVE_ALL_GATHER, dataType, .count = sendCount, sendBuf,
                                 recvBuf});
}

int api_HcclAllGatherV(void *sendBuf, uint64_t sendCount, void *recvBuf, const void *recvCounts,
                       const void *recvDispls, HcclDataType dataType, HcclComm comm,
                       aclrtStream stream)
{
    return LAUNCH(.collective = {COLLECTIVE_ALL_GATHER, dataType, .count = sendCount, sendBuf,
                                 recvBuf},
                  .received = {"recvCounts", recvCounts, recvDispls});
}

int api_HcclReduceScatter(void *sendBuf, void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                          HcclReduceOp op, HcclComm comm, aclrtStream stream)
{
    return LAUNCH(.collective = {COLLECTIVE_REDUCE_SCATTER, dataType, op, .count = recvCount,
                                 sendBuf, recvBuf});
}

int api_HcclReduceScatterV(void *sendBuf, const void *sendCounts, const void *sendDispls,
                           void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                           HcclReduceOp op, HcclComm comm, aclrtStream stream)
{
    return LAUNCH(.collective = {COLLECTIVE_REDUCE_SCATTER, dataType, op, .count = recvCount,
                                 sendBuf, recvBuf},
                  .sent = {"sendCounts", sendCounts, sendDispls});
}

int api_HcclScatter(void *sendBuf, void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                    uint32_t root, HcclComm comm, aclrtStream stream)
{
    return LAUNCH(.collective = {COLLECTIVE_SCATTER, dataType, .root = root, recvCount, sendBuf,
                                 recvBuf});
}

static int check_same_type(HcclDataType sendType, HcclDataType recvType)
{
    if (sendType != recvType)
        return shim_fail(RULE_HCCL_ARGUMENT, "sendType is %d, and recvType is %d.", (int)sendType,
                         (int)recvType);
    return HCCL_SUCCESS;
}

int api_HcclAlltoAll(const void *sendBuf, uint64_t sendCount, HcclDataType sendType,
                     const void *recvBuf, uint64_t recvCount, HcclDataType recvType, HcclComm comm,
                     aclrtStream stream)
{
    TRY(check_same_type(sendType, recvType));
    if (sendCount != recvCount)
        return shim_fail(RULE_HCCL_ARGUMENT,
                         "sendCount is %" PRIu64 ", and recvCount is %" PRIu64 ".", sendCount,
                         recvCount);
    return LAUNCH(.collective = {COLLECTIVE_ALL_TO_ALL, sendType, .count = sendCount, sendBuf,
                                 (void *)recvBuf});
}

int api_HcclAlltoAllV(const void *sendBuf, const void *sendCounts, const void *sdispls,
                      HcclDataType sendType, const void *recvBuf, const void *recvCounts,
                      const void *rdispls, HcclDataType recvType, HcclComm comm, aclrtStream stream)
{
    TRY(check_same_type(sendType, recvType));
    return LAUNCH(.collective = {COLLECTIVE_ALL_TO_ALL, sendType, .send = sendBuf, (void *)recvBuf},
                  .sent = {"sendCounts", sendCounts, sdispls},
                  .received = {"recvCounts", recvCounts, rdispls});
}
