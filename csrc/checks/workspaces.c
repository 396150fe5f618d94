/* The workspace as the caller sees it, which may be a token that no kernel here touches. Its uses
 * enter the history far above all real addresses, where they meet only each other. */
#include "checks/races.h"
#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/registration.h"
#include "runtime/settings.h"

#define FAR_ABOVE ((uintptr_t)1 << 60)

static Access access_at(const void *base, uintptr_t shift, size_t size)
{
    Access access = {.name = "workspace", .mode = ACCESS_WRITE, .base = base};
    footprint_of_range(&access.bytes, (const void *)((uintptr_t)base + shift), size);
    return access;
}

static Access asked_of(const Task *task, uintptr_t shift)
{
    return access_at(task->given_workspace, shift, task->workspace_asked);
}

/* One that kernels do use is placed as any tensor is. */
static void judge_token(const Task *task)
{
    const Access token = asked_of(task, 0);
    Block *block = NULL;
    const Finding finding = finding_about(RULE_WORKSPACE_INVALID, task, &token);
    if (memory_locate(&token, &block) == PLACE_FREED)
        shim_report(finding, "workspace was freed.");
    else if ((!block || block_is_on_host(block)) && !host_memory_is_mapped(&token.bytes))
        shim_report(finding, "workspace is not in device memory.");
}

static void report_race(const Record *record, const Access *shifted, const void *task)
{
    (void)shifted;
    const Access asked = asked_of(task, 0);
    shim_report(finding_about(RULE_STREAM_RACE, task, &asked),
                "It has the same workspace as %.300s on stream %d, and no event orders the two.",
                origin_text(record->call).chars, record->history->stream->id);
}

__attribute__((noinline)) static void judge_workspace(const Stream *stream, const Task *task)
{
    if (!task->workspace)
        judge_token(task);
    const Access shifted = asked_of(task, FAR_ABOVE);
    races_find(stream, &shifted, report_race, task);
}

static void judge_launch(const Stream *stream, const Task *task)
{
    if (task->workspace_asked > 0)
        judge_workspace(stream, task);
}
LISTEN(task_to_order, judge_launch)

__attribute__((noinline)) static void admit_workspace(Stream *stream, const Task *task)
{
    Access shifted = asked_of(task, FAR_ABOVE);
    shifted.block = block_find((uintptr_t)shifted.base, NULL, NULL);
    if (shifted.block && !task->workspace && shifted.block->token_uses < 2)
        shifted.block->token_uses++;
    races_admit(stream, task, &shifted);
}

static void admit(Stream *stream, const Task *task)
{
    if (task->workspace_asked > 0 && !task->stray && shim_settings_now()->checks != CHECKS_OFF)
        admit_workspace(stream, task);
}
LISTEN(task_ordered, admit)

/* llama.cpp's pools free idle buffers without a synchronise, and so rely on a free that waits. Such
 * a buffer was neither made for one launch nor used by the latest. Nor is a pool a workspace. */
static void report_free(const Record *record, const Access *shifted, const void *context)
{
    const Block *block = context;
    const bool fits = record->bytes.end - record->bytes.begin == block->size;
    if (record->bytes.begin != shifted->bytes.begin ||
        !(fits || record->time == record->history->newest->time))
        return;
    const Access whole = access_at(shifted->base, 0, block->size);
    shim_report((Finding){.rule = RULE_FREE_IN_FLIGHT,
                          .argument = "devPtr",
                          .base = whole.base,
                          .bytes = &whole.bytes},
                "It frees the workspace of %.300s on stream %d, and that stream was not "
                "synchronised.",
                origin_text(record->call).chars, record->history->stream->id);
}

/* Memory that is open to the host exists only here, where a free does wait. A token that is kept
 * for many launches is a cache, and llama.cpp drops such a one without a synchronise too. */
static void judge_free(const Block *block)
{
    if (block->is_open_to_host || block->token_uses > 1)
        return;
    const Access shifted = access_at((const void *)block->span.begin, FAR_ABOVE, block->size);
    races_find(NULL, &shifted, report_free, block);
}
LISTEN(block_freeing, judge_free)

static void forget_block(const Block *block)
{
    histories_forget_range(block->span.begin + FAR_ABOVE, block->span.end + FAR_ABOVE);
}
LISTEN(block_released, forget_block)
