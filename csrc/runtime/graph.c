/* A graph: what was captured, and its launches. */
#include "api_ascendcl.h"
#include "runtime/capture.h"
#include "runtime/memory.h"
#include "runtime/ordering.h"
#include "runtime/settings.h"

typedef struct Replay Replay;

/* Stands in a stream for a task of the graph, which may be queued many times at once. */
typedef struct {
    Task task;
    Task *original;
    Replay *replay;
} Proxy;

struct Replay {
    Graph *graph;
    uint64_t unfinished;
    Proxy proxies[];
};

static bool can_join(const Task *chain, const Task *task)
{
    if (!chain || !task->fusion || chain->chain_length == MAX_CHAIN)
        return false;
    for (const Task *member = chain; member; member = member->next)
        if (member->fusion != task->fusion || !task->fusion->can_follow(member, task))
            return false;
    return true;
}

void graph_append(Graph *graph, Task *task)
{
    task->next = NULL;
    if (!can_join(graph->last_chain, task))
        graph->last_chain = task;
    graph->last_chain->chain_length++;
    *(graph->head ? &graph->tail->next : &graph->head) = task;
    graph->tail = task;
    graph->count++;
}

void graph_release(Graph *graph)
{
    if (--graph->references > 0)
        return;
    graph->device->streams--;
    for (Task *task = graph->head, *next = NULL; task; task = next) {
        next = task->next;
        task->destroy(task);
    }
    shim_free(graph->name);
    shim_free(graph);
}

static void run_proxy(Task *task, Attempt *attempt, Fault *fault)
{
    Task *original = ((Proxy *)task)->original;
    original->run(original, attempt, fault);
}

static void run_chain(Task *task, Attempt *attempt, Fault *fault)
{
    (void)attempt, (void)fault;
    task->fusion->run(((Proxy *)task)->original, task->chain_length);
}

static void has_run(Task *task, Attempt *attempt, Fault *fault)
{
    (void)task;
    (void)attempt, (void)fault;
}

/* Every member stays in the queue, so that the checks and the trace see what they would see. */
static void fuse(Task *head)
{
    Proxy *chain = (Proxy *)head;
    const int length = chain->task.chain_length;
    for (int i = 0; i < length; i++)
        if (chain[i].task.stray || chain[i].task.injected_status)
            return;
    for (int i = 0; i < length; i++)
        chain[i].task.run = i == 0 ? run_chain : has_run;
}

static void destroy_proxy(Task *task)
{
    Replay *replay = ((Proxy *)task)->replay;
    if (--replay->unfinished > 0)
        return;
    graph_release(replay->graph);
    shim_free(replay);
}

static aclError graph_find(aclmdlRI handle, Graph **graph)
{
    *graph = shim_handle_find(HANDLE_GRAPH, handle);
    if (!*graph)
        return shim_handle_fail(RULE_RUNTIME_ARGUMENT, HANDLE_GRAPH, handle, "modelRI");
    return ACL_SUCCESS;
}

static aclError graph_find_complete(aclmdlRI handle, Graph **graph)
{
    TRY(graph_find(handle, graph));
    return (*graph)->capturing ? capture_refuse_stream((*graph)->capturing) : ACL_SUCCESS;
}

static aclError launch(Graph *graph, Stream *queue)
{
    if (graph->device != queue->device)
        return shim_fail(RULE_STREAM_CONTEXT, "modelRI is of device %d, and stream of device %d.",
                         graph->device->id, queue->device->id);
    if (graph->count == 0)
        return ACL_SUCCESS;
    Replay *replay = shim_alloc(sizeof *replay + graph->count * sizeof(Proxy));
    if (!replay)
        return OUT_OF_MEMORY;
    *replay = (Replay){.graph = graph, .unfinished = graph->count};
    graph->references++;

    Proxy *proxy = replay->proxies;
    for (Task *original = graph->head; original; original = original->next, proxy++) {
        *proxy = (Proxy){.task = *original, .original = original, .replay = replay};
        proxy->task.run = run_proxy;
        proxy->task.destroy = destroy_proxy;
        /* The search for the first non-finite result needs each task's own. */
        if (original->chain_length > 1 && !shim_settings_now()->nonfinite)
            proxy->task.prepare = fuse;
        memory_vet_task(&proxy->task); /* its memory may have been freed since the capture */
        ordering_judge_replayed(queue, &proxy->task);
        queue_push(queue, &proxy->task);
    }
    return queue_schedule(queue);
}

aclError api_aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream)
{
    Graph *graph = NULL;
    Stream *queue = NULL;
    TRY(graph_find_complete(modelRI, &graph));
    TRY(stream_find(stream, true, &queue));
    TRY(capture_refuse_stream(queue));
    return launch(graph, queue);
}

aclError api_aclmdlRIExecute(aclmdlRI modelRI, int32_t timeout)
{
    TRY(timeout_check(timeout));
    Graph *graph = NULL;
    Context *context = NULL;
    TRY(graph_find_complete(modelRI, &graph));
    TRY(context_current(&context));
    Stream *queue = stream_new(context->device, context->handle);
    if (!queue)
        return OUT_OF_MEMORY;
    aclError status = launch(graph, queue);
    if (status == ACL_SUCCESS)
        status = queue_await(queue, timeout) ? device_status(queue->device)
                                             : queue_fail_timeout(RULE_STREAM_TIMEOUT);
    stream_release(queue);
    return status;
}

aclError api_aclmdlRISetName(aclmdlRI modelRI, const char *name)
{
    REQUIRE(name, RULE_RUNTIME_ARGUMENT);
    Graph *graph = NULL;
    TRY(graph_find(modelRI, &graph));
    const size_t size = strlen(name) + 1;
    char *copy = shim_alloc(size);
    if (!copy)
        return OUT_OF_MEMORY;
    shim_free(graph->name);
    graph->name = memcpy(copy, name, size);
    return ACL_SUCCESS;
}

aclError api_aclmdlRIGetName(aclmdlRI modelRI, uint32_t maxLen, char *name)
{
    REQUIRE(name, RULE_RUNTIME_ARGUMENT);
    Graph *graph = NULL;
    TRY(graph_find(modelRI, &graph));
    const char *own = graph->name ? graph->name : "";
    const size_t size = strlen(own) + 1;
    if (maxLen < size)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "maxLen is %u, and the name takes %zu bytes.",
                         maxLen, size);
    memcpy(name, own, size);
    return ACL_SUCCESS;
}

aclError api_aclmdlRIDestroy(aclmdlRI modelRI)
{
    Graph *graph = NULL;
    TRY(graph_find_complete(modelRI, &graph));
    shim_handle_close(modelRI);
    graph_release(graph);
    return ACL_SUCCESS;
}
