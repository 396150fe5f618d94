/* Stores of the host past the end of pinned memory. The bytes after each block hold a canary. If
 * they start a page, strict makes that read-only too, and so sees the store itself. */
#include <sys/mman.h>

#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/settings.h"

/* Each guard page splits a mapping, of which a process has only so many. */
enum { CANARY = 0xa5, MAX_GUARD_PAGES = 1024 };

typedef struct {
    Interval span; /* of the canary */
    const Block *block;
    bool has_guard_page;
} End;

static Interval *ends;
static int guard_page_count;

static void watch(const Block *block)
{
    const Settings *settings = shim_settings_now();
    if (block->kind != BLOCK_HOST || settings->checks == CHECKS_OFF ||
        settings->muted[RULE_PINNED_OVERRUN])
        return;
    End *end = heap_try_zeroed(sizeof *end);
    if (!end)
        return;
    end->block = block;
    end->span.begin = block->span.begin + block->size;
    end->span.end = end->span.begin + PINNED_SLACK;
    interval_insert(&ends, &end->span);
    memset((void *)end->span.begin, CANARY, PINNED_SLACK);
    end->has_guard_page = settings->checks == CHECKS_STRICT && block->size % page_size() == 0 &&
                          guard_page_count < MAX_GUARD_PAGES && protection_is_armed(true);
    guard_page_count += end->has_guard_page;
    if (end->has_guard_page)
        pages_restrict(end->span.begin, end->span.end, PROT_READ);
}
LISTEN(block_opened, watch)

static End *end_in(uintptr_t begin, uintptr_t end)
{
    Interval *span = interval_find(ends, begin, end, NULL, NULL);
    return span ? CONTAINER_OF(span, End, span) : NULL;
}

static void unwatch(End *end)
{
    interval_remove(&ends, &end->span);
    guard_page_count -= end->has_guard_page;
    shim_free(end);
}

static void report(const End *end, uintptr_t address, Origin call, const char *message)
{
    Footprint bytes;
    footprint_of_range(&bytes, (const void *)address, 1);
    shim_report((Finding){.rule = RULE_PINNED_OVERRUN,
                          .argument = "memory",
                          .base = (const void *)end->block->span.begin,
                          .bytes = &bytes,
                          .call = call},
                "%s", message);
}

/* The store is long past, so the finding stands where the block was allocated. */
static void judge_canary(End *end)
{
    pages_unrestrict(end->span.begin, end->span.end);
    uintptr_t at = end->span.begin;
    while (at < end->span.end && *(const unsigned char *)at == CANARY)
        at++;
    if (at < end->span.end)
        report(end, at, end->block->origin, "The host has written past the end of this memory.");
    unwatch(end);
}

static void judge_released(const Block *block)
{
    End *end = end_in(block->span.begin, block->span.end);
    if (end && end->block == block)
        judge_canary(end);
}
LISTEN(block_released, judge_released)

static void judge_all(void)
{
    for (End *end; (end = end_in(0, UINTPTR_MAX));)
        judge_canary(end);
}
LISTEN(exiting, judge_all)

static void judge_store(const Trap *trap)
{
    const uintptr_t page = trap->address - trap->address % page_size();
    End *end = end_in(page, page + 1);
    if (!end || !end->has_guard_page)
        return;
    report(end, trap->address, trap->origin, "The host writes past the end of pinned memory.");
    pages_unrestrict(end->span.begin, end->span.end);
    unwatch(end);
}
LISTEN(host_trapped, judge_store)
