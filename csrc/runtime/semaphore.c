#include "runtime/semaphore.h"

#include "api_ascendcl.h"
#include "runtime/capture.h"
#include "runtime/conflicts.h"
#include "runtime/memory.h"
#include "runtime/ordering.h"
#include "runtime/protection.h"

typedef struct {
    Task task;
    Access word; /* a wait does not count it, or it would hold up the copy that ends the wait */
    uint64_t value;
    uint32_t condition;
} SemaphoreUse;

/* Also for the stand-in of a graph's task, which shares its accesses. */
static SemaphoreUse *use_of(const Task *task)
{
    return CONTAINER_OF(task->accesses, SemaphoreUse, word);
}

static bool is_live(const Access *word)
{
    return memory_locate(word, &(Block *){NULL}) == PLACE_INSIDE;
}

/* A word is used under the lock, and so outside the work that may use device memory. */
static void copy_word(void *to, const void *from)
{
    const bool were_closed = keyed_pages_open();
    memcpy(to, from, sizeof(uint64_t));
    if (were_closed)
        keyed_pages_close();
}

static void write_word(Task *task)
{
    const SemaphoreUse *use = use_of(task);
    if (!task->stray)
        copy_word((void *)use->word.bytes.begin, &use->value);
}

static void end_wait(Task *task)
{
    if (is_live(task->accesses))
        return;
    task->stray = task->accesses;
    task->stray_rule = RULE_USE_AFTER_FREE;
    task->strays_late = true;
}

bool task_writes_semaphore(const Task *task)
{
    return task->prepare == write_word;
}

bool task_awaits_semaphore(const Task *task)
{
    return task->prepare == end_wait;
}

static bool is_met(const SemaphoreUse *use)
{
    uint64_t word = 0;
    copy_word(&word, use->word.base);
    switch (use->condition) {
    case ACL_STREAM_WAIT_VALUE_GEQ: return word >= use->value;
    case ACL_STREAM_WAIT_VALUE_EQ: return word == use->value;
    case ACL_STREAM_WAIT_VALUE_AND: return (word & use->value) != 0;
    default: return ~(word | use->value) != 0;
    }
}

typedef struct {
    const Stream *waiter;
    Stream *writer;
} WriterSearch;

/* One that is not itself held up by a word is the likelier to get there. */
static void prefer_writer(Task *task, void *context)
{
    WriterSearch *search = context;
    if (task->stream != search->waiter &&
        (!search->writer || task_awaits_semaphore(search->writer->head)))
        search->writer = task->stream;
}

bool semaphore_blocks(const Task *task, Stream **writer)
{
    if (!task_awaits_semaphore(task) || !is_live(task->accesses) || is_met(use_of(task)))
        return false;
    WriterSearch search = {task->stream, NULL};
    conflicts_visit(task->accesses, prefer_writer, &search);
    *writer = search.writer;
    return true;
}

static aclError use_new(const void *address, AccessMode mode, const Stream *stream,
                        SemaphoreUse **use)
{
    if (stream->group)
        return shim_fail(RULE_TASK_GROUP, "A task group cannot write or wait for a value.");
    Access word = {.name = "devAddr", .mode = mode, .base = address, .dtype = ACL_UINT64};
    footprint_of_range(&word.bytes, address, sizeof(uint64_t));
    if (!is_live(&word))
        return shim_fail(RULE_RUNTIME_ARGUMENT, "devAddr (%p) is not 8 bytes of live memory.",
                         address);
    *use = (SemaphoreUse *)task_new(sizeof **use);
    if (!*use)
        return OUT_OF_MEMORY;
    (*use)->word = word;
    (*use)->task.accesses = &(*use)->word;
    return ACL_SUCCESS;
}

aclError api_aclrtValueWrite(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream)
{
    (void)flag;
    Stream *queue = NULL;
    SemaphoreUse *use = NULL;
    TRY(stream_find(stream, true, &queue));
    TRY(use_new(devAddr, ACCESS_WRITE, queue, &use));
    use->value = value;
    use->task.prepare = write_word;
    use->task.access_count = 1;
    use->task.may_wait = true; /* it starts early, since others wait for it */
    memory_vet_task(&use->task);
    aclError status = ordering_judge(queue, &use->task);
    if (status != ACL_SUCCESS) {
        shim_free(use);
        return status;
    }
    status = queue_submit(queue, &use->task);
    queue_resume();
    return status;
}

aclError api_aclrtValueWait(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream)
{
    if (flag > ACL_STREAM_WAIT_VALUE_NOR)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "flag is %u, expected 0..3.", flag);
    Stream *queue = NULL;
    SemaphoreUse *use = NULL;
    TRY(stream_find(stream, true, &queue));
    TRY(use_new(devAddr, ACCESS_READ, queue, &use));
    use->value = value;
    use->condition = flag;
    use->task.prepare = end_wait;
    use->task.may_wait = true; /* a word that is soon written again must not be missed */
    if (queue->capture)
        capture_wait_for_all(queue);
    return queue_submit(queue, &use->task);
}
