/* Whether the thread that hands in work is in a state to: it has a context, of the right device. */
#include "runtime/finding.h"
#include "runtime/listener.h"

/* aclnn_py's tensors and borrowed memory exist only here, and need no context. */
static bool is_bound_for_a_device(const Task *task)
{
    for (int i = 0; i < task->access_count; i++) {
        const Block *block = task->accesses[i].block;
        if (block && (block->kind == BLOCK_BORROWED ||
                      (block->kind == BLOCK_DEVICE && block->is_open_to_host)))
            return false;
    }
    return task->access_count > 0 || task->learn_accesses;
}

__attribute__((noinline)) static void judge_life_cycle(const Task *task)
{
    if (!is_bound_for_a_device(task))
        return;
    if (finalizer_if_any())
        shim_report((Finding){.rule = RULE_USE_AFTER_FINALIZE, .call = task->origin},
                    "It comes after %.300s.", origin_text(*finalizer_if_any()).chars);
    else if (context_lack())
        shim_report((Finding){.rule = RULE_LAUNCH_WITHOUT_CONTEXT, .call = task->origin}, "%s",
                    context_lack());
}

static void judge(const Stream *stream, const Task *task)
{
    const Context *context = context_if_any();
    if (!context || finalizer_if_any())
        judge_life_cycle(task);
    else if (stream && context->device != stream->device)
        shim_report(
            (Finding){.rule = RULE_DEVICE_MISMATCH, .argument = "stream", .call = task->origin},
            "stream is of device %d, and the current device is %d.", stream->device->id,
            context->device->id);
}
LISTEN(task_submitted, judge)
