/* A set of byte ranges that may overlap. Nodes live inside their owners, so nothing allocates. */
#pragma once

#include "common/footprint.h"

typedef struct Interval {
    uintptr_t begin;
    uintptr_t end;
    uintptr_t reach; /* the largest end in this subtree */
    struct Interval *child[2];
    /* The columns of a matrix all have much the same range, and differ only in this. */
    Stripe stripe;
    Stripe subtree_stripe;
} Interval;

static inline void interval_cover(Interval *node, const Footprint *bytes)
{
    node->begin = bytes->begin;
    node->end = bytes->end;
    node->stripe = bytes->rank == 0 ? (Stripe){0} : footprint_narrowest_stripe(bytes);
}

void interval_insert(Interval **root, Interval *node);
void interval_remove(Interval **root, Interval *node);

/* Offers each range that meets [begin, end) in order, and returns the first one accepted. */
typedef bool IntervalFilter(Interval *node, void *context);
Interval *interval_find(Interval *root, uintptr_t begin, uintptr_t end, IntervalFilter *accept,
                        void *context);
/* The same, but it passes over nodes whose stripe shows that they share no byte with these. */
Interval *interval_find_near(Interval *root, const Footprint *bytes, IntervalFilter *accept,
                             void *context);
