/* What a framework asks about a device and its streams, and the limits that it sets on them. */
#include "aclnn_shim/compat.h"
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

int main(void)
{
    CHECK_OK(aclrtSetDevice(0));
    const int64_t live = shim_heap_live_count();
    CHECK_OK(aclrtCreateStream(&stream));
    test_limits();
    test_stream_attributes();
    CHECK_OK(aclrtDestroyStream(stream));
    CHECK(shim_heap_live_count() == live);
    return 0;
}
