#include "ops/random/kernels.h"

#include "engine/float_math.h"
#include "engine/floats.h"
#include "engine/loop.h"

#ifdef __x86_64__
/* Here a product of words fills a 64-bit lane, whose upper half the next product ignores. So each
 * block keeps to one lane, where the compiler would pack and unpack the words in every round. */
typedef uint64_t Lanes __attribute__((vector_size(sizeof(Floats)), aligned(4)));
enum { LANES = WIDTH / 2, CHAINS = WIDTH == 4 ? 4 : 2 };

#define PAIR(a, b, at) (a)[at], (b)[at]
#ifdef __AVX512F__
#define PRODUCTS(a, b) (Lanes) _mm512_mul_epu32((__m512i)(a), _mm512_set1_epi64(b))
#define ZIP(a, b, at)                                                                              \
    (Lanes)                                                                                        \
    {                                                                                              \
        PAIR(a, b, at), PAIR(a, b, (at) + 1), PAIR(a, b, (at) + 2), PAIR(a, b, (at) + 3)           \
    }
#elif defined(__AVX2__)
#define PRODUCTS(a, b) (Lanes) _mm256_mul_epu32((__m256i)(a), _mm256_set1_epi64x(b))
#define ZIP(a, b, at)                                                                              \
    (Lanes)                                                                                        \
    {                                                                                              \
        PAIR(a, b, at), PAIR(a, b, (at) + 1)                                                       \
    }
#else
#define PRODUCTS(a, b) (Lanes) _mm_mul_epu32((__m128i)(a), _mm_set1_epi64x(b))
#define ZIP(a, b, at)                                                                              \
    (Lanes)                                                                                        \
    {                                                                                              \
        PAIR(a, b, at)                                                                             \
    }
#endif

static void fill_words(PhiloxState rng, int64_t first, int64_t count, uint32_t *words)
{
    enum { STEP = CHAINS * LANES * PHILOX_WORDS };
    Lanes index;
    for (int i = 0; i < LANES; i++)
        index[i] = (uint64_t)(first / PHILOX_WORDS + i);
    Lanes keys[PHILOX_ROUNDS][2];
    for (uint32_t round = 0; round < PHILOX_ROUNDS; round++)
        for (int half = 0; half < 2; half++)
            keys[round][half] = (Lanes){0} + philox_key(rng, round, half);
    int64_t at = 0;
    for (; at + STEP <= count; at += STEP) {
        Lanes a[CHAINS];
        Lanes b[CHAINS];
        Lanes c[CHAINS];
        Lanes d[CHAINS];
        for (int i = 0; i < CHAINS; i++, index += LANES) {
            a[i] = index;
            b[i] = index >> 32;
            c[i] = (Lanes){0} + rng.offset;
            d[i] = c[i] >> 32;
        }
#pragma GCC unroll 10
        for (int round = 0; round < PHILOX_ROUNDS; round++)
            for (int i = 0; i < CHAINS; i++) {
                const Lanes of_a = PRODUCTS(a[i], PHILOX_FACTOR_A);
                const Lanes of_c = PRODUCTS(c[i], PHILOX_FACTOR_C);
                a[i] = of_c >> 32 ^ (b[i] ^ keys[round][0]);
                c[i] = of_a >> 32 ^ (d[i] ^ keys[round][1]);
                b[i] = of_c;
                d[i] = of_a;
            }
        Lanes *out = (Lanes *)(words + at);
        for (int i = 0; i < CHAINS; i++) {
            const Lanes front = (a[i] & UINT32_MAX) | b[i] << 32;
            const Lanes back = (c[i] & UINT32_MAX) | d[i] << 32;
            *out++ = ZIP(front, back, 0);
            *out++ = ZIP(front, back, LANES / 2);
        }
    }
    philox_fill(rng, first + at, count - at, words + at);
}
#else
static void fill_words(PhiloxState rng, int64_t first, int64_t count, uint32_t *words)
{
    philox_fill(rng, first, count, words);
}
#endif

/* Only signed conversions vectorise everywhere. */
ALWAYS_INLINE double narrow_unit(uint32_t word)
{
    return ((int32_t)(word - 0x80000000U) + (0x1p31 + 0.5)) * 0x1p-32;
}

static void uniform_narrow(PhiloxState rng, int64_t first, int64_t count, double *out)
{
    uint32_t words[TILE];
    fill_words(rng, first, VECTOR(count), words);
    for (int64_t i = 0; i < VECTOR(count); i++)
        out[i] = narrow_unit(words[i]);
}

static void uniform_floats(PhiloxState rng, int64_t first, int64_t count, Spread spread,
                           bool rounds_to_odd, float *out)
{
    uint32_t words[TILE];
    fill_words(rng, first, VECTOR(count), words);
    for (int64_t i = 0; i < VECTOR(count); i++) {
        const double value = spread_at(spread, narrow_unit(words[i]));
        out[i] = rounds_to_odd ? float_to_odd(value) : (float)value;
    }
}

static void uniform_wide(PhiloxState rng, int64_t first, int64_t count, double *out)
{
    uint32_t words[2 * TILE];
    fill_words(rng, 2 * first, 2 * VECTOR(count), words);
    for (int64_t i = 0; i < VECTOR(count); i++)
        out[i] = philox_unit(philox_pair(&words[2 * i]));
}

/* Box and Muller's transform makes each two uniform variates a radius and an angle. */
static void normal_narrow(PhiloxState rng, int64_t first, int64_t count, double *out)
{
    uniform_narrow(rng, first, count, out);
    for (int64_t i = 0; i < VECTOR(count) / 2; i++) {
        const float radius = sqrtf(-2 * log_sum(log_parts((float)out[2 * i])));
        const double angle = 2 * M_PI * out[2 * i + 1];
        out[2 * i] = radius * shifted_sine(angle, 0.5);
        out[2 * i + 1] = radius * shifted_sine(angle, 0);
    }
}

static void normal_wide(PhiloxState rng, int64_t first, int64_t count, double *out)
{
    uniform_wide(rng, first, count, out);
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

static void fill_mask(PhiloxState rng, int64_t first, int64_t count, uint32_t threshold, void *mask)
{
    uint32_t words[TILE];
    fill_words(rng, first, VECTOR(count), words);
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

static bool are_within(const double *values, int64_t count, double lowest, double highest)
{
    int64_t inside = 0;
    for (int64_t i = 0; i < count; i++)
        inside += (values[i] >= lowest) & (values[i] <= highest);
    return inside == count;
}

const RandomKernels ISA_SYMBOL(random_kernels) = {{uniform_narrow, uniform_wide},
                                                  {normal_narrow, normal_wide},
                                                  {apply_mask_float, apply_mask_double},
                                                  uniform_floats,
                                                  fill_words,
                                                  fill_mask,
                                                  are_within};
