/* Copies and memset, blocking and on a stream. */
#include "api_ascendcl.h"
#include "runtime/capture.h"
#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/ordering.h"

enum { DESTINATION, SOURCE };

typedef struct {
    size_t width;
    size_t height;
    size_t pitches[2];
} Rows;

typedef struct {
    Task task;
    Access accesses[2];
    const char *source; /* null for a memset */
    int value;
    Rows rows;
    char staged[]; /* the bytes of a pageable source */
} Transfer;

static Rows one_row(size_t count)
{
    return (Rows){count, 1, {count, count}};
}

static void copy_rows(char *to, size_t pitch, const char *from, const Rows *rows)
{
    for (size_t row = 0; row < rows->height; row++)
        memmove(to + row * pitch, from + row * rows->pitches[SOURCE], rows->width);
}

static void run_transfer(Task *task, Attempt *attempt, Fault *fault)
{
    (void)attempt, (void)fault;
    const Transfer *transfer = (const Transfer *)task;
    char *destination = (char *)transfer->accesses[DESTINATION].base;
    const Rows *rows = &transfer->rows;
    if (transfer->source)
        copy_rows(destination, rows->pitches[DESTINATION], transfer->source, rows);
    else
        memset(destination, transfer->value, rows->width);
}

static void transfer_init(Transfer *transfer, const void *source, Rows rows)
{
    *transfer = (Transfer){.source = source, .rows = rows};
    task_init(&transfer->task);
    transfer->task.run = run_transfer;
    transfer->task.accesses = transfer->accesses;
    transfer->task.is_copy = transfer->task.may_skip_bytes = true;
}

static aclError describe_rows(Access *access, const Rows *rows, size_t pitch)
{
    if (!access->base)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "%s is null.", access->name);
    if (rows->width > pitch)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "width is %zu, more than the pitch of %s, %zu.",
                         rows->width, access->name, pitch);
    size_t span = 0;
    if (__builtin_mul_overflow(pitch, rows->height, &span) || span > (size_t)1 << 56)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "%s would span more than 2^56 bytes.",
                         access->name);
    footprint_of_view(&access->bytes, (uintptr_t)access->base, 1, 2,
                      (int64_t[]){(int64_t)rows->height, (int64_t)rows->width},
                      (int64_t[]){(int64_t)pitch, 1});
    return ACL_SUCCESS;
}

/* The host side of a copy is trusted as memcpy would trust it. The device side must exist. */
static aclError describe_side(Transfer *transfer, int side, const char *name, const void *base,
                              Residence residence)
{
    Access *access = &transfer->accesses[side];
    *access = (Access){.name = name,
                       .mode = side == SOURCE ? ACCESS_READ : ACCESS_WRITE,
                       .base = base,
                       .residence = residence};
    transfer->task.access_count++;
    TRY(describe_rows(access, &transfer->rows, transfer->rows.pitches[side]));
    const size_t span = access->bytes.end - access->bytes.begin;
    const Place place = memory_locate(access, &access->block);
    const Block *block = access->block;
    transfer->task.uses_pinned |= block && block->kind == BLOCK_HOST;
    if (place == PLACE_FREED)
        return shim_refuse(finding_about(RULE_COPY_AFTER_FREE, &transfer->task, access),
                           "%s (%p) is in %zu bytes from %s that were freed.", name, base,
                           block->size, block->origin.name);
    if (place == PLACE_PAST)
        return shim_refuse(finding_about(RULE_COPY_PAST_END, &transfer->task, access),
                           "%s covers %zu bytes from byte %" PRIdPTR " of %zu from %s.", name, span,
                           (intptr_t)(access->bytes.begin - block->span.begin), block->size,
                           block->origin.name);
    if (!block && (residence == ON_DEVICE || !transfer->source) && !memory_is_accessible(access))
        return shim_fail(RULE_RUNTIME_ARGUMENT, "%s (%p) is not %zu bytes of usable memory.", name,
                         base, span);
    return ACL_SUCCESS;
}

static aclError check_count(size_t count, size_t limit, const char *limit_name)
{
    if (count > limit)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "count is %zu, more than %s, which is %zu.", count,
                         limit_name, limit);
    return ACL_SUCCESS;
}

static aclError describe_copy(Transfer *transfer, void *dst, const void *src, Rows rows,
                              aclrtMemcpyKind kind)
{
    static const Residence SIDES[][2] = {
        [ACL_MEMCPY_HOST_TO_HOST] = {ON_HOST, ON_HOST},
        [ACL_MEMCPY_HOST_TO_DEVICE] = {ON_DEVICE, ON_HOST},
        [ACL_MEMCPY_DEVICE_TO_HOST] = {ON_HOST, ON_DEVICE},
        [ACL_MEMCPY_DEVICE_TO_DEVICE] = {ON_DEVICE, ON_DEVICE},
        [ACL_MEMCPY_DEFAULT] = {ON_EITHER, ON_EITHER},
        [ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE] = {ON_DEVICE, ON_HOST},
        [ACL_MEMCPY_INNER_DEVICE_TO_DEVICE] = {ON_DEVICE, ON_DEVICE},
        [ACL_MEMCPY_INTER_DEVICE_TO_DEVICE] = {ON_DEVICE, ON_DEVICE},
    };
    if ((unsigned)kind >= COUNT_OF(SIDES))
        return shim_fail(RULE_RUNTIME_ARGUMENT, "kind is %d, which is no aclrtMemcpyKind.", kind);
    transfer_init(transfer, src, rows);
    TRY(describe_side(transfer, DESTINATION, "dst", dst, SIDES[kind][DESTINATION]));
    return describe_side(transfer, SOURCE, "src", src, SIDES[kind][SOURCE]);
}

