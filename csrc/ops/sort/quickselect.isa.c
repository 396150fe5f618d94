#include "ops/sort/quickselect.h"

#include "ops/sort/narrow_keys.h"

enum {
    SHORTEST_LINE = 32,
    MOST_HELD = 4096, /* keys on the stack */
    FEW = 16,
    MOST_PASSES = 10, /* over the whole line, all rounds taken together */
};

typedef uint32_t Keys __attribute__((vector_size(4 * WIDTH), aligned(4)));

typedef struct {
    uint32_t below;
    uint32_t above;
} Sides;

ALWAYS_INLINE Sides count_sides(const uint32_t *keys, int64_t count, uint32_t pivot)
{
    Sides sides = {0};
#ifdef __AVX512F__
    for (int64_t at = 0; at < count; at += WIDTH) {
        const __mmask16 used = (__mmask16)((1U << min_i64(count - at, WIDTH)) - 1);
        const __m512i pivots = _mm512_set1_epi32((int)pivot);
        const __m512i some = _mm512_mask_loadu_epi32(pivots, used, keys + at);
        sides.below += (uint32_t)__builtin_popcount(_mm512_cmplt_epu32_mask(some, pivots));
        sides.above += (uint32_t)__builtin_popcount(_mm512_cmpgt_epu32_mask(some, pivots));
    }
#else
    for (int64_t i = 0; i < count; i++) {
        sides.below += keys[i] < pivot;
        sides.above += keys[i] > pivot;
    }
#endif
    return sides;
}

/* Keeps the keys below the pivot, or with all bits of `flip` set, those above it. */
ALWAYS_INLINE void keep_side(uint32_t *keys, int64_t count, uint32_t pivot, uint32_t flip)
{
    int64_t kept = 0;
    int64_t at = 0;
#ifdef __AVX512F__
    for (; at < count; at += WIDTH) {
        const __mmask16 used = (__mmask16)((1U << min_i64(count - at, WIDTH)) - 1);
        const __m512i some = _mm512_maskz_loadu_epi32(used, keys + at);
        const __mmask16 stay = _mm512_mask_cmplt_epu32_mask(used, (__m512i)((Keys)some ^ flip),
                                                            _mm512_set1_epi32((int)(pivot ^ flip)));
        _mm512_mask_storeu_epi32(keys + kept, used, _mm512_mask_compress_epi32(some, stay, some));
        kept += __builtin_popcount(stay);
    }
#endif
#pragma GCC unroll 4
    for (; at < count; at++) {
        const uint32_t key = keys[at];
        keys[kept] = key;
        kept += (key ^ flip) < (pivot ^ flip);
    }
}

/* The key of a rank among FEW: the largest that has no more than so many below it. */
ALWAYS_INLINE uint32_t select_of_few(const uint32_t *keys, uint32_t rank)
{
    Keys below[FEW / WIDTH] = {0};
    for (int i = 0; i < FEW; i++)
        UNROLLED(part, FEW / WIDTH) below[part] -= (Keys)(((const Keys *)keys)[part] > keys[i]);
    uint32_t largest = 0;
#pragma GCC unroll 1
    for (int i = 0; i < FEW; i++) {
        const uint32_t key = keys[i] & -(uint32_t)(((const uint32_t *)below)[i] <= rank);
        largest = key > largest ? key : largest;
    }
    return largest;
}

/* From a sample, a little past the rank towards the middle, so that the smaller side has it. */
ALWAYS_INLINE uint32_t choose_pivot(const uint32_t *keys, int64_t count, int64_t rank)
{
    uint32_t sample[FEW];
    const int64_t step = (count / FEW - 1) | 1; /* odd, against patterns */
    for (int i = 0; i < FEW; i++)
        sample[i] = keys[i * step];
    const int64_t place = rank * FEW / count;
    return select_of_few(sample, (uint32_t)(place < FEW / 2 ? place + 1 : place - 1));
}

/* The position of the element with this key that has `earlier` such elements before it. */
static int64_t find_key(const Line *line, uint32_t key, int64_t earlier)
{
    enum { PIECE = 128 };
    _Alignas(CACHE_LINE) uint32_t keys[PIECE];
    for (int64_t at = 0; at < line->length; at += PIECE) {
        const int64_t count = min_i64(PIECE, line->length - at);
        read_keys(keys, line, at, count);
        for (int64_t i = count; i % WIDTH != 0; i++)
            keys[i] = ~key;
        for (int64_t i = 0; i < count; i += WIDTH)
            for (unsigned found = mask_bits(*(const Keys *)(keys + i) == key); found;
                 found &= found - 1)
                if (earlier-- == 0)
                    return at + i + __builtin_ctz(found);
    }
    return -1;
}

static int64_t position(const Line *line, int64_t rank, void *scratch)
{
    int64_t count = line->length;
    const bool fits = count <= MOST_HELD || count <= 2 * rank_scratch_words(4, count, rank + 1);
    if (!has_narrow_keys(line) || count < SHORTEST_LINE || count > UINT32_MAX || !fits)
        return -1;
    _Alignas(CACHE_LINE) uint32_t held[MOST_HELD];
    uint32_t *keys = count <= MOST_HELD ? held : scratch;
    read_keys(keys, line, 0, count);
    for (int64_t budget = MOST_PASSES * count; count > FEW; budget -= count) {
        if (budget < 0)
            return -1;
        const uint32_t pivot = choose_pivot(keys, count, rank);
        const Sides sides = count_sides(keys, count, pivot);
        const bool is_above = rank >= count - sides.above;
        if (rank >= sides.below && !is_above)
            return find_key(line, pivot, rank - sides.below);
        keep_side(keys, count, pivot, -(uint32_t)is_above);
        rank -= is_above ? count - sides.above : 0;
        count = is_above ? sides.above : sides.below;
    }
    for (int i = 0; i < FEW; i++)
        keys[i] |= -(uint32_t)(i >= count);
    const uint32_t key = select_of_few(keys, (uint32_t)rank);
    return find_key(line, key, rank - count_sides(keys, FEW, key).below);
}

static int64_t count_nans(const Line *line)
{
    if (!has_narrow_keys(line) || line->length > UINT32_MAX)
        return -1;
    const uint32_t infinity = (uint32_t)line->format.infinity;
    const int64_t length = line->length;
    uint32_t nans = 0;
    if (line->format.size == 2)
        for (int64_t i = 0; i < length; i++)
            nans += (((const uint16_t *)line->first)[i] & (uint32_t)INT16_MAX) > infinity;
    else
        for (int64_t i = 0; i < length; i++)
            nans += (((const uint32_t *)line->first)[i] & (uint32_t)INT32_MAX) > infinity;
    return nans;
}

const Quickselect ISA_SYMBOL(quickselect) = {position, count_nans};
