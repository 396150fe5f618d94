/* The bytes that a strided view touches. Two views can interleave without sharing any. */
#pragma once

#include "common/support.h"

typedef struct {
    uintptr_t begin;
    uintptr_t end;
    int64_t run; /* contiguous bytes at each position */
    int rank;    /* 0: the footprint is all of [begin, end) */
    struct {
        int64_t stride; /* in bytes, positive, smallest first */
        int64_t count;
    } axes[MAX_RANK];
} Footprint;

typedef enum { OVERLAP_NO, OVERLAP_UNKNOWN, OVERLAP_YES } Overlap;

static inline void footprint_of_range(Footprint *footprint, const void *begin, size_t size)
{
    footprint->begin = (uintptr_t)begin;
    footprint->end = footprint->begin + size;
    footprint->run = (int64_t)size;
    footprint->rank = 0;
}

/* Strides count elements, and no extent is 0. Returns whether two elements share an address. */
Overlap footprint_of_view(Footprint *footprint, uintptr_t first, int element_size, int rank,
                          const int64_t *shape, const int64_t *strides);
/* Exact, unless a bounded search runs out. */
Overlap footprints_overlap(const Footprint *a, const Footprint *b);

/* The addresses from `low` up to `high`, modulo the period. A period of 0 stands for all. */
typedef struct {
    int64_t period;
    int64_t low;  /* below the period */
    int64_t high; /* below twice the period */
} Stripe;

/* A stripe that holds the footprint, and leaves out as large a share of its period as can be. */
Stripe footprint_narrowest_stripe(const Footprint *footprint);
/* The one of that period, or else all addresses. */
Stripe footprint_stripe(const Footprint *footprint, int64_t period);

static inline bool stripes_meet(const Stripe *a, const Stripe *b)
{
    bool meet = a->period != b->period || a->period == 0;
    for (int64_t turns = -1; turns <= 1; turns++)
        meet |= a->low + turns * a->period < b->high && b->low < a->high + turns * a->period;
    return meet;
}

static inline bool footprints_equal(const Footprint *a, const Footprint *b)
{
    bool equal = a->begin == b->begin && a->end == b->end && a->run == b->run && a->rank == b->rank;
    for (int i = 0; equal && i < a->rank; i++)
        equal = a->axes[i].stride == b->axes[i].stride && a->axes[i].count == b->axes[i].count;
    return equal;
}

/* Visits the start of each run, the first being `begin`. */
typedef struct {
    const Footprint *of;
    uintptr_t at;
    int64_t index[MAX_RANK];
} Runs;

static inline Runs runs_of(const Footprint *footprint)
{
    return (Runs){.of = footprint, .at = footprint->begin};
}

static inline bool runs_next(Runs *runs)
{
    for (int i = 0; i < runs->of->rank; i++) {
        const int64_t stride = runs->of->axes[i].stride;
        runs->at += (uintptr_t)stride;
        if (++runs->index[i] < runs->of->axes[i].count)
            return true;
        runs->at -= (uintptr_t)(stride * runs->index[i]);
        runs->index[i] = 0;
    }
    return false;
}
