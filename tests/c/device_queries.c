/* What a framework asks about a device and its streams, and the limits that it sets on them. */
#include <pthread.h>
#include <stdatomic.h>

#include "aclnn_shim/compat.h"
#include "aclnnop/aclnn_neg.h"
#include "runtime/call.h"
#include "support.h"

#define CUBE ACL_RT_DEV_RES_CUBE_CORE
#define VECTOR ACL_RT_DEV_RES_VECTOR_CORE
#define CHECK_REFUSED(call) CHECK_FAILS(call, 100000, "runtime-argument")

static aclrtStream stream;

static bool limits_are(aclrtDevResLimitType type, uint32_t device, uint32_t own, uint32_t thread)
{
    uint32_t found[3] = {0};
    CHECK_OK(aclrtGetDeviceResLimit(0, type, &found[0]));
    CHECK_OK(aclrtGetStreamResLimit(stream, type, &found[1]));
    CHECK_OK(aclrtGetResInCurrentThread(type, &found[2]));
    return found[0] == device && found[1] == own && found[2] == thread;
}

static void test_limits(void)
{
    CHECK_OK(aclshimSetSetting("threads", "3"));
    CHECK(limits_are(CUBE, 3, 3, 3));
    CHECK_OK(aclrtSetDeviceResLimit(0, CUBE, 12));
    CHECK(limits_are(CUBE, 12, 12, 12) && limits_are(VECTOR, 3, 3, 3));
    CHECK_OK(aclrtSetStreamResLimit(stream, CUBE, 13));
    CHECK(limits_are(CUBE, 12, 13, 12));
    CHECK_OK(aclrtUseStreamResInCurrentThread(stream));
    CHECK(limits_are(CUBE, 12, 13, 13));
    CHECK_OK(aclrtUnuseStreamResInCurrentThread(stream));
    CHECK(limits_are(CUBE, 12, 13, 12));

    aclrtStream brief = NULL;
    CHECK_OK(aclrtCreateStream(&brief));
    CHECK_OK(aclrtSetStreamResLimit(brief, CUBE, 1) | aclrtUseStreamResInCurrentThread(brief));
    CHECK_OK(aclrtDestroyStream(brief));
    CHECK_OK(aclrtResetStreamResLimit(stream));
    CHECK(limits_are(CUBE, 12, 12, 12));
    CHECK_OK(aclrtResetDeviceResLimit(0));
    CHECK(limits_are(CUBE, 3, 3, 3));

    CHECK_REFUSED(aclrtSetStreamResLimit(stream, 2, 1));
    CHECK_REFUSED(aclrtGetDeviceResLimit(0, -1, &(uint32_t){0}));
    CHECK_REFUSED(aclrtGetResInCurrentThread(CUBE, NULL));
    CHECK_FAILS(aclrtSetDeviceResLimit(99, CUBE, 1), 107001, "device-id");
    CHECK_FAILS(aclrtResetDeviceResLimit(-1), 107001, "device-id");
    CHECK_FAILS(aclrtUseStreamResInCurrentThread(brief), 107003, "stream-context");
}

static void test_stream_attributes(void)
{
    aclrtStreamAttrValue value = {.failureMode = ACL_STOP_ON_FAILURE};
    for (int attribute = 1; attribute <= 4; attribute++)
        CHECK_OK(aclrtSetStreamAttribute(stream, attribute, &value));
    value.failureMode = 2;
    CHECK_OK(aclrtSetStreamAttribute(stream, ACL_STREAM_ATTR_USER_CUSTOM_TAG, &value));
    CHECK_REFUSED(aclrtSetStreamAttribute(stream, ACL_STREAM_ATTR_FAILURE_MODE, &value));
    CHECK_REFUSED(aclrtSetStreamAttribute(stream, ACL_STREAM_ATTR_CACHE_OP_INFO, &value));
    CHECK_REFUSED(aclrtSetStreamAttribute(stream, 5, &value));
    CHECK_REFUSED(aclrtSetStreamAttribute(stream, ACL_STREAM_ATTR_FAILURE_MODE, NULL));
}

