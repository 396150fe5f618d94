/* Phase 1: finds a kept plan, or runs the operator's plan function. */
#include <math.h>
#include <pthread.h>

#include "common/float_mode.h"
#include "common/nonfinite.h"
#include "executor/cache.h"
#include "executor/resolve.h"
#include "executor/trace.h"
#include "executor/view.h"
#include "runtime/finding.h"
#include "runtime/inject.h"

enum { TOKEN_WORKSPACE = 32 };

static _Thread_local const Settings *planning_settings;

const Settings *shim_settings(void)
{
    return planning_settings ? planning_settings : shim_settings_now();
}

ALWAYS_INLINE void describe_if_open(Plan *plan, const Tensor *tensor, TensorDescriptor *descriptor)
{
    if (!descriptor->is_open || tensor->dtype == ACL_DT_UNDEFINED) /* it was not asked for */
        return;
    descriptor->is_open = false;
    descriptor->dtype = tensor->dtype;
    descriptor->rank = descriptor->storage_rank = tensor->shape.rank;
    memcpy(descriptor->dims, tensor->shape.dims, sizeof tensor->shape.dims);
    memcpy(descriptor->storage_dims, tensor->shape.dims, sizeof tensor->shape.dims);
    memcpy(descriptor->strides, tensor->strides, sizeof tensor->strides);
    view_describe(&plan->bindings[tensor->buffer].view, tensor, descriptor);
}

/* The rest of a data-dependent output holds anything, so such an operator is not watched. */
static bool must_stay_finite(const Request *request)
{
    bool is_finite = request->plan->trim_count == 0;
    for (int at = 0; at < request->plan->spec->param_count; at++)
        is_finite &= request->params[at].kind != PARAM_REAL || isfinite(request->given[at].real);
    for (int i = 0; i < request->item_count; i++) {
        const Tensor *scalar = &request->tensors[i];
        if (tensor_is_constant(scalar))
            is_finite &= !holds_nonfinite(
                scalar->data, (size_t)(tensor_count(scalar) * dtype_size(scalar->dtype)),
                scalar->dtype);
    }
    return is_finite;
}

/* Under strict there is always one, since on a device it is the operator's to decide. */
static uint64_t workspace_to_ask(const Plan *plan)
{
    if (plan->spec->owns_workspace)
        return 0;
    const Settings *settings = shim_settings_now();
    const bool token =
        settings->checks == CHECKS_STRICT && !settings->muted[RULE_WORKSPACE_MISSING];
    return plan->workspace_size == 0 && token ? TOKEN_WORKSPACE : plan->workspace_size;
}

/* It runs outside the lock, since it may take long, load a library, or be the user's own code. */
static aclnnStatus run_planner(Request *request)
{
    Plan *plan = request->plan;
    const Settings settings = *shim_settings_now();
    const Settings *outer = planning_settings;
    planning_settings = &settings;
    shim_profile_hold(settings.profile);
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    plan->is_unlocked = true;
    shim_unlock();

    const FloatMode host = float_mode_enter(); /* plans read scalars and build tables */
    const aclnnStatus status = plan->spec->planner(plan, request->resolved);
    float_mode_leave(host);

    shim_lock();
    plan->is_unlocked = false;
    pthread_setcancelstate(cancel_state, &cancel_state);
    shim_profile_release(settings.profile);
    planning_settings = outer;
    return status;
}

static void report_doubts(const Plan *plan)
{
    for (const Doubt *doubt = plan->doubts; doubt; doubt = doubt->next)
        shim_report((Finding){.rule = RULE_MAY_FAIL_ON_DEVICE, .argument = doubt->argument}, "%s",
                    doubt->message);
}

static aclnnStatus build(Request *request, const PlanKey *key, aclOpExecutor **executor)
{
    Plan *plan = request->plan;
    TRY(resolve_arguments(request));
    TRY(run_planner(request));
    plan->must_stay_finite = must_stay_finite(request);
    plan->workspace_asked = workspace_to_ask(plan);
    TRY(plan_cache_keep(key, (KeptPlan){plan, request->tensors}));
    *executor = shim_handle_open(HANDLE_EXECUTOR, plan);
    if (!*executor)
        return OUT_OF_MEMORY;
    plan->has_handle = true;
    for (int i = 0; i < request->item_count; i++) {
        TensorDescriptor *output = request->tensors[i].is_output
                                       ? shim_handle_find(HANDLE_TENSOR, request->items[i].handle)
                                       : NULL;
        if (output)
            describe_if_open(plan, &request->tensors[i], output);
    }
    report_doubts(plan);
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_afresh(const OperatorSpec *spec, const Argument *given, const PlanKey *key,
                               uint64_t *workspaceSize, aclOpExecutor **executor)
{
    Request request;
    request.plan = plan_new(spec);
    request.params = spec->params;
    request.given = given;
    if (!request.plan)
        return OUT_OF_MEMORY;
    const aclnnStatus status = build(&request, key, executor);
    if (status == ACLNN_SUCCESS)
        *workspaceSize = request.plan->workspace_asked;
    else
        plan_release(request.plan);
    return status;
}

/* Makes the plan of an earlier call this one's. */
static aclnnStatus plan_again(const KeptPlan *kept, const Argument *given, const PlanKey *key,
                              uint64_t *workspaceSize, aclOpExecutor **executor)
{
    Plan *plan = kept->plan;
    *executor = shim_handle_open(HANDLE_EXECUTOR, plan);
    if (!*executor)
        return OUT_OF_MEMORY;
    plan->references++;
    plan->has_handle = true;
    plan->repeatable = false;
    note_handles(plan, given);
    Binding *binding = plan->bindings;
    for (int i = 0; i < key->item_count; i++) {
        TensorDescriptor *descriptor = key->items[i].tensor;
        if (!descriptor)
            continue;
        binding->address = descriptor->data;
        binding->tensor = key->items[i].handle;
        binding++;
        describe_if_open(plan, &kept->items[i], descriptor);
    }
    *workspaceSize = plan->workspace_asked;
    report_doubts(plan);
    return ACLNN_SUCCESS;
}

aclnnStatus operator_plan_locked(const OperatorSpec *spec, const Argument *given,
                                 uint64_t *workspaceSize, aclOpExecutor **executor)
{
    if (workspaceSize)
        *workspaceSize = 0;
    REQUIRE(executor, RULE_NULL_ARGUMENT);
    *executor = NULL;
    REQUIRE(workspaceSize, RULE_NULL_ARGUMENT);
    TRY(shim_settings_check());
    TRY(shim_inject(INJECT_PHASE1, spec->name));
    PlanKey key;
    plan_key_read(&key, spec, given);
    const KeptPlan *kept = plan_cache_find(&key);
    return kept ? plan_again(kept, given, &key, workspaceSize, executor)
                : plan_afresh(spec, given, &key, workspaceSize, executor);
}

aclnnStatus operator_plan(const OperatorSpec *spec, const Argument *given, uint64_t *workspaceSize,
                          aclOpExecutor **executor, const void *site)
{
    Call call;
    shim_call_begin(&call, &spec->phase1, site);
    const aclnnStatus status = operator_plan_locked(spec, given, workspaceSize, executor);
    /* A failure on demand tests the caller's error path, leaks included. */
    if (status != ACLNN_SUCCESS && shim_recent_rule() != RULE_FAULT_INJECTED)
        for (int at = 0; at < spec->param_count; at++)
            shim_descriptor_excuse(handle_given(spec, given, at));
    if (call.is_traced)
        trace_phase1(&call, status, spec, given, workspaceSize, executor);
    shim_call_end(&call, status);
    return status;
}
