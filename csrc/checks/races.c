/* Races, by vector clocks. All host threads count as one, since their own locks cannot be seen.
 * The host's clock is implicit: what it has waited for is dropped from the history. */
#include "checks/races.h"

#include "runtime/conflicts.h"
#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/semaphore.h"
#include "runtime/settings.h"

/* For each place, the latest time that comes before. One that is shared is never changed. */
struct Clock {
    int references;
    int count;
    uint64_t times[];
};

/* Where a mark stands in the order. */
typedef struct {
    int place;
    uint64_t time; /* 0 if its own stream had no records */
    Clock *after;
} Stamp;

ATTACH(Stream, History, history_of)
ATTACH(Mark, Stamp, stamp_of)

static uint64_t now;

static void clock_release(Clock *clock)
{
    if (clock && --clock->references == 0)
        shim_free(clock);
}

static uint64_t ordered_until(const History *own, const History *other)
{
    const Clock *clock = own ? own->after : NULL;
    return clock && other->place < clock->count ? clock->times[other->place] : 0;
}

/* Gives the history a clock of its own with at least that many places. */
static bool make_clock_writable(History *history, int count)
{
    Clock *old = history->after;
    if (old && old->references == 1 && old->count >= count)
        return true;
    const int old_count = old ? old->count : 0;
    count = (int)max_i64((int64_t)round_up((size_t)count, 16), old_count);
    Clock *clock = heap_try_zeroed(sizeof *clock + (size_t)count * sizeof *clock->times);
    if (!clock)
        return false;
    clock->references = 1;
    clock->count = count;
    if (old)
        memcpy(clock->times, old->times, (size_t)old_count * sizeof *old->times);
    clock_release(old);
    history->after = clock;
    return true;
}

static void forget_records(History *history, const void *unused)
{
    (void)unused;
    history_forget_time(history, UINT64_MAX);
}

static void raise_time(uint64_t *time, uint64_t other)
{
    *time = *time > other ? *time : other;
}

static void wait_for(Stream *stream, const Stamp *stamp)
{
    History *history = history_of(stream);
    const int gained = stamp->after ? stamp->after->count : 0;
    if (stamp->time == 0 && gained == 0)
        return;
    if (!history_activate(history, stream) ||
        !make_clock_writable(history, (int)max_i64(gained, stamp->place + 1))) {
        histories_visit(forget_records, NULL); /* better to miss a race than to invent one */
        return;
    }
    for (int place = 0; place < gained; place++)
        raise_time(&history->after->times[place], stamp->after->times[place]);
    raise_time(&history->after->times[stamp->place], stamp->time);
}

static void admit(Stream *stream, const Task *task)
{
    if (!stream)
        return;
    History *history = history_of(stream);
    if (task->awaits)
        wait_for(stream, stamp_of(task->awaits));
    if (task_awaits_semaphore(task)) /* any task so far may have come before the value */
        histories_visit(forget_records, NULL);
    if (task->signals) {
        *stamp_of(task->signals) =
            (Stamp){history->place, history->newest ? history->newest->time : 0, history->after};
        if (history->after)
            history->after->references++;
    }
    if (task->stray || task->access_count == 0 || task_writes_semaphore(task) ||
        shim_settings_now()->checks == CHECKS_OFF || !history_activate(history, stream))
        return;
    history_add(history, task, ++now, task->accesses, task->access_count);
}
LISTEN(task_ordered, admit)

void races_admit(Stream *stream, const Task *task, const Access *access)
{
    if (history_activate(history_of(stream), stream))
        history_add(history_of(stream), task, task->access_count > 0 ? now : ++now, access, 1);
}

void races_find(const Stream *stream, const Access *access, RaceReport *report, const void *context)
{
    histories_find_races(
        access, 1,
        &(RaceSearch){stream ? history_of(stream) : NULL, ordered_until, report, context});
}

