#include "runtime/graph.h"

#include "api_ascendcl.h"
#include "runtime/capture.h"
#include "runtime/conflicts.h"
#include "runtime/event.h"
#include "runtime/memory.h"
#include "runtime/ordering.h"
#include "runtime/semaphore.h"
#include "runtime/settings.h"
#include "runtime/task_group.h"

/* Stands in a stream for a task of the graph, which may be queued many times at once. */
typedef struct {
    Task task;
    Task *original; /* null once it has left the stream */
    Replay *replay;
    Mark *spare; /* for an external event */
} Proxy;

struct Replay {
    Replay *next;
    Replay **link; /* what points to it */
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
    task->older = graph->tail;
    if (!can_join(graph->last_chain, task))
        graph->last_chain = task;
    graph->last_chain->chain_length++;
    *(graph->head ? &graph->tail->next : &graph->head) = task;
    graph->tail = task;
    graph->count++;
}

void tasks_destroy(Task *first)
{
    for (Task *task = first, *next = NULL; task; task = next) {
        next = task->next;
        task->destroy(task);
    }
}

void graph_release(Graph *graph)
{
    if (--graph->references > 0)
        return;
    graph->device->streams--;
    tasks_destroy(graph->head);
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
        if (chain[i].task.stray || chain[i].task.injected_status || chain[i].task.uses_pinned)
            return;
    for (int i = 0; i < length; i++)
        chain[i].task.run = i == 0 ? run_chain : has_run;
}

static void destroy_proxy(Task *task)
{
    Proxy *proxy = (Proxy *)task;
    Replay *replay = proxy->replay;
    Graph *graph = replay->graph;
    proxy->original = NULL;
    if (--replay->unfinished > 0)
        return;
    *replay->link = replay->next;
    if (replay->next)
        replay->next->link = replay->link;
    if (!graph->replays) {
        tasks_destroy(graph->retired);
        graph->retired = NULL;
    }
    graph_release(graph);
    shim_free(replay);
}

static void stand_in(Proxy *proxy, Task *original, const Stream *stream)
{
    proxy->task = *original;
    proxy->original = original;
    proxy->task.run = original->run ? run_proxy : NULL;
    proxy->task.destroy = destroy_proxy;
    /* The search for the first non-finite result needs each task's own. */
    if (original->chain_length > 1 && !shim_settings_now()->nonfinite)
        proxy->task.prepare = fuse;
    memory_vet_replayed(&proxy->task);
    ordering_judge_replayed(stream, &proxy->task);
}

/* False if it is too late: the proxy has begun, was cancelled, or is in another communicator's
 * order of calls. */
static bool redirect(Proxy *proxy, Task *fresh)
{
    const Task queued = proxy->task;
    Stream *stream = queued.stream;
    if (!queued.run || queued.communicator != fresh->communicator ||
        (stream->head == &proxy->task && (stream->running || stream->attempt.count)))
        return false;
    conflicts_remove(&proxy->task);
    stand_in(proxy, fresh, stream);
    proxy->task.next = queued.next;
    proxy->task.ticket = queued.ticket;
    proxy->task.stream = stream;
    proxy->task.order = queued.order;
    proxy->task.next_in_order = queued.next_in_order;
    if ((proxy->task.may_wait || proxy->task.is_untracked) && stream->due < queued.ticket)
        stream->due = queued.ticket;
    conflicts_add(&proxy->task);
    return true;
}

void graph_replace(Graph *graph, Task *old, Task *fresh)
{
    fresh->next = old->next;
    fresh->older = old->older;
    fresh->previous = old->previous;
    fresh->ticket = old->ticket;
    *(old->older ? &old->older->next : &graph->head) = fresh;
    *(old->next ? &old->next->older : &graph->tail) = fresh;
    bool is_in_use = false;
    for (Replay *replay = graph->replays; replay; replay = replay->next) {
        Proxy *proxy = &replay->proxies[old->ticket - 1];
        is_in_use |= proxy->original == old && !redirect(proxy, fresh);
    }
    if (is_in_use) {
        old->next = graph->retired;
        graph->retired = old;
    } else {
        old->destroy(old);
    }
}

static aclError graph_find(aclmdlRI handle, Graph **graph)
{
    *graph = shim_handle_find(HANDLE_GRAPH, handle);
    if (!*graph)
        return shim_handle_fail(RULE_RUNTIME_ARGUMENT, HANDLE_GRAPH, handle, "modelRI");
    return ACL_SUCCESS;
}

aclError graph_check_complete(const Graph *graph)
{
    return graph->capturing ? capture_refuse_stream(graph->capturing) : ACL_SUCCESS;
}

static aclError graph_find_complete(aclmdlRI handle, Graph **graph)
{
    TRY(graph_find(handle, graph));
    return graph_check_complete(*graph);
}

/* With all the memory that a launch needs, so that none is queued in part. */
static Replay *replay_new(Graph *graph)
{
    Replay *replay = shim_alloc(sizeof *replay + graph->count * sizeof(Proxy));
    if (!replay)
        return NULL;
    Proxy *proxy = replay->proxies;
    for (const Task *original = graph->head; original; original = original->next, proxy++) {
        const bool needs_mark = task_uses_external_event(original);
        proxy->replay = replay;
        proxy->spare = needs_mark ? mark_new() : NULL;
        if (needs_mark && !proxy->spare) {
            while (proxy-- > replay->proxies)
                mark_release(proxy->spare);
            shim_free(replay);
            return NULL;
        }
    }
    *replay = (Replay){graph->replays, &graph->replays, graph, graph->count};
    if (replay->next)
        replay->next->link = &replay->next;
    graph->replays = replay;
    graph->references++;
    return replay;
}

static aclError launch(Graph *graph, Stream *queue)
{
    if (graph->device != queue->device)
        return shim_fail(RULE_STREAM_CONTEXT, "modelRI is of device %d, and stream of device %d.",
                         graph->device->id, queue->device->id);
    if (graph->count == 0)
        return ACL_SUCCESS;
    Replay *replay = replay_new(graph);
    if (!replay)
        return OUT_OF_MEMORY;
    bool signals = false;
    Proxy *proxy = replay->proxies;
    for (Task *original = graph->head; original; original = original->next, proxy++) {
        stand_in(proxy, original, queue);
        if (proxy->spare)
            event_replay(original, &proxy->task, queue->device, proxy->spare);
        signals |= proxy->task.signals || task_writes_semaphore(original);
        queue_push(queue, &proxy->task);
    }
    const aclError status = queue_schedule(queue);
    if (signals)
        queue_resume();
    return status;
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
    task_groups_destroy(graph);
    graph_release(graph);
    return ACL_SUCCESS;
}
