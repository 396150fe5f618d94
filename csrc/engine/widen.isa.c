/* Copies a matrix into dense rows of floats. The last vectors of a row or column overlap those
 * before them, so that few elements are moved alone. */
#include "engine/float_product.h"
#include "engine/floats.h"

enum { QUAD = 4, SQUARE = 16 };

/* For a gap: no element has a partner. */
#define ALONE INT64_MIN

ALWAYS_INLINE Floats packed_at(const Matrix *from, int64_t index, aclDataType dtype, int64_t gap)
{
    const Floats own = floats_at(from->data, index, dtype);
    if (gap == ALONE)
        return own;
    return (Floats)((Words)own | (Words)floats_at(from->data, index + gap, dtype) >> 16);
}

/* Interleaves the low or high halves of every four lanes, which is cheap at any width. */
ALWAYS_INLINE Floats interleave(Floats a, Floats b, bool is_high)
{
#ifdef INTRINSIC
    return is_high ? INTRINSIC(unpackhi_ps)(a, b) : INTRINSIC(unpacklo_ps)(a, b);
#elif defined(__aarch64__)
    return is_high ? vzip2q_f32(a, b) : vzip1q_f32(a, b);
#else
    return is_high ? (Floats){a[2], b[2], a[3], b[3]} : (Floats){a[0], b[0], a[1], b[1]};
#endif
}

ALWAYS_INLINE void store_quads(float *to, int64_t step, Floats quads)
{
#ifdef __AVX512F__
    _mm_storeu_ps(to, _mm512_castps512_ps128(quads));
    _mm_storeu_ps(to + step, _mm512_extractf32x4_ps(quads, 1));
    _mm_storeu_ps(to + 2 * step, _mm512_extractf32x4_ps(quads, 2));
    _mm_storeu_ps(to + 3 * step, _mm512_extractf32x4_ps(quads, 3));
#elif defined(__AVX2__)
    _mm256_storeu2_m128(to + step, to, quads);
#else
    (void)step;
    *(Floats *)to = quads;
#endif
}

/* Turns four dense columns, of WIDTH elements, into rows. */
ALWAYS_INLINE void turn_quad(float *to, int64_t step, const Matrix *from, int64_t first,
                             aclDataType dtype, int64_t gap)
{
    Floats in[QUAD];
    for (int j = 0; j < QUAD; j++)
        in[j] = packed_at(from, first + j * from->column_step, dtype, gap);
    for (int i = 0; i < QUAD; i++)
        store_quads(
            to + i * step, QUAD * step,
            interleave(interleave(in[0], in[2], i / 2), interleave(in[1], in[3], i / 2), i % 2));
}

/* By squares, in which whole cache lines are read and written. */
ALWAYS_INLINE void turn(float *to, int64_t step, Matrix from, aclDataType dtype, int64_t gap)
{
    for (int64_t left = 0; left < from.columns; left += SQUARE)
        for (int64_t top = 0; top < from.rows; top += SQUARE)
            for (int64_t j = left; j < min_i64(left + SQUARE, from.columns); j += QUAD)
                for (int i = 0; i < SQUARE; i += WIDTH) {
                    const int64_t row = min_i64(top + i, from.rows - WIDTH);
                    const int64_t column = min_i64(j, from.columns - QUAD);
                    turn_quad(to + row * step + column, step, &from,
                              row + column * from.column_step, dtype, gap);
                }
}

ALWAYS_INLINE void copy_rows(float *to, int64_t step, Matrix from, aclDataType dtype, int64_t gap)
{
    if (from.row_step == from.columns && step == from.columns)
        from = matrix_dense(from.data, dtype, 1, from.rows * from.columns);
    const int64_t last = from.columns - WIDTH;
    for (int64_t i = 0; i < from.rows; i++, to += step) {
        const int64_t first = i * from.row_step;
        for (int64_t j = 0; j < last; j += WIDTH)
            *(Floats *)(to + j) = packed_at(&from, first + j, dtype, gap);
        *(Floats *)(to + last) = packed_at(&from, first + last, dtype, gap);
    }
}

static void copy_elements(float *to, int64_t step, Matrix from, int64_t gap)
{
    for (int64_t i = 0; i < from.rows; i++)
        for (int64_t j = 0; j < from.columns; j++) {
            const int64_t at = i * from.row_step + j * from.column_step;
            const uint32_t partner =
                gap != ALONE ? float_bits(float_at(from.data, at + gap, from.dtype)) : 0;
            to[i * step + j] =
                float_from_bits(float_bits(float_at(from.data, at, from.dtype)) | partner >> 16);
        }
}

ALWAYS_INLINE void widen_from(float *to, int64_t step, const Matrix *from, aclDataType dtype,
                              int64_t gap)
{
    if (from->column_step == 1 && from->columns >= WIDTH)
        copy_rows(to, step, *from, dtype, gap);
    else if (from->row_step == 1 && from->rows >= WIDTH && from->columns >= QUAD)
        turn(to, step, *from, dtype, gap);
    else
        copy_elements(to, step, *from, gap);
}

void ISA_SYMBOL(widen_matrix)(float *to, int64_t step, const Matrix *from)
{
    if (from->dtype == ACL_FLOAT)
        widen_from(to, step, from, ACL_FLOAT, ALONE);
    else if (from->dtype == ACL_FLOAT16)
        widen_from(to, step, from, ACL_FLOAT16, ALONE);
    else
        widen_from(to, step, from, ACL_BF16, ALONE);
}

void ISA_SYMBOL(pair_matrix)(float *to, int64_t step, const Matrix *from, int64_t gap)
{
    if (!HAS_PAIRS || gap == ALONE)
        return;
    if (from->dtype == ACL_FLOAT)
        widen_from(to, step, from, ACL_FLOAT, gap);
    else
        widen_from(to, step, from, ACL_BF16, gap);
}
