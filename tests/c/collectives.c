/* Collectives among the other tasks of a stream, their refusals, and ranks that are threads. */
#include <pthread.h>

#include "aclnnop/aclnn_neg.h"
#include "hccl/hccl.h"
#include "runtime/call.h"
#include "support.h"

#define INT32 HCCL_DATA_TYPE_INT32
#define SUM HCCL_REDUCE_SUM

enum { RANKS = 3, LONG = 700001 };

static struct {
    HcclComm comm;
    aclrtStream stream;
    aclrtStream other;
    int32_t *data;
} ranks[RANKS];

#define EACH_RANK for (int r = 0; r < RANKS && aclrtSetDevice(r) == 0; r++)

static void open_rank(int r)
{
    CHECK_OK(aclrtCreateStream(&ranks[r].stream));
    CHECK_OK(aclrtCreateStream(&ranks[r].other));
    int32_t *values = malloc(LONG * sizeof *values);
    for (int i = 0; i < LONG; i++)
        values[i] = r + i + 1;
    ranks[r].data = upload(values, LONG * sizeof *values);
    free(values);
}

static void open_ranks(void)
{
    HcclComm comms[RANKS];
    CHECK_OK(HcclCommInitAll(RANKS, (int32_t[]){0, 1, 2}, comms));
    EACH_RANK
    {
        ranks[r].comm = comms[r];
        open_rank(r);
    }
}

static void close_rank(int r)
{
    CHECK_OK(HcclCommDestroy(ranks[r].comm));
    CHECK_OK(aclrtFree(ranks[r].data));
    CHECK_OK(aclrtDestroyStream(ranks[r].stream));
    CHECK_OK(aclrtDestroyStream(ranks[r].other));
    CHECK_OK(aclrtResetDeviceForce(r));
}

static void sum(int r, int at, uint64_t count, aclrtStream stream)
{
    CHECK_OK(HcclAllReduce(ranks[r].data + at, ranks[r].data + at, count, INT32, SUM, ranks[r].comm,
                           stream));
}

static int32_t value_at(int r, int at)
{
    int32_t value = 0;
    CHECK_OK(aclrtSynchronizeDevice());
    download(&value, ranks[r].data + at, sizeof value);
    return value;
}

static void negate(int r)
{
    aclTensor *tensor = vector_over(ranks[r].data, 1, ACL_INT32);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclnnNegGetWorkspaceSize(tensor, tensor, &size, &executor));
    CHECK_OK(aclnnNeg(NULL, size, executor, ranks[r].stream));
    CHECK_OK(aclDestroyTensor(tensor));
}

static bool had_only(const char *rule)
{
    bool is_alone = aclshimGetFindingCount() > 0;
    for (size_t i = 0; aclshimGetFinding(i); i++)
        is_alone &= strcmp(aclshimGetFinding(i)->rule, rule) == 0;
    return aclshimClearFindings() == 0 && is_alone;
}

