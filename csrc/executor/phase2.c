/* Phase 2: checks its own four arguments, and hands the plan to a stream. */
#include "executor/launch.h"
#include "executor/trace.h"
#include "runtime/finding.h"
#include "runtime/inject.h"

static aclnnStatus find_plan(const OperatorSpec *spec, aclOpExecutor *executor, Plan **plan)
{
    if (!executor)
        return shim_refuse((Finding){.rule = RULE_EXECUTOR_MISSING, .argument = "executor"},
                           "executor is null, as a phase 1 that was refused leaves it.");
    TRY(shim_descriptor_find(HANDLE_EXECUTOR, executor, "executor", (void *)plan));
    if ((*plan)->spec != spec)
        return shim_refuse((Finding){.rule = RULE_EXECUTOR_FOREIGN, .argument = "executor"},
                           "executor came from %s.", (*plan)->spec->phase1.name);
    return ACLNN_SUCCESS;
}

static aclnnStatus check_workspace(const Plan *plan, const void *workspace, uint64_t size)
{
    const uint64_t asked = plan->workspace_asked;
    if (asked > 0 && !workspace)
        return shim_refuse((Finding){.rule = RULE_WORKSPACE_MISSING, .argument = "workspace"},
                           "workspace is null, and phase 1 asked for %" PRIu64 " bytes.", asked);
    if (size < asked)
        return shim_refuse((Finding){.rule = RULE_WORKSPACE_SHORT, .argument = "workspaceSize"},
                           "workspaceSize is %" PRIu64 ", and phase 1 asked for %" PRIu64 ".", size,
                           asked);
    return ACLNN_SUCCESS;
}

static void use_up(Plan *plan, aclOpExecutor *executor)
{
    if (plan->repeatable)
        return;
    shim_handle_close(executor);
    plan->has_handle = false;
    plan_release(plan);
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
    const aclnnStatus verdict = shim_launch_check(stream, task);
    if (verdict != ACLNN_SUCCESS) {
        task->destroy(task);
        return verdict;
    }
    task->injected_status = shim_inject_status(INJECT_SYNC, spec->name);
    use_up(plan, executor);
    return shim_launch(stream, task, waits);
}

static void excuse_arguments(const aclOpExecutor *executor)
{
    const Plan *plan = shim_handle_find(HANDLE_EXECUTOR, executor);
    for (int at = 0; plan && at < plan->spec->param_count; at++)
        shim_descriptor_excuse(plan->handles[at]);
    shim_handle_excuse(executor);
}

aclnnStatus operator_launch(const OperatorSpec *spec, void *workspace, uint64_t workspaceSize,
                            aclOpExecutor *executor, aclrtStream stream, const void *site)
{
    Call call;
    shim_call_begin(&call, &spec->phase2, site);
    aclnnStatus status = shim_inject(INJECT_PHASE2, spec->name);
    if (status == ACLNN_SUCCESS) {
        status = launch_locked(spec, workspace, workspaceSize, executor, stream);
        if (status != ACLNN_SUCCESS)
            excuse_arguments(executor);
    }
    if (call.is_traced)
        trace_phase2(&call, status, workspace, workspaceSize, executor, stream);
    shim_call_end(&call, status);
    return status;
}

static aclnnStatus launch_once(const OperatorSpec *spec, aclOpExecutor *executor,
                               aclrtStream stream)
{
    aclnnStatus status = shim_inject(INJECT_PHASE2, spec->name);
    if (status == ACLNN_SUCCESS)
        status = launch_locked(spec, NULL, 0, executor, stream);
    Plan *unused = shim_handle_find(HANDLE_EXECUTOR, executor);
    if (unused)
        use_up(unused, executor);
    return status;
}

aclnnStatus operator_run(Call *call, const OperatorSpec *spec, const Argument *given,
                         aclrtStream stream)
{
    aclOpExecutor *executor = NULL;
    aclnnStatus status = operator_plan_locked(spec, given, &(uint64_t){0}, &executor);
    const int64_t planning_ns = call->is_traced ? shim_call_age(call) : 0;
    if (status == ACLNN_SUCCESS)
        status = launch_once(spec, executor, stream);
    if (call->is_traced)
        trace_both_phases(call, status, spec, given, planning_ns, stream);
    call->is_traced = false;
    return status;
}
