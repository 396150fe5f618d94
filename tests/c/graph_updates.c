/* What changes between the launches of a graph: its task groups, its external events, its memory.
 */
#include "aclnnop/aclnn_add.h"
#include "runtime/call.h"
#include "support.h"

#define CHECK_MISPLACED(call) CHECK_FAILS(call, 107033, "task-group")

enum { LENGTH = 1 << 16 }; /* enough for neighbours to be fused */

static aclrtStream first, second;
static aclrtEvent gate, done;
static int32_t *total;
static int failures;

static bool ran_out(int status)
{
    if (status == 0)
        return false;
    CHECK_FAILS(status, 207001, "host-memory");
    failures++;
    return true;
}

#define RETRY(call)                                                                                \
    while (ran_out(call)) {                                                                        \
    }
#define CREATE(handle, call) RETRY(((handle) = (call)) ? 0 : 207001)

static void add_to(void *memory, int64_t amount, aclrtStream stream)
{
    aclTensor *x = NULL;
    aclScalar *other = NULL;
    aclScalar *one = NULL;
    aclOpExecutor *executor = NULL;
    CREATE(x, vector_over(memory, LENGTH, ACL_INT32));
    CREATE(other, aclCreateScalar(&amount, ACL_INT64));
    CREATE(one, aclCreateScalar(&(int64_t){1}, ACL_INT64));
    RETRY(aclnnInplaceAddsGetWorkspaceSize(x, other, one, &(uint64_t){0}, &executor));
    RETRY(aclnnInplaceAdds(NULL, 0, executor, stream));
    CHECK_OK(aclDestroyTensor(x) | aclDestroyScalar(other) | aclDestroyScalar(one));
}

/* What was added since the last look. */
static int32_t take(int32_t *memory)
{
    CHECK_OK(aclrtSynchronizeDevice());
    const int32_t value = memory[LENGTH - 1];
    CHECK_OK(aclrtMemset(memory, LENGTH * sizeof *memory, 0, LENGTH * sizeof *memory));
    return value;
}

static int32_t *zeros(void)
{
    static const int32_t values[LENGTH];
    return upload_in_sight(values, sizeof values);
}

