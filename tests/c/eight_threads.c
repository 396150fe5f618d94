/* Eight threads launch at once, with every check and the trace on. Each has its own stream, and
 * adds to one shared total in turn, ordered by an event alone. */
#include <pthread.h>

#include "aclnnop/aclnn_add.h"
#include "support.h"

enum { THREADS = 8, ROUNDS = 100, COUNT = 64, SIZE = COUNT * sizeof(float) };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t start;
static aclrtEvent latest;
static void *total;

static void add_one(void *memory, void *workspace, aclrtStream stream)
{
    aclTensor *x = vector_over(memory, COUNT, ACL_FLOAT);
    aclScalar *one = aclCreateScalar(&(float){1}, ACL_FLOAT);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclnnInplaceAddsGetWorkspaceSize(x, one, one, &size, &executor));
    CHECK_OK(aclnnInplaceAdds(workspace, size, executor, stream));
    CHECK_OK(aclDestroyTensor(x) | aclDestroyScalar(one));
}

static void check_all(const void *memory, float expected)
{
    float values[COUNT];
    download(values, memory, SIZE);
    for (int i = 0; i < COUNT; i++)
        CHECK(values[i] == expected);
}

static void *work(void *unused)
{
    CHECK_OK(aclrtSetDevice(0));
    aclrtStream stream = NULL;
    aclmdlRI graph = NULL;
    CHECK_OK(aclrtCreateStream(&stream));
    void *own = upload((float[COUNT]){0}, SIZE);
    void *workspace = upload((float[COUNT]){0}, SIZE);
    CHECK_OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL));
    add_one(own, workspace, stream);
    CHECK_OK(aclmdlRICaptureEnd(stream, &graph));
    pthread_barrier_wait(&start);
    for (int round = 1; round <= ROUNDS; round++) {
        add_one(own, workspace, stream);
        CHECK_OK(aclmdlRIExecuteAsync(graph, stream));
        pthread_mutex_lock(&turn);
        CHECK_OK(aclrtStreamWaitEvent(stream, latest));
        add_one(total, workspace, stream);
        CHECK_OK(aclrtRecordEvent(latest, stream));
        pthread_mutex_unlock(&turn);
        if (round % 25 == 0) {
            CHECK_OK(aclrtSynchronizeStream(stream));
            check_all(own, (float)(2 * round));
            CHECK_OK(aclrtFree(upload(&round, sizeof round)));
        }
    }
    CHECK_OK(aclmdlRIDestroy(graph) | aclrtDestroyStream(stream));
    CHECK_OK(aclrtFree(own) | aclrtFree(workspace));
    return unused;
}

static void run_under(const char *schedule)
{
    CHECK_OK(aclshimSetSetting("schedule", schedule));
    CHECK_OK(aclrtCreateEventExWithFlag(&latest, ACL_EVENT_SYNC));
    total = upload((float[COUNT]){0}, SIZE);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, work, NULL));
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(pthread_join(threads[i], NULL));
    check_all(total, THREADS * ROUNDS);
    CHECK_OK(aclrtFree(total) | aclrtDestroyEvent(latest));
}

int main(void)
{
    CHECK_OK(aclshimSetSetting("checks", "strict") | aclshimSetSetting("nonfinite", "on"));
    CHECK_OK(aclshimSetSetting("trace", "/dev/null") | aclrtSetDevice(0));
    CHECK_OK(pthread_barrier_init(&start, NULL, THREADS));
    run_under("eager");
    run_under("deferred");
    CHECK(aclshimGetFindingCount() == 0);
    return 0;
}
