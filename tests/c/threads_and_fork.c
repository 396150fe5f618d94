/* Executors cross threads, the pool serves several callers, and a forked child can go on. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aclnnop/aclnn_add.h"
#include "support.h"

enum { THREADS = 4, ROUNDS = 20, COUNT = 1 << 18 }; /* enough elements to wake the pool */

typedef struct {
    aclOpExecutor *executor;
    aclrtStream stream;
} Handover;

static void *launch_elsewhere(void *argument)
{
    const Handover *handover = argument;
    CHECK_OK(aclrtSetDevice(0));
    CHECK_OK(aclnnInplaceAdds(NULL, 0, handover->executor, handover->stream));
    return NULL;
}

static void count_up(bool hands_over)
{
    CHECK_OK(aclrtSetDevice(0));
    int32_t *values = calloc(COUNT, sizeof *values);
    void *memory = upload(values, COUNT * sizeof *values);
    aclTensor *x = vector_over(memory, COUNT, ACL_INT32);
    aclScalar *one = aclCreateScalar(&(int64_t){1}, ACL_INT64);
    Handover handover = {0};
    CHECK_OK(aclrtCreateStream(&handover.stream));
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_OK(aclnnInplaceAddsGetWorkspaceSize(x, one, one, &(uint64_t){0}, &handover.executor));
        pthread_t thread;
        if (hands_over)
            CHECK(!pthread_create(&thread, NULL, launch_elsewhere, &handover) &&
                  !pthread_join(thread, NULL));
        else
            launch_elsewhere(&handover);
    }
    CHECK_OK(aclrtSynchronizeStream(handover.stream));
    download(values, memory, COUNT * sizeof *values);
    for (int i = 0; i < COUNT; i++)
        CHECK(values[i] == ROUNDS);
    CHECK_OK(aclrtDestroyStream(handover.stream));
    CHECK_OK(aclDestroyScalar(one));
    CHECK_OK(aclDestroyTensor(x));
    CHECK_OK(aclrtFree(memory));
    free(values);
}

static atomic_bool stop;

static void *keep_counting(void *unused)
{
    do
        count_up(true);
    while (!stop);
    return unused;
}

static void count_in_child(void)
{
    const pid_t child = fork();
    if (child == 0) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__) || defined(EMULATED)
        _exit(0); /* their own state does not survive the fork of a busy process */
#endif
        count_up(false);
        _exit(0);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void run_under(const char *schedule)
{
    CHECK_OK(aclshimSetSetting("schedule", schedule));
    pthread_t threads[THREADS];
    stop = false;
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, keep_counting, NULL));
    for (int i = 0; i < 5; i++)
        count_in_child();
    stop = true;
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(pthread_join(threads[i], NULL));
}

int main(void)
{
    CHECK_OK(aclshimSetSetting("threads", "3"));
    run_under("eager");
    run_under("deferred");
    return 0;
}