static void test_a_graph_replays_a_collective(void)
{
    aclmdlRI graphs[RANKS];
    EACH_RANK
    {
        CHECK_OK(aclmdlRICaptureBegin(ranks[r].stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
        sum(r, 0, 1, ranks[r].stream);
        negate(r);
        CHECK_OK(aclmdlRICaptureEnd(ranks[r].stream, &graphs[r]));
        for (int round = 0; round < 3; round++)
            CHECK_OK(aclmdlRIExecuteAsync(graphs[r], ranks[r].stream));
    }
    EACH_RANK
    {
        CHECK(value_at(r, 0) == -54);
        CHECK_OK(aclmdlRIDestroy(graphs[r]));
    }
}

/* On rank 0 the first is held up, and the second is free to start. */
static void test_calls_pair_in_their_order_on_any_stream(void)
{
    aclrtEvent gate = NULL;
    CHECK_OK(aclrtSetDevice(0));
    CHECK_OK(aclrtCreateEventWithFlag(&gate, ACL_EVENT_SYNC));
    CHECK_OK(aclrtStreamWaitEvent(ranks[0].stream, gate));
    EACH_RANK
    {
        sum(r, 0, 1, ranks[r].stream);
        sum(r, 100, 1, ranks[r].other);
    }
    CHECK_OK(aclrtSetDevice(0));
    CHECK_OK(aclrtRecordEvent(gate, NULL));
    EACH_RANK CHECK(value_at(r, 0) == 6 && value_at(r, 100) == 306);
    CHECK_OK(aclrtDestroyEvent(gate));
}

static void test_a_batch_keeps_its_order_and_may_send_to_itself(void)
{
    EACH_RANK
    {
        int32_t *data = ranks[r].data;
        const uint32_t next = (r + 1) % RANKS;
        const uint32_t previous = (r + RANKS - 1) % RANKS;
        HcclSendRecvItem items[] = {
            {HCCL_RECV, data + 10, 1, INT32, previous}, {HCCL_RECV, data + 11, 2, INT32, previous},
            {HCCL_RECV, data + 13, 1, INT32, r},        {HCCL_SEND, data, 1, INT32, next},
            {HCCL_SEND, data + 4, 2, INT32, next},      {HCCL_SEND, data + 7, 1, INT32, r}};
        CHECK_OK(HcclBatchSendRecv(items, 6, ranks[r].comm, ranks[r].stream));
    }
    EACH_RANK
    {
        const int previous = (r + RANKS - 1) % RANKS;
        CHECK(value_at(r, 10) == previous + 1 && value_at(r, 12) == previous + 6);
        CHECK(value_at(r, 13) == r + 8);
    }
}

static void test_the_checks_see_what_it_reads_and_writes(void)
{
    EACH_RANK sum(r, 0, 4, ranks[r].other);
    CHECK_OK(aclrtSetDevice(0));
    negate(0);
    CHECK(had_only("stream-race"));
    EACH_RANK CHECK_OK(aclrtSynchronizeDevice());

    CHECK_OK(aclshimSetSetting("checks", "strict"));
    void *blank = NULL;
    CHECK_OK(aclrtMalloc(&blank, 64, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK_FAILS(HcclAllReduce(blank, blank, 4, INT32, SUM, ranks[2].comm, NULL), HCCL_E_PARA,
                "read-unwritten");
    CHECK(had_only("read-unwritten"));
    CHECK_OK(aclrtFree(blank));
    CHECK_OK(aclshimSetSetting("checks", NULL));
}

static void test_a_rank_that_cannot_run_its_call_faults_all(void)
{
    EACH_RANK sum(r, 0, r == 1 ? 2 * LONG : 4, ranks[r].stream);
    CHECK_OK(aclshimClearFindings());
    CHECK_FAILS(aclrtSynchronizeDevice(), 507035, "collective-mismatch");
    CHECK(strstr(aclGetRecentErrMsg(), "Rank 1 did not run HcclAllReduce"));
    HcclResult error = HCCL_SUCCESS;
    CHECK(HcclGetCommAsyncError(ranks[2].comm, &error) == 0 && error == HCCL_E_REMOTE);
    EACH_RANK CHECK(aclrtSynchronizeDevice() == 507035);
    CHECK_OK(aclshimClearFindings());
}

static void test_refusals(void)
{
    CHECK_OK(aclrtSetDevice(0));
    HcclComm comm = ranks[0].comm;
    int32_t *data = ranks[0].data;
    const uint64_t ones[] = {1, 1, 1};
    HcclComm made[2];
#define REFUSED(call) CHECK_FAILS(call, HCCL_E_PARA, "hccl-argument")
    REFUSED(HcclAllReduce(data, data, 1, 13, SUM, comm, NULL));
    REFUSED(HcclAllReduce(data, data, 1, INT32, HCCL_REDUCE_RESERVED, comm, NULL));
    REFUSED(HcclAllGather(data, data, UINT64_MAX, INT32, comm, NULL));
    REFUSED(HcclBroadcast(data, 1, INT32, RANKS, comm, NULL));
    REFUSED(HcclSend(data, 1, INT32, RANKS, comm, NULL));
    REFUSED(HcclAlltoAll(data, 1, INT32, data, 2, INT32, comm, NULL));
    REFUSED(HcclAllGatherV(data, 2, data, ones, ones, INT32, comm, NULL));
    REFUSED(HcclBarrier(comm, ranks[1].stream));
    REFUSED(HcclBarrier(ranks[0].stream, NULL));
    CHECK_OK(HcclGroupEnd());
    REFUSED(HcclCommInitAll(2, (int32_t[]){1, 1}, made));
    REFUSED(HcclCommInitRootInfo(2, &(HcclRootInfo){""}, 0, made));
    REFUSED(HcclCommInitRootInfo(257, &(HcclRootInfo){""}, 0, made));
    CHECK_FAILS(HcclAllReduce(NULL, data, 1, INT32, SUM, comm, NULL), HCCL_E_PTR, "hccl-null");
    CHECK_FAILS(HcclAllGatherV(data, 1, data, NULL, ones, INT32, comm, NULL), HCCL_E_PTR,
                "hccl-null");
    CHECK_FAILS(HcclAllReduce(data, data, 1, HCCL_DATA_TYPE_HIF8, SUM, comm, NULL),
                HCCL_E_NOT_SUPPORT, "hccl-unsupported");
    CHECK_FAILS(HcclCommInitAll(2, (int32_t[]){0, 9}, made), HCCL_E_RUNTIME, "device-id");
    CHECK_OK(aclshimSetSetting("faults", "HcclBarrier=9"));
    CHECK_FAILS(HcclBarrier(comm, NULL), HCCL_E_TIMEOUT, "fault-injected");
    CHECK_OK(aclshimSetSetting("faults", NULL));
    for (int nth = 1; nth <= 2; nth++) {
        shim_heap_fail_at(nth, false);
        CHECK(HcclCommInitAll(2, (int32_t[]){0, 1}, made) == HCCL_E_MEMORY);
    }
}

static void test_a_graph_may_outlive_its_communicator(void)
{
    HcclComm alone = NULL;
    aclmdlRI graph = NULL;
    CHECK_OK(aclrtSetDevice(0));
    CHECK_OK(HcclCommInitAll(1, (int32_t[]){0}, &alone));
    CHECK_OK(aclmdlRICaptureBegin(ranks[0].stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    CHECK_OK(HcclBarrier(alone, ranks[0].stream));
    CHECK_OK(aclmdlRICaptureEnd(ranks[0].stream, &graph));
    CHECK_OK(HcclCommDestroy(alone));
    CHECK_FAILS(aclmdlRIExecute(graph, -1), 507035, "communicator-gone");
    CHECK(had_only("stream-fault"));
    CHECK_OK(aclmdlRIDestroy(graph));
}

static HcclRootInfo root_info;

static void *be_a_rank(void *number)
{
    const int r = (int)(intptr_t)number;
    uint32_t told[2];
    CHECK_OK(aclrtSetDevice(r));
    open_rank(r);
    CHECK_OK(HcclCommInitRootInfo(RANKS, &root_info, r, &ranks[r].comm));
    CHECK_OK(HcclGetRankId(ranks[r].comm, told) || HcclGetRankSize(ranks[r].comm, told + 1));
    CHECK(told[0] == (uint32_t)r && told[1] == RANKS);
    sum(r, 0, LONG, ranks[r].stream);
    for (int round = 0; round < 10; round++)
        sum(r, 0, 1, ranks[r].stream);
    CHECK(value_at(r, 0) == 6 * 59049 && value_at(r, LONG - 1) == 3 * LONG + 3);
    close_rank(r);
    return NULL;
}

static void test_threads_join_by_a_root_info(void)
{
    if (!getenv("ACLNN_SHIM_ZMQ") && HcclGetRootInfo(&root_info) == HCCL_E_UNAVAIL) {
        CHECK(strstr(aclGetRecentErrMsg(), "need libzmq"));
        return;
    }
    CHECK_OK(HcclGetRootInfo(&root_info));
    pthread_t threads[RANKS];
    for (intptr_t r = 0; r < RANKS; r++)
        CHECK_OK(pthread_create(&threads[r], NULL, be_a_rank, (void *)r));
    for (int r = 0; r < RANKS; r++)
        CHECK_OK(pthread_join(threads[r], NULL));
}

int main(void)
{
    void (*const tests[])(void) = {test_a_graph_replays_a_collective,
                                   test_calls_pair_in_their_order_on_any_stream,
                                   test_a_batch_keeps_its_order_and_may_send_to_itself,
                                   test_the_checks_see_what_it_reads_and_writes,
                                   test_a_rank_that_cannot_run_its_call_faults_all,
                                   test_refusals,
                                   test_a_graph_may_outlive_its_communicator};
    CHECK_OK(aclshimSetSetting("devices", "3"));
    for (int deferred = 0; deferred < 2; deferred++) {
        CHECK_OK(aclshimSetSetting("schedule", deferred ? "deferred" : "eager"));
        for (int i = 0; i < COUNT_OF(tests); i++) {
            open_ranks();
            tests[i]();
            EACH_RANK close_rank(r);
            CHECK(aclshimGetFindingCount() == 0);
        }
        test_threads_join_by_a_root_info();
    }
    return aclshimGetFindingCount() != 0;
}
