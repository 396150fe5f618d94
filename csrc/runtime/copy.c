/* Copies and memset, blocking and on a stream. */
#include "api_runtime.h"
#include "runtime/memory.h"
#include "runtime/queue.h"

enum { DESTINATION, SOURCE };

typedef struct {
    Task task;
    Access accesses[2];
    const char *source; /* null for a memset */
    int value;
    size_t count;
    char staged[]; /* the bytes of a pageable source */
} Transfer;

static void run_transfer(Task *task, Fault *fault)
{
    (void)fault;
    const Transfer *transfer = (const Transfer *)task;
    void *destination = (void *)transfer->accesses[DESTINATION].base;
    if (transfer->source)
        memmove(destination, transfer->source, transfer->count);
    else
        memset(destination, transfer->value, transfer->count);
}

/* The host side of a copy is trusted as memcpy would trust it. The device side must exist. */
static aclError describe_side(Access *access, bool on_device, size_t count, bool *pageable)
{
    if (!access->base)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "%s is null.", access->name);
    footprint_of_range(&access->bytes, access->base, count);
    Block *block = NULL;
    const Place place = memory_locate(access, &block);
    *pageable = place != PLACE_INSIDE;
    if (place == PLACE_FREED)
        return shim_fail(RULE_COPY_AFTER_FREE, "%s (%p) is in %zu bytes from %s that were freed.",
                         access->name, access->base, block->size, block->origin);
    /* A loan is a window on host memory, which a host copy may well exceed. */
    if (place == PLACE_PAST && (on_device || block->kind != BLOCK_BORROWED))
        return shim_fail(RULE_COPY_PAST_END,
                         "%s covers %zu bytes from byte %" PRIdPTR " of %zu from %s.", access->name,
                         count, (intptr_t)(access->bytes.begin - block->span.begin), block->size,
                         block->origin);
    if (count > PTRDIFF_MAX || (on_device && *pageable && !memory_is_accessible(access)))
        return shim_fail(RULE_RUNTIME_ARGUMENT, "%s (%p) is not %zu bytes of usable memory.",
                         access->name, access->base, count);
    return ACL_SUCCESS;
}

static aclError check_count(size_t count, size_t limit, const char *limit_name)
{
    if (count > limit)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "count is %zu, more than %s, which is %zu.", count,
                         limit_name, limit);
    return ACL_SUCCESS;
}

static aclError describe_copy(Transfer *transfer, void *dst, const void *src, size_t count,
                              aclrtMemcpyKind kind, bool *pageable_source)
{
    if ((unsigned)kind > ACL_MEMCPY_INTER_DEVICE_TO_DEVICE)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "kind is %d, which is no aclrtMemcpyKind.", kind);
    const bool both = kind == ACL_MEMCPY_DEVICE_TO_DEVICE ||
                      kind == ACL_MEMCPY_INNER_DEVICE_TO_DEVICE ||
                      kind == ACL_MEMCPY_INTER_DEVICE_TO_DEVICE;
    const bool upload =
        kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE;
    *transfer = (Transfer){.task.access_count = 2, .source = src, .count = count};
    transfer->accesses[DESTINATION] = (Access){.name = "dst", .mode = ACCESS_WRITE, .base = dst};
    transfer->accesses[SOURCE] = (Access){.name = "src", .mode = ACCESS_READ, .base = src};
    TRY(describe_side(&transfer->accesses[DESTINATION], both || upload, count, &(bool){false}));
    return describe_side(&transfer->accesses[SOURCE], both || kind == ACL_MEMCPY_DEVICE_TO_HOST,
                         count, pageable_source);
}

static aclError describe_fill(Transfer *transfer, void *pointer, int32_t value, size_t count)
{
    *transfer = (Transfer){.task.access_count = 1, .value = value, .count = count};
    transfer->accesses[DESTINATION] =
        (Access){.name = "devPtr", .mode = ACCESS_WRITE, .base = pointer};
    return describe_side(&transfer->accesses[DESTINATION], true, count, &(bool){false});
}

static aclError run_now(Transfer *transfer)
{
    Context *context = NULL;
    TRY(context_current(&context));
    for (int i = 0; i < transfer->task.access_count; i++)
        if (!queue_drain_conflicts(&transfer->accesses[i]))
            return queue_fail_timeout(RULE_STREAM_TIMEOUT);
    work_begin();
    run_transfer(&transfer->task, NULL);
    work_end();
    return ACL_SUCCESS;
}

/* Callers reuse or free pageable memory as soon as the call returns, so its bytes are taken now. */
static aclError enqueue(const Transfer *described, aclrtStream handle, bool pageable_source)
{
    Stream *stream = NULL;
    TRY(stream_find(handle, true, &stream));
    const bool at_once = pageable_source && !stream->head;
    const size_t staged = pageable_source && !at_once ? described->count : 0;
    Transfer *transfer = (Transfer *)task_new(sizeof *transfer, staged);
    if (!transfer)
        return OUT_OF_MEMORY;
    const Task blank = transfer->task;
    *transfer = *described;
    transfer->task = blank;
    transfer->task.run = run_transfer;
    transfer->task.accesses = transfer->accesses;
    transfer->task.access_count = staged ? 1 : described->task.access_count;
    if (staged)
        transfer->source = memcpy(transfer->staged, described->source, staged);
    return queue_submit(stream, &transfer->task, at_once);
}

aclError api_aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count,
                         aclrtMemcpyKind kind)
{
    if (count == 0)
        return ACL_SUCCESS;
    TRY(check_count(count, destMax, "destMax"));
    Transfer transfer;
    TRY(describe_copy(&transfer, dst, src, count, kind, &(bool){false}));
    return run_now(&transfer);
}

aclError api_aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                              aclrtMemcpyKind kind, aclrtStream stream)
{
    if (count == 0)
        return stream_find(stream, true, &(Stream *){NULL});
    TRY(check_count(count, destMax, "destMax"));
    Transfer transfer;
    bool pageable_source = false;
    TRY(describe_copy(&transfer, dst, src, count, kind, &pageable_source));
    return enqueue(&transfer, stream, pageable_source);
}

aclError api_aclrtMemset(void *devPtr, size_t maxCount, int32_t value, size_t count)
{
    if (count == 0)
        return ACL_SUCCESS;
    TRY(check_count(count, maxCount, "maxCount"));
    Transfer transfer;
    TRY(describe_fill(&transfer, devPtr, value, count));
    return run_now(&transfer);
}

aclError api_aclrtMemsetAsync(void *devPtr, size_t maxCount, int32_t value, size_t count,
                              aclrtStream stream)
{
    if (count == 0)
        return stream_find(stream, true, &(Stream *){NULL});
    TRY(check_count(count, maxCount, "maxCount"));
    Transfer transfer;
    TRY(describe_fill(&transfer, devPtr, value, count));
    return enqueue(&transfer, stream, false);
}