/* Adds 1, then 10 and 10 in a group, then 1000. */
static aclmdlRI capture(aclrtTaskGrp *group, bool is_gated)
{
    aclmdlRI graph = NULL;
    RETRY(aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    add_to(total, 1, first);
    if (is_gated) {
        RETRY(aclrtStreamWaitEvent(first, gate));
        RETRY(aclrtResetEvent(gate, first));
    }
    RETRY(aclmdlRICaptureTaskGrpBegin(first));
    add_to(total, 10, first);
    add_to(total, 10, first);
    CHECK_OK(aclmdlRICaptureTaskGrpEnd(first, group));
    add_to(total, 1000, first);
    RETRY(aclrtRecordEvent(done, first));
    CHECK_OK(aclmdlRICaptureEnd(first, &graph));
    return graph;
}

static void update(aclrtTaskGrp group, void *memory, int64_t amount)
{
    RETRY(aclmdlRICaptureTaskUpdateBegin(second, group));
    add_to(memory, amount, second);
    add_to(total, 100, second);
    CHECK_OK(aclmdlRICaptureTaskUpdateEnd(second));
}

static void test_update_between_launches(void)
{
    int32_t *other = zeros();
    aclrtTaskGrp group = NULL;
    aclmdlRI graph = capture(&group, false);
    CHECK_OK(aclmdlRIExecuteAsync(graph, first));
    update(group, other, 20);
    CHECK(take(total) == 1021 && take(other) == 0);
    CHECK_OK(aclmdlRIExecuteAsync(graph, first));
    CHECK(take(total) == 1101 && take(other) == 20);
    update(group, total, 30);
    CHECK_OK(aclrtFree(other));
    CHECK_OK(aclmdlRIExecuteAsync(graph, first));
    CHECK_OK(aclmdlRIDestroy(graph));
    CHECK(take(total) == 1131);
}

static bool is_blocked(aclrtStream stream)
{
    aclrtStreamStatus status = ACL_STREAM_STATUS_RESERVED;
    CHECK_OK(aclrtStreamQuery(stream, &status));
    return status == ACL_STREAM_STATUS_NOT_READY;
}

static void test_update_behind_an_external_event(void)
{
    aclrtTaskGrp group = NULL;
    aclmdlRI graph = capture(&group, true);
    update(group, total, 20);
    RETRY(aclrtRecordEvent(gate, second));
    RETRY(aclmdlRIExecuteAsync(graph, first));
    CHECK(take(total) == 1121);

    /* Each launch uses up one recording, and gets the update that came before that. */
    RETRY(aclmdlRIExecuteAsync(graph, first));
    RETRY(aclmdlRIExecuteAsync(graph, first));
    CHECK(is_blocked(first));
    update(group, total, 30);
    RETRY(aclrtRecordEvent(gate, second));
    update(group, total, 40);
    CHECK(is_blocked(first));
    RETRY(aclrtRecordEvent(gate, second));
    CHECK_OK(aclmdlRIDestroy(graph));
    CHECK(take(total) == 1131 + 1141);
}

static void test_a_graph_releases_another_stream(void)
{
    aclmdlRI graph = capture(&(aclrtTaskGrp){NULL}, false);
    CHECK_OK(aclrtResetEvent(done, second));
    CHECK_OK(aclrtStreamWaitEvent(second, done));
    add_to(total, 5, second);
    CHECK(is_blocked(second));
    CHECK_OK(aclmdlRIExecuteAsync(graph, first));
    CHECK_OK(aclrtSynchronizeStream(second));
    CHECK(total[0] == 1026 && take(total) == 1026);
    CHECK_OK(aclmdlRIDestroy(graph));
}

static void test_destroying_the_event_frees_the_launch(void)
{
    aclmdlRI graph = capture(&(aclrtTaskGrp){NULL}, true);
    CHECK_FAILS(aclmdlRIExecute(graph, 1), 507046, "stream-timeout");
    CHECK_OK(aclrtDestroyEvent(gate));
    CHECK(take(total) == 1021);
    CHECK_OK(aclmdlRIExecute(graph, -1));
    CHECK(take(total) == 1021);
    CHECK_OK(aclmdlRIDestroy(graph));
    CHECK_OK(aclrtCreateEventExWithFlag(&gate, ACL_EVENT_EXTERNAL));
}

static void test_misplaced_groups(void)
{
    aclrtTaskGrp group = NULL;
    aclmdlRI graph = NULL;
    CHECK_FAILS(aclmdlRICaptureTaskGrpBegin(first), 107029, "capture-missing");
    CHECK_OK(aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    CHECK_MISPLACED(aclmdlRICaptureTaskGrpEnd(first, &group));
    CHECK_OK(aclmdlRICaptureTaskGrpBegin(first));
    CHECK_MISPLACED(aclmdlRICaptureTaskGrpBegin(first));
    CHECK_MISPLACED(aclrtStreamWaitEvent(first, gate));
    CHECK_MISPLACED(aclrtRecordEvent(gate, first));
    CHECK_FAILS(aclmdlRICaptureTaskGrpEnd(first, NULL), 100000, "runtime-argument");
    CHECK_OK(aclmdlRICaptureTaskGrpEnd(first, &group));
    CHECK_FAILS(aclmdlRICaptureTaskUpdateBegin(second, group), 107027, "stream-captured");
    CHECK_OK(aclmdlRICaptureTaskGrpBegin(first));
    CHECK_MISPLACED(aclmdlRICaptureEnd(first, &graph));
    CHECK_FAILS(aclmdlRICaptureTaskUpdateBegin(second, group), 100000, "runtime-argument");
}

static void test_refused_updates(void)
{
    aclrtTaskGrp group = NULL;
    aclmdlRI graph = capture(&group, false);
    CHECK_MISPLACED(aclmdlRICaptureTaskUpdateEnd(second));
    CHECK_OK(aclmdlRICaptureTaskUpdateBegin(second, group));
    CHECK_MISPLACED(aclmdlRICaptureTaskUpdateBegin(second, group));
    CHECK_MISPLACED(aclrtDestroyStream(second));
    CHECK_MISPLACED(aclmdlRICaptureBegin(second, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    add_to(total, 7, second);
    CHECK_MISPLACED(aclmdlRICaptureTaskUpdateEnd(second));

    CHECK_OK(aclmdlRICaptureTaskUpdateBegin(second, group));
    CHECK_OK(aclrtMemsetAsync(total, 4, 1, 4, second));
    add_to(total, 7, second);
    CHECK_MISPLACED(aclmdlRICaptureTaskUpdateEnd(second));
    CHECK_OK(aclmdlRIExecute(graph, -1));
    CHECK(take(total) == 1021);

    CHECK_OK(aclmdlRICaptureTaskUpdateBegin(first, group));
    CHECK(aclshimGetFindingCount() == 1); /* it is the stream of the capture */
    aclshimClearFindings();
    add_to(total, 7, first);
    CHECK_OK(aclmdlRIDestroy(graph));
    CHECK_FAILS(aclmdlRICaptureTaskUpdateEnd(first), 100000, "runtime-argument");
    CHECK(take(total) == 0);
}

static void test_memory_that_changed_hands(void)
{
    int32_t *old = zeros();
    aclmdlRI graph = NULL;
    CHECK_OK(aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    add_to(old, 1, first);
    CHECK_OK(aclmdlRICaptureEnd(first, &graph));
    int32_t *memory = old;
    do {
        CHECK_OK(aclrtFree(memory));
        memory = zeros();
    } while (memory != old);
    CHECK_FAILS(aclmdlRIExecute(graph, -1), 507035, "use-after-free");
    CHECK(strstr(aclGetRecentErrMsg(), "allocated again") && memory[0] == 0);
    CHECK(aclshimGetFindingCount() > 0);
    aclshimClearFindings();
    CHECK_OK(aclrtSetDevice(0) | aclrtResetDevice(0) | aclmdlRIDestroy(graph) | aclrtFree(memory));
}

/* The launches of equal calls share a plan, and each keeps its own addresses. */
static void test_shared_plans(void)
{
    enum { LAUNCHES = 100 };
    int32_t *other = zeros();
    aclmdlRI graph = NULL;
    const int64_t live = shim_heap_live_count();
    CHECK_OK(aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < LAUNCHES; i++)
        add_to(i % 4 ? total : other, 1, first);
    CHECK_OK(aclmdlRICaptureEnd(first, &graph));
    CHECK(shim_heap_live_count() - live < LAUNCHES + 10);
    CHECK_OK(aclmdlRIExecute(graph, -1));
    CHECK(take(total) == 75 && take(other) == 25);
    CHECK_OK(aclmdlRIDestroy(graph) | aclrtFree(other));
}

static void test_each_allocation_failing(void)
{
    CHECK_OK(aclshimSetSetting("checks", "off"));
    int64_t nth = 0;
    do {
        failures = 0;
        shim_heap_fail_at(++nth, false);
        test_update_behind_an_external_event();
    } while (failures > 0);
    shim_heap_fail_at(0, false);
    CHECK(nth > 50);
}

int main(void)
{
    CHECK_OK(aclrtSetDevice(0));
    const int64_t live = shim_heap_live_count();
    CHECK_OK(aclrtCreateStream(&first) | aclrtCreateStream(&second));
    CHECK_OK(aclrtCreateEventWithFlag(&gate, ACL_EVENT_EXTERNAL));
    CHECK_OK(aclrtCreateEventWithFlag(&done, ACL_EVENT_EXTERNAL));
    total = zeros();
    for (int deferred = 0; deferred < 2; deferred++) {
        CHECK_OK(aclshimSetSetting("schedule", deferred ? "deferred" : "eager"));
        CHECK_OK(aclshimSetSetting("checks", "warn"));
        test_update_between_launches();
        test_update_behind_an_external_event();
        test_a_graph_releases_another_stream();
        test_destroying_the_event_frees_the_launch();
        test_misplaced_groups();
        test_shared_plans();
        CHECK(aclshimGetFindingCount() == 0);
        test_refused_updates();
        test_memory_that_changed_hands();
        test_each_allocation_failing();
    }
    CHECK_OK(aclrtFree(total) | aclrtDestroyEvent(gate) | aclrtDestroyEvent(done));
    CHECK_OK(aclrtDestroyStream(first) | aclrtDestroyStream(second));
    CHECK(shim_heap_live_count() == live);
    return 0;
}
