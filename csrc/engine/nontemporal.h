/* Non-temporal stores pass the cache by, which saves reading each line before it is written. */
#pragma once

#include "common/support.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

/* Below this many bytes, the next operator is likely to find its input in the cache. */
enum { NONTEMPORAL_SIZE = 1 << 24 };
/* In bytes. A line that is so stored in part costs more than it saves. */
enum { SHORTEST_NONTEMPORAL_RUN = 2048 };

#ifdef __x86_64__
/* Bytes within one aligned group of 16. A plain store would fetch the line that is being written.
 */
static inline void nontemporal_copy_few(char *to, const char *from, size_t size)
{
    const size_t first = (uintptr_t)to % 16;
    char bytes[16] = {0};
    char mask[16] = {0};
    memcpy(bytes + first, from, size);
    memset(mask + first, -1, size);
    _mm_maskmoveu_si128(_mm_loadu_si128((const __m128i *)bytes),
                        _mm_loadu_si128((const __m128i *)mask), to - first);
}
#endif

/* Like memcpy. Arm cores notice a run of whole lines by themselves. */
static inline void nontemporal_copy(void *to, const void *from, size_t size)
{
#ifdef __x86_64__
    size_t at = -(uintptr_t)to % 16;
    if (size >= at + 16) {
        if (at > 0)
            nontemporal_copy_few(to, from, at);
#pragma GCC unroll 4
        for (; at + 16 <= size; at += 16)
            _mm_stream_si128((__m128i *)((char *)to + at),
                             _mm_loadu_si128((const __m128i *)((const char *)from + at)));
        if (at < size)
            nontemporal_copy_few((char *)to + at, (const char *)from + at, size - at);
        return;
    }
#endif
    memcpy(to, from, size);
}

/* The same, where the hardware cannot foresee that `next` will be read after `from`. */
static inline void nontemporal_copy_fetching(char *to, const char *from, int64_t size,
                                             const char *next)
{
    enum { PIECE = 256, LEAD = 2048 };
    for (int64_t at = 0, count = 0; at < size; at += count) {
        count = min_i64(PIECE - (int64_t)((uintptr_t)(to + at) % PIECE), size - at);
        const char *later = at + LEAD < size ? from + at + LEAD : next + (at + LEAD - size);
        for (int line = 0; line < PIECE; line += CACHE_LINE)
            __builtin_prefetch(later + line);
        nontemporal_copy(to + at, from + at, (size_t)count);
    }
}

/* A thread calls it after its last nontemporal_copy, so that other threads see them. */
static inline void nontemporal_fence(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}
