/* Sums of FLOAT16 and BFLOAT16, for reduce.isa.c. Widening to doubles costs more than all else, and
 * a few 16-bit floats nearly always have an exact sum in a float. So we add eight of them as
 * floats, ask the processor whether anything was rounded, and if so take them one by one. */
#pragma once

#include <fenv.h>

#include "engine/reduce.h"
#include "engine/runs.h"

enum {
    BUNDLE = 8,
    BUNDLE_WIDTH = 256, /* so that a rounding spoils little */
    MOST_MISSES = 4,    /* in a row, after which the data are taken to have too wide a range */
};

/* Whether anything was rounded since the last call. The barriers keep stored results on their side
 * of it. */
ALWAYS_INLINE bool was_rounded(void)
{
    __asm__ volatile("" ::: "memory");
#ifdef __x86_64__ /* fenv.h would also go through the slow x87 unit */
    const unsigned status = _mm_getcsr();
    const bool is_set = status & _MM_EXCEPT_INEXACT;
    if (is_set)
        _mm_setcsr(status & ~(unsigned)_MM_EXCEPT_INEXACT);
#else
    const bool is_set = fetestexcept(FE_INEXACT);
    if (is_set)
        (void)feclearexcept(FE_INEXACT);
#endif
    __asm__ volatile("" ::: "memory");
    return is_set;
}

/* The sums of the columns of `depth` rows, as floats. */
ALWAYS_INLINE void add_rows(float *sums, const char *first, int64_t step, int depth, int64_t count,
                            aclDataType dtype)
{
    if (count < WIDTH) {
        for (int64_t i = 0; i < count; i++) {
            float sum = 0;
            for (int row = 0; row < depth; row++)
                sum += float_at(first + row * step, i, dtype);
            sums[i] = sum;
        }
        return;
    }
    for (int64_t next = 0; next < count; next += WIDTH) {
        const int64_t at = min_i64(next, count - WIDTH);
        Floats sum = floats_at(first, at, dtype);
        UNROLLED(row, depth - 1)
        sum = multiply_add(floats_at(first + (row + 1) * step, at, dtype), floats_of(1), sum);
        *(Floats *)(sums + at) = sum;
    }
}

/* Adds rows of up to BUNDLE_WIDTH elements to one sum, or to one for each column. */
ALWAYS_INLINE void add_bundle(double *sums, bool is_across, const Fold *bundle, int *misses,
                              aclDataType dtype)
{
    _Alignas(64) float floats[BUNDLE_WIDTH];
    bool is_exact = false;
    if (bundle->depth == BUNDLE && *misses < MOST_MISSES) {
        add_rows(floats, bundle->first, bundle->step, BUNDLE, bundle->count, dtype);
        __asm__ volatile("" : "+m"(floats));
        is_exact = !was_rounded();
        *misses = is_exact ? 0 : *misses + 1;
    }
    for (int64_t row = 0; row < (is_exact ? 1 : bundle->depth); row++) {
        if (!is_exact)
            add_rows(floats, fold_row(bundle, row), 0, 1, bundle->count, dtype);
        if (!is_across) {
            *sums += sum_of(floats, bundle->count);
            continue;
        }
        int64_t at = 0;
        for (; at + LANES <= bundle->count; at += LANES)
            *(Doubles *)(sums + at) =
                doubles_add(*(Doubles *)(sums + at), 1, doubles_at(floats + at));
        for (; at < bundle->count; at++)
            sums[at] += floats[at];
    }
}

ALWAYS_INLINE void sum_halves_along(double *sums, const Fold *given, aclDataType dtype)
{
    const Fold fold = *given;
    int misses = 0;
    (void)was_rounded();
    for (int64_t row = 0; row < fold.depth; row++) {
        const char *x = fold_row(&fold, row);
        int64_t at = 0;
        while (fold.count - at >= BUNDLE) {
            const int64_t width = min_i64((fold.count - at) / BUNDLE, BUNDLE_WIDTH);
            add_bundle(&sums[row], false, &(Fold){x + 2 * at, 2 * width, BUNDLE, .count = width},
                       &misses, dtype);
            at += BUNDLE * width;
        }
        for (; at < fold.count; at++)
            sums[row] += float_at(x, at, dtype);
    }
}

ALWAYS_INLINE void sum_halves_across(double *sums, const Fold *given, aclDataType dtype)
{
    const Fold fold = *given;
    int misses = 0;
    (void)was_rounded();
    for (int64_t row = 0; row < fold.depth; row += BUNDLE)
        for (int64_t at = 0; at < fold.count; at += BUNDLE_WIDTH) {
            const Fold bundle = {(const char *)fold_row(&fold, row) + 2 * at, fold.step,
                                 min_i64(BUNDLE, fold.depth - row),
                                 .count = min_i64(BUNDLE_WIDTH, fold.count - at)};
            add_bundle(sums + at, true, &bundle, &misses, dtype);
        }
}
