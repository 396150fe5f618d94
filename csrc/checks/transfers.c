/* Pinned memory of an asynchronous copy, from its launch until the host has waited for it.
 *
 * A source must then have the digest that it had at first. Under strict, the host is also kept from
 * writing the pages of a source and from touching those of a target, which shows the very access.
 */
#include <sys/mman.h>

#include "checks/races.h"
#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/settings.h"

enum { MAX_FLIGHTS = 256, SAMPLE_COUNT = 32, SAMPLE_SIZE = 64 };

typedef struct {
    uintptr_t begin;
    uintptr_t end;
} Range;

typedef struct {
    const Stream *stream;
    uint64_t ticket;
    Origin origin;
    Range bytes;
    Range pages; /* to guard; may be empty */
    bool is_guarded;
    bool is_target;
    bool has_digest;
    uint64_t digest;
} Flight;

static Flight flights[MAX_FLIGHTS];
static int flight_count;
static int
    running_count; /* of tasks that use pinned memory, which no guard may get in the way of */

static bool meet(Range a, Range b)
{
    return a.begin < b.end && b.begin < a.end && a.begin < a.end && b.begin < b.end;
}

static Range range_of(const Access *access)
{
    return (Range){access->bytes.begin, access->bytes.end};
}

/* Opens the pages of every flight that has any in the range. */
static void unguard(Range range)
{
    for (Flight *flight = flights; flight < flights + flight_count; flight++) {
        if (flight->is_guarded && meet(flight->pages, range)) {
            flight->is_guarded = false;
            pages_unrestrict(flight->pages.begin, flight->pages.end);
        }
    }
}

static void guard_all(void)
{
    for (int targets = 0; targets < 2 && running_count == 0; targets++) {
        for (Flight *flight = flights; flight < flights + flight_count; flight++) {
            if (flight->is_guarded || flight->is_target != targets ||
                flight->pages.begin >= flight->pages.end)
                continue;
            flight->is_guarded = true;
            pages_restrict(flight->pages.begin, flight->pages.end, targets ? PROT_NONE : PROT_READ);
        }
    }
}

/* Of all bytes of a small source, and of samples from one end of a large one to the other. */
static uint64_t digest_of(Range bytes)
{
    unguard(bytes);
    const size_t size = bytes.end - bytes.begin;
    const bool is_small = size <= (size_t)SAMPLE_COUNT * SAMPLE_SIZE;
    uint64_t digest = 0;
    for (size_t sample = 0; sample < (is_small ? 1 : SAMPLE_COUNT); sample++) {
        const size_t start = is_small ? 0 : (size - SAMPLE_SIZE) * sample / (SAMPLE_COUNT - 1);
        const size_t length = is_small ? size : SAMPLE_SIZE;
        for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
            uint64_t word = 0;
            memcpy(&word, (const char *)bytes.begin + start + at,
                   length - at < sizeof word ? length - at : sizeof word);
            digest = (digest ^ digest >> 29 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        }
    }
    return digest;
}

static Finding finding_at(const Flight *flight, const Footprint *bytes, Origin call)
{
    return (Finding){.rule = RULE_PINNED_IN_FLIGHT,
                     .argument = flight->is_target ? "dst" : "src",
                     .base = (const void *)flight->bytes.begin,
                     .bytes = bytes,
                     .call = call};
}

/* The last flight takes its place. */
static void land(Flight *flight)
{
    if (flight->has_digest && digest_of(flight->bytes) != flight->digest) {
        Footprint bytes;
        footprint_of_range(&bytes, (const void *)flight->bytes.begin,
                           flight->bytes.end - flight->bytes.begin);
        shim_report(finding_at(flight, &bytes, flight->origin),
                    "The host changed src before it had waited for this copy on stream %d.",
                    flight->stream->id);
    }
    unguard(flight->pages);
    *flight = flights[--flight_count];
}

/* A system call fails on a guarded page, so none is guarded that holds other bytes of the block.
 * The exception is what an allocator has added to reach a power of two. */
static Range pages_to_guard(const Access *access)
{
    const Settings *settings = shim_settings_now();
    if (settings->checks != CHECKS_STRICT || !protection_is_armed(true))
        return (Range){0, 0};
    const Block *block = access->block;
    const Range bytes = range_of(access);
    const size_t used = bytes.end - block->span.begin;
    const bool is_rounded = bytes.begin == block->span.begin && used > block->size / 2 &&
                            (block->size & (block->size - 1)) == 0;
    return (Range){round_up(bytes.begin, page_size()), used == block->size || is_rounded
                                                           ? round_up(bytes.end, page_size())
                                                           : bytes.end - bytes.end % page_size()};
}

