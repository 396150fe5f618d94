/* Workspaces, executors and descriptors. */
#include "aclnnop/aclnn_index_select.h"
#include "aclnnop/aclnn_softmax.h"
#include "program.h"

static Planned plan(void)
{
    return plan_abs(dense(input, COUNT), dense(output, COUNT));
}

/* Softmax along a strided axis of 16-bit values needs a real workspace. */
static void run_softmax(float *data, void *workspace, uint64_t shortfall)
{
    const int64_t dims[] = {2, COUNT};
    aclTensor *x = aclCreateTensor(dims, 2, ACL_FLOAT16, NULL, 0, ACL_FORMAT_ND, dims, 2, data);
    Planned planned;
    aclnnSoftmaxGetWorkspaceSize(x, 0, x, &planned.size, &planned.executor);
    if (aclnnSoftmax(workspace, planned.size - shortfall, planned.executor, stream) != 0)
        aclDestroyAclOpExecutor(planned.executor);
    aclDestroyTensor(x);
}

PROGRAM(workspace_missing, real)
{
    run_softmax(input, faulty ? NULL : workspace_of(stream), 0);
}

PROGRAM(workspace_missing, token)
{
    const Planned planned = plan();
    if (aclnnAbs(faulty ? NULL : workspace_of(stream), planned.size, planned.executor, stream))
        aclDestroyAclOpExecutor(planned.executor);
}

PROGRAM(workspace_short, by_a_byte)
{
    run_softmax(input, workspace_of(stream), faulty);
}

PROGRAM(workspace_overlap, with_the_operand)
{
    float *memory = allocate(WORKSPACE_SIZE);
    aclrtMemset(memory, SIZE, 0, SIZE);
    run_softmax(memory, faulty ? memory : workspace_of(stream), 0);
    /* A token is never written, so it may lie anywhere. */
    const Planned planned = plan();
    aclnnAbs(input, planned.size, planned.executor, stream);
    aclrtSynchronizeStream(stream);
    aclrtFree(memory);
}

PROGRAM(free_in_flight, of_a_workspace)
{
    void *workspace = allocate(WORKSPACE_SIZE);
    run_softmax(input, workspace, 0);
    if (!faulty)
        aclrtSynchronizeStream(stream);
    aclrtFree(workspace); /* HERE */
}

PROGRAM(device_mismatch, of_the_workspace)
{
    aclrtSetDevice(faulty ? 1 : 0);
    float *workspace = allocate(WORKSPACE_SIZE);
    aclrtSetDevice(0);
    run_softmax(input, workspace, 0);
    aclrtSynchronizeStream(stream);
    aclrtFree(workspace);
}

PROGRAM(executor_stale, run_twice)
{
    const Planned planned = plan();
    if (!faulty)
        aclSetAclOpExecutorRepeatable(planned.executor);
    for (int i = 0; i < 2; i++)
        aclnnAbs(workspace_of(stream), planned.size, planned.executor, stream);
    if (!faulty)
        aclDestroyAclOpExecutor(planned.executor);
}

PROGRAM(executor_stale, destroyed_after_its_run)
{
    const Planned planned = plan();
    launch_abs(planned, stream);
    if (faulty)
        aclDestroyAclOpExecutor(planned.executor);
}

PROGRAM(executor_foreign, of_another_operator)
{
    const Planned planned = plan();
    if (faulty)
        aclnnExp(workspace_of(stream), planned.size, planned.executor, stream);
    launch_abs(planned, stream);
}

PROGRAM(double_destroy, after_its_list)
{
    const aclTensor *member = dense(input, COUNT);
    aclDestroyTensorList(aclCreateTensorList(&member, 1));
    if (faulty)
        aclDestroyTensor(member);
}

PROGRAM(double_destroy, before_its_list)
{
    const aclTensor *member = dense(input, COUNT);
    const aclTensorList *list = aclCreateTensorList(&member, 1);
    if (faulty)
        aclDestroyTensor(member);
    aclDestroyTensorList(list);
}

PROGRAM(rebind_foreign, of_the_same_shape)
{
    aclTensor *x = dense(input, COUNT);
    aclTensor *twin = dense(input, COUNT);
    Planned planned;
    aclnnAbsGetWorkspaceSize(x, x, &planned.size, &planned.executor);
    aclSetAclOpExecutorRepeatable(planned.executor);
    aclSetOutputTensorAddr(planned.executor, 0, faulty ? twin : x, output);
    launch_abs(planned, stream);
    aclDestroyAclOpExecutor(planned.executor);
    aclDestroyTensor(x);
    aclDestroyTensor(twin);
}

PROGRAM(handle_leak, of_lists)
{
    for (int i = 0; i < 3; i++) {
        const aclTensor *member = dense(input, COUNT);
        const aclTensorList *list = aclCreateTensorList(&member, 1);
        if (!faulty)
            aclDestroyTensorList(list);
    }
}

PROGRAM(handle_leak, of_an_executor)
{
    const Planned planned = plan();
    if (!faulty)
        aclDestroyAclOpExecutor(planned.executor);
}

PROGRAM(executor_missing, after_a_refusal)
{
    const Planned planned = plan_abs(dense(input, COUNT), dense(output, COUNT - faulty));
    aclnnAbs(workspace_of(stream), planned.size, planned.executor, stream);
}

PROGRAM(stream_fault, index_out_of_range)
{
    const int64_t one = 1;
    const int64_t position = COUNT - 1 + faulty;
    void *memory = allocate(sizeof position);
    aclrtMemcpy(memory, sizeof position, &position, sizeof position, ACL_MEMCPY_HOST_TO_DEVICE);
    aclTensor *index = aclCreateTensor(&one, 1, ACL_INT64, NULL, 0, ACL_FORMAT_ND, &one, 1, memory);
    aclTensor *self = dense(input, COUNT);
    aclTensor *out = dense(output, 1);
    Planned planned;
    aclnnIndexSelectGetWorkspaceSize(self, 0, index, out, &planned.size, &planned.executor);
    aclnnIndexSelect(workspace_of(stream), planned.size, planned.executor, stream);
    aclDestroyTensor(index);
    aclDestroyTensor(self);
    aclDestroyTensor(out);
    aclrtFree(memory);
}
