#include "ascendc/core.h"

void buffers_start(Buffers *buffers, Soc soc)
{
    static const int64_t capacities[] = {SOC_UNIFIED_BUFFER_BYTES};
    buffers->capacity = capacities[soc];
    buffers->used = buffers->cleared = 0;
    buffers->buffer_count = buffers->queue_count = 0;
    buffers->origin_count = FIRST_ORIGIN;
}

/* So that no result depends on which block had this core before. */
static void clear_until(Buffers *buffers, int64_t end)
{
    if (end <= buffers->cleared)
        return;
    memset(buffers->bytes + buffers->cleared, 0, (size_t)(end - buffers->cleared));
    memset(buffers->marks + buffers->cleared, UNWRITTEN, (size_t)(end - buffers->cleared));
    buffers->cleared = end;
}

Buffer *buffer_new(Core *core, int64_t size)
{
    Buffers *buffers = &core->buffers;
    if (size < 0 || size > buffers->capacity - buffers->used)
        core_fault(core, RULE_KERNEL_BUFFER_FULL,
                   "asks for %" PRId64 " bytes, and %" PRId64 " of the unified buffer's %" PRId64
                   " are left.",
                   size, buffers->capacity - buffers->used, buffers->capacity);
    if (buffers->buffer_count == MAX_BUFFERS)
        core_fault(core, RULE_KERNEL_BUFFER_FULL, "asks for more than %d buffers.", MAX_BUFFERS);
    const int number = ++buffers->buffer_count;
    size = (int64_t)round_up((size_t)size, BLOCK_BYTES);
    buffers->buffers[number] = (Buffer){.place = {buffers->used, size, number}};
    buffers->used += size;
    clear_until(buffers, buffers->used);
    return &buffers->buffers[number];
}

aclshimBuffer aclshimCoreNewBuffer(const aclshimSite *site, int64_t size)
{
    Core *core = core_at(site);
    return core ? buffer_new(core, size)->place : (aclshimBuffer){0};
}

void aclshimCoreResetBuffers(void)
{
    aclshimBlock *block = aclshimCoreBlock();
    if (!block->isRunning)
        return;
    Core *core = CONTAINER_OF(block, Core, block);
    queues_check_empty(core);
    core->buffers.used = core->buffers.buffer_count = core->buffers.queue_count = 0;
    memset(core->pipes.allocated_events, 0, sizeof core->pipes.allocated_events);
    pipes_order_all(&core->pipes);
}

__attribute__((cold)) static void leave_buffer(Core *core, const aclshimLocal *tensor, int64_t at,
                                               int64_t size, LocalUse use)
{
    Buffers *buffers = &core->buffers;
    const char *verb =
        use == VECTOR_WRITE || use == COPY_IN || use == SCALAR_WRITE ? "writes" : "reads";
    if (tensor->buffer == ACLSHIM_NO_BUFFER)
        core_object(core, RULE_KERNEL_LOCAL_RANGE, "%s a local tensor that was given no buffer.",
                    verb);
    const bool is_known = tensor->buffer > 0 && tensor->buffer <= buffers->buffer_count;
    const aclshimBuffer *own = &buffers->buffers[is_known ? tensor->buffer : 0].place;
    if (is_known)
        core_object(core, RULE_KERNEL_LOCAL_RANGE,
                    "%s bytes %" PRId64 " to %" PRId64 " of a buffer of %" PRId64 ".", verb,
                    at - own->at, at - own->at + size, own->size);
    if (at < 0 || size < 0 || size > buffers->capacity - at)
        core_fault(core, RULE_KERNEL_LOCAL_RANGE,
                   "%s bytes %" PRId64 " to %" PRId64 " of a unified buffer of %" PRId64 ".", verb,
                   at, at + size, buffers->capacity);
    clear_until(buffers, at + size);
}

Span local_use(Core *core, const aclshimLocal *tensor, int64_t offset, int64_t size, LocalUse use)
{
    Buffers *buffers = &core->buffers;
    const int64_t at = tensor->at + offset;
    if (size == 0)
        return (Span){buffers->bytes, buffers->marks};
    const bool is_known = tensor->buffer > 0 && tensor->buffer <= buffers->buffer_count;
    const aclshimBuffer *own = &buffers->buffers[is_known ? tensor->buffer : 0].place;
    if (at < own->at || size < 0 || size > own->at + own->size - at)
        leave_buffer(core, tensor, at, size, use);
    if (core->is_checking)
        pipes_use(core, at, size, use);
    return (Span){buffers->bytes + at, buffers->marks + at};
}

void local_require_aligned(Core *core, const aclshimLocal *tensor, int alignment)
{
    if (tensor->buffer != ACLSHIM_IMMEDIATE && (tensor->at & (alignment - 1)))
        core_object(core, RULE_KERNEL_MISALIGNED,
                    "has a local tensor that starts %d bytes after a multiple of %d.",
                    (int)(tensor->at & (alignment - 1)), alignment);
}

uint8_t mark_new_origin(Core *core, bool is_overread)
{
    Buffers *buffers = &core->buffers;
    for (int mark = buffers->origin_count - 1; mark >= FIRST_ORIGIN; mark--)
        if (buffers->origins[mark].site.line == core->site.line &&
            buffers->origins[mark].site.file == core->site.file)
            return (uint8_t)mark;
    if (buffers->origin_count == ORIGIN_LIMIT)
        return UNWRITTEN;
    buffers->origins[buffers->origin_count] = (MarkOrigin){core->site, is_overread};
    return (uint8_t)buffers->origin_count++;
}

void marks_require_written(Core *core, const uint8_t *marks, int64_t size, const char *verb)
{
    const uint8_t mark = core->is_checking ? marks_worst(marks, size) : WRITTEN;
    const MarkOrigin *origin = &core->buffers.origins[mark];
    if (mark == UNWRITTEN)
        core_report(core, RULE_KERNEL_UNWRITTEN, "%s local bytes that nothing wrote.", verb);
    else if (mark != WRITTEN)
        core_report(core, RULE_KERNEL_UNWRITTEN, "%s a value for which %s at %.220s read %s.", verb,
                    origin->site.function, site_text(&origin->site).chars,
                    origin->is_overread ? "outside its global tensor"
                                        : "local bytes that nothing wrote");
}

void *aclshimCoreLocalElement(const aclshimSite *site, aclshimLocal place, int32_t size,
                              aclshimAccess access)
{
    static _Thread_local uint64_t nowhere[2];
    Core *core = core_at(site);
    if (!core)
        return nowhere;
    const Span span =
        local_use(core, &place, 0, size, access == ACLSHIM_READ ? SCALAR_READ : SCALAR_WRITE);
    if (access == ACLSHIM_READ)
        marks_require_written(core, span.marks, size, "reads");
    else
        memset(span.marks, WRITTEN, (size_t)size);
    return span.bytes;
}
