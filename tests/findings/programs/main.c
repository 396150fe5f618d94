/* Usage: programs NAME faulty|right */
#include <dlfcn.h>

#include "program.h"

aclrtStream stream, other_stream;
aclrtEvent event;
float *input, *output;
float host[2 * COUNT];
static void *workspaces[2];

float *allocate(size_t size)
{
    void *memory = NULL;
    aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST);
    return memory;
}

float *filled(int64_t count)
{
    const size_t size = (size_t)count * sizeof(float);
    float *memory = allocate(size);
    aclrtMemcpy(memory, size, host, size, ACL_MEMCPY_HOST_TO_DEVICE);
    return memory;
}

aclTensor *view(void *data, int64_t count, int64_t stride, int64_t storage)
{
    return aclCreateTensor(&count, 1, ACL_FLOAT, &stride, 0, ACL_FORMAT_ND, &storage, 1, data);
}

aclTensor *dense(void *data, int64_t count)
{
    return view(data, count, 1, count);
}

void *workspace_of(aclrtStream owner)
{
    return workspaces[owner == stream];
}

Planned plan_abs(aclTensor *self, aclTensor *out)
{
    Planned planned;
    aclnnAbsGetWorkspaceSize(self, out, &planned.size, &planned.executor);
    aclDestroyTensor(self);
    aclDestroyTensor(out);
    return planned;
}

void launch_abs(Planned planned, aclrtStream on)
{
    if (aclnnAbs(workspace_of(on), planned.size, planned.executor, on) != 0)
        aclDestroyAclOpExecutor(planned.executor);
}

void run_abs(float *from, float *to, aclrtStream on)
{
    launch_abs(plan_abs(dense(from, COUNT), dense(to, COUNT)), on);
}

int main(int count, char **words)
{
    void (*program)(bool) = count == 3 ? (void (*)(bool))dlsym(RTLD_DEFAULT, words[1]) : NULL;
    if (!program || aclInit(NULL) != 0 || aclrtSetDevice(0) != 0)
        return 2;
    for (int i = 0; i < 2 * COUNT; i++)
        host[i] = -1;
    aclrtCreateStream(&stream);
    aclrtCreateStream(&other_stream);
    aclrtCreateEvent(&event);
    input = filled(COUNT);
    output = filled(COUNT);
    workspaces[0] = allocate(WORKSPACE_SIZE);
    workspaces[1] = allocate(WORKSPACE_SIZE);

    program(strcmp(words[2], "faulty") == 0);

    /* The status of the latest call that failed, the synchronise included. */
    aclrtSynchronizeDevice();
    printf("%d\n", aclrtGetLastError(ACL_RT_THREAD_LEVEL));
    aclrtFree(workspaces[0]);
    aclrtFree(workspaces[1]);
    aclrtFree(input);
    aclrtFree(output);
    aclrtDestroyEvent(event);
    aclrtDestroyStream(stream);
    aclrtDestroyStream(other_stream);
    aclrtResetDevice(0);
    return aclFinalize();
}
