/* The generator behind every random operator: Philox4x32-10, from Salmon, Moraes, Dror and Shaw,
 * "Parallel Random Numbers: As Easy as 1, 2, 3" (2011). Any word can be had without the others. */
#pragma once

#include "common/support.h"

/* An endless row of words. Word i is word i % 4 of the block whose key is the seed, and whose
 * counter is i / 4 and then the offset, so that no two offsets share a block. */
typedef struct {
    uint64_t seed;
    uint64_t offset;
} PhiloxState;

enum { PHILOX_WORDS = 4, PHILOX_ROUNDS = 10 };
#define PHILOX_FACTOR_A 0xd2511f53U
#define PHILOX_FACTOR_C 0xcd9e8d57U

typedef struct {
    uint32_t words[PHILOX_WORDS];
} PhiloxBlock;

ALWAYS_INLINE uint32_t philox_key(PhiloxState rng, uint32_t round, int half)
{
    return (uint32_t)(rng.seed >> 32 * half) + round * (half ? 0xbb67ae85U : 0x9e3779b9U);
}

ALWAYS_INLINE PhiloxBlock philox_block(PhiloxState rng, uint64_t index)
{
    uint32_t a = (uint32_t)index;
    uint32_t b = (uint32_t)(index >> 32);
    uint32_t c = (uint32_t)rng.offset;
    uint32_t d = (uint32_t)(rng.offset >> 32);
#pragma GCC unroll 10
    for (uint32_t round = 0; round < PHILOX_ROUNDS; round++) {
        const uint64_t first = (uint64_t)PHILOX_FACTOR_A * a;
        const uint64_t second = (uint64_t)PHILOX_FACTOR_C * c;
        a = (uint32_t)(second >> 32) ^ b ^ philox_key(rng, round, 0);
        c = (uint32_t)(first >> 32) ^ d ^ philox_key(rng, round, 1);
        b = (uint32_t)second;
        d = (uint32_t)first;
    }
    return (PhiloxBlock){{a, b, c, d}};
}

/* Writes `count` words from word `first` on, a multiple of 4. It rounds the count up to one too. */
ALWAYS_INLINE void philox_fill(PhiloxState rng, int64_t first, int64_t count, uint32_t *words)
{
    for (int64_t i = 0; i < ceil_div(count, PHILOX_WORDS); i++) {
        const PhiloxBlock block = philox_block(rng, (uint64_t)(first / PHILOX_WORDS + i));
        for (int word = 0; word < PHILOX_WORDS; word++)
            words[PHILOX_WORDS * i + word] = block.words[word];
    }
}

/* Two words as one number, the low half first. */
ALWAYS_INLINE uint64_t philox_pair(const uint32_t *words)
{
    return words[0] | (uint64_t)words[1] << 32;
}

/* Uniform on (0, 1), ends left out so that a logarithm is finite. */
ALWAYS_INLINE double philox_unit(uint64_t pair)
{
    return ((double)(int64_t)(pair >> 12) + 0.5) * 0x1p-52;
}
