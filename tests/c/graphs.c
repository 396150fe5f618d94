/* Capture records without running, and a graph outlives the descriptors that made it. */
#include <pthread.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_masked_select.h"
#include "runtime/call.h"
#include "support.h"

static aclrtStream first, second;
static aclrtEvent event;

static void add(void *memory, int64_t amount, aclrtStream stream)
{
    aclTensor *x = vector_over(memory, 1, ACL_INT32);
    aclScalar *other = aclCreateScalar(&amount, ACL_INT64);
    aclScalar *one = aclCreateScalar(&(int64_t){1}, ACL_INT64);
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclnnInplaceAddsGetWorkspaceSize(x, other, one, &(uint64_t){0}, &executor));
    CHECK_OK(aclnnInplaceAdds(NULL, 0, executor, stream));
    CHECK_OK(aclDestroyTensor(x) | aclDestroyScalar(other) | aclDestroyScalar(one));
}

static int32_t value_of(const void *memory)
{
    int32_t value = 0;
    CHECK_OK(aclrtSynchronizeDevice());
    download(&value, memory, sizeof value);
    return value;
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

static void hand_over(aclrtStream from, aclrtStream to)
{
    CHECK_OK(aclrtRecordEvent(event, from));
    CHECK_OK(aclrtStreamWaitEvent(to, event));
}

static void test_replay(void)
{
    void *total = upload(&(int32_t){0}, 4);
    void *copied = upload(&(int32_t){0}, 4);
    int32_t pageable = 7;
    int calls = 0;
    aclmdlRI graph = NULL;
    CHECK_OK(aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    add(total, 1, first);
    hand_over(first, second);
    add(total, 10, second);
    CHECK_OK(aclrtMemcpyAsync(copied, 4, &pageable, 4, ACL_MEMCPY_HOST_TO_DEVICE, second));
    pageable = 8;
    hand_over(second, first);
    CHECK_OK(aclrtLaunchHostFunc(first, count_call, &calls));
    CHECK_OK(aclmdlRICaptureEnd(first, &graph));
    CHECK(value_of(total) == 0 && value_of(copied) == 0 && calls == 0);

    for (int i = 0; i < 3; i++)
        CHECK_OK(aclmdlRIExecuteAsync(graph, second));
    CHECK_OK(aclmdlRIDestroy(graph));
    CHECK(value_of(total) == 33 && value_of(copied) == 7 && calls == 3);
    CHECK_FAILS(aclmdlRIExecuteAsync(graph, first), 100000, "runtime-argument");
    CHECK_OK(aclrtFree(total) | aclrtFree(copied));
}

static void test_replay_on_freed_memory(void)
{
    void *memory = upload(&(int32_t){0}, 4);
    aclmdlRI graph = NULL;
    CHECK_OK(aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    add(memory, 1, first);
    CHECK_OK(aclmdlRICaptureEnd(first, &graph));
    CHECK_OK(aclrtFree(memory));
    CHECK_OK(aclmdlRIExecuteAsync(graph, first));
    CHECK_FAILS(aclrtSynchronizeStream(first), 507035, "use-after-free");
    CHECK_OK(aclrtSetDevice(0) | aclrtResetDevice(0) | aclmdlRIDestroy(graph));
}

static bool is_capturing(aclrtStream stream, aclmdlRI expected)
{
    aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED;
    aclmdlRI graph = &status;
    CHECK_OK(aclmdlRICaptureGetInfo(stream, &status, &graph));
    CHECK(graph == (status == ACL_MODEL_RI_CAPTURE_STATUS_NONE ? NULL : expected));
    return status == ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE;
}

static void test_info_and_blocking_launch(void)
{
    void *total = upload(&(int32_t){0}, 4);
    aclmdlRI early = NULL;
    aclmdlRI graph = NULL;
    CHECK_OK(aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    CHECK_OK(aclmdlRICaptureGetInfo(first, &(aclmdlRICaptureStatus){0}, &early));
    CHECK_OK(aclmdlRICaptureGetInfo(first, &(aclmdlRICaptureStatus){0}, NULL));
    CHECK_FAILS(aclmdlRICaptureGetInfo(first, NULL, &graph), 100000, "runtime-argument");
    CHECK(is_capturing(first, early) && !is_capturing(second, early) && !is_capturing(NULL, early));
    CHECK_FAILS(aclmdlRIExecuteAsync(early, second), 107027, "stream-captured");
    CHECK_FAILS(aclmdlRIDestroy(early), 107027, "stream-captured");
    hand_over(first, second);
    CHECK(is_capturing(second, early));
    add(total, 2, first);
    CHECK_OK(aclmdlRICaptureEnd(first, &graph));
    CHECK(graph == early && !is_capturing(first, early) && !is_capturing(second, early));

    CHECK_FAILS(aclmdlRIExecute(graph, -2), 100000, "runtime-argument");
    for (int nth = 1; nth <= 2; nth++) {
        shim_heap_fail_at(nth, false);
        CHECK_FAILS(aclmdlRIExecute(graph, -1), 207001, "host-memory");
    }
    CHECK_OK(aclmdlRIExecute(graph, -1));
    CHECK(*(int32_t *)total == 2);
    CHECK_OK(aclmdlRIDestroy(graph) | aclrtFree(total));
}

static void test_names(void)
{
    aclmdlRI graph = NULL;
    char name[7] = "x";
    CHECK_OK(aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    CHECK_OK(aclmdlRICaptureEnd(first, &graph));
    CHECK(aclmdlRIGetName(graph, 1, name) == 0 && *name == '\0');
    CHECK_OK(aclmdlRISetName(graph, "prefill"));
    CHECK_FAILS(aclmdlRIGetName(graph, sizeof name, name), 100000, "runtime-argument");
    CHECK_OK(aclmdlRISetName(graph, "decode"));
    CHECK_FAILS(aclmdlRISetName(graph, NULL), 100000, "runtime-argument");
    shim_heap_fail_at(1, false);
    CHECK_FAILS(aclmdlRISetName(graph, "lost"), 207001, "host-memory");
    CHECK(aclmdlRIGetName(graph, sizeof name, name) == 0 && strcmp(name, "decode") == 0);
    CHECK_OK(aclmdlRIDestroy(graph));
}

static int copy_status(void *memory)
{
    return aclrtMemcpy(memory, 72, (char[72]){0}, 72, ACL_MEMCPY_HOST_TO_DEVICE);
}

static void *copy_elsewhere(void *memory)
{
    CHECK_OK(aclrtSetDevice(0));
    return (void *)(intptr_t)copy_status(memory);
}

static void test_blocking_copy(aclmdlRICaptureMode mode, int here, int elsewhere)
{
    void *memory = upload((char[72]){0}, 72);
    aclmdlRI graph = NULL;
    pthread_t thread;
    void *status = NULL;
    CHECK_OK(aclmdlRICaptureBegin(first, mode));
    CHECK(copy_status(memory) == here);
    CHECK_OK(pthread_create(&thread, NULL, copy_elsewhere, memory));
    CHECK(pthread_join(thread, &status) == 0 && (intptr_t)status == elsewhere);
    mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
    CHECK_OK(aclmdlRICaptureThreadExchangeMode(&mode));
    CHECK(copy_status(memory) == 0 && mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
    CHECK_OK(aclmdlRICaptureThreadExchangeMode(&mode));
    CHECK_OK(aclmdlRICaptureEnd(first, &graph));
    CHECK_OK(aclmdlRIExecuteAsync(graph, first));
    CHECK_OK(aclmdlRIDestroy(graph) | aclrtFree(memory));
}

static void test_refusals(void)
{
    char *memory = upload((char[96]){0}, 96);
    aclTensor *x = vector_over(memory, 4, ACL_FLOAT);
    aclTensor *mask = vector_over(memory + 32, 4, ACL_BOOL);
    aclTensor *out = vector_over(memory + 64, 4, ACL_FLOAT);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    aclmdlRI graph = NULL;
    CHECK_OK(aclnnMaskedSelectGetWorkspaceSize(x, mask, out, &size, &executor));
    CHECK_FAILS(aclmdlRICaptureEnd(first, &graph), 107029, "capture-missing");
    CHECK_OK(aclrtRecordEvent(event, second));

    CHECK_OK(aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    CHECK_FAILS(copy_status(memory), 107030, "capture-blocking-copy");
    CHECK_FAILS(aclrtStreamWaitEvent(first, event), 107024, "capture-dependency");
    CHECK_FAILS(aclmdlRICaptureBegin(first, 0), 107027, "stream-captured");
    CHECK_FAILS(aclrtSynchronizeStream(first), 107027, "stream-captured");
    CHECK_FAILS(aclrtSynchronizeDevice(), 107027, "stream-captured");
    CHECK_FAILS(aclrtDestroyStream(first), 107027, "stream-captured");
    CHECK_FAILS(aclnnMaskedSelect(memory, size, executor, first), 107027, "stream-captured");
    hand_over(first, second);
    CHECK_FAILS(aclrtSynchronizeEvent(event), 107028, "event-captured");
    add(memory, 1, second);
    CHECK_FAILS(aclmdlRICaptureEnd(second, &graph), 107029, "capture-missing");
    CHECK_FAILS(aclmdlRICaptureEnd(first, &graph), 107025, "capture-unjoined");

    CHECK(graph == NULL && value_of(memory) == 0);
    CHECK_OK(aclDestroyTensor(x) | aclDestroyTensor(mask) | aclDestroyTensor(out));
    CHECK_OK(aclDestroyAclOpExecutor(executor) | aclrtFree(memory));
}

int main(void)
{
    CHECK_OK(aclrtSetDevice(0));
    const int64_t live = shim_heap_live_count();
    CHECK_OK(aclrtCreateStream(&first) | aclrtCreateStream(&second) | aclrtCreateEvent(&event));
    for (int deferred = 0; deferred < 2; deferred++) {
        CHECK_OK(aclshimSetSetting("schedule", deferred ? "deferred" : "eager"));
        test_replay();
        test_replay_on_freed_memory();
        test_info_and_blocking_launch();
        test_names();
        test_blocking_copy(ACL_MODEL_RI_CAPTURE_MODE_GLOBAL, 107030, 107030);
        test_blocking_copy(ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL, 107030, 0);
        test_blocking_copy(ACL_MODEL_RI_CAPTURE_MODE_RELAXED, 0, 0);
        test_refusals();
    }
    CHECK_OK(aclrtDestroyStream(first) | aclrtDestroyStream(second) | aclrtDestroyEvent(event));
    CHECK(shim_heap_live_count() == live);
    return 0;
}
