/* Passes over a run of floats of any length, which read nothing past it. For *.isa.c files. */
#pragma once

#include "engine/doubles.h"
#include "engine/loop.h"

/* For a pass whose output is one of its inputs exactly, or apart from all. */
#define EACH(i, count) INDEPENDENT for (int64_t i = 0; (i) < (count); (i)++)

/* What a comparison of Floats gives, and their bits. */
typedef int32_t Mask __attribute__((vector_size(4 * WIDTH), aligned(4)));

ALWAYS_INLINE Floats floats_where(Mask mask, Floats chosen, Floats other)
{
#if defined(__AVX2__) && !defined(__AVX512F__)
    return _mm256_blendv_ps(other, chosen, (__m256)mask);
#else
    return (Floats)((mask & (Mask)chosen) | (~mask & (Mask)other));
#endif
}

ALWAYS_INLINE Mask nan_lanes(Floats floats)
{
    return floats != floats; /* NOLINT(misc-redundant-expression) */
}

ALWAYS_INLINE Mask first_lanes(int64_t count)
{
    Mask lanes = {0};
    for (int i = 0; i < WIDTH; i++)
        lanes[i] = i;
    return lanes < (int32_t)count;
}

/* A bit for each lane. */
ALWAYS_INLINE unsigned mask_bits(Mask mask)
{
#ifdef __AVX512F__
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(__AVX2__)
    return (unsigned)_mm256_movemask_ps((__m256)mask);
#elif defined(__x86_64__)
    return (unsigned)_mm_movemask_ps((__m128)mask);
#else
    mask &= (Mask){1, 2, 4, 8};
    return (unsigned)((mask[0] | mask[2]) | (mask[1] | mask[3]));
#endif
}

/* These two touch `count` floats, from 1 to WIDTH. */
ALWAYS_INLINE Floats load_first(const float *at, int64_t count, float filler)
{
    Floats floats = floats_of(filler);
#ifdef __AVX512F__
    floats = _mm512_mask_loadu_ps(floats, (__mmask16)((1U << count) - 1), at);
#elif defined(__AVX2__)
    const Mask mask = first_lanes(count);
    floats = floats_where(mask, _mm256_maskload_ps(at, (__m256i)mask), floats);
#else
    UNROLLED(i, WIDTH) floats[i] = i < count ? at[i] : filler;
#endif
    return floats;
}

ALWAYS_INLINE void store_first(float *at, int64_t count, Floats floats)
{
#ifdef __AVX512F__
    _mm512_mask_storeu_ps(at, (__mmask16)((1U << count) - 1), floats);
#elif defined(__AVX2__)
    _mm256_maskstore_ps(at, (__m256i)first_lanes(count), floats);
#else
    UNROLLED(i, WIDTH) if (i < count) at[i] = floats[i];
#endif
}

/* The same, where the count is often a whole register. */
ALWAYS_INLINE Floats load_some(const float *at, int64_t count)
{
    return count == WIDTH ? *(const Floats *)at : load_first(at, count, 0);
}

ALWAYS_INLINE void store_some(float *at, int64_t count, Floats floats)
{
    if (count == WIDTH)
        *(Floats *)at = floats;
    else
        store_first(at, count, floats);
}

/* It is NaN if b is, and either of them if only a is. */
ALWAYS_INLINE Floats floats_max(Floats a, Floats b)
{
#ifdef INTRINSIC
    return INTRINSIC(max_ps)(a, b);
#elif defined(__x86_64__)
    return _mm_max_ps(a, b);
#elif defined(__aarch64__)
    return vmaxq_f32(a, b);
#else
    return floats_where(a > b, a, b);
#endif
}

ALWAYS_INLINE float floats_peak(Floats floats)
{
    for (int half = WIDTH / 2; half > 0; half /= 2) {
        Floats swapped = {0};
        UNROLL_FULLY(16)
        for (int i = 0; i < WIDTH; i++)
            swapped[i] = floats[i ^ half];
        floats = floats_max(floats, swapped);
    }
    return floats[0];
}

/* The largest of sign * x, with a sign of 1 or -1. With a NaN in the run it is NaN if NaN is
 * heeded, and else any element. */
