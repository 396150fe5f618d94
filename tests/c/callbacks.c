/* A callback sees the work before it, and the work after it sees a blocking callback's. */
#include <pthread.h>

#include "runtime/call.h"
#include "support.h"

enum { ROUNDS = 200 };

static void *memory;
static int rounds_seen;

static void check_and_spoil(void *round)
{
    unsigned char value = 0;
    download(&value, memory, 1);
    CHECK(value == (intptr_t)round && rounds_seen++ == value);
    CHECK_OK(aclrtMemset(memory, 1, 255, 1));
}

static void *serve(void *unused)
{
    CHECK_OK(aclrtSetDevice(0));
    for (int i = 0; i < ROUNDS; i++)
        CHECK_OK(aclrtProcessReport(-1));
    return unused;
}

static void run_rounds(aclrtStream stream, bool subscribed)
{
    rounds_seen = 0;
    for (intptr_t round = 0; round < ROUNDS; round++) {
        CHECK_OK(aclrtMemsetAsync(memory, 1, (int32_t)round, 1, stream));
        if (subscribed)
            CHECK_OK(
                aclrtLaunchCallback(check_and_spoil, (void *)round, ACL_CALLBACK_BLOCK, stream));
        else
            CHECK_OK(aclrtLaunchHostFunc(stream, check_and_spoil, (void *)round));
    }
    CHECK_OK(aclrtSynchronizeStream(stream));
    CHECK(rounds_seen == ROUNDS);
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

static void test_on_own_thread(aclrtStream stream)
{
    const uint64_t self = (uint64_t)pthread_self();
    int calls = 0;
    CHECK_FAILS(aclrtLaunchCallback(count_call, &calls, 0, stream), 107015, "stream-unsubscribed");
    CHECK_FAILS(aclrtProcessReport(1), 107012, "thread-unsubscribed");
    CHECK_OK(aclrtSubscribeReport(self, stream));
    CHECK_FAILS(aclrtSubscribeReport(self, stream), 107011, "subscribe-repeated");
    CHECK_FAILS(aclrtProcessReport(1), 507012, "callback-timeout");

    CHECK_OK(aclrtLaunchCallback(count_call, &calls, ACL_CALLBACK_NO_BLOCK, stream));
    CHECK(aclrtSynchronizeStream(stream) == 0 && calls == 0);
    CHECK_OK(aclrtLaunchCallback(count_call, &calls, ACL_CALLBACK_BLOCK, stream));
    CHECK_FAILS(aclrtSynchronizeStreamWithTimeout(stream, 1), 507046, "stream-timeout");
    CHECK(aclrtProcessReport(0) == 0 && aclrtProcessReport(0) == 0 && calls == 2);
    CHECK_OK(aclrtSynchronizeStream(stream));
    CHECK_OK(aclrtUnSubscribeReport(self, stream));
}

int main(void)
{
    CHECK_OK(aclrtSetDevice(0));
    const int64_t live = shim_heap_live_count();
    memory = upload("", 1);
    for (int deferred = 0; deferred < 2; deferred++) {
        CHECK_OK(aclshimSetSetting("schedule", deferred ? "deferred" : "eager"));
        aclrtStream stream = NULL;
        CHECK_OK(aclrtCreateStream(&stream));
        test_on_own_thread(stream);
        run_rounds(stream, false);
        pthread_t server;
        CHECK_OK(pthread_create(&server, NULL, serve, NULL));
        CHECK_OK(aclrtSubscribeReport((uint64_t)server, stream));
        run_rounds(stream, true);
        CHECK_OK(pthread_join(server, NULL));
        CHECK_OK(aclrtDestroyStream(stream));
    }
    CHECK_OK(aclrtFree(memory));
    CHECK(shim_heap_live_count() == live);
    return 0;
}
