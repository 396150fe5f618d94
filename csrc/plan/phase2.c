/* Phase 2: checks its own four arguments, and hands the plan to a stream. */
#include "plan/launch.h"

static aclnnStatus find_plan(const OperatorSpec *spec, aclOpExecutor *executor, Plan **plan)
{
    TRY(shim_descriptor_find(HANDLE_EXECUTOR, executor, "executor", (void *)plan));
    if ((*plan)->spec != spec)
        return shim_fail(RULE_EXECUTOR_FOREIGN, "executor came from %s.",
                         (*plan)->spec->first_half);
    return ACLNN_SUCCESS;
}

static aclnnStatus check_workspace(const Plan *plan, const void *workspace, uint64_t size)
{
    if (plan->workspace_size > 0 && !workspace)
        return shim_fail(RULE_WORKSPACE_MISSING,
                         "workspace is null, and phase 1 asked for %" PRIu64 " bytes.",
                         plan->workspace_size);
    if (size < plan->workspace_size)
        return shim_fail(RULE_WORKSPACE_SHORT,
                         "workspaceSize is %" PRIu64 ", and phase 1 asked for %" PRIu64 ".", size,
                         plan->workspace_size);
    return ACLNN_SUCCESS;
}

static void use_up(Plan *plan, aclOpExecutor *executor)
{
    if (plan->executor.repeatable)
        return;
    shim_handle_close(executor);
    executor_release(&plan->executor);
}

static aclnnStatus launch_locked(const OperatorSpec *spec, void *workspace, uint64_t workspaceSize,
                                 aclOpExecutor *executor, aclrtStream handle)
{
    Plan *plan = NULL;
    Stream *stream = NULL;
    TRY(find_plan(spec, executor, &plan));
    TRY(check_workspace(plan, workspace, workspaceSize));
    TRY(shim_stream_for_launch(handle, &stream));
    const bool waits = plan->trim_count > 0;
    if (waits) {
        TRY(shim_stream_finish(handle));
        /* Other threads ran meanwhile, and may have destroyed either. */
        TRY(find_plan(spec, executor, &plan));
        TRY(shim_stream_for_launch(handle, &stream));
    }
    const Rule late_failure = plan->late_failure;
    if (late_failure != RULE_NONE) {
        use_up(plan, executor);
        return shim_fail(late_failure, "A quirk in ACLNN_SHIM_QUIRKS replays a device's failure.");
    }
    Task *task = launch_new(plan, workspace);
    if (!task)
        return OUT_OF_MEMORY;
    use_up(plan, executor);
    return shim_launch(stream, task, waits);
}

aclnnStatus operator_launch(const OperatorSpec *spec, void *workspace, uint64_t workspaceSize,
                            aclOpExecutor *executor, aclrtStream stream)
{
    Call call;
    shim_call_begin(&call, spec->symbol);
    const aclnnStatus status = launch_locked(spec, workspace, workspaceSize, executor, stream);
    shim_call_end(&call);
    return status;
}
