/* Captures the operator in a graph, and runs that twice. The second time it forgets to wait. */
#include <stdio.h>

#include "acl/acl.h"
#include "my_softsign.h"

#define CHECK(call)                                                                                \
    do {                                                                                           \
        if ((call) != 0) {                                                                         \
            fprintf(stderr, "%s: %s\n", #call, aclGetRecentErrMsg());                              \
            return 1;                                                                              \
        }                                                                                          \
    } while (0)

int main(void)
{
    float values[] = {-3, 0, 1};
    const int64_t shape[] = {3};
    aclrtStream stream = NULL;
    void *memory = NULL;
    CHECK(aclInit(NULL));
    CHECK(aclrtSetDevice(0));
    CHECK(aclrtCreateStream(&stream));
    CHECK(aclrtMalloc(&memory, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK(aclrtMemcpy(memory, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE));
    aclTensor *x = aclCreateTensor(shape, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 1, memory);

    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    void *workspace = NULL;
    aclmdlRI graph = NULL;
    CHECK(aclnnMySoftsignGetWorkspaceSize(x, x, &size, &executor));
    CHECK(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    CHECK(aclnnMySoftsign(workspace, size, executor, stream));
    CHECK(aclmdlRICaptureEnd(stream, &graph));

    for (int round = 0; round < 2; round++) {
        CHECK(aclmdlRIExecuteAsync(graph, stream));
        if (round == 0)
            CHECK(aclrtSynchronizeStream(stream));
        CHECK(aclrtMemcpy(values, sizeof values, memory, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST));
        printf("%.3f %.3f %.3f\n", values[0], values[1], values[2]);
    }

    CHECK(aclrtSynchronizeStream(stream));
    CHECK(aclmdlRIDestroy(graph));
    CHECK(aclDestroyTensor(x));
    CHECK(aclrtFree(workspace));
    CHECK(aclrtFree(memory));
    CHECK(aclrtDestroyStream(stream));
    return aclFinalize();
}