bool races_is_unawaited(const Stream *stream, uint64_t ticket)
{
    const Record *oldest = history_of(stream)->oldest;
    return oldest && oldest->ticket <= ticket;
}

static const char *verb(bool writes)
{
    return writes ? "writes" : "reads";
}

typedef struct {
    const Stream *stream;
    const Task *task;
} Latecomer;

static void report_race(const Record *record, const Access *access, const void *context)
{
    const Latecomer *late = context;
    Text message = {""};
    text_add(&message, "It %s %s while %.300s on stream %d %s it as %s, ",
             verb(access->mode & ACCESS_WRITE), access->name, origin_text(record->call).chars,
             record->history->stream->id, verb(record->writes), record->argument);
    if (late->stream)
        text_add(&message, "and no event makes stream %d wait for that.", late->stream->id);
    else
        text_add(&message, "and that stream was not synchronised.");
    shim_report(
        finding_about(late->stream ? RULE_STREAM_RACE : RULE_SYNC_MISSING, late->task, access),
        "%s", message.chars);
}

static void judge(const Stream *stream, const Task *task)
{
    if (!task_writes_semaphore(task))
        histories_find_races(task->accesses, task->access_count,
                             &(RaceSearch){stream ? history_of(stream) : NULL, ordered_until,
                                           report_race, &(Latecomer){stream, task}});
}
LISTEN(task_to_order, judge)

static void judge_captured(const Task *task, const Task *earlier, const Stream *its_stream)
{
    if (task_writes_semaphore(task) || task_writes_semaphore(earlier))
        return;
    for (const Access *access = task->accesses; access < task->accesses + task->access_count;
         access++) {
        const Access *other = task_find_conflict(earlier, access, OVERLAP_YES);
        if (other)
            shim_report(finding_about(RULE_STREAM_RACE, task, access),
                        "It %s %s while %.300s on stream %d %s it as %s, and no event in the "
                        "capture orders the two.",
                        verb(access->mode & ACCESS_WRITE), access->name,
                        origin_text(earlier->origin).chars, its_stream->id,
                        verb(other->mode & ACCESS_WRITE), other->name);
    }
}
LISTEN(captured_unordered, judge_captured)

/* A visit that is under way must not lose the histories ahead of it, and so retires none. */
static void forget_until(int place, uint64_t time, bool retires)
{
    History *history = time > 0 ? history_at(place) : NULL;
    if (!history)
        return;
    history_forget_time(history, time);
    if (retires)
        history_retire_if_idle(history);
}

static void forget_before(const Clock *clock, bool retires)
{
    for (int place = 0; clock && place < clock->count; place++)
        forget_until(place, clock->times[place], retires);
}

static void see(History *history, uint64_t ticket, bool retires_others)
{
    history_forget_ticket(history, ticket);
    forget_before(history->after, retires_others);
    clock_release(history->after);
    history->after = NULL;
    history_retire_if_idle(history);
}

static void see_stream(Stream *stream, uint64_t ticket)
{
    see(history_of(stream), ticket, true);
}
LISTEN(host_saw_stream, see_stream)

static void see_mark(Mark *mark)
{
    const Stamp *stamp = stamp_of(mark);
    forget_until(stamp->place, stamp->time, true);
    forget_before(stamp->after, true);
}
LISTEN(host_saw_mark, see_mark)

static void see_if_on(History *history, const void *device)
{
    if (!device || history->stream->device == device)
        see(history, history->stream->finished, false);
}

static void see_device(const Device *device)
{
    histories_visit(see_if_on, device);
}
LISTEN(host_saw_device, see_device)

static void forget_block(const Block *block)
{
    histories_forget_range(block->span.begin, block->span.end);
}
LISTEN(block_released, forget_block)

static void forget_stream(Stream *stream)
{
    see_stream(stream, UINT64_MAX);
}
LISTEN(stream_freed, forget_stream)

static void forget_mark(Mark *mark)
{
    clock_release(stamp_of(mark)->after);
}
LISTEN(mark_freed, forget_mark)
