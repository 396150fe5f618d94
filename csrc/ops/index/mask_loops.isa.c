#include "ops/index/mask_loops.h"

#include "common/walk.h"

#ifdef __AVX512F__
#include <immintrin.h>

enum { STEP = 16 };

ALWAYS_INLINE __mmask16 set_lanes(const uint8_t *mask)
{
    const __m128i bytes = _mm_loadu_si128((const __m128i *)mask);
    return _mm_test_epi8_mask(bytes, bytes);
}

/* These two move STEP elements of up to 4 bytes, each in a lane of 32 bits. */
ALWAYS_INLINE __m512i load_lanes(const char *at, int size)
{
    return size == 1   ? _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)at))
           : size == 2 ? _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)at))
                       : _mm512_loadu_si512(at);
}

ALWAYS_INLINE void store_lanes(char *at, __m512i lanes, int size)
{
    if (size == 1)
        _mm_storeu_si128((__m128i *)at, _mm512_cvtepi32_epi8(lanes));
    else if (size == 2)
        _mm256_storeu_si256((__m256i *)at, _mm512_cvtepi32_epi16(lanes));
    else
        _mm512_storeu_si512(at, lanes);
}
#endif

static int64_t count_set(const uint8_t *mask, int64_t count)
{
    int64_t set = 0;
    for (int64_t at = 0; at < count; at += INT16_MAX + 1) {
        uint16_t part = 0;
        for (int64_t i = at; i < min_i64(count, at + INT16_MAX + 1); i++)
            part = (uint16_t)(part + (mask[i] != 0));
        set += part;
    }
    return set;
}

ALWAYS_INLINE int64_t compress_sized(char *packed, const char *values, const uint8_t *mask,
                                     int64_t count, int size)
{
    int64_t kept = 0;
    int64_t at = 0;
#ifdef __AVX512F__
    for (; size <= 4 && at + STEP <= count; at += STEP) {
        const __mmask16 set = set_lanes(mask + at);
        const __m512i lanes = load_lanes(values + at * size, size);
        store_lanes(packed + kept * size, _mm512_mask_compress_epi32(lanes, set, lanes), size);
        kept += __builtin_popcount(set);
    }
#endif
    for (; at < count; at++) { /* a rejected element is overwritten by the next */
        memmove(packed + kept * size, values + at * size, (size_t)size);
        kept += mask[at] != 0;
    }
    return kept;
}

ALWAYS_INLINE void expand_sized(char *values, const char *packed, const uint8_t *mask,
                                int64_t count, int size)
{
    int64_t at = 0;
#ifdef __AVX512F__
    for (; size <= 4 && at + STEP <= count; at += STEP) {
        const __mmask16 set = set_lanes(mask + at);
        store_lanes(values + at * size,
                    _mm512_mask_expand_epi32(load_lanes(values + at * size, size), set,
                                             load_lanes(packed, size)),
                    size);
        packed += (int64_t)__builtin_popcount(set) * size;
    }
#endif
    for (; at < count; at++) {
        const int64_t is_set = mask[at] != 0;
        const char *sources[] = {values + at * size, packed};
        memmove(values + at * size, sources[is_set], (size_t)size);
        packed += is_set * size;
    }
}

static int64_t compress(char *packed, const char *values, const uint8_t *mask, int64_t count,
                        int size)
{
    return WITH_CONSTANT_SIZE(size, compress_sized, packed, values, mask, count);
}

static void expand(char *values, const char *packed, const uint8_t *mask, int64_t count, int size)
{
    WITH_CONSTANT_SIZE(size, expand_sized, values, packed, mask, count);
}

const MaskLoops ISA_SYMBOL(mask_loops) = {count_set, compress, expand};
