/* Loads and stores of the host in device memory. Its pages carry a key that only tasks hold. After
 * a finding, the block stays open to the host until the end of the next call. */
#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/settings.h"

enum { MAX_OPEN = 64 };

typedef struct {
    uintptr_t begin;
    uintptr_t end;
} Range;

static const Range EVERYTHING = {0, UINTPTR_MAX};

static bool is_guarding;
static Range open_ranges[MAX_OPEN];
static int open_count;
static int user_kernel_count; /* that are running */

static bool is_device_only(const Block *block)
{
    return !block->is_open_to_host && (block->kind == BLOCK_DEVICE || block->kind == BLOCK_MAPPED ||
                                       block->kind == BLOCK_FREED);
}

typedef struct {
    Range range;
    bool is_keyed;
} Change;

/* The page before a block is guarded too: that is where free() looks for its size. */
static bool change_block(Interval *span, void *context)
{
    const Change *change = context;
    const Block *block = CONTAINER_OF(span, Block, span);
    const uintptr_t first = span->begin - (block->kind != BLOCK_MAPPED);
    if (is_device_only(block))
        pages_set_keyed(change->range.begin > first ? change->range.begin : first,
                        change->range.end < span->end ? change->range.end : span->end,
                        change->is_keyed);
    return false;
}

static void set_keyed(Range range, bool is_keyed)
{
    blocks_visit_between(range.begin, range.end, change_block, &(Change){range, is_keyed});
}

static void guard_later(Range range)
{
    if (open_count == MAX_OPEN) {
        open_count = 0;
        range = EVERYTHING;
    }
    open_ranges[open_count++] = range;
}

static void open_for_now(Range range)
{
    set_keyed(range, false);
    guard_later(range);
}

static void guard_open_ranges(const Call *call, int status)
{
    (void)call, (void)status;
    for (; open_count > 0 && user_kernel_count == 0; open_count--)
        if (is_guarding)
            set_keyed(open_ranges[open_count - 1], true);
}
LISTEN(call_ended, guard_open_ranges)

static void guard_block(const Block *block)
{
    if (!is_device_only(block))
        return;
    const Settings *settings = shim_settings_now();
    const bool was_guarding = is_guarding;
    is_guarding = protection_has_key() && settings->checks != CHECKS_OFF &&
                  !settings->muted[RULE_HOST_ACCESS] &&
                  protection_is_armed(settings->checks == CHECKS_STRICT);
    if (is_guarding)
        guard_later(was_guarding ? (Range){block->span.begin - 1, block->span.end} : EVERYTHING);
    else if (was_guarding)
        set_keyed(EVERYTHING, false);
}
LISTEN(block_opened, guard_block)

/* It may hand work to threads of its own, which we cannot give the key. */
static void open_to_user_kernel(const Task *task)
{
    user_kernel_count += task->has_user_kernel;
    for (int i = 0; is_guarding && task->has_user_kernel && i < task->access_count; i++)
        open_for_now((Range){task->accesses[i].bytes.begin, task->accesses[i].bytes.end});
}
LISTEN(task_starting, open_to_user_kernel)

static void end_user_kernel(const Task *task)
{
    user_kernel_count -= task->has_user_kernel;
}
LISTEN(task_stopped, end_user_kernel)

/* The block that starts just after the address, as it would after a header of malloc's. */
static const Block *block_taken_for_malloced(uintptr_t address)
{
    const uintptr_t begin = address + sizeof(size_t);
    const Block *block = block_find_kind(begin, begin + 1, BLOCK_DEVICE);
    return block && block->span.begin == begin ? block : NULL;
}

static void judge(const Trap *trap)
{
    const Block *freed = block_taken_for_malloced(trap->address);
    const Block *mapped = block_find_kind(trap->address, trap->address + 1, BLOCK_MAPPED);
    const Block *block = freed ? freed : mapped ? mapped : memory_owner((void *)trap->address);
    if (!block || !is_device_only(block))
        return;
    Footprint bytes;
    footprint_of_range(&bytes, (const void *)(freed ? freed->span.begin : trap->address),
                       freed ? freed->size : 1);
    const Finding finding = {.rule = RULE_HOST_ACCESS,
                             .argument = "memory",
                             .base = (const void *)bytes.begin,
                             .bytes = &bytes,
                             .call = trap->origin};
    if (freed)
        shim_report(finding, "The host looks just before device memory, as free() and delete do. "
                             "Only aclrtFree releases it.");
    else if (user_kernel_count == 0)
        shim_report(finding, "The host %s device memory%s.", trap->verb,
                    block->kind == BLOCK_FREED ? " that was freed" : "");
    open_for_now((Range){block->span.begin, block->span.end});
}
LISTEN(host_trapped, judge)
