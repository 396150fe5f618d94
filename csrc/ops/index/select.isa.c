/* mask ? chosen : otherwise, by element size, so that every bit is kept. */
#include "engine/loop.h"

typedef uint64_t PairOfWords __attribute__((aligned(4))); /* COMPLEX64 is aligned to 4 */

LOOP3(select_1, VECTOR, uint8_t, uint8_t, uint8_t, a ? b : c)
LOOP3(select_2, VECTOR, uint16_t, uint8_t, uint16_t, a ? b : c)
#if defined(__AVX2__) && !defined(__AVX512F__)
/* It widens the conditions as it loads them, where GCC would shuffle them in two steps. */
static void select_4(void *out, const void *const *inputs, int64_t count)
{
    const uint8_t *conditions = inputs[0];
    const uint32_t *chosen = inputs[1];
    const uint32_t *others = inputs[2];
#pragma GCC unroll 4
    for (int64_t at = 0; at < VECTOR(count); at += 8) {
        const __m256i wide = _mm256_cvtepu8_epi32(_mm_loadu_si64(conditions + at));
        _mm256_storeu_si256((__m256i *)((uint32_t *)out + at),
                            _mm256_blendv_epi8(_mm256_loadu_si256((const __m256i *)(chosen + at)),
                                               _mm256_loadu_si256((const __m256i *)(others + at)),
                                               _mm256_cmpeq_epi32(wide, _mm256_setzero_si256())));
    }
}
#else
LOOP3(select_4, VECTOR, uint32_t, uint8_t, uint32_t, a ? b : c)
#endif
LOOP3(select_8, VECTOR, PairOfWords, uint8_t, PairOfWords, a ? b : c)
LOOP3(select_16, SCALAR, ComplexDouble, uint8_t, ComplexDouble, a ? b : c)

const MapKernel ISA_SYMBOL(select_kernel) = {
    .loops = {[ACL_BOOL] = select_1,
              [ACL_INT8] = select_1,
              [ACL_UINT8] = select_1,
              [ACL_INT16] = select_2,
              [ACL_UINT16] = select_2,
              [ACL_FLOAT16] = select_2,
              [ACL_BF16] = select_2,
              [ACL_INT32] = select_4,
              [ACL_UINT32] = select_4,
              [ACL_FLOAT] = select_4,
              [ACL_INT64] = select_8,
              [ACL_UINT64] = select_8,
              [ACL_DOUBLE] = select_8,
              [ACL_COMPLEX64] = select_8,
              [ACL_COMPLEX128] = select_16},
    .bool_inputs = 1,
    .is_exact = true,
};
