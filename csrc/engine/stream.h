/* Stores that pass the cache by, which saves reading each line before it is written. */
#pragma once

#include "common/support.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

/* Below this many bytes, the next operator is likely to find its input in the cache. */
enum { STREAMING_SIZE = 1 << 24 };
/* In bytes. A line that is streamed in part costs more than it saves. */
enum { SHORTEST_STREAM = 2048 };

/* Like memcpy. Arm cores notice a run of whole lines by themselves. */
static inline void stream_bytes(void *to, const void *from, size_t size)
{
#ifdef __x86_64__
    size_t at = -(uintptr_t)to % 16;
    if (size >= at + 16) {
        if (at > 0)
            memcpy(to, from, at);
#pragma GCC unroll 4
        for (; at + 16 <= size; at += 16)
            _mm_stream_si128((__m128i *)((char *)to + at),
                             _mm_loadu_si128((const __m128i *)((const char *)from + at)));
        if (at < size)
            memcpy((char *)to + at, (const char *)from + at, size - at);
        return;
    }
#endif
    memcpy(to, from, size);
}

/* A thread calls it after its last stream_bytes, so that other threads see them. */
static inline void stream_end(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}
