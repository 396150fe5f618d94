/* The accesses of each stream that may still be under way on a device. */
#pragma once

#include "checks/lane.h"

struct Record {
    Interval span;
    Footprint bytes;
    Lane *lane; /* null while it is spare */
    Record *older;
    Record *newer;
    uint64_t ticket;
    Origin call;
    bool writes;
    bool is_indexed;
    char argument[30];
};

bool history_is_full(void);
/* There must be room. */
void history_add(Lane *lane, const Task *task, const Access *access);
void history_forget_until(Lane *lane, uint64_t ticket);
void history_forget_range(Lane *lane, uintptr_t begin, uintptr_t end);
/* An access later than `ticket` that shares a byte with this one, of which one is a write. */
const Record *history_find_conflict(Lane *lane, uint64_t ticket, const Access *access);
