#include "ops/random/kernels.h"

#include "engine/float_math.h"
#include "engine/loop.h"

static void fill_words(RandomStream stream, int64_t first, int64_t count, uint32_t *words)
{
    philox_fill(stream, first, count, words);
}

static void uniform_narrow(RandomStream stream, int64_t first, int64_t count, double *out)
{
    uint32_t words[TILE];
    fill_words(stream, first, VECTOR(count), words);
    for (int64_t i = 0; i < VECTOR(count); i++) /* only signed conversions vectorise everywhere */
        out[i] = ((int32_t)(words[i] - 0x80000000U) + (0x1p31 + 0.5)) * 0x1p-32;
}

static void uniform_wide(RandomStream stream, int64_t first, int64_t count, double *out)
{
    uint32_t words[2 * TILE];
    fill_words(stream, 2 * first, 2 * VECTOR(count), words);
    for (int64_t i = 0; i < VECTOR(count); i++)
        out[i] = philox_unit(philox_pair(&words[2 * i]));
}

/* Box and Muller's transform makes each two uniform variates a radius and an angle. */
static void normal_narrow(RandomStream stream, int64_t first, int64_t count, double *out)
{
    uniform_narrow(stream, first, count, out);
    for (int64_t i = 0; i < VECTOR(count) / 2; i++) {
        const float radius = sqrtf(-2 * log_sum(log_parts((float)out[2 * i])));
        const double angle = 2 * M_PI * out[2 * i + 1];
        out[2 * i] = radius * shifted_sine(angle, 0.5);
        out[2 * i + 1] = radius * shifted_sine(angle, 0);
    }
}

static void normal_wide(RandomStream stream, int64_t first, int64_t count, double *out)
{
    uniform_wide(stream, first, count, out);
    for (int64_t i = 0; i < count; i += 2) {
        const double radius = sqrt(-2 * log(out[i]));
        const double angle = 2 * M_PI * out[i + 1];
        out[i] = radius * cos(angle);
        out[i + 1] = radius * sin(angle);
    }
}

/* Both hosts are little-endian, so four bytes of a mask are a word with a block's bits in order. */
_Static_assert(BLOCK == 32, "a block's mask is one word");
#define EIGHT_BITS(from)                                                                           \
    1U << (from), 2U << (from), 4U << (from), 8U << (from), 16U << (from), 32U << (from),          \
        64U << (from), 128U << (from)
static const uint32_t BITS[BLOCK] = {EIGHT_BITS(0), EIGHT_BITS(8), EIGHT_BITS(16), EIGHT_BITS(24)};

static void fill_mask(RandomStream stream, int64_t first, int64_t count, uint32_t threshold,
                      void *mask)
{
    uint32_t words[TILE];
    fill_words(stream, first, VECTOR(count), words);
    for (int64_t at = 0; at < count; at += BLOCK) {
        uint32_t bits = 0;
#pragma GCC unroll 1
        for (int i = 0; i < BLOCK; i++)
            bits |= BITS[i] & -(uint32_t)(words[at + i] >> 1 >= threshold);
        memcpy((char *)mask + at / 8, &bits, sizeof bits);
    }
}

#define MASK_LOOP(name, Real)                                                                      \
    static void name(void *out, const void *in, const uint8_t *mask, int64_t count, double scale)  \
    {                                                                                              \
        const Real factor = (Real)scale;                                                           \
        for (int64_t at = 0; at < count; at += BLOCK) {                                            \
            uint32_t bits;                                                                         \
            memcpy(&bits, mask + at / 8, sizeof bits);                                             \
            INDEPENDENT for (int i = 0; i < BLOCK; i++)((Real *)out)[at + i] =                     \
                ((const Real *)in)[at + i] * (bits & BITS[i] ? factor : 0);                        \
        }                                                                                          \
    }
MASK_LOOP(apply_mask_float, float)
MASK_LOOP(apply_mask_double, double)

const RandomKernels ISA_SYMBOL(random_kernels) = {{uniform_narrow, uniform_wide},
                                                  {normal_narrow, normal_wide},
                                                  {apply_mask_float, apply_mask_double},
                                                  fill_words,
                                                  fill_mask};
