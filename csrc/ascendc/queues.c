/* A queue passes buffers from one pipe to another, and back when they are freed. */
#include "ascendc/core.h"

int32_t aclshimCoreNewQueue(const aclshimSite *site, const aclshimQueueSpec *spec)
{
    Core *core = core_at(site);
    if (!core)
        return 0;
    core_require_range(core, "its number of buffers", spec->buffers, 1, MAX_QUEUE_BUFFERS);
    Buffers *buffers = &core->buffers;
    const int first = buffers->buffer_count + 1;
    for (int i = 0; i < spec->buffers; i++)
        buffer_new(core, spec->size)->state = BUFFER_IDLE;
    buffers->queues[++buffers->queue_count] = (Queue){.spec = *spec, .first_buffer = first};
    return buffers->queue_count;
}

static Queue *queue_of(Core *core, int32_t number)
{
    if (number < 1 || number > core->buffers.queue_count)
        core_fault(core, RULE_KERNEL_QUEUE, "uses a queue that InitBuffer has not set up.");
    return &core->buffers.queues[number];
}

static Buffer *buffer_of(Core *core, int32_t number)
{
    if (number < 1 || number > core->buffers.buffer_count)
        core_fault(core, RULE_KERNEL_QUEUE, "has a tensor that AllocTensor did not return.");
    return &core->buffers.buffers[number];
}

aclshimBuffer aclshimCoreAllocate(const aclshimSite *site, int32_t number)
{
    Core *core = core_at(site);
    if (!core)
        return (aclshimBuffer){0};
    Queue *queue = queue_of(core, number);
    Buffer *buffer = NULL;
    for (int i = 0; i < queue->spec.buffers; i++) {
        buffer = &core->buffers.buffers[queue->first_buffer + queue->next_buffer];
        queue->next_buffer = (queue->next_buffer + 1) % queue->spec.buffers;
        if (buffer->state != BUFFER_IDLE)
            continue;
        buffer->state = BUFFER_HELD;
        buffer->site = *site;
        pipes_acquire(&core->pipes, queue->spec.producer, &buffer->clock);
        return buffer->place;
    }
    core_fault(core, RULE_KERNEL_QUEUE,
               "finds no idle buffer among the queue's %d. One was not freed after %s at %.220s.",
               queue->spec.buffers, buffer->site.function, site_text(&buffer->site).chars);
}

void aclshimCoreFree(const aclshimSite *site, int32_t number, int32_t held)
{
    Core *core = core_at(site);
    if (!core)
        return;
    const Queue *queue = queue_of(core, number);
    Buffer *buffer = buffer_of(core, held);
    if (buffer->state != BUFFER_HELD)
        core_report(core, RULE_KERNEL_UNBALANCED, "frees a tensor that %s.",
                    buffer->state == BUFFER_IDLE     ? "is free already"
                    : buffer->state == BUFFER_QUEUED ? "is still in a queue"
                                                     : "is a TBuf's");
    buffer->state = buffer->state == BUFFER_PLAIN ? BUFFER_PLAIN : BUFFER_IDLE;
    buffer->clock = pipes_release(&core->pipes, queue->spec.consumer);
}

void aclshimCoreEnqueue(const aclshimSite *site, int32_t number, int32_t held, aclshimPipe producer)
{
    Core *core = core_at(site);
    if (!core)
        return;
    Queue *queue = queue_of(core, number);
    Buffer *buffer = buffer_of(core, held);
    if (queue->length >= max_i64(queue->spec.depth, 1))
        core_object(core, RULE_KERNEL_QUEUE, "finds the queue full: its depth is %d.",
                    queue->spec.depth);
    if (buffer->state == BUFFER_IDLE)
        core_object(core, RULE_KERNEL_QUEUE, "has a tensor that was freed.");
    core_require_range(core, "the queue's length", queue->length + 1, 1, MAX_QUEUE_BUFFERS);
    queue->queued[(queue->head + queue->length++) % MAX_QUEUE_BUFFERS] = (int16_t)held;
    *buffer = (Buffer){buffer->place, BUFFER_QUEUED, pipes_release(&core->pipes, producer), *site};
}

aclshimBuffer aclshimCoreDequeue(const aclshimSite *site, int32_t number, aclshimPipe consumer)
{
    Core *core = core_at(site);
    if (!core)
        return (aclshimBuffer){0};
    Queue *queue = queue_of(core, number);
    if (queue->length == 0)
        core_fault(core, RULE_KERNEL_QUEUE, "finds the queue empty.");
    Buffer *buffer = &core->buffers.buffers[queue->queued[queue->head]];
    queue->head = (queue->head + 1) % MAX_QUEUE_BUFFERS;
    queue->length--;
    buffer->state = BUFFER_HELD;
    pipes_acquire(&core->pipes, consumer, &buffer->clock);
    return buffer->place;
}

int32_t aclshimCoreQueued(const aclshimSite *site, int32_t number)
{
    Core *core = core_at(site);
    return core ? queue_of(core, number)->length : 0;
}

int32_t aclshimCoreIdle(const aclshimSite *site, int32_t number)
{
    Core *core = core_at(site);
    const Queue *queue = core ? queue_of(core, number) : NULL;
    int32_t count = 0;
    for (int i = 0; queue && i < queue->spec.buffers; i++)
        count += core->buffers.buffers[queue->first_buffer + i].state == BUFFER_IDLE;
    return count;
}

void queues_check_empty(Core *core)
{
    for (int number = 1; number <= core->buffers.buffer_count; number++) {
        const Buffer *buffer = &core->buffers.buffers[number];
        if (buffer->state != BUFFER_QUEUED)
            continue;
        core->site = buffer->site;
        core_report(core, RULE_KERNEL_UNBALANCED, "queues a tensor that no DeQue takes.");
    }
}
