#include "runtime/task_group.h"

#include "api_ascendcl.h"
#include "runtime/capture.h"
#include "runtime/finding.h"

struct TaskGroup {
    TaskGroup *next;
    aclrtTaskGrp handle; /* it ends with the graph's */
    Graph *graph;
    int32_t stream_id;
    Task *last; /* the others are found through `previous` */
    uint64_t count;
};

struct TaskUpdate {
    aclrtTaskGrp handle;
    Graph *graph;
    Task *last; /* the others are found through `next` */
    uint64_t count;
};

aclError api_aclmdlRICaptureTaskGrpBegin(aclrtStream stream)
{
    Stream *found = NULL;
    TRY(stream_find(stream, false, &found));
    if (!found->capture)
        return shim_fail(RULE_CAPTURE_MISSING, "Stream %d is not being captured.", found->id);
    if (found->group)
        return shim_fail(RULE_TASK_GROUP, "Stream %d has a task group open already.", found->id);
    TaskGroup *group = shim_alloc(sizeof *group);
    aclrtTaskGrp handle = group ? shim_handle_open(HANDLE_TASK_GROUP, group) : NULL;
    if (!handle) {
        shim_free(group);
        return OUT_OF_MEMORY;
    }
    shim_handle_excuse(handle);
    Graph *graph = capture_graph(found);
    *group = (TaskGroup){
        .next = graph->groups, .handle = handle, .graph = graph, .stream_id = found->id};
    found->group = graph->groups = group;
    return ACL_SUCCESS;
}

void task_group_add(TaskGroup *group, Task *task)
{
    task->fusion = NULL;
    group->last = task;
    group->count++;
}

aclError api_aclmdlRICaptureTaskGrpEnd(aclrtStream stream, aclrtTaskGrp *handle)
{
    REQUIRE(handle, RULE_RUNTIME_ARGUMENT);
    Stream *found = NULL;
    TRY(stream_find(stream, false, &found));
    if (!found->group)
        return shim_fail(RULE_TASK_GROUP, "Stream %d has no task group open.", found->id);
    *handle = found->group->handle;
    found->group = NULL;
    return ACL_SUCCESS;
}

void task_groups_destroy(Graph *graph)
{
    while (graph->groups) {
        TaskGroup *group = graph->groups;
        graph->groups = group->next;
        shim_handle_close(group->handle);
        shim_free(group);
    }
}

static aclError group_find(aclrtTaskGrp handle, TaskGroup **group)
{
    *group = shim_handle_find(HANDLE_TASK_GROUP, handle);
    if (!*group)
        return shim_handle_fail(RULE_RUNTIME_ARGUMENT, HANDLE_TASK_GROUP, handle, "handle");
    return ACL_SUCCESS;
}

aclError api_aclmdlRICaptureTaskUpdateBegin(aclrtStream stream, aclrtTaskGrp handle)
{
    Stream *found = NULL;
    TaskGroup *group = NULL;
    TRY(stream_find(stream, true, &found));
    TRY(group_find(handle, &group));
    TRY(capture_refuse_stream(found));
    TRY(graph_check_complete(group->graph));
    if (group->graph->device != found->device)
        return shim_fail(RULE_STREAM_CONTEXT, "handle is of device %d, and stream of device %d.",
                         group->graph->device->id, found->device->id);
    found->update = shim_alloc(sizeof *found->update);
    if (!found->update)
        return OUT_OF_MEMORY;
    *found->update = (TaskUpdate){.handle = handle, .graph = group->graph};
    group->graph->references++;
    if (found->id == group->stream_id)
        shim_report((Finding){.rule = RULE_MAY_FAIL_ON_DEVICE, .argument = "stream"},
                    "The update is on the stream that captured its group, and should be on "
                    "another. Source: torch_npu's manual, at graph_task_update_begin.");
    return ACL_SUCCESS;
}

void task_update_add(TaskUpdate *update, Task *task)
{
    task->fusion = NULL;
    task->next = update->last;
    update->last = task;
    update->count++;
}

static aclError check_fit(const TaskGroup *group, const TaskUpdate *update)
{
    if (update->count != group->count)
        return shim_fail(RULE_TASK_GROUP,
                         "The update has %" PRIu64 " tasks, and its group %" PRIu64 ".",
                         update->count, group->count);
    const Task *old = group->last;
    for (const Task *fresh = update->last; fresh; fresh = fresh->next, old = old->previous)
        if (fresh->is_copy != old->is_copy || fresh->calls_user != old->calls_user)
            return shim_fail(RULE_TASK_GROUP, "The update has %s where its group has %s.",
                             fresh->origin.name, old->origin.name);
    return ACL_SUCCESS;
}

static aclError apply(TaskUpdate *update)
{
    /* Under either schedule, a launch that nothing holds up has run with the old tasks. */
    if (update->graph->replays)
        queue_drain_device(update->graph->device, WAIT_NOT_AT_ALL);
    TaskGroup *group = NULL;
    TRY(group_find(update->handle, &group));
    TRY(check_fit(group, update));
    for (Task **member = &group->last; update->last; member = &(*member)->previous) {
        Task *fresh = update->last;
        update->last = fresh->next;
        graph_replace(group->graph, *member, fresh);
        *member = fresh;
    }
    return ACL_SUCCESS;
}

/* An update that does not fit ends too, and changes nothing. */
aclError api_aclmdlRICaptureTaskUpdateEnd(aclrtStream stream)
{
    Stream *found = NULL;
    TRY(stream_find(stream, false, &found));
    TaskUpdate *update = found->update;
    if (!update)
        return shim_fail(RULE_TASK_GROUP, "Stream %d has no update open.", found->id);
    found->update = NULL;
    const aclError status = apply(update);
    tasks_destroy(update->last);
    graph_release(update->graph);
    shim_free(update);
    return status;
}
