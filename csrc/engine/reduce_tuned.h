/* The most used reductions, with their running results in registers. Part of reduce.isa.c. */
#pragma once

#include "engine/compensated.h"
#include "engine/half_sums.h"

enum { DEPTH = 8 }; /* rows that `across` takes between loading a state and storing it */

static void sum_float_along(void *states, const Fold *given)
{
    const Fold fold = *given;
    for (int64_t row = 0; row < fold.depth; row++)
        ((double *)states)[row] += sum_of(fold_row(&fold, row), fold.count);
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
} Sums;

ALWAYS_INLINE Sums sums_add(Sums sums, Doubles term)
{
    const Doubles total = sums.total + term;
    const Doubles taken = total - sums.total;
    const Doubles of_total = doubles_add(sums.total, -1, doubles_add(total, -1, taken));
    return (Sums){total, sums.lost + (of_total + doubles_add(term, -1, taken))};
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
            Sums ways[WAYS];
            UNROLLED(i, WAYS) ways[i] = (Sums){((const Doubles *)x)[i], doubles_of(0)};
            for (at = WAYS * LANES; at + WAYS * LANES <= fold.count; at += WAYS * LANES)
                UNROLLED(i, WAYS) ways[i] = sums_add(ways[i], ((const Doubles *)(x + at))[i]);
            UNROLLED(i, WAYS - 1)
            {
                ways[0].lost += ways[i + 1].lost;
                ways[0] = sums_add(ways[0], ways[i + 1].total);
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
    Sums sums[MAX_GROUPS / LANES];
    memset(sums, 0, (size_t)whole / LANES * sizeof *sums);
    for (int64_t first = 0; first < fold.depth; first += DEPTH / 2) {
        const int64_t end = min_i64(first + DEPTH / 2, fold.depth);
        for (int64_t i = 0; i < whole / LANES; i++) {
            Sums running = sums[i];
            for (int64_t row = first; row < end; row++)
                running = sums_add(running, ((const Doubles *)fold_row(&fold, row))[i]);
            sums[i] = running;
        }
        for (int64_t i = whole; i < fold.count; i++)
            for (int64_t row = first; row < end; row++)
                states[i] = compensated_add(states[i], ((const double *)fold_row(&fold, row))[i]);
    }
    for (int64_t i = 0; i < whole; i++) {
        const Sums *part = &sums[i / LANES];
        states[i] = compensated_join(states[i],
                                     (Compensated){part->total[i % LANES], part->lost[i % LANES]});
    }
}

/* The extremes look for the largest of sign * x. NaN beats any number, and of equals the first. */
ALWAYS_INLINE bool beats(float value, float best)
{
    return !(value <= best) & !isnan(best);
}

static void extreme_along(float *states, const Fold *given, float sign)
{
    const Fold fold = *given;
    for (int64_t row = 0; row < fold.depth; row++) {
        const float peak = peak_of(fold_row(&fold, row), fold.count, sign, true);
        states[row] = beats(peak, sign * states[row]) ? sign * peak : states[row];
    }
}

typedef struct {
    int64_t position;
    float best;
} Leader;

static void leaders_start(void *states, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ((Leader *)states)[i] = (Leader){0, -INFINITY};
}

static void leaders_merge(void *states, const void *others, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (beats(((const Leader *)others)[i].best, ((Leader *)states)[i].best))
            ((Leader *)states)[i] = ((const Leader *)others)[i];
}

static void leaders_settle(void *states, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)states)[i] = ((const Leader *)states)[i].position;
}