static void take_off(const Stream *stream, const Task *task, const Access *access)
{
    Flight flight = {.stream = stream,
                     .ticket = task->ticket,
                     .origin = task->origin,
                     .bytes = range_of(access),
                     .pages = pages_to_guard(access),
                     .is_target = access->mode & ACCESS_WRITE};
    for (Flight *same = flights; same < flights + flight_count; same++)
        if (same->stream == stream && same->is_target == flight.is_target &&
            same->bytes.begin == flight.bytes.begin && same->bytes.end == flight.bytes.end)
            land(same);
    if (flight_count == MAX_FLIGHTS)
        return;
    flight.has_digest = !flight.is_target && running_count == 0;
    flight.digest = flight.has_digest ? digest_of(flight.bytes) : 0;
    flights[flight_count++] = flight;
}

__attribute__((noinline)) static void admit_copy(const Stream *stream, const Task *task)
{
    const Settings *settings = shim_settings_now();
    if (task->stray || settings->checks == CHECKS_OFF || settings->muted[RULE_PINNED_IN_FLIGHT])
        return;
    for (int i = 0; i < task->access_count; i++) {
        const Access *access = &task->accesses[i];
        if (access->block && access->block->kind == BLOCK_HOST && access->bytes.rank == 0)
            take_off(stream, task, access);
    }
    guard_all();
}

static void admit(Stream *stream, const Task *task)
{
    if (task->uses_pinned && task->is_copy && stream)
        admit_copy(stream, task);
}
LISTEN(task_ordered, admit)

static void make_way(const Task *task)
{
    running_count += task->uses_pinned;
    for (int i = 0; task->uses_pinned && i < task->access_count; i++) {
        const Range bytes = range_of(&task->accesses[i]);
        unguard(bytes);
        for (Flight *flight = flights; flight < flights + flight_count; flight++)
            if ((task->accesses[i].mode & ACCESS_WRITE) && meet(flight->bytes, bytes))
                flight->has_digest = false;
    }
}
LISTEN(task_starting, make_way)

static void close_behind(const Task *task)
{
    running_count -= task->uses_pinned;
    guard_all();
}
LISTEN(task_stopped, close_behind)

/* Also those that use any of the bytes, which are about to go away. */
__attribute__((noinline)) static void land_awaited(Range gone)
{
    for (int i = flight_count - 1; i >= 0; i--)
        if (meet(flights[i].bytes, gone) ||
            !races_is_unawaited(flights[i].stream, flights[i].ticket))
            land(&flights[i]);
    guard_all();
}

static void see_progress(void)
{
    if (flight_count > 0)
        land_awaited((Range){0, 0});
}

static void see_stream(Stream *stream, uint64_t ticket)
{
    (void)stream, (void)ticket;
    see_progress();
}
LISTEN(host_saw_stream, see_stream)

static void see_mark(Mark *mark)
{
    (void)mark;
    see_progress();
}
LISTEN(host_saw_mark, see_mark)

static void see_device(const Device *device)
{
    (void)device;
    see_progress();
}
LISTEN(host_saw_device, see_device)

static void forget_stream(Stream *stream)
{
    see_stream(stream, UINT64_MAX);
}
LISTEN(stream_freed, forget_stream)

static void forget_block(const Block *block)
{
    if (flight_count > 0)
        land_awaited((Range){block->span.begin, block->span.end});
}
LISTEN(block_released, forget_block)

/* One finding is enough for a flight, so its pages then stay open. */
static void judge_access(const Trap *trap)
{
    const Range touched = {trap->address, trap->address + 1};
    Footprint bytes;
    footprint_of_range(&bytes, (const void *)trap->address, 1);
    unguard(touched);
    for (Flight *flight = flights; flight < flights + flight_count; flight++) {
        if (!meet(flight->pages, touched) || (!flight->is_target && !strcmp(trap->verb, "reads")))
            continue;
        flight->pages = (Range){0, 0};
        if (!meet(flight->bytes, touched))
            continue;
        flight->has_digest = false;
        shim_report(finding_at(flight, &bytes, trap->origin),
                    "The host %s pinned memory while %.300s on stream %d %s it, and that stream "
                    "was not synchronised.",
                    trap->verb, origin_text(flight->origin).chars, flight->stream->id,
                    flight->is_target ? "writes" : "reads");
    }
}
LISTEN(host_trapped, judge_access)

static void report_free(const Record *record, const Access *whole, const void *unused)
{
    (void)unused;
    shim_report((Finding){.rule = RULE_FREE_IN_FLIGHT,
                          .argument = whole->name,
                          .base = whole->base,
                          .bytes = &record->bytes},
                "It frees pinned memory while %.300s on stream %d uses it as %s, and that stream "
                "was not synchronised.",
                origin_text(record->call).chars, record->history->stream->id, record->argument);
}

static void judge_free(const Block *block)
{
    Access whole = {.name = "hostPtr", .mode = ACCESS_WRITE, .base = (void *)block->span.begin};
    footprint_of_range(&whole.bytes, whole.base, block->size);
    if (block->kind == BLOCK_HOST)
        races_find(NULL, &whole, report_free, NULL);
}
LISTEN(block_freeing, judge_free)
