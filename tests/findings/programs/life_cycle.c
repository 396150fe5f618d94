/* Work that comes without a context, too late, or with a workspace that is not its own. */
#include <pthread.h>

#include "program.h"

static void *launch_on_a_thread(void *sets_device)
{
    aclrtSynchronizeStream(stream); /* so it is no thread of a framework's queue */
    if (sets_device)
        aclrtSetDevice(0);
    run_abs(input, output, stream);
    return NULL;
}

PROGRAM(launch_without_context, on_a_new_thread)
{
    pthread_t thread;
    pthread_create(&thread, NULL, launch_on_a_thread, faulty ? NULL : &thread);
    pthread_join(thread, NULL);
}

/* Memory and streams may still be released after a reset, as llama.cpp does. */
PROGRAM(launch_without_context, after_a_reset)
{
    float *memory = allocate(SIZE);
    aclrtResetDevice(0);
    aclrtFree(memory);
    if (!faulty)
        aclrtSetDevice(0);
    run_abs(input, output, stream);
    if (faulty)
        aclrtSetDevice(0);
}

PROGRAM(use_after_finalize, by_a_launch)
{
    aclFinalize();
    if (!faulty)
        aclInit(NULL);
    run_abs(input, output, stream);
    if (faulty)
        aclInit(NULL);
}

static void abs_with(void *workspace, float *to, aclrtStream on)
{
    const Planned planned = plan_abs(dense(input, COUNT), dense(to, COUNT));
    if (aclnnAbs(workspace, planned.size, planned.executor, on) != 0)
        aclDestroyAclOpExecutor(planned.executor);
}

PROGRAM(free_in_flight, token)
{
    void *workspace = allocate(WORKSPACE_SIZE);
    abs_with(workspace, output, stream);
    if (!faulty)
        aclrtSynchronizeStream(stream);
    aclrtFree(workspace); /* HERE */
}

/* A pool may drop a buffer that later work has left idle, and a tensor, as llama.cpp's do. */
PROGRAM(free_in_flight, token_of_an_earlier_launch)
{
    void *workspace = allocate(faulty ? 32 : WORKSPACE_SIZE);
    float *cache = allocate(SIZE);
    abs_with(workspace, output, stream);
    run_abs(input, cache, stream);
    aclrtFree(workspace); /* HERE */
    run_abs(input, cache, stream);
    aclrtFree(cache);
}

/* llama.cpp keeps one workspace while it converts all its weights, and never waits for them. */
PROGRAM(free_in_flight, token_that_is_no_cache)
{
    void *workspace = allocate(32);
    for (int launch = 0; launch < (faulty ? 1 : 3); launch++)
        abs_with(workspace, output, stream);
    aclrtFree(workspace); /* HERE */
}

PROGRAM(stream_race, token)
{
    float *second = allocate(SIZE);
    abs_with(workspace_of(stream), output, stream);
    if (!faulty) {
        aclrtRecordEvent(event, stream);
        aclrtStreamWaitEvent(other_stream, event);
    }
    abs_with(workspace_of(stream), second, other_stream);
    aclrtSynchronizeDevice();
    aclrtFree(second);
}

PROGRAM(workspace_invalid, token_freed)
{
    void *workspace = allocate(WORKSPACE_SIZE);
    aclrtFree(workspace);
    abs_with(faulty ? workspace : workspace_of(stream), output, stream);
}

PROGRAM(workspace_invalid, token_on_the_host)
{
    abs_with(faulty ? host : workspace_of(stream), output, stream);
}
