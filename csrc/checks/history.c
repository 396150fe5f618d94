/* Most programs use one stream and repeat themselves. So a repeated access only renews its record,
 * and records enter a search tree only when another stream or the host asks.
 *
 * The trees belong to shards. A few streams have one each, which a search can pass over whole. Many
 * streams share them, so that a search does not grow with their number. */
#include "checks/history.h"

enum { MAX_RECORDS = 1 << 15, RECENT_BITS = 12, MAX_ACTIVE = 1 << 12, SHARD_COUNT = 8 };

struct Shard {
    History *members;
    int member_count;
    Interval *trees[2]; /* reads, and writes */
};

static Record records[MAX_RECORDS];
static int used_count;
static int live_count;
static Record *spare; /* linked by newer */
static Record *recent[1 << RECENT_BITS];

static Shard shards[SHARD_COUNT];
static History *places[MAX_ACTIVE];
static int free_places[MAX_ACTIVE];
static int free_place_count;
static int place_count;

static void index_all(History *history)
{
    for (Record *record = history->unindexed; record; record = record->newer) {
        if (!record->is_indexed) {
            interval_cover(&record->span, &record->bytes);
            interval_insert(&history->shard->trees[record->writes], &record->span);
        }
        record->is_indexed = true;
    }
    history->unindexed = NULL;
}

bool history_activate(History *history, const Stream *stream)
{
    if (history->shard)
        return true;
    if (free_place_count == 0 && place_count == MAX_ACTIVE)
        return false;
    history->stream = stream;
    history->place = free_place_count > 0 ? free_places[--free_place_count] : place_count++;
    places[history->place] = history;
    Shard *shard = shards;
    for (Shard *other = shards + 1; shard->members && other < shards + SHARD_COUNT; other++)
        shard = other->member_count < shard->member_count ? other : shard;
    if (shard->members) { /* the members of a shared one keep all their records in its trees */
        index_all(shard->members);
        shard->members->previous = history;
    }
    history->shard = shard;
    history->previous = NULL;
    history->next = shard->members;
    shard->members = history;
    shard->member_count++;
    return true;
}

void history_retire_if_idle(History *history)
{
    Shard *shard = history->shard;
    if (!shard || history->oldest || history->after)
        return;
    *(history->previous ? &history->previous->next : &shard->members) = history->next;
    if (history->next)
        history->next->previous = history->previous;
    shard->member_count--;
    history->shard = NULL;
    places[history->place] = NULL;
    free_places[free_place_count++] = history->place;
}

History *history_at(int place)
{
    return places[place];
}

void histories_visit(void (*visit)(History *history, const void *context), const void *context)
{
    for (const Shard *shard = shards; shard < shards + SHARD_COUNT; shard++) {
        for (History *history = shard->members, *next = NULL; history; history = next) {
            next = history->next;
            visit(history, context);
        }
    }
}

static void unlink_record(Record *record)
{
    History *history = record->history;
    if (history->unindexed == record)
        history->unindexed = record->newer;
    *(record->older ? &record->older->newer : &history->oldest) = record->newer;
    *(record->newer ? &record->newer->older : &history->newest) = record->older;
}

static void append(History *history, Record *record)
{
    record->older = history->newest;
    record->newer = NULL;
    *(history->newest ? &history->newest->newer : &history->oldest) = record;
    history->newest = record;
    if (!history->unindexed)
        history->unindexed = record;
}

static void forget(Record *record)
{
    History *history = record->history;
    unlink_record(record);
    if (record->is_indexed)
        interval_remove(&history->shard->trees[record->writes], &record->span);
    history->record_count--;
    live_count--;
    record->history = NULL;
    record->newer = spare;
    spare = record;
}

void history_forget_ticket(History *history, uint64_t ticket)
{
    while (history->oldest && history->oldest->ticket <= ticket)
        forget(history->oldest);
}

