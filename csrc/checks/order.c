/* Races, by vector clocks. All host threads count as one, since their own locks cannot be seen.
 * The host's clock is implicit: what it has waited for is dropped from the history. */
#include "checks/history.h"
#include "checks/listeners.h"
#include "runtime/settings.h"

/* For some streams, the last ticket that comes before. Shared, and so never changed. */
struct Clock {
    int references;
    int count;
    struct {
        int32_t stream;
        uint64_t ticket;
    } times[];
};

static Stream *active; /* those with a history or a clock */

static void clock_release(Clock *clock)
{
    if (clock && --clock->references == 0)
        shim_free(clock);
}

static uint64_t clock_read(const Clock *clock, int32_t stream)
{
    for (int i = 0; clock && i < clock->count; i++)
        if (clock->times[i].stream == stream)
            return clock->times[i].ticket;
    return 0;
}

static uint64_t stamp_read(const Stamp *stamp, int32_t stream)
{
    return stream == stamp->stream ? stamp->ticket : clock_read(stamp->after, stream);
}

static void activate(Stream *stream)
{
    if (stream->lane.is_active)
        return;
    stream->lane.is_active = true;
    stream->lane.next_active = active;
    active = stream;
}

static void drop_idle_lanes(void)
{
    for (Stream **link = &active; *link;) {
        Lane *lane = &(*link)->lane;
        lane->is_active = lane->oldest || lane->after;
        if (lane->is_active)
            link = &lane->next_active;
        else
            *link = lane->next_active;
    }
}

static void forget_everything(void)
{
    for (Stream *stream = active; stream; stream = stream->lane.next_active)
        history_forget_until(&stream->lane, UINT64_MAX);
}

/* A time that orders no record is left out, which keeps clocks short. */
static uint64_t joint_time(const Stream *waiter, const Stamp *stamp, const Stream *other)
{
    const uint64_t own = clock_read(waiter->lane.after, other->id);
    const uint64_t gained = stamp_read(stamp, other->id);
    const uint64_t ticket = own > gained ? own : gained;
    const Record *oldest = other->lane.oldest;
    return other != waiter && oldest && oldest->ticket <= ticket ? ticket : 0;
}

static void wait_for(Stream *stream, const Stamp *stamp)
{
    size_t count = 0;
    for (const Stream *other = active; other; other = other->lane.next_active)
        count += joint_time(stream, stamp, other) > 0;
    Clock *clock = count ? heap_try_zeroed(sizeof *clock + count * sizeof clock->times[0]) : NULL;
    if (count && !clock)
        forget_everything(); /* better to miss a race than to invent one */
    for (const Stream *other = active; clock && other; other = other->lane.next_active) {
        const uint64_t ticket = joint_time(stream, stamp, other);
        if (ticket > 0) {
            clock->times[clock->count].stream = other->id;
            clock->times[clock->count++].ticket = ticket;
        }
    }
    clock_release(stream->lane.after);
    stream->lane.after = clock;
    if (clock) {
        clock->references = 1;
        activate(stream);
    }
}

static void make_room(void)
{
    Lane *longest = &active->lane;
    for (Stream *stream = active; stream; stream = stream->lane.next_active)
        if (stream->lane.record_count > longest->record_count)
            longest = &stream->lane;
    history_forget_until(longest, longest->oldest->ticket);
}

void order_admit(Stream *stream, const Task *task)
{
    if (task->awaits && task->awaits->stamp.ticket > 0)
        wait_for(stream, &task->awaits->stamp);
    if (task->signals) {
        task->signals->stamp = (Stamp){stream->id, task->ticket, stream->lane.after};
        if (stream->lane.after)
            stream->lane.after->references++;
    }
    if (task->stray || shim_settings()->checks == CHECKS_OFF)
        return;
    activate(stream);
    for (int i = 0; i < task->access_count; i++) {
        /* Pageable memory is used at the call, or changes hands unseen. */
        if (!task->accesses[i].block)
            continue;
        if (history_is_full())
            make_room();
        history_add(&stream->lane, task, &task->accesses[i]);
    }
}

static const char *verb(bool writes)
{
    return writes ? "writes" : "reads";
}

static void report_race(const Stream *stream, const Task *task, const Access *access,
                        const Record *record, const Stream *other)
{
    Text message = {""};
    text_add(&message, "It %s %s while %.200s on stream %d %s it as %s, ",
             verb(access->mode & ACCESS_WRITE), access->name, origin_text(record->call).chars,
             other->id, verb(record->writes), record->argument);
    if (stream)
        text_add(&message, "and no event makes stream %d wait for that.", stream->id);
    else
        text_add(&message, "and that stream was not synchronised.");
    shim_report(finding_about(stream ? RULE_STREAM_RACE : RULE_SYNC_MISSING, task, access), "%s",
                message.chars);
}

void order_judge(const Stream *stream, const Task *task)
{
    for (Stream *other = active; other; other = other->lane.next_active) {
        if (other == stream)
            continue;
        const uint64_t ordered = stream ? clock_read(stream->lane.after, other->id) : 0;
        for (int i = 0; i < task->access_count; i++) {
            const Record *record = history_find_conflict(&other->lane, ordered, &task->accesses[i]);
            if (record)
                report_race(stream, task, &task->accesses[i], record, other);
        }
    }
}

void checks_captured_unordered(const Task *task, const Task *earlier, const Stream *its_stream)
{
    for (const Access *access = task->accesses; access < task->accesses + task->access_count;
         access++) {
        const Access *other = task_find_conflict(earlier, access, OVERLAP_YES);
        if (other)
            shim_report(finding_about(RULE_STREAM_RACE, task, access),
                        "It %s %s while %.200s on stream %d %s it as %s, and no event in the "
                        "capture orders the two.",
                        verb(access->mode & ACCESS_WRITE), access->name,
                        origin_text(earlier->origin).chars, its_stream->id,
                        verb(other->mode & ACCESS_WRITE), other->name);
    }
}

static void forget_before(const Stamp *stamp)
{
    for (Stream *stream = active; stream; stream = stream->lane.next_active)
        history_forget_until(&stream->lane, stamp_read(stamp, stream->id));
}

static void see_stream(Stream *stream, uint64_t ticket)
{
    forget_before(&(Stamp){stream->id, ticket, stream->lane.after});
    clock_release(stream->lane.after);
    stream->lane.after = NULL;
}

void checks_host_saw_stream(Stream *stream, uint64_t ticket)
{
    see_stream(stream, ticket);
    drop_idle_lanes();
}

void checks_host_saw_mark(const Mark *mark)
{
    forget_before(&mark->stamp);
    drop_idle_lanes();
}

void checks_host_saw_device(const Device *device)
{
    for (Stream *stream = active; stream; stream = stream->lane.next_active)
        if (!device || stream->device == device)
            see_stream(stream, stream->finished);
    drop_idle_lanes();
}

void order_forget_range(uintptr_t begin, uintptr_t end)
{
    for (Stream *stream = active; stream; stream = stream->lane.next_active)
        history_forget_range(&stream->lane, begin, end);
}

void checks_stream_freed(Stream *stream)
{
    checks_host_saw_stream(stream, UINT64_MAX);
}

void checks_mark_freed(Mark *mark)
{
    clock_release(mark->stamp.after);
}