/* The run must hold the value. It tests many elements at a time, as the last branch is a guess. */
ALWAYS_INLINE int64_t position_of(const float *x, int64_t count, float value)
{
    enum { STEP = 32 };
    int64_t at = 0;
    if (isnan(value)) {
        while (!isnan(x[at]))
            at++;
        return at;
    }
    for (; at + STEP <= count; at += STEP) {
        unsigned found = 0;
        UNROLLED(i, STEP / WIDTH)
        found |= mask_bits(((const Floats *)(x + at))[i] == value) << i * WIDTH;
        if (found)
            return at + __builtin_ctz(found);
    }
    unsigned found = 0;
    for (int64_t i = at; i < count; i += WIDTH)
        found |= mask_bits(load_first(x + i, min_i64(count - i, WIDTH), NAN) == value) << (i - at);
    return at + __builtin_ctz(found);
}

static void leaders_along(Leader *leaders, const Fold *given, float sign)
{
    const Fold fold = *given;
    for (int64_t row = 0; row < fold.depth; row++) {
        const float *x = fold_row(&fold, row);
        const float peak = peak_of(x, fold.count, sign, true);
        if (beats(peak, leaders[row].best))
            leaders[row] = (Leader){fold.position + position_of(x, fold.count, sign * peak), peak};
    }
}

/* `count` columns from `at` on, and the rows from `first` on. */
ALWAYS_INLINE void lead_columns(Floats *bests, Mask *rows, const Fold *fold, int64_t first,
                                int64_t at, int64_t count, float sign)
{
    Floats best = *bests;
    Mask leader = *rows;
    UNROLLED(i, DEPTH)
    {
        const int64_t row =
            min_i64(first + i, fold->depth - 1); /* coming again, it beats nothing */
        const float *x = (const float *)fold_row(fold, row) + at;
        const Floats value = sign * load_some(x, count);
        const Mask stays = (value <= best) | (best != best);
        best = floats_where(stays, best, value);
        leader = (Mask)floats_where(stays, (Floats)leader, (Floats)((Mask){0} + (int32_t)row));
    }
    *bests = best;
    *rows = leader;
}

static void leaders_across(Leader *leaders, const Fold *given, float sign)
{
    const Fold fold = *given;
    const int64_t whole = fold.count / WIDTH;
    Floats bests[MAX_GROUPS / WIDTH];
    Mask rows[MAX_GROUPS / WIDTH];
    for (int64_t i = 0; i < ceil_div(fold.count, WIDTH); i++) {
        bests[i] = floats_of(-INFINITY);
        rows[i] = (Mask){0};
    }
    for (int64_t first = 0; first < fold.depth; first += DEPTH) {
        for (int64_t i = 0; i < whole; i++)
            lead_columns(&bests[i], &rows[i], &fold, first, i * WIDTH, WIDTH, sign);
        if (fold.count % WIDTH != 0)
            lead_columns(&bests[whole], &rows[whole], &fold, first, whole * WIDTH,
                         fold.count % WIDTH, sign);
    }
    for (int64_t i = 0; i < fold.count; i++)
        if (beats(((float *)bests)[i], leaders[i].best))
            leaders[i] = (Leader){fold.position + ((int32_t *)rows)[i], ((float *)bests)[i]};
}

#define WITH_ARGUMENT(name, loop, argument)                                                        \
    static void name(void *states, const Fold *fold)                                               \
    {                                                                                              \
        loop(states, fold, argument);                                                              \
    }
WITH_ARGUMENT(sum_f16_along, sum_halves_along, ACL_FLOAT16)
WITH_ARGUMENT(sum_f16_across, sum_halves_across, ACL_FLOAT16)
WITH_ARGUMENT(sum_bf16_along, sum_halves_along, ACL_BF16)
WITH_ARGUMENT(sum_bf16_across, sum_halves_across, ACL_BF16)
WITH_ARGUMENT(max_float_along, extreme_along, 1)
WITH_ARGUMENT(min_float_along, extreme_along, -1)
WITH_ARGUMENT(argmax_along, leaders_along, 1)
WITH_ARGUMENT(argmin_along, leaders_along, -1)
WITH_ARGUMENT(argmax_across, leaders_across, 1)
WITH_ARGUMENT(argmin_across, leaders_across, -1)
