#include "hccl/hccl.h"
#include "program.h"

PROGRAM(collective_mismatch, counts)
{
    HcclComm comm[2];
    HcclCommInitAll(2, (int32_t[]){0, 1}, comm);
    HcclAllReduce(input, output, COUNT, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm[0], stream);
    aclrtSetDevice(1);
    float *own = filled(COUNT);
    HcclAllReduce(own, own, COUNT - faulty, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, comm[1], NULL);
    aclrtSynchronizeDevice();
    aclrtFree(own);
    aclrtResetDevice(1);
    aclrtSetDevice(0);
    HcclCommDestroy(comm[0]);
    HcclCommDestroy(comm[1]);
}
