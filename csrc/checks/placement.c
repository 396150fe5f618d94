/* Whether each access lies in the memory that it should: the right allocation, side and device. */
#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/registration.h"

static bool is_on_device(const Block *block)
{
    return block && (block->kind == BLOCK_DEVICE || block->kind == BLOCK_MAPPED);
}

static bool may_use(const Device *user, const Device *owner)
{
    return user == owner || (user->peers >> owner->id & 1U);
}

static void judge_side(const Task *task, const Access *access)
{
    const Block *block = access->block;
    if (access->residence == ON_HOST && is_on_device(block))
        shim_report(finding_about(RULE_COPY_DIRECTION, task, access),
                    "kind says that %s is on the host, and it is device memory.", access->name);
    if (access->residence != ON_DEVICE || (block && !block_is_on_host(block)) ||
        host_memory_is_mapped(&access->bytes))
        return;
    if (task->is_copy)
        shim_report(finding_about(RULE_COPY_DIRECTION, task, access),
                    "kind says that %s is on the device, and it is host memory.", access->name);
    else
        shim_report(finding_about(RULE_HOST_POINTER, task, access),
                    "%s is in host memory, where device memory is needed.", access->name);
}

static void judge_padding(const Task *task, const Access *access)
{
    const Block *block = access->block;
    if (block && block->kind == BLOCK_DEVICE && access->bytes.end > block->span.begin + block->size)
        shim_report(finding_about(RULE_ALLOCATION_PADDING, task, access),
                    "%s ends %zu bytes past its allocation, in the padding that a device adds.",
                    access->name, (size_t)(access->bytes.end - block->span.begin - block->size));
}

/* For a copy it is enough that either device has been given access to the other. */
static void judge_device(const Task *task, const Access *access, const Device *user)
{
    if (!user || !is_on_device(access->block))
        return;
    const Device *owner = access->block->device;
    if (!may_use(user, owner) && !(task->is_copy && may_use(owner, user)))
        shim_report(finding_about(RULE_DEVICE_MISMATCH, task, access),
                    "%s is on device %d, and %s device %d, with no peer access between them.",
                    access->name, owner->id, task->is_copy ? "the copy involves" : "it runs on",
                    user->id);
}

/* A blocking copy has no stream: its device is that of its destination. */
static const Device *device_at_work(const Stream *stream, const Task *task)
{
    if (stream)
        return stream->device;
    const Access *destination = &task->accesses[0];
    return destination->residence == ON_DEVICE && is_on_device(destination->block)
               ? destination->block->device
               : NULL;
}

static void judge(const Stream *stream, const Task *task)
{
    if (task->stray) {
        shim_report(finding_about(task->stray_rule, task, task->stray), "%s",
                    stray_text(task).chars);
        return;
    }
    const Device *user = device_at_work(stream, task);
    for (int i = 0; i < task->access_count; i++) {
        judge_side(task, &task->accesses[i]);
        judge_padding(task, &task->accesses[i]);
        judge_device(task, &task->accesses[i], user);
    }
}
LISTEN(task_submitted, judge)
