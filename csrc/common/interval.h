/* A set of byte ranges that may overlap. Nodes live inside their owners, so nothing allocates. */
#pragma once

#include "common/support.h"

typedef struct Interval {
    uintptr_t begin;
    uintptr_t end;
    uintptr_t reach; /* the largest end in this subtree */
    struct Interval *child[2];
} Interval;

SHARED void shim_interval_insert(Interval **root, Interval *node);
SHARED void shim_interval_remove(Interval **root, Interval *node);

/* Offers each range that meets [begin, end) in order, and returns the first one accepted. */
typedef bool IntervalFilter(Interval *node, void *context);
SHARED Interval *shim_interval_find(Interval *root, uintptr_t begin, uintptr_t end,
                                    IntervalFilter *accept, void *context);
