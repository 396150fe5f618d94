/* The program that run.trace.jsonl and run.findings.jsonl were recorded from. */
#include "acl/acl.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cosh.h"

static aclTensor *vector_of(aclDataType dtype, void *memory)
{
    const int64_t length = 6, stride = 1;
    return aclCreateTensor(&length, 1, dtype, &stride, 0, ACL_FORMAT_ND, &length, 1, memory);
}

int main(void)
{
    char *memory;
    aclrtStream stream;
    aclOpExecutor *executor;
    uint64_t size;
    float alpha = 2, host[3];
    aclrtSetDevice(0);
    aclrtCreateStream(&stream);
    aclrtMalloc((void **)&memory, 1024, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(memory, 1024, 0, 1024);
    aclTensor *halves = vector_of(ACL_BF16, memory), *integers = vector_of(ACL_INT32, memory);
    aclScalar *scale = aclCreateScalar(&alpha, ACL_FLOAT);
    aclnnAddGetWorkspaceSize(halves, halves, scale, halves, &size, &executor);
    aclnnAdd(memory + 512, size, executor, stream);
    aclrtMemcpy(host, sizeof host, memory, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST); /* too soon */
    aclnnInplaceCoshGetWorkspaceSize(integers, &size, &executor);                   /* refused */
    return aclrtSynchronizeStream(stream);
}