void history_forget_time(History *history, uint64_t time)
{
    while (history->oldest && history->oldest->time <= time)
        forget(history->oldest);
}

static void keep_longest(History *history, const void *context)
{
    History **longest = (History **)context;
    *longest = history->record_count > (*longest)->record_count ? history : *longest;
}

static Record *new_record(History *history, const Footprint *bytes, bool writes)
{
    if (live_count == MAX_RECORDS) {
        History *longest = history;
        histories_visit(keep_longest, &longest);
        history_forget_ticket(longest, longest->oldest->ticket);
    }
    Record *record = spare ? spare : &records[used_count++];
    spare = spare ? spare->newer : NULL;
    record->bytes = *bytes;
    record->history = history;
    record->writes = writes;
    record->is_indexed = false;
    history->record_count++;
    live_count++;
    return record;
}

static void add_record(History *history, const Task *task, uint64_t time, const Access *access)
{
    const Footprint *bytes = &access->bytes;
    const bool writes = access->mode & ACCESS_WRITE;
    const uint64_t key = bytes->begin + 3 * bytes->end + (uintptr_t)history + writes;
    Record **guess = &recent[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
    Record *record = *guess;
    if (record && record->history == history && record->writes == writes &&
        footprints_equal(&record->bytes, bytes))
        unlink_record(record);
    else
        record = *guess = new_record(history, bytes, writes);
    append(history, record);
    record->ticket = task->ticket;
    record->time = time;
    record->call = task->origin;
    size_t length = 0; /* the name dies with its executor */
    for (; length < sizeof record->argument - 1 && access->name[length]; length++)
        record->argument[length] = access->name[length];
    record->argument[length] = '\0';
    if (history->shard->member_count > 1)
        index_all(history);
}

void history_add(History *history, const Task *task, uint64_t time, const Access *accesses,
                 int count)
{
    for (const Access *access = accesses; access < accesses + count; access++)
        if (access->block)
            add_record(history, task, time, access);
}

void histories_forget_range(uintptr_t begin, uintptr_t end)
{
    for (Shard *shard = shards; live_count > 0 && shard < shards + SHARD_COUNT; shard++) {
        if (shard->members)
            index_all(shard->members);
        for (int writes = 0; writes < 2; writes++)
            for (Interval *span;
                 (span = interval_find(shard->trees[writes], begin, end, NULL, NULL));)
                forget(CONTAINER_OF(span, Record, span));
    }
}

static bool is_unordered(const RaceSearch *search, const Record *record)
{
    return record && record->history != search->own &&
           record->time > search->ordered_until(search->own, record->history);
}

typedef struct {
    const RaceSearch *search;
    const Footprint *bytes;
} Query;

static bool races(Interval *span, void *context)
{
    const Query *query = context;
    const Record *record = CONTAINER_OF(span, Record, span);
    return is_unordered(query->search, record) &&
           footprints_overlap(&record->bytes, query->bytes) == OVERLAP_YES;
}

static void search_shard(const Shard *shard, const Access *access, const RaceSearch *search)
{
    Query query = {search, &access->bytes};
    Interval *span = interval_find_near(shard->trees[1], query.bytes, races, &query);
    if (!span && (access->mode & ACCESS_WRITE))
        span = interval_find_near(shard->trees[0], query.bytes, races, &query);
    if (span)
        search->report(CONTAINER_OF(span, Record, span), access, search->context);
}

void histories_find_races(const Access *accesses, int count, const RaceSearch *search)
{
    if (live_count == (search->own ? search->own->record_count : 0))
        return;
    for (const Shard *shard = shards; shard < shards + SHARD_COUNT; shard++) {
        if (!shard->members ||
            (shard->member_count == 1 && !is_unordered(search, shard->members->newest)))
            continue;
        index_all(shard->members);
        for (int i = 0; i < count; i++)
            search_shard(shard, &accesses[i], search);
    }
}
