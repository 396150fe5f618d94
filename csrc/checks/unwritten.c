/* Reads of device memory that nothing wrote. A block that is filled from its start needs only a
 * count; any other gets a bit for each byte, until it is full. */
#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/settings.h"

enum { KNOWN_COUNT = 16 };

/* Which of a block's bytes hold something. A block that is full has none. */
typedef struct {
    Interval span;
    size_t prefix;  /* all bytes before this one do */
    uint64_t *bits; /* and the others that do; null if none */
} Written;

static Interval *watched;
/* Strided views that are wholly written, since finding that out takes a step for each element. */
static Footprint known[KNOWN_COUNT];
static unsigned known_next;

static Written *written_of(Interval *span)
{
    return CONTAINER_OF(span, Written, span);
}

static void watch(const Block *block)
{
    Written *written =
        shim_settings_now()->checks == CHECKS_STRICT ? heap_try_zeroed(sizeof *written) : NULL;
    if (!written)
        return;
    written->span.begin = block->span.begin;
    written->span.end = block->span.begin + block->size;
    interval_insert(&watched, &written->span);
    for (int i = 0; i < KNOWN_COUNT; i++)
        if (known[i].begin < written->span.end && written->span.begin < known[i].end)
            known[i].end = 0;
}
LISTEN(block_allocated, watch)

static void unwatch(Written *written)
{
    interval_remove(&watched, &written->span);
    shim_free(written->bits);
    shim_free(written);
}

static void forget_block(const Block *block)
{
    const uintptr_t begin = block->span.begin;
    Interval *span =
        block->kind == BLOCK_BORROWED ? NULL : interval_find(watched, begin, begin + 1, NULL, NULL);
    if (span)
        unwatch(written_of(span));
}
LISTEN(block_released, forget_block)

static bool is_known(const Footprint *bytes)
{
    for (int i = 0; bytes->rank > 0 && i < KNOWN_COUNT; i++)
        if (footprints_equal(&known[i], bytes))
            return true;
    return false;
}

static void remember(const Footprint *bytes)
{
    if (bytes->rank > 0)
        known[known_next++ % KNOWN_COUNT] = *bytes;
}

/* A range of a block, in bytes from its start. It may be empty. */
typedef struct {
    size_t begin;
    size_t end;
} Range;

static Range clip(const Written *written, uintptr_t begin, uintptr_t end)
{
    const Interval *span = &written->span;
    begin = begin > span->begin ? begin : span->begin;
    end = end < span->end ? end : span->end;
    return begin < end ? (Range){begin - span->begin, end - span->begin} : (Range){0, 0};
}

static uint64_t word_mask(size_t word, Range range)
{
    const uint64_t low = word == range.begin / 64 ? UINT64_MAX << range.begin % 64 : UINT64_MAX;
    return word == (range.end - 1) / 64 ? low & UINT64_MAX >> (63 - (range.end - 1) % 64) : low;
}

/* The first byte of the range whose state is `state`, or the range's end. */
static size_t find_byte(const Written *written, Range range, bool state)
{
    if (range.begin < written->prefix && state)
        return range.begin;
    range.begin = range.begin > written->prefix ? range.begin : written->prefix;
    if (range.begin >= range.end)
        return range.end;
    if (!written->bits)
        return state ? range.end : range.begin;
    const uint64_t flip = state ? 0 : UINT64_MAX;
    for (size_t word = range.begin / 64; word <= (range.end - 1) / 64; word++) {
        const uint64_t bits = written->bits[word] ^ flip;
        if (bits && (bits & word_mask(word, range)))
            return word * 64 + (size_t)__builtin_ctzll(bits & word_mask(word, range));
    }
    return range.end;
}

/* Returns false if the block cannot be followed any further. */
static bool fill_range(Written *written, Range range)
{
    const size_t size = written->span.end - written->span.begin;
    if (range.begin <= written->prefix) {
        written->prefix = range.end > written->prefix ? range.end : written->prefix;
        written->prefix = find_byte(written, (Range){written->prefix, size}, false);
        return written->prefix < size;
    }
    if (!written->bits)
        written->bits = heap_try_zeroed(round_up(size, 64) / 8);
    if (!written->bits)
        return false;
    const size_t first = range.begin / 64;
    const size_t last = (range.end - 1) / 64;
    written->bits[first] |= word_mask(first, range);
    written->bits[last] |= word_mask(last, range);
    if (last > first)
        memset(written->bits + first + 1, 0xff, (last - first - 1) * sizeof *written->bits);
    return true;
}

