/* When the checks run out of host memory or of history, they invent no finding and leak nothing. */
#include <pthread.h>

#include "runtime/call.h"
#include "support.h"

#define RETRY(call)                                                                                \
    for (int status; (status = (call)) != 0; shim_heap_fail_at(0, false))                          \
    CHECK_FAILS(status, ACL_ERROR_RT_MEMORY_ALLOCATION, "host-memory")

enum { GRANULE = 1 << 21 };

static aclrtStream first, second;
static aclrtEvent event;

static void count_call(void *calls)
{
    ++*(int *)calls;
}

static void run_graph(char *memory, int *calls)
{
    aclmdlRI graph = NULL;
    RETRY(aclmdlRICaptureBegin(second, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    RETRY(aclrtRecordEvent(event, second));
    RETRY(aclrtMemcpyAsync(memory, 4, memory + 100, 4, ACL_MEMCPY_DEVICE_TO_DEVICE, second));
    RETRY(aclrtLaunchHostFunc(second, count_call, calls));
    RETRY(aclmdlRICaptureEnd(second, &graph));
    RETRY(aclmdlRIExecuteAsync(graph, second));
    CHECK_OK(aclmdlRIDestroy(graph));
}

static void run_program(void)
{
    aclrtPhysicalMemProp property = {.location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
    aclrtDrvMemHandle piece = NULL;
    char *memory = NULL;
    int calls = 0;
    RETRY(aclrtReserveMemAddress((void **)&memory, GRANULE, 0, NULL, 0));
    RETRY(aclrtMallocPhysical(&piece, GRANULE, &property, 0));
    RETRY(aclrtMapMem(memory, GRANULE, 0, piece, 0));
    RETRY(aclrtMemcpy2dAsync(memory + 100, 2, "abcd", 2, 2, 2, ACL_MEMCPY_HOST_TO_DEVICE, first));
    RETRY(aclrtRecordEvent(event, first));
    RETRY(aclrtStreamWaitEvent(second, event));
    run_graph(memory, &calls);
    RETRY(aclrtLaunchCallback(count_call, &calls, ACL_CALLBACK_BLOCK, second));
    CHECK_OK(aclrtProcessReport(0));
    CHECK_OK(aclrtSynchronizeStream(second));

    char text[5] = "";
    download(text, memory, 4);
    CHECK(strcmp(text, "abcd") == 0 && calls == 2);
    CHECK_OK(aclrtUnmapMem(memory));
    CHECK_OK(aclrtFreePhysical(piece) | aclrtReleaseMemAddress(memory));
    CHECK_OK(aclrtResetEvent(event, first));
}

/* The checks swallow a failure, so the sweep cannot tell when it is past the last allocation. */
static void sweep(bool persistent)
{
    for (int64_t nth = 1; nth <= 60; nth++) {
        const int64_t live = shim_heap_live_count();
        shim_heap_fail_at(nth, persistent);
        run_program();
        shim_heap_fail_at(0, false);
        CHECK(shim_heap_live_count() == live && aclshimGetFindingCount() == 0);
    }
}

/* The history keeps 32,768 accesses. Past that it loses the oldest of the longest stream. */
static void test_long_history(void)
{
    enum { WRITES = 40000 };
    char *memory = NULL;
    CHECK_OK(aclrtMalloc((void **)&memory, WRITES + 1, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK_OK(aclrtMemsetAsync(memory + WRITES, 1, 0, 1, second));
    for (int i = 0; i < WRITES; i++)
        CHECK_OK(aclrtMemsetAsync(memory + i, 1, 0, 1, first));
    CHECK_OK(aclrtMemset(memory, 1, 0, 1));
    CHECK_FAILS(aclrtMemset(memory + WRITES - 32000, 1, 0, 1), 100000, "sync-missing");
    CHECK_FAILS(aclrtMemset(memory + WRITES, 1, 0, 1), 100000, "sync-missing");
    CHECK(aclshimGetFindingCount() == 2);
    CHECK_OK(aclshimClearFindings() | aclrtFree(memory));
}

int main(void)
{
    CHECK_OK(aclshimSetSetting("checks", "strict") | aclshimSetSetting("trace", "/dev/null"));
    CHECK_OK(aclrtSetDevice(0));
    CHECK_OK(aclrtCreateStream(&first) | aclrtCreateStream(&second) | aclrtCreateEvent(&event));
    CHECK_OK(aclrtSubscribeReport((uint64_t)pthread_self(), second));
    for (int deferred = 0; deferred < 2; deferred++) {
        CHECK_OK(aclshimSetSetting("schedule", deferred ? "deferred" : "eager"));
        sweep(false);
        sweep(true);
    }
    CHECK_OK(aclshimSetSetting("trace", NULL));
    test_long_history();
    CHECK_OK(aclrtDestroyStream(first) | aclrtDestroyStream(second) | aclrtDestroyEvent(event));
    return 0;
}