static aclError describe_fill(Transfer *transfer, void *pointer, size_t limit, int32_t value,
                              size_t count)
{
    TRY(check_count(count, limit, "maxCount"));
    transfer_init(transfer, NULL, one_row(count));
    transfer->value = value;
    return describe_side(transfer, DESTINATION, "devPtr", pointer, ON_EITHER);
}

static aclError run_now(Transfer *transfer)
{
    Context *context = NULL;
    TRY(context_current(&context));
    TRY(capture_refuse_blocking_call());
    TRY(ordering_judge_blocking(&transfer->task));
    for (int i = 0; i < transfer->task.access_count; i++)
        TRY(queue_drain_conflicts(&transfer->accesses[i]));
    if (transfer->task.uses_pinned)
        ANNOUNCE(task_starting, &transfer->task);
    const int state = work_begin();
    run_transfer(&transfer->task, NULL, NULL);
    work_end(state);
    if (transfer->task.uses_pinned)
        ANNOUNCE(task_stopped, &transfer->task);
    return ACL_SUCCESS;
}

/* Callers reuse or free pageable memory as soon as the call returns, so its bytes are taken now. */
static aclError enqueue(const Transfer *described, aclrtStream handle)
{
    Stream *stream = NULL;
    TRY(stream_find(handle, true, &stream));
    TRY(ordering_judge(stream, &described->task));
    const bool pageable = described->source && !described->accesses[SOURCE].block;
    if (pageable) {
        TRY(queue_drain_conflicts(&described->accesses[SOURCE]));
        TRY(stream_find(handle, true, &stream)); /* another thread may have destroyed it */
    }
    const bool staged = pageable && (stream->head || stream_feeds_graph(stream));
    const Rows *rows = &described->rows;
    Transfer *transfer = shim_alloc(sizeof *transfer + (staged ? rows->width * rows->height : 0));
    if (!transfer)
        return OUT_OF_MEMORY;
    *transfer = *described;
    transfer->task.accesses = transfer->accesses;
    if (staged) {
        transfer->task.access_count = 1;
        copy_rows(transfer->staged, rows->width, described->source, rows);
        transfer->source = transfer->staged;
        transfer->rows.pitches[SOURCE] = rows->width;
    }
    transfer->task.is_untracked = pageable && !staged;
    return queue_submit(stream, &transfer->task);
}

aclError api_aclrtMemcpy2d(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                           size_t height, aclrtMemcpyKind kind)
{
    if (width == 0 || height == 0)
        return ACL_SUCCESS;
    Transfer transfer;
    TRY(describe_copy(&transfer, dst, src, (Rows){width, height, {dpitch, spitch}}, kind));
    return run_now(&transfer);
}

aclError api_aclrtMemcpy2dAsync(void *dst, size_t dpitch, const void *src, size_t spitch,
                                size_t width, size_t height, aclrtMemcpyKind kind,
                                aclrtStream stream)
{
    if (width == 0 || height == 0)
        return stream_find(stream, true, &(Stream *){NULL});
    Transfer transfer;
    TRY(describe_copy(&transfer, dst, src, (Rows){width, height, {dpitch, spitch}}, kind));
    return enqueue(&transfer, stream);
}

aclError api_aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count,
                         aclrtMemcpyKind kind)
{
    TRY(check_count(count, destMax, "destMax"));
    return api_aclrtMemcpy2d(dst, count, src, count, count, 1, kind);
}

aclError api_aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                              aclrtMemcpyKind kind, aclrtStream stream)
{
    TRY(check_count(count, destMax, "destMax"));
    return api_aclrtMemcpy2dAsync(dst, count, src, count, count, 1, kind, stream);
}

aclError api_aclrtMemset(void *devPtr, size_t maxCount, int32_t value, size_t count)
{
    if (count == 0)
        return ACL_SUCCESS;
    Transfer transfer;
    TRY(describe_fill(&transfer, devPtr, maxCount, value, count));
    return run_now(&transfer);
}

aclError api_aclrtMemsetAsync(void *devPtr, size_t maxCount, int32_t value, size_t count,
                              aclrtStream stream)
{
    if (count == 0)
        return stream_find(stream, true, &(Stream *){NULL});
    Transfer transfer;
    TRY(describe_fill(&transfer, devPtr, maxCount, value, count));
    return enqueue(&transfer, stream);
}