static void test_device_info(void)
{
    int64_t value = 0;
    CHECK(aclrtGetDeviceInfo(0, ACL_DEV_ATTR_CUBE_CORE_NUM, &value) == 0 && value == 3);
    CHECK(aclrtGetDeviceInfo(0, ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE, &value) == 0);
    CHECK(value == 16 << 20);
    CHECK_FAILS(aclrtGetDeviceInfo(0, ACL_DEV_ATTR_WARP_SIZE, &value), 200006,
                "function-unsupported");
    CHECK_FAILS(aclrtGetDeviceInfo(2, ACL_DEV_ATTR_CUBE_CORE_NUM, &value), 107001, "device-id");
    CHECK_REFUSED(aclrtGetDeviceInfo(0, ACL_DEV_ATTR_CUBE_CORE_NUM, NULL));

    aclrtUuid uuids[2];
    CHECK_OK(aclrtDeviceGetUuid(0, &uuids[0]) | aclrtDeviceGetUuid(1, &uuids[1]));
    CHECK(strcmp(uuids[0].bytes, "aclnn-py") == 0 && memcmp(uuids, uuids + 1, sizeof *uuids) != 0);
    CHECK_REFUSED(aclrtDeviceGetUuid(0, NULL));
}

static atomic_bool was_seen;

static void *compute_until_seen(void *memory)
{
    CHECK_OK(aclrtSetDevice(0));
    aclTensor *x = vector_over(memory, 1 << 20, ACL_FLOAT);
    while (!was_seen) {
        aclOpExecutor *executor = NULL;
        CHECK_OK(aclnnInplaceNegGetWorkspaceSize(x, &(uint64_t){0}, &executor));
        CHECK_OK(aclnnInplaceNeg(NULL, 0, executor, stream));
        CHECK_OK(aclrtSynchronizeStream(stream));
    }
    CHECK_OK(aclDestroyTensor(x));
    return NULL;
}

static void test_utilization(void)
{
    void *memory = NULL;
    aclrtUtilizationInfo info = {0};
    CHECK_OK(aclrtMalloc(&memory, 4 << 20, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK_OK(aclrtGetDeviceUtilizationRate(0, &info));
    CHECK(info.vectorUtilization == 0 && info.aicpuUtilization == -1 &&
          info.memoryUtilization == 25);
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, compute_until_seen, memory));
    while (info.vectorUtilization != 100)
        CHECK_OK(aclrtGetDeviceUtilizationRate(0, &info));
    CHECK(aclrtGetDeviceUtilizationRate(1, &info) == 0 && info.vectorUtilization == 0);
    was_seen = true;
    CHECK_OK(pthread_join(thread, NULL));
    CHECK_REFUSED(aclrtGetDeviceUtilizationRate(0, NULL));

    CHECK_OK(aclrtCmoAsync(memory, 64, ACL_RT_CMO_TYPE_PREFETCH, stream));
    CHECK_REFUSED(aclrtCmoAsync(memory, 0, ACL_RT_CMO_TYPE_PREFETCH, stream));
    CHECK_REFUSED(aclrtCmoAsync(memory, 64, 4, stream));
    CHECK_OK(aclrtFree(memory));
}

static uint64_t microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void test_times(void)
{
    aclrtEvent event = NULL;
    uint64_t time = 0;
    CHECK_OK(aclrtCreateEvent(&event));
    CHECK_FAILS(aclrtEventGetTimestamp(event, &time), 107006, "event-untimed");
    const uint64_t before = microseconds();
    CHECK_OK(aclrtRecordEvent(event, stream));
    CHECK_OK(aclrtEventGetTimestamp(event, &time));
    CHECK(before <= time && time <= microseconds());
    CHECK_REFUSED(aclrtEventGetTimestamp(event, NULL));
    CHECK_OK(aclrtDestroyEvent(event));

    CHECK(aclrtSetOpExecuteTimeOutV2(1000, &time) == 0 && time == UINT64_MAX);
    CHECK_REFUSED(aclrtSetOpExecuteTimeOutV2(1000, NULL));
}

int main(void)
{
    CHECK_OK(aclshimSetSetting("memory", "16M") | aclshimSetSetting("devices", "2"));
    CHECK_OK(aclrtSetDevice(0));
    const int64_t live = shim_heap_live_count();
    CHECK_OK(aclrtCreateStream(&stream));
    test_limits();
    test_stream_attributes();
    test_device_info();
    test_utilization();
    test_times();
    CHECK_OK(aclrtDestroyStream(stream));
    CHECK(shim_heap_live_count() == live);
    return 0;
}
