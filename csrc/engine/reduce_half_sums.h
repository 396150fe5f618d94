/* Sums of 16-bit floats, part of reduce.isa.c. Widening to doubles costs more than all else, and
 * a few 16-bit floats nearly always have an exact sum in a float. So we add eight of them as
 * floats, ask the processor whether anything was rounded, and if so take them one by one. */
#pragma once

#include <fenv.h>

#include "engine/reduce_sums.h"

enum {
    BUNDLE = 8,
    BUNDLE_WIDTH = 256,   /* so that a rounding spoils little */
    FORESEEN_STEP = 1024, /* bytes between rows, up to which the processor fetches ahead itself */
    MOST_MISSES = 4,      /* in a row, after which the data are taken to have too wide a range */
};

/* Whether anything was rounded since the last call. The barriers keep arithmetic on its side of it.
 */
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

ALWAYS_INLINE Floats add_registers(const char *first, int64_t step, aclDataType dtype)
{
    Floats sum = floats_at(first, 0, dtype);
    UNROLLED(i, BUNDLE - 1)
    sum = multiply_add(floats_at(first + (i + 1) * step, 0, dtype), floats_of(1), sum);
    return sum;
}

/* Counts the misses, and returns whether the floats that were just stored are exact. */
ALWAYS_INLINE bool are_exact(const float *floats, int *misses)
{
    __asm__ volatile("" : : "r"(floats) : "memory");
    *misses = was_rounded() ? *misses + 1 : 0;
    return *misses == 0;
}

ALWAYS_INLINE void widen(float *floats, const char *x, int64_t count, aclDataType dtype)
{
    for (int64_t i = 0; count < WIDTH && i < count; i++)
        floats[i] = float_at(x, i, dtype);
    for (int64_t next = 0; count >= WIDTH && next < count; next += WIDTH) {
        const int64_t at = min_i64(next, count - WIDTH);
        *(Floats *)(floats + at) = floats_at(x, at, dtype);
    }
}

ALWAYS_INLINE void sum_halves_along(double *sums, const Fold *given, aclDataType dtype)
{
    enum { STEP = BUNDLE * WIDTH, AHEAD = 2048 };
    const Fold fold = *given;
    _Alignas(64) float floats[BUNDLE * BUNDLE_WIDTH];
    int misses = 0;
    (void)was_rounded();
    for (int64_t row = 0; row < fold.depth; row++)
        for (int64_t at = 0, count = 0; at < fold.count; at += count) {
            const char *x = (const char *)fold_row(&fold, row) + 2 * at;
            count = min_i64(fold.count - at, COUNT_OF(floats));
            bool is_bundled = count >= STEP && misses < MOST_MISSES;
            if (is_bundled) {
                count -= count % STEP;
                for (int64_t i = 0; i < count / STEP; i++) {
                    fetch_ahead((const float *)(x + 2 * STEP * i + AHEAD), STEP / 2);
                    ((Floats *)floats)[i] = add_registers(x + 2 * STEP * i, 2 * WIDTH, dtype);
                }
                is_bundled = are_exact(floats, &misses);
            }
            if (!is_bundled)
                widen(floats, x, count, dtype);
            sums[row] += sum_of(floats, is_bundled ? count / BUNDLE : count);
        }
}

/* Up to BUNDLE rows of up to BUNDLE_WIDTH elements. */
ALWAYS_INLINE void add_bundle(double *sums, Fold bundle, int *misses, aclDataType dtype)
{
    _Alignas(64) float floats[BUNDLE][BUNDLE_WIDTH];
    bool is_bundled = bundle.depth == BUNDLE && bundle.count >= WIDTH && *misses < MOST_MISSES;
    if (is_bundled) {
        for (int64_t next = 0; next < bundle.count; next += WIDTH) {
            const int64_t at = min_i64(next, bundle.count - WIDTH);
            if (next % 32 == 0 && bundle.step > FORESEEN_STEP)
                UNROLLED(row, BUNDLE)
            __builtin_prefetch((const char *)fold_row(&bundle, BUNDLE + row) + 2 * next);
            *(Floats *)(floats[0] + at) = add_registers(bundle.first + 2 * at, bundle.step, dtype);
        }
        is_bundled = are_exact(floats[0], misses);
    }
    for (int64_t row = 0; !is_bundled && row < bundle.depth; row++)
        widen(floats[row], fold_row(&bundle, row), bundle.count, dtype);
    sum_float_across(sums, &(Fold){(const char *)floats, sizeof floats[0],
                                   is_bundled ? 1 : bundle.depth, .count = bundle.count});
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
            add_bundle(sums + at, bundle, &misses, dtype);
        }
}
