/* What the checks keep inside each stream and mark. The runtime only zeroes it. */
#pragma once

#include "common/interval.h"
#include "runtime/task.h"

typedef struct Clock Clock;
typedef struct Record Record;

/* A stream's accesses that the host has not waited for, and what its next task comes after. */
typedef struct {
    Record *oldest;
    Record *newest;
    Record *unindexed;  /* from here on, some may be missing from the trees */
    Interval *trees[2]; /* reads, and writes */
    int record_count;
    Clock *after;
    bool is_active;
    Stream *next_active;
    Task *stalled_at;
    Stream *next_stalled;
} Lane;

/* Where a mark stands in the order. The ticket is 0 until that is known. */
typedef struct {
    int32_t stream;
    uint64_t ticket;
    Clock *after;
} Stamp;
