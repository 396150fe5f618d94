/* Tasks that answer "not yet": for another process, another device, a time and a wake-up. */
#include <dirent.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aclnn_shim/operator.h"
#include "aclnnop/aclnn_abs.h"
#include "runtime/call.h"
#include "support.h"

enum { PATIENCE_MS = 60000 };

static aclshimKernel next_kernel;

static aclnnStatus plan_wait(aclshimPlan *plan, const aclshimArgument *arguments)
{
    return aclshimPlanStep(
        plan, &(aclshimStep){.kernel = next_kernel,
                             .uses = &(aclshimUse){arguments[0].operand, ACLSHIM_UPDATE},
                             .useCount = 1,
                             .params = &arguments[1].integer,
                             .paramsSize = sizeof(int64_t),
                             .mayWait = true});
}

static const aclshimParam PARAMS[] = {
    {"selfRef", ACLSHIM_TENSOR, ACLSHIM_UPDATE, ACLSHIM_DTYPE_BIT(ACL_INT32), false},
    {"peer", ACLSHIM_INTEGER, ACLSHIM_READ, 0, false}};
static const aclshimOperator WAIT = {1, "Wait", PARAMS, 2, plan_wait, .skipsPlanCache = true};

typedef struct {
    aclrtStream stream;
    void *memory;
    aclTensor *tensor;
} Rank;

static Rank open_rank(int device, int32_t value)
{
    Rank rank;
    CHECK_OK(aclrtSetDevice(device));
    CHECK_OK(aclrtCreateStream(&rank.stream));
    rank.memory = upload(&value, sizeof value);
    rank.tensor = vector_over(rank.memory, 1, ACL_INT32);
    return rank;
}

static void launch(const Rank *rank, aclshimKernel kernel, int64_t peer)
{
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    next_kernel = kernel;
    CHECK_OK(aclshimPlanOperator(&WAIT, (aclshimValue[]){{rank->tensor}, {.integer = peer}}, &size,
                                 &executor));
    CHECK_OK(aclshimLaunchOperator(&WAIT, NULL, 0, executor, rank->stream, NULL));
}

static void launch_abs(const Rank *rank)
{
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclnnAbsGetWorkspaceSize(rank->tensor, rank->tensor, &size, &executor));
    CHECK_OK(aclnnAbs(NULL, size, executor, rank->stream));
}

static int32_t close_rank(const Rank *rank)
{
    int32_t value = 0;
    CHECK_OK(aclrtSynchronizeStream(rank->stream));
    download(&value, rank->memory, sizeof value);
    CHECK_OK(aclDestroyTensor(rank->tensor));
    CHECK_OK(aclrtFree(rank->memory));
    CHECK_OK(aclrtDestroyStream(rank->stream));
    return value;
}

static bool is_busy(const Rank *rank)
{
    aclrtStreamStatus status = ACL_STREAM_STATUS_RESERVED;
    CHECK_OK(aclrtStreamQuery(rank->stream, &status));
    return status == ACL_STREAM_STATUS_NOT_READY;
}

static int thread_count(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

static int32_t receive(int fd)
{
    int32_t value = 0;
    CHECK(poll(&(struct pollfd){fd, POLLIN, 0}, 1, PATIENCE_MS) == 1);
    CHECK(read(fd, &value, sizeof value) == sizeof value);
    return value;
}

static struct {
    _Atomic int arrivals;
    _Atomic int32_t sum;
} meeting;

static aclshimOutcome all_reduce(aclshimJob *job)
{
    int32_t *value = job->operands[0].data;
    if (job->attempt == 0) {
        meeting.sum += *value;
        meeting.arrivals++;
        job->wakesOthers = true;
    }
    if (meeting.arrivals < 2)
        return ACLSHIM_NOT_YET;
    *value = meeting.sum;
    return ACLSHIM_DONE;
}

static void test_two_devices_of_one_thread_meet_and_need_no_other_thread(void)
{
    meeting.arrivals = meeting.sum = 0;
    const int threads = thread_count();
    const Rank first = open_rank(0, -50);
    launch(&first, all_reduce, 0);
    launch_abs(&first);
    CHECK(is_busy(&first));
    CHECK_FAILS(aclrtSynchronizeStreamWithTimeout(first.stream, 1), 507046, "stream-timeout");
    const Rank second = open_rank(1, 8);
    launch(&second, all_reduce, 0);
    CHECK(close_rank(&second) == -42);
    CHECK_OK(aclrtSetDevice(0));
    CHECK(close_rank(&first) == 42);
    CHECK(thread_count() == threads);
}

/* Adds what the peer sends, and answers with the sum. */
static aclshimOutcome exchange(aclshimJob *job)
{
    const int fd = (int)*(const int64_t *)job->params;
    int32_t *value = job->operands[0].data;
    int32_t theirs = 0;
    job->waitFd = fd;
    if (recv(fd, &theirs, sizeof theirs, MSG_DONTWAIT) != sizeof theirs)
        return ACLSHIM_NOT_YET;
    *value += theirs;
    return write(fd, value, sizeof *value) == sizeof *value ? ACLSHIM_DONE : ACLSHIM_FAULT;
}

typedef struct {
    pid_t process;
    int data;    /* what the task talks to */
    int barrier; /* and what the host does */
} Peer;

/* Each round it waits for the host's word, and answers only once the task has. */
static Peer start_peer(int rounds)
{
    int data[2];
    int barrier[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, data));
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, barrier));
    const pid_t process = fork();
    if (process > 0)
        return (Peer){process, data[0], barrier[0]};
    for (int round = 0; round < rounds; round++) {
        int32_t value = receive(barrier[1]);
        CHECK(write(data[1], &value, sizeof value) == sizeof value);
        value = receive(data[1]);
        CHECK(write(barrier[1], &value, sizeof value) == sizeof value);
    }
    _Exit(0);
}

