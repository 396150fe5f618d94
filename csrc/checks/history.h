/* The accesses of each stream that may still be under way on a device, for the check of races. */
#pragma once

#include "runtime/queue.h"

typedef struct Clock Clock;
typedef struct Record Record;
typedef struct Shard Shard;

/* A stream's accesses that the host has not waited for, and what its next task comes after. It is
 * active while it has either. */
typedef struct History {
    Record *oldest;
    Record *newest;
    Record *unindexed; /* from here on, some may be missing from the trees */
    int record_count;
    Clock *after;

    /* While it is active. */
    const Stream *stream;
    int place; /* in every clock */
    Shard *shard;
    struct History *previous;
    struct History *next;
} History;

struct Record {
    Interval span;
    Footprint bytes;
    History *history; /* null while it is spare */
    Record *older;
    Record *newer;
    uint64_t ticket;
    uint64_t time; /* one count for all streams, so a place can pass from one stream to another */
    Origin call;
    bool writes;
    bool is_indexed;
    char argument[30];
};

/* Returns false if too many are active. */
bool history_activate(History *history, const Stream *stream);
void history_retire_if_idle(History *history);
/* Null if no active one has that place. */
History *history_at(int place);
/* Visits the active ones. The visitor may retire the one that it is given, and no other. */
void histories_visit(void (*visit)(History *history, const void *context), const void *context);

/* It leaves pageable memory out, which is used at the call or changes hands unseen. When all
 * records are taken, the longest history loses its oldest. */
void history_add(History *history, const Task *task, uint64_t time, const Access *accesses,
                 int count);
void history_forget_ticket(History *history, uint64_t ticket);
void history_forget_time(History *history, uint64_t time);
void histories_forget_range(uintptr_t begin, uintptr_t end);

typedef void RaceReport(const Record *record, const Access *access, const void *context);

typedef struct {
    const History *own; /* or null */
    /* The latest time of another history that is known to come first. */
    uint64_t (*ordered_until)(const History *own, const History *other);
    RaceReport *report;
    const void *context;
} RaceSearch;

/* Reports records of others that share a byte with one of the accesses, of which one is a write,
 * and that are not ordered before it. It may leave some out once it has reported one. */
void histories_find_races(const Access *accesses, int count, const RaceSearch *search);
