/* AVX512-BF16 multiplies two pairs of bfloat16 in each lane, and adds both products to a float.
 * That is twice the work of a multiply-add, with the same roundings, but it takes subnormal inputs
 * and sums for zero. So it is used only for factors that can give rise to neither. */
#include "engine/float_product.h"
#include "engine/floats.h"
#include "engine/loop.h"

enum {
    FEWEST_ROWS = 16, /* with fewer, the pass over b costs more than it saves */
    /* 2^-55. Products of larger numbers, and their sums, are multiples of 2^-124. */
    SMALLEST_SAFE = (127 - 55) << 7,
};

/* Intel's cores are said to run it at half the rate, which would gain nothing. */
static bool has_fast_pairs(void)
{
#ifdef __AVX512F__
    return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
    return false;
#endif
}

static bool are_safe(const uint16_t *halves, int64_t count)
{
    uint16_t smallest = UINT16_MAX; /* less one, so that a zero wraps round */
    for (int64_t i = 0; i < count; i++) {
        const uint16_t size = (uint16_t)((halves[i] & 0x7fff) - 1);
        smallest = size < smallest ? size : smallest;
    }
    return smallest >= SMALLEST_SAFE - 1;
}

static bool is_safe(Matrix m)
{
    if (m.row_step == 0 || m.column_step == 0) /* a gap of 0 would mean no partner */
        return false;
    if (m.column_step != 1)
        m = matrix_transposed(m);
    if (m.column_step != 1)
        return false;
    if (m.row_step == m.columns)
        m = matrix_dense(m.data, m.dtype, 1, m.rows * m.columns);
    /* A float that was a bfloat16 is that and a zero. */
    const int64_t halves = m.dtype == ACL_FLOAT ? 2 : 1;
    for (int64_t row = 0; row < m.rows; row++)
        if (!are_safe((const uint16_t *)m.data + row * m.row_step * halves, m.columns * halves))
            return false;
    return true;
}

/* Gives each element of the patch its partner, if that is always the same distance on. */
static bool pair_patch(const FloatProduct *product, int64_t half)
{
    const int32_t *depth_at = product->depth_at;
    const int32_t gap = depth_at[half] - depth_at[0];
    bool is_even = true;
    for (int64_t k = 0; k < half; k++)
        is_even &= depth_at[half + k] - depth_at[k] == gap;
    uint32_t *patch = (uint32_t *)product->a.data;
    if (!is_even || !is_safe(matrix_dense(patch, ACL_FLOAT, 1, product->patch_size)))
        return false;
    const int64_t count = product->patch_size - gap;
    INDEPENDENT for (int64_t i = 0; i < count; i++) patch[i] |= patch[i + gap] >> 16;
    return true;
}

void ISA_SYMBOL(pair_terms)(FloatProduct *product)
{
    const bool has_patch = product->patch_size > 0;
    const int64_t half = product->b.rows / 2;
    if (!has_fast_pairs() ||
        !(has_patch || (product->a.dtype == ACL_BF16 && product->b.dtype == ACL_BF16)) ||
        product->a.rows < FEWEST_ROWS || product->b.rows % 2 != 0 || !is_safe(product->b) ||
        !(has_patch ? pair_patch(product, half) : is_safe(product->a)))
        return;
    product->a.columns = product->b.rows = product->partner = half;
}
