/* Products of bfloat16 in pairs. Part of float_product.isa.c.
 *
 * AVX512-BF16 multiplies two pairs in each lane, and adds both products to a float. That is two
 * multiply-adds at the cost of one, except that it takes subnormal inputs and sums for zero.
 * Factors that could give rise to either get the two multiply-adds, so the bytes are the same both
 * ways. */
#pragma once

#include "engine/float_product.h"
#include "engine/floats.h"
#include "engine/loop.h"

typedef enum { SINGLE_TERMS, PAIRED_TERMS, TINY_PAIRED_TERMS } Terms;

ALWAYS_INLINE Floats add_term(Floats a, Floats b, Floats sum, Terms terms)
{
    if (terms == TINY_PAIRED_TERMS) {
        sum = multiply_add((Floats)((Words)a & 0xffff0000U), (Floats)((Words)b & 0xffff0000U), sum);
        return multiply_add((Floats)((Words)a << 16), (Floats)((Words)b << 16), sum);
    }
#ifdef __AVX512F__
    if (terms == PAIRED_TERMS) {
        /* It is written out because the rest of the file must run without it. */
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
        return sum;
    }
#endif
    return multiply_add(a, b, sum);
}

/* The least biased exponent of any bfloat16 but zero, in rows of pairs. */
static int least_exponent(const float *pairs, int64_t rows, int64_t step, int64_t count)
{
#ifdef __AVX512F__
    const __m512i one = _mm512_set1_epi16(1);
    __m512i least = _mm512_set1_epi16(-1); /* twice the size, less one so that zero wraps round */
    for (int64_t row = 0; row < rows; row++)
        for (int64_t at = 0; at < count; at += WIDTH) {
            const __mmask16 present = count - at < WIDTH ? (1U << (count - at)) - 1 : 0xffff;
            const __m512i halves = _mm512_maskz_loadu_epi32(present, pairs + row * step + at);
            least = _mm512_min_epu16(least, _mm512_sub_epi16(_mm512_slli_epi16(halves, 1), one));
        }
    least = _mm512_min_epu16(_mm512_srli_epi32(least, 16), least);
    return ((int)_mm512_reduce_min_epu32(least) + 1) >> 8;
#else
    (void)pairs, (void)rows, (void)step, (void)count;
    return 0;
#endif
}

/* With 7 bits of fraction each, all products and sums are then multiples of 2^-126. */
static Terms terms_between(int a_exponent, int b_exponent)
{
    const bool stay_normal =
        a_exponent > 0 && b_exponent > 0 && a_exponent + b_exponent - 2 * (127 + 7) >= -126;
    return stay_normal ? PAIRED_TERMS : TINY_PAIRED_TERMS;
}

/* Gives each element of the patch its partner, if that is always the same distance on. */
static bool pair_patch(FloatProduct *product, int64_t half)
{
    const int32_t *depth_at = product->depth_at;
    const int32_t gap = depth_at[half] - depth_at[0];
    bool is_even = true;
    for (int64_t k = 0; k < half; k++)
        is_even &= depth_at[half + k] - depth_at[k] == gap;
    if (!is_even)
        return false;
    uint32_t *patch = (uint32_t *)product->a.data;
    const int64_t count = product->patch_size - gap;
    INDEPENDENT for (int64_t i = 0; i < count; i++) patch[i] |= patch[i + gap] >> 16;
    product->patch_exponent = least_exponent((const float *)patch, 1, 0, count);
    return true;
}

/* Halves the depth and sets `partner`, if that will be faster. Only the shapes decide. Intel's
 * cores are left out: the gain was measured on AMD's alone. */
static void pair_terms(FloatProduct *product)
{
#ifdef __AVX512F__
    const bool is_fast = __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
    const bool is_fast = false;
#endif
    const int64_t half = product->b.rows / 2;
    if (is_fast && product->b.rows % 2 == 0 &&
        (product->patch_size > 0 ? pair_patch(product, half)
                                 : product->a.dtype == ACL_BF16 && product->b.dtype == ACL_BF16))
        product->a.columns = product->b.rows = product->partner = half;
}
