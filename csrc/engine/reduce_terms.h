/* Sums and products in doubles, of terms made from floats or 16-bit floats. Part of reduce.isa.c.
 */
#pragma once

#include "engine/float_math.h"
#include "engine/reduce.h"
#include "engine/runs.h"

/* A NUMBER is an ADDEND for which NaN counts as 0. */
typedef enum { TERM_FACTOR, TERM_ADDEND, TERM_NUMBER, TERM_SIZE, TERM_SQUARE } TermKind;

/* Both are constants. */
typedef struct {
    TermKind kind;
    aclDataType dtype;
} Terms;

ALWAYS_INLINE double join_term(double state, float x, double origin, TermKind kind)
{
    return kind == TERM_FACTOR   ? state * x
           : kind == TERM_ADDEND ? state + x
           : kind == TERM_NUMBER ? state + (isnan(x) ? 0 : x)
           : kind == TERM_SIZE   ? state + fabsf(x)
                                 : state + (x - origin) * (x - origin);
}

/* The same for the WIDTH elements from `at` on, with two registers of states and of origins. */
ALWAYS_INLINE void join_terms(Doubles *states, const void *x, int64_t at, const Doubles *origins,
                              Terms terms)
{
    union {
        Floats whole;
        Narrow halves[2];
    } split = {floats_at(x, at, terms.dtype)};
    if (terms.kind == TERM_NUMBER)
        split.whole = (Floats)((Mask)split.whole & ~nan_lanes(split.whole));
    if (terms.kind == TERM_SIZE)
        split.whole = (Floats)((Mask)split.whole & INT32_MAX);
    const bool is_as_stored =
        terms.dtype == ACL_FLOAT && terms.kind != TERM_NUMBER && terms.kind != TERM_SIZE;
    UNROLLED(i, 2)
    {
        const Doubles term =
            is_as_stored ? doubles_at((const float *)x + at + i * LANES) : widened(split.halves[i]);
        if (terms.kind == TERM_SQUARE) {
            const Doubles distance = doubles_add(term, -1, origins[i]);
            states[i] = doubles_multiply_add(distance, distance, states[i]);
        } else {
            states[i] =
                terms.kind == TERM_FACTOR ? states[i] * term : doubles_add(states[i], 1, term);
        }
    }
}

ALWAYS_INLINE Doubles join_ways(Doubles a, Doubles b, TermKind kind)
{
    return kind == TERM_FACTOR ? a * b : a + b;
}

ALWAYS_INLINE double join_row(double state, const char *x, int64_t count, double origin,
                              Terms terms)
{
    enum { WAYS = 4, LEAD = 4096 };
    const int64_t size = terms.dtype == ACL_FLOAT ? 4 : 2;
    const Doubles origins[] = {doubles_of(origin), doubles_of(origin)};
    Doubles ways[2 * WAYS];
    UNROLLED(i, 2 * WAYS) ways[i] = doubles_of(terms.kind == TERM_FACTOR);
    int64_t at = 0;
    for (; at + WAYS * WIDTH <= count; at += WAYS * WIDTH) {
        fetch_ahead((const float *)(x + at * size + LEAD), WAYS * WIDTH * size / 4);
        UNROLLED(i, WAYS) join_terms(ways + 2 * i, x, at + i * WIDTH, origins, terms);
    }
    for (; at + WIDTH <= count; at += WIDTH)
        join_terms(ways, x, at, origins, terms);
    UNROLLED(i, WAYS) ways[i] = join_ways(ways[i], ways[i + WAYS], terms.kind);
    Doubles all = join_ways(join_ways(ways[0], ways[1], terms.kind),
                            join_ways(ways[2], ways[3], terms.kind), terms.kind);
    UNROLLED(level, __builtin_ctz(LANES))
    all = join_ways(all, swap_lanes(all, 1 << level), terms.kind);
    state = terms.kind == TERM_FACTOR ? state * all[0] : state + all[0];
    for (; at < count; at++)
        state = join_term(state, float_at(x, at, terms.dtype), origin, terms.kind);
    return state;
}

/* Leaving NaN out takes as long as adding, so numbers are taken as plain addends until a sum has
 * met one. Both ways add in the same order. */
ALWAYS_INLINE void terms_along(double *states, const Fold *given, Terms terms)
{
    const Fold fold = *given;
    int64_t row = 0;
    for (; terms.kind == TERM_NUMBER && row < fold.depth; row++) {
        const double sum = join_row(states[row], fold_row(&fold, row), fold.count, 0,
                                    (Terms){TERM_ADDEND, terms.dtype});
        if (isnan(sum))
            break;
        states[row] = sum;
    }
    for (; row < fold.depth; row++)
        states[row] = join_row(states[row], fold_row(&fold, row), fold.count,
                               ((const double *)fold.references)[row], terms);
}

/* Returns false, and changes nothing, if addends gave NaN. */
ALWAYS_INLINE bool join_columns(double *states, const Fold *fold, int64_t at, int ways, Terms terms)
{
    const Doubles *origins = (const Doubles *)((const double *)fold->references + at);
    Doubles running[8];
    UNROLLED(i, 2 * ways) running[i] = ((Doubles *)(states + at))[i];
    for (int64_t row = 0; row < fold->depth; row++)
        UNROLLED(i, ways)
    join_terms(running + 2 * i, fold_row(fold, row), at + i * WIDTH, origins + 2 * i, terms);
    Doubles all = running[0];
    UNROLLED(i, 2 * ways - 1) all += running[i + 1];
    if (terms.kind == TERM_ADDEND && isnan(doubles_total(all)))
        return false;
    UNROLLED(i, 2 * ways)((Doubles *)(states + at))[i] = running[i];
    return true;
}

ALWAYS_INLINE void terms_across(double *states, const Fold *given, Terms terms)
{
    enum { ROWS = 8 };
    for (int64_t first = 0; first < given->depth; first += ROWS) {
        const Fold fold = {fold_row(given, first), given->step, min_i64(ROWS, given->depth - first),
                           given->count, .references = given->references};
        int64_t at = 0;
        while (terms.kind == TERM_NUMBER && at + 4 * WIDTH <= fold.count &&
               join_columns(states, &fold, at, 4, (Terms){TERM_ADDEND, terms.dtype}))
            at += 4 * WIDTH;
        for (; at + 4 * WIDTH <= fold.count; at += 4 * WIDTH)
            join_columns(states, &fold, at, 4, terms);
        for (; at + WIDTH <= fold.count; at += WIDTH)
            join_columns(states, &fold, at, 1, terms);
        for (; at < fold.count; at++)
            for (int64_t row = 0; row < fold.depth; row++)
                states[at] = join_term(states[at], float_at(fold_row(&fold, row), at, terms.dtype),
                                       ((const double *)fold.references)[at], terms.kind);
    }
}

static void exp_sum_float_across(void *states, const Fold *given)
{
    const Fold fold = *given;
    double *sums = states;
    _Alignas(CACHE_LINE) float peaks[MAX_GROUPS];
    _Alignas(CACHE_LINE) float terms[MAX_GROUPS];
    EACH(i, fold.count) peaks[i] = (float)((const double *)fold.references)[i];
    for (int64_t row = 0; row < fold.depth; row++) {
        const float *x = fold_row(&fold, row);
        EACH(i, fold.count) terms[i] = exp_nonpositive_f32(x[i] - peaks[i]);
        EACH(i, fold.count) sums[i] += terms[i];
    }
}
