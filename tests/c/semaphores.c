/* Streams and graphs that write a word of device memory, and wait for one. */
#include "aclnnop/aclnn_neg.h"
#include "runtime/call.h"
#include "support.h"

enum { EQ = ACL_STREAM_WAIT_VALUE_EQ };

static aclrtStream first, second;
static uint64_t *word;
static float *number;

static void negate(aclrtStream stream)
{
    aclTensor *x = vector_over(number, 1, ACL_FLOAT);
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclnnInplaceNegGetWorkspaceSize(x, &(uint64_t){0}, &executor));
    CHECK_OK(aclnnInplaceNeg(NULL, 0, executor, stream) | aclDestroyTensor(x));
}

static bool is_blocked(aclrtStream stream)
{
    aclrtStreamStatus status = ACL_STREAM_STATUS_RESERVED;
    CHECK_OK(aclrtStreamQuery(stream, &status));
    return status == ACL_STREAM_STATUS_NOT_READY;
}

static void set_word(uint64_t value)
{
    CHECK_OK(aclrtMemcpy(word, 8, &value, 8, ACL_MEMCPY_HOST_TO_DEVICE));
}

static void test_conditions(void)
{
    static const struct {
        uint32_t flag;
        uint64_t value, unmet, met;
    } CASES[] = {{ACL_STREAM_WAIT_VALUE_GEQ, 5, 4, 6},
                 {EQ, 5, 6, 5},
                 {ACL_STREAM_WAIT_VALUE_AND, 6, 9, 3},
                 {ACL_STREAM_WAIT_VALUE_NOR, ~UINT64_C(3), 3, 1}};
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        set_word(CASES[i].unmet);
        CHECK_OK(aclrtValueWait(word, CASES[i].value, CASES[i].flag, first));
        CHECK(is_blocked(first));
        set_word(CASES[i].met);
        CHECK(!is_blocked(first));
    }
}

static void test_a_queued_copy_ends_the_wait(void)
{
    void *seven = upload(&(uint64_t){7}, 8);
    set_word(0);
    CHECK_OK(aclrtValueWait(word, 7, EQ, first));
    CHECK_OK(aclrtMemcpyAsync(word, 8, seven, 8, ACL_MEMCPY_DEVICE_TO_DEVICE, second));
    CHECK_OK(aclrtSynchronizeStream(first) | aclrtSynchronizeStream(second) | aclrtFree(seven));
}

/* As torch_npu's external event: each launch uses up one write. */
static void test_a_gate_in_a_graph(void)
{
    aclmdlRI graph = NULL;
    set_word(0);
    CHECK_OK(aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    CHECK_OK(aclrtValueWait(word, 1, EQ, first));
    CHECK_OK(aclrtValueWrite(word, 0, 0, first));
    negate(first);
    CHECK_OK(aclmdlRICaptureEnd(first, &graph));
    CHECK_OK(aclmdlRIExecuteAsync(graph, first) | aclmdlRIExecuteAsync(graph, first));
    CHECK_OK(aclrtValueWrite(word, 1, 0, second));
    CHECK(is_blocked(first) && *number == -1);
    CHECK_OK(aclrtValueWrite(word, 1, 0, second));
    CHECK_OK(aclrtSynchronizeDevice() | aclmdlRIDestroy(graph));
    uint64_t value = 1;
    download(&value, word, sizeof value);
    CHECK(*number == 1 && value == 0);
}

static void test_a_wait_orders_two_streams(void)
{
    set_word(0);
    CHECK_OK(aclrtValueWait(word, 1, EQ, first));
    negate(first);
    negate(second);
    CHECK_OK(aclrtValueWrite(word, 1, 0, second));
    CHECK_OK(aclrtSynchronizeDevice());
    CHECK(*number == 1);
}

static void test_refusals_and_a_freed_word(void)
{
    void *brief = upload(&(uint64_t){0}, 8);
    CHECK_FAILS(aclrtValueWait(word, 1, 4, first), 100000, "runtime-argument");
    CHECK_FAILS(aclrtValueWait(NULL, 1, EQ, first), 100000, "runtime-argument");
    CHECK_FAILS(aclrtValueWrite(&(uint64_t){0}, 1, 0, first), 100000, "runtime-argument");
    shim_heap_fail_at(1, false);
    CHECK_FAILS(aclrtValueWrite(word, 1, 0, first), 207001, "host-memory");
    CHECK_OK(aclrtValueWait(brief, 1, EQ, first));
    CHECK_FAILS(aclrtSynchronizeStreamWithTimeout(first, 1), 507046, "stream-timeout");
    CHECK_OK(aclrtFree(brief));
    CHECK_FAILS(aclrtSynchronizeStream(first), 507035, "use-after-free");
    aclshimClearFindings();
    CHECK_OK(aclrtSetDevice(0) | aclrtResetDevice(0));
}

int main(void)
{
    CHECK_OK(aclrtSetDevice(0));
    const int64_t live = shim_heap_live_count();
    CHECK_OK(aclrtCreateStream(&first) | aclrtCreateStream(&second));
    word = upload(&(uint64_t){0}, 8);
    number = upload_in_sight(&(float){1}, 4);
    for (int deferred = 0; deferred < 2; deferred++) {
        CHECK_OK(aclshimSetSetting("schedule", deferred ? "deferred" : "eager"));
        test_conditions();
        test_a_queued_copy_ends_the_wait();
        test_a_gate_in_a_graph();
        test_a_wait_orders_two_streams();
        CHECK(aclshimGetFindingCount() == 0);
        test_refusals_and_a_freed_word();
    }
    CHECK_OK(aclrtValueWait(word, 9, EQ, first) | aclrtDestroyStreamForce(first));
    CHECK_OK(aclrtDestroyStream(second) | aclrtFree(word) | aclrtFree(number));
    CHECK(shim_heap_live_count() == live);
    return 0;
}