ALWAYS_INLINE float peak_of(const float *x, int64_t count, float sign, bool heeds_nan)
{
    enum { WAYS = 4 };
    Floats peaks[WAYS];
    Mask is_nan = {0};
    UNROLLED(i, WAYS)
    peaks[i] =
        sign * (count < WIDTH ? load_first(x, count, x[0]) : *(const Floats *)(x + count - WIDTH));
    is_nan |= nan_lanes(peaks[0]);
    int64_t at = 0;
    for (; at + WAYS * WIDTH <= count; at += WAYS * WIDTH)
        UNROLLED(i, WAYS)
        {
            const Floats next = sign * *(const Floats *)(x + at + i * WIDTH);
            peaks[i] = floats_max(peaks[i], next);
            is_nan |= nan_lanes(next);
        }
    for (; at + WIDTH < count; at += WIDTH) {
        const Floats next = sign * *(const Floats *)(x + at);
        peaks[0] = floats_max(peaks[0], next);
        is_nan |= nan_lanes(next);
    }
    if (heeds_nan && mask_bits(is_nan))
        return NAN;
    return floats_peak(floats_max(floats_max(peaks[0], peaks[1]), floats_max(peaks[2], peaks[3])));
}

/* Asks for a few floats, which need not exist. A pass that is busy computing does so for the memory
 * of the next one. */
ALWAYS_INLINE void fetch_ahead(const float *x, int64_t count)
{
    for (int64_t at = 0; at < count; at += 64 / (int64_t)sizeof *x)
        __builtin_prefetch(x + at);
}

/* `lead` floats ahead is fetched meanwhile, unless that is 0. */
ALWAYS_INLINE double sum_fetching(const float *x, int64_t count, int64_t lead)
{
    enum { WAYS = 8 };
    Doubles sum = {0};
    int64_t at = 0;
    if (count >= WAYS * LANES) {
        Doubles ways[WAYS];
        /* Memory delivers two runs at once faster than one. */
        at = count - count % (WAYS * LANES);
        const float *halves[] = {x, x + at / 2};
        UNROLLED(i, WAYS) ways[i] = doubles_at(halves[i % 2] + i / 2 * LANES);
        for (int64_t next = WAYS / 2 * LANES; next < at / 2; next += WAYS / 2 * LANES) {
            for (int i = 0; lead > 0 && i < 2; i++)
                fetch_ahead(halves[i] + next + lead, WAYS / 2 * LANES);
            UNROLLED(i, WAYS)
            ways[i] = doubles_add(ways[i], 1, doubles_at(halves[i % 2] + next + i / 2 * LANES));
        }
        UNROLLED(i, WAYS / 2) ways[i] += ways[i + WAYS / 2];
        sum += (ways[0] + ways[1]) + (ways[2] + ways[3]);
    }
    for (; at + WIDTH <= count; at += WIDTH)
        sum += doubles_at(x + at) + doubles_at(x + at + LANES);
    if (at < count)
        sum += doubles_folded(load_first(x + at, count - at, 0));
    return doubles_total(sum);
}

ALWAYS_INLINE double sum_of(const float *x, int64_t count)
{
    return sum_fetching(x, count, 0);
}

typedef struct {
    double plain;   /* of a - a_origin */
    double product; /* of that times b - b_origin */
} Sums;

/* In doubles, where no square of a float overflows, and long sums lose nothing that shows. `next`
 * is the run that will be written, or null. */
ALWAYS_INLINE Sums sums_of(const float *a, double a_origin, const float *b, double b_origin,
                           int64_t count, const float *next)
{
    enum { WAYS = 4 };
    Doubles plain[WAYS] = {0};
    Doubles product[WAYS] = {0};
    int64_t at = 0;
    for (; at + WAYS * LANES <= count; at += WAYS * LANES) {
        if (next)
            fetch_ahead(next + at, WAYS * LANES);
        UNROLLED(i, WAYS)
        {
            const Doubles term = doubles_at(a + at + i * LANES) - a_origin;
            plain[i] = doubles_add(plain[i], 1, term);
            product[i] =
                doubles_multiply_add(term, doubles_at(b + at + i * LANES) - b_origin, product[i]);
        }
    }
    for (; at + LANES <= count; at += LANES) {
        const Doubles term = doubles_at(a + at) - a_origin;
        plain[0] += term;
        product[0] += term * (doubles_at(b + at) - b_origin);
    }
    Sums sums = {doubles_total((plain[0] + plain[1]) + (plain[2] + plain[3])),
                 doubles_total((product[0] + product[1]) + (product[2] + product[3]))};
    for (; at < count; at++) {
        sums.plain += a[at] - a_origin;
        sums.product += (a[at] - a_origin) * (b[at] - b_origin);
    }
    return sums;
}
