#include "ops/resample/nearest.h"

#include "engine/floats.h"

ALWAYS_INLINE void shuffle(char *to, const char *from, const uint8_t *picks)
{
#ifdef __AVX2__
    _mm_storeu_si128((__m128i *)to, _mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)from),
                                                     _mm_loadu_si128((const __m128i *)picks)));
#elif defined(__aarch64__)
    vst1q_u8((uint8_t *)to, vqtbl1q_u8(vld1q_u8((const uint8_t *)from), vld1q_u8(picks)));
#else
    for (int i = 0; i < SHUFFLE_BYTES; i += 2) /* no element is smaller */
        memcpy(to + i, from + picks[i], 2);
#endif
}

/* It writes one row, or two that are equal. Copying a row just written would wait for its stores.
 */
ALWAYS_INLINE void enlarge_row(NearestRows rows, char *to, const char *from, bool has_twin)
{
    const Shuffle *end = rows.shuffles + ceil_div(rows.to_bytes, SHUFFLE_BYTES);
#pragma GCC unroll 4
    for (const Shuffle *next = rows.shuffles; next < end; next++) {
        char piece[SHUFFLE_BYTES];
        char *place = to + next->to;
        shuffle(piece, from + next->from, next->picks);
        memcpy(place, piece, sizeof piece);
        if (has_twin)
            memcpy(place + rows.to_bytes, piece, sizeof piece);
    }
}

static void enlarge(const NearestRows *given)
{
    enum { LEAD = 2048 };
    const NearestRows rows = *given;
    for (int64_t row = 0; row < rows.rows; row++) {
        char *to = rows.to + row * rows.to_bytes;
        const char *from = rows.from + rows.spans[row].first * rows.from_bytes;
        for (int64_t at = 0; at < min_i64(2 * rows.to_bytes, LEAD); at += CACHE_LINE)
            __builtin_prefetch(to + LEAD + at, 1);
        if (row + 1 < rows.rows && rows.spans[row + 1].first == rows.spans[row].first) {
            enlarge_row(rows, to, from, true);
            row++;
        } else {
            enlarge_row(rows, to, from, false);
        }
    }
}

const NearestKernel ISA_SYMBOL(nearest_kernel) = {enlarge};