static bool is_full_between(const Written *written, const Footprint *bytes)
{
    const Range whole = clip(written, bytes->begin, bytes->end);
    return find_byte(written, whole, false) == whole.end;
}

static void fill_block(Written *written, const Footprint *bytes)
{
    if (bytes->rank > 0 && is_full_between(written, bytes))
        return;
    Runs runs = runs_of(bytes);
    do {
        if (!fill_range(written, clip(written, runs.at, runs.at + (size_t)bytes->run))) {
            unwatch(written);
            return;
        }
    } while (runs_next(&runs));
}

static void fill(const Footprint *bytes)
{
    if (!watched || is_known(bytes))
        return;
    for (uintptr_t at = bytes->begin; at < bytes->end;) {
        Interval *span = interval_find(watched, at, bytes->end, NULL, NULL);
        if (!span)
            break;
        at = span->end;
        fill_block(written_of(span), bytes);
    }
    remember(bytes);
}

static void fill_loan(const Block *block)
{
    Footprint bytes;
    footprint_of_range(&bytes, (const void *)block->span.begin, block->size);
    fill(&bytes);
}
LISTEN(block_lent, fill_loan)

/* The address of a byte of the view, inside the block, whose state is `state`; or 0. */
static uintptr_t find_in_view(const Written *written, const Footprint *bytes, bool state)
{
    Runs runs = runs_of(bytes);
    do {
        const Range range = clip(written, runs.at, runs.at + (size_t)bytes->run);
        const size_t found = find_byte(written, range, state);
        if (found < range.end)
            return written->span.begin + found;
    } while (runs_next(&runs));
    return 0;
}

typedef struct {
    const Footprint *bytes;
    uintptr_t gap;
} GapSearch;

static bool has_gap(Interval *span, void *context)
{
    GapSearch *search = context;
    const Written *written = written_of(span);
    if (search->bytes->rank == 0 || !is_full_between(written, search->bytes))
        search->gap = find_in_view(written, search->bytes, false);
    return search->gap != 0;
}

static bool passes_on_a_gap(const Task *task)
{
    for (int i = 0; task->only_moves && i < task->access_count; i++) {
        const Footprint *bytes = &task->accesses[i].bytes;
        if (access_is_input(&task->accesses[i]) &&
            interval_find(watched, bytes->begin, bytes->end, has_gap, &(GapSearch){bytes, 0}))
            return true;
    }
    return false;
}

static void admit(Stream *stream, const Task *task)
{
    (void)stream;
    if (passes_on_a_gap(task))
        return;
    for (int i = 0; watched && !task->stray && i < task->access_count; i++)
        if ((task->accesses[i].mode & ACCESS_WRITE) && &task->accesses[i] != task->workspace)
            fill(&task->accesses[i].bytes);
}
LISTEN(task_ordered, admit)

static void judge_read(const Task *task, const Access *access)
{
    const Footprint *bytes = &access->bytes;
    if (is_known(bytes))
        return;
    GapSearch search = {bytes, 0};
    Interval *span = interval_find(watched, bytes->begin, bytes->end, has_gap, &search);
    if (!span) {
        remember(bytes);
        return;
    }
    const bool inside = span->begin <= bytes->begin && bytes->end <= span->end;
    if (!task->may_skip_bytes)
        shim_report(finding_about(RULE_READ_UNWRITTEN, task, access),
                    "It reads %s, and nothing has written byte %zu of its allocation.",
                    access->name, (size_t)(search.gap - span->begin));
    else if (inside && !find_in_view(written_of(span), bytes, true))
        shim_report(finding_about(RULE_READ_UNWRITTEN, task, access),
                    "It reads %s, and nothing has written any of it.", access->name);
}

static void judge(const Stream *stream, const Task *task)
{
    (void)stream;
    if (!watched || task->only_moves || shim_settings_now()->checks != CHECKS_STRICT)
        return;
    for (int i = 0; i < task->access_count; i++) {
        const Access *access = &task->accesses[i];
        /* A scatter leaves the rest of its target as it was, written or not. */
        if (access_is_input(access) && !(task->may_skip_bytes && access->is_updated))
            judge_read(task, access);
    }
}
LISTEN(task_to_order, judge)