static void test_a_task_meets_another_process_while_the_host_is_away(const Peer *peer)
{
    const Rank rank = open_rank(0, -5);
    launch_abs(&rank);
    launch(&rank, exchange, peer->data);
    launch_abs(&rank);
    CHECK(write(peer->barrier, &(int32_t){-12}, sizeof(int32_t)) == sizeof(int32_t));
    CHECK(receive(peer->barrier) == -7);
    CHECK(close_rank(&rank) == 7);
}

static _Atomic bool is_open;

static aclshimOutcome pass_gate(aclshimJob *job)
{
    if (!is_open)
        return ACLSHIM_NOT_YET;
    const int fd = (int)*(const int64_t *)job->params;
    return write(fd, job->operands[0].data, sizeof(int32_t)) > 0 ? ACLSHIM_DONE : ACLSHIM_FAULT;
}

static void test_a_wake_up_resumes_a_task_of_a_graph(void)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    const Rank rank = open_rank(0, 3);
    aclmdlRI graph = NULL;
    CHECK_OK(aclmdlRICaptureBegin(rank.stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    launch(&rank, pass_gate, ends[1]);
    CHECK_OK(aclmdlRICaptureEnd(rank.stream, &graph));
    for (int round = 0; round < 2; round++) {
        is_open = false;
        CHECK_OK(aclmdlRIExecuteAsync(graph, rank.stream));
        CHECK(is_busy(&rank));
        is_open = true;
        aclshimWake();
        CHECK(receive(ends[0]) == 3);
        CHECK_OK(aclrtSynchronizeStream(rank.stream));
    }
    CHECK_OK(aclmdlRIDestroy(graph));
    close_rank(&rank);
}

static aclshimOutcome give_up(aclshimJob *job)
{
    job->waitMs = 1;
    strcpy(job->fault, "Nobody came.");
    return job->attempt < 3 ? ACLSHIM_NOT_YET : ACLSHIM_FAULT;
}

static void test_a_task_keeps_its_own_time_limit(void)
{
    const Rank rank = open_rank(0, 3);
    launch(&rank, give_up, 0);
    CHECK_FAILS(aclrtSynchronizeStream(rank.stream), 507035, "kernel-fault");
    CHECK(strstr(aclGetRecentErrMsg(), "Nobody came."));
    CHECK(aclshimGetFindingCount() == 1 && strcmp(aclshimGetFinding(0)->rule, "stream-fault") == 0);
    CHECK_OK(aclshimClearFindings());
    CHECK_OK(aclrtResetDevice(0));
    CHECK_OK(aclrtSetDevice(0));
    close_rank(&rank);
}

static void test_destroying_by_force_drops_a_task_that_waits(void)
{
    const int64_t live = shim_heap_live_count();
    const Rank rank = open_rank(0, 3);
    is_open = false;
    launch(&rank, pass_gate, -1);
    CHECK_OK(aclrtDestroyStreamForce(rank.stream));
    CHECK_OK(aclDestroyTensor(rank.tensor));
    CHECK_OK(aclrtFree(rank.memory));
    CHECK(shim_heap_live_count() <= live);
}

int main(void)
{
    static const char *const SCHEDULES[] = {"eager", "deferred"};
    const Peer peer = start_peer(2);
    CHECK_OK(aclshimSetSetting("devices", "2"));
    for (int i = 0; i < 2; i++) {
        CHECK_OK(aclshimSetSetting("schedule", SCHEDULES[i]));
        test_two_devices_of_one_thread_meet_and_need_no_other_thread();
    }
    for (int i = 0; i < 2; i++) {
        CHECK_OK(aclshimSetSetting("schedule", SCHEDULES[i]));
        test_a_task_meets_another_process_while_the_host_is_away(&peer);
        test_a_wake_up_resumes_a_task_of_a_graph();
        test_a_task_keeps_its_own_time_limit();
        test_destroying_by_force_drops_a_task_that_waits();
    }
    int status = -1;
    CHECK(waitpid(peer.process, &status, 0) == peer.process && status == 0);
    CHECK(aclshimGetFindingCount() == 0);
    return 0;
}
