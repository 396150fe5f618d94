/* One register of floats, for *.isa.c loops that must keep their sums in registers. */
#pragma once

#include "common/dtype.h"
#include "common/half.h"

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#ifdef __AVX512F__
enum { WIDTH = 16 };
#define INTRINSIC(name) _mm512_##name
#define LOAD_HALVES(at) _mm256_loadu_si256((const __m256i *)(at))
#elif defined(__AVX2__)
enum { WIDTH = 8 };
#define INTRINSIC(name) _mm256_##name
#define LOAD_HALVES(at) _mm_loadu_si128((const __m128i *)(at))
#else
enum { WIDTH = 4 };
#endif

typedef float Floats __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef uint32_t Words __attribute__((vector_size(4 * WIDTH)));
enum { HAS_PAIRS = WIDTH == 16 }; /* whether this build has the kernels of pairs.h */

ALWAYS_INLINE Floats floats_of(float value)
{
    return value - (Floats){0};
}

ALWAYS_INLINE Floats multiply_add(Floats a, Floats b, Floats sum)
{
#ifdef INTRINSIC
    return INTRINSIC(fmadd_ps)(a, b, sum);
#elif defined(__aarch64__)
    return vfmaq_f32(sum, a, b);
#else
    return a * b + sum;
#endif
}

ALWAYS_INLINE float floats_total(Floats floats)
{
    typedef float Four __attribute__((vector_size(16)));
    const union {
        Floats whole;
        Four parts[WIDTH / 4];
    } split = {floats};
    Four sum = split.parts[0];
    for (int part = 1; part < WIDTH / 4; part++)
        sum += split.parts[part];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* These two read FLOAT, FLOAT16 or BFLOAT16. The dtype should be a constant. */
ALWAYS_INLINE float float_at(const void *data, int64_t index, aclDataType dtype)
{
    if (dtype == ACL_FLOAT)
        return ((const float *)data)[index];
    const uint16_t bits = ((const uint16_t *)data)[index];
    return dtype == ACL_BF16 ? bf16_to_float(bits) : f16_to_float(bits);
}

ALWAYS_INLINE Floats floats_at(const void *data, int64_t index, aclDataType dtype)
{
    if (dtype == ACL_FLOAT)
        return *(const Floats *)((const float *)data + index);
    const uint16_t *at = (const uint16_t *)data + index;
#ifdef INTRINSIC
    if (dtype == ACL_BF16)
        return (Floats)INTRINSIC(slli_epi32)(INTRINSIC(cvtepu16_epi32)(LOAD_HALVES(at)), 16);
    return INTRINSIC(cvtph_ps)(LOAD_HALVES(at));
#elif defined(__aarch64__)
    if (dtype == ACL_BF16)
        return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(at), 16));
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(at)));
#else
    Floats floats = {0};
    for (int i = 0; i < WIDTH; i++)
        floats[i] = float_at(at, i, dtype);
    return floats;
#endif
}
