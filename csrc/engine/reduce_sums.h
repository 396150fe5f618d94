/* The loops that sum floats and doubles. Part of reduce.isa.c. */
#pragma once

#include "engine/compensated.h"
#include "engine/reduce.h"
#include "engine/runs.h"

enum { DEPTH = 8 }; /* rows that `across` takes between loading a state and storing it */

static void sum_float_along(void *states, const Fold *given)
{
    const Fold fold = *given;
    for (int64_t row = 0; row < fold.depth; row++)
        ((double *)states)[row] +=
            sum_fetching(fold_row(&fold, row), fold.count, MAX_ALONG_BYTES / sizeof(float));
}

ALWAYS_INLINE void add_columns(double *sums, const Fold *fold, int64_t at, int ways)
{
    Doubles *states = (Doubles *)(sums + at);
    Doubles running[8];
    UNROLLED(i, ways) running[i] = states[i];
    for (int64_t row = 0; row < fold->depth; row++) {
        const float *x = (const float *)fold_row(fold, row) + at;
        UNROLLED(i, ways) running[i] = doubles_add(running[i], 1, doubles_at(x + i * LANES));
    }
    UNROLLED(i, ways) states[i] = running[i];
}

static void sum_float_across(void *states, const Fold *given)
{
    double *sums = states;
    for (int64_t first = 0; first < given->depth; first += DEPTH) {
        const Fold fold = {fold_row(given, first), given->step,
                           min_i64(DEPTH, given->depth - first), .count = given->count};
        int64_t at = 0;
        for (; at + 8 * LANES <= fold.count; at += 8 * LANES)
            add_columns(sums, &fold, at, 8);
        for (; at + LANES <= fold.count; at += LANES)
            add_columns(sums, &fold, at, 1);
        for (; at < fold.count; at++)
            for (int64_t row = 0; row < fold.depth; row++)
                sums[at] += ((const float *)fold_row(&fold, row))[at];
    }
}

/* A Compensated in each lane. */
typedef struct {
    Doubles total;
    Doubles lost;
} Tallies;

ALWAYS_INLINE Tallies tallies_add(Tallies sums, Doubles term)
{
    const Doubles total = sums.total + term;
    const Doubles taken = total - sums.total;
    const Doubles of_total = doubles_add(sums.total, -1, doubles_add(total, -1, taken));
    return (Tallies){total, sums.lost + (of_total + doubles_add(term, -1, taken))};
}

static void sum_double_along(void *states, const Fold *given)
{
    enum { WAYS = 4 };
    const Fold fold = *given;
    for (int64_t row = 0; row < fold.depth; row++) {
        const double *x = fold_row(&fold, row);
        Compensated sum = ((Compensated *)states)[row];
        int64_t at = 0;
        if (fold.count >= WAYS * LANES) {
            Tallies ways[WAYS];
            UNROLLED(i, WAYS) ways[i] = (Tallies){((const Doubles *)x)[i], doubles_of(0)};
            for (at = WAYS * LANES; at + WAYS * LANES <= fold.count; at += WAYS * LANES)
                UNROLLED(i, WAYS) ways[i] = tallies_add(ways[i], ((const Doubles *)(x + at))[i]);
            UNROLLED(i, WAYS - 1)
            {
                ways[0].lost += ways[i + 1].lost;
                ways[0] = tallies_add(ways[0], ways[i + 1].total);
            }
            sum.lost += doubles_total(ways[0].lost);
            UNROLLED(lane, LANES) sum = compensated_add(sum, ways[0].total[lane]);
        }
        for (; at < fold.count; at++)
            sum = compensated_add(sum, x[at]);
        ((Compensated *)states)[row] = sum;
    }
}

static void sum_double_across(void *data, const Fold *given)
{
    const Fold fold = *given;
    const int64_t whole = fold.count - fold.count % LANES;
    Compensated *states = data;
    Tallies sums[MAX_GROUPS / LANES];
    for (int64_t i = 0; i < whole / LANES; i++) {
        Tallies part = {0};
        UNROLLED(lane, LANES) part.total[lane] = states[i * LANES + lane].total;
        UNROLLED(lane, LANES) part.lost[lane] = states[i * LANES + lane].lost;
        sums[i] = part;
    }
    for (int64_t first = 0; first < fold.depth; first += DEPTH / 2) {
        const int64_t end = min_i64(first + DEPTH / 2, fold.depth);
        for (int64_t i = 0; i < whole / LANES; i++) {
            Tallies running = sums[i];
            for (int64_t row = first; row < end; row++)
                running = tallies_add(running, ((const Doubles *)fold_row(&fold, row))[i]);
            sums[i] = running;
        }
        for (int64_t i = whole; i < fold.count; i++)
            for (int64_t row = first; row < end; row++)
                states[i] = compensated_add(states[i], ((const double *)fold_row(&fold, row))[i]);
    }
    for (int64_t i = 0; i < whole / LANES; i++)
        UNROLLED(lane, LANES)
    states[i * LANES + lane] = (Compensated){sums[i].total[lane], sums[i].lost[lane]};
}
