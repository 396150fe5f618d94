/* Most programs use one stream and repeat themselves. So a repeated access only renews its record,
 * and records enter a search tree only when another stream or the host asks. */
#include "checks/history.h"

enum { MAX_RECORDS = 1 << 15, RECENT_BITS = 12 };

static Record records[MAX_RECORDS];
static int used_count;
static Record *spare; /* linked by newer */
static Record *recent[1 << RECENT_BITS];

bool history_is_full(void)
{
    return !spare && used_count == MAX_RECORDS;
}

static void unlink_record(Record *record)
{
    Lane *lane = record->lane;
    if (lane->unindexed == record)
        lane->unindexed = record->newer;
    *(record->older ? &record->older->newer : &lane->oldest) = record->newer;
    *(record->newer ? &record->newer->older : &lane->newest) = record->older;
}

static void append(Lane *lane, Record *record)
{
    record->older = lane->newest;
    record->newer = NULL;
    *(lane->newest ? &lane->newest->newer : &lane->oldest) = record;
    lane->newest = record;
    if (!lane->unindexed)
        lane->unindexed = record;
}

static void forget(Record *record)
{
    Lane *lane = record->lane;
    unlink_record(record);
    if (record->is_indexed)
        shim_interval_remove(&lane->trees[record->writes], &record->span);
    lane->record_count--;
    record->lane = NULL;
    record->newer = spare;
    spare = record;
}

static Record *new_record(Lane *lane, const Footprint *bytes, bool writes)
{
    Record *record = spare ? spare : &records[used_count++];
    spare = spare ? spare->newer : NULL;
    record->span.begin = bytes->begin;
    record->span.end = bytes->end;
    record->bytes = *bytes;
    record->lane = lane;
    record->writes = writes;
    record->is_indexed = false;
    lane->record_count++;
    return record;
}

void history_add(Lane *lane, const Task *task, const Access *access)
{
    const Footprint *bytes = &access->bytes;
    const bool writes = access->mode & ACCESS_WRITE;
    const uint64_t key = bytes->begin + 3 * bytes->end + (uintptr_t)lane + writes;
    Record **slot = &recent[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
    Record *record = *slot;
    if (record && record->lane == lane && record->writes == writes &&
        footprints_equal(&record->bytes, bytes))
        unlink_record(record);
    else
        record = *slot = new_record(lane, bytes, writes);
    append(lane, record);
    record->ticket = task->ticket;
    record->call = task->origin;
    size_t length = 0; /* the name dies with its executor */
    for (; length < sizeof record->argument - 1 && access->name[length]; length++)
        record->argument[length] = access->name[length];
    record->argument[length] = '\0';
}

void history_forget_until(Lane *lane, uint64_t ticket)
{
    while (lane->oldest && lane->oldest->ticket <= ticket)
        forget(lane->oldest);
}

static void index_all(Lane *lane)
{
    for (Record *record = lane->unindexed; record; record = record->newer) {
        if (!record->is_indexed)
            shim_interval_insert(&lane->trees[record->writes], &record->span);
        record->is_indexed = true;
    }
    lane->unindexed = NULL;
}

void history_forget_range(Lane *lane, uintptr_t begin, uintptr_t end)
{
    index_all(lane);
    for (int writes = 0; writes < 2; writes++)
        for (Interval *span;
             (span = shim_interval_find(lane->trees[writes], begin, end, NULL, NULL));)
            forget(CONTAINER_OF(span, Record, span));
}

typedef struct {
    uint64_t ticket;
    const Footprint *bytes;
} Query;

static bool conflicts(Interval *span, void *context)
{
    const Query *query = context;
    const Record *record = CONTAINER_OF(span, Record, span);
    return record->ticket > query->ticket &&
           shim_footprints_overlap(&record->bytes, query->bytes) == OVERLAP_YES;
}

const Record *history_find_conflict(Lane *lane, uint64_t ticket, const Access *access)
{
    if (!lane->newest || lane->newest->ticket <= ticket)
        return NULL;
    index_all(lane);
    const Footprint *bytes = &access->bytes;
    Query query = {ticket, bytes};
    Interval *span =
        shim_interval_find(lane->trees[1], bytes->begin, bytes->end, conflicts, &query);
    if (!span && (access->mode & ACCESS_WRITE))
        span = shim_interval_find(lane->trees[0], bytes->begin, bytes->end, conflicts, &query);
    return span ? CONTAINER_OF(span, Record, span) : NULL;
}
