/* Matrix products that are summed in FLOAT, on one thread. They need no BLAS. */
#pragma once

#include "engine/isa.h"
#include "engine/matrix.h"

/* c = alpha a b + beta addend, with extents of 1 or more. */
typedef struct {
    Matrix c; /* FLOAT, with dense rows */
    Matrix a; /* these two are FLOAT, FLOAT16 or BFLOAT16, in any layout */
    Matrix b;
    float alpha;
    float beta;          /* if it is 0, the addend is not read */
    float *buffer;       /* of float_product_buffer_size floats, unless is_few_rows */
    const float *addend; /* dense rows; null stands for c */
    int64_t addend_step;
    /* With these, a is FLOAT, and its element (i, k) lies row_at[i] + depth_at[k] from its start.
     */
    const int32_t *row_at;
    const int32_t *depth_at;
    Matrix wanted; /* and then this is fetched into the cache meanwhile, if it has rows */
    /* If it is not 0, a lies within so many floats, which may be spoilt. They and b were all
     * BFLOAT16. */
    int64_t patch_size;
    /* The kernels' own. If the first is not 0, term k is paired with term k + partner. */
    int64_t partner;
    int patch_exponent;
} FloatProduct;

typedef void FloatMultiplier(const FloatProduct *product);

typedef struct {
    FloatMultiplier *multiply;
    /* Copies any matrix that could be a factor into dense rows of floats, `step` apart. */
    void (*widen)(float *to, int64_t step, const Matrix *from);
} FloatKernels;

ISA_DECLARE(FloatKernels, float_kernels);

enum {
    FEW_ROWS = 8, /* up to here, packing b costs more than it saves */
    /* The block of b that is packed at a time stays in the second cache. */
    PACKED_DEPTH = 320,
    PACKED_COLUMNS = 128,
};

static inline bool is_float_factor(aclDataType dtype)
{
    return dtype == ACL_FLOAT || dtype_is_half(dtype);
}

static inline bool is_read_by_columns(Matrix b)
{
    return b.row_step == 1 && (b.column_step != 1 || b.columns == 1);
}

/* Whether b is read where it lies. */
static inline bool is_few_rows(Matrix a, Matrix b)
{
    return a.rows <= FEW_ROWS && a.dtype == ACL_FLOAT && a.column_step == 1 &&
           (b.row_step == 1 || b.column_step == 1);
}

/* For a factor b of up to these extents. It is a whole number of cache lines. */
static inline int64_t float_product_buffer_size(int64_t depth, int64_t columns)
{
    return min_i64(depth, PACKED_DEPTH) *
           (int64_t)round_up((size_t)min_i64(columns, PACKED_COLUMNS), 16);
}

/* Parts of the kernels, for their own files. */
#ifdef ISA_SUFFIX
void ISA_SYMBOL(multiply_few_rows)(const FloatProduct *product);
/* Like widen_matrix, but each float's lower half is the bfloat16 `gap` elements on. */
void ISA_SYMBOL(pair_matrix)(float *to, int64_t step, const Matrix *from, int64_t gap);
void ISA_SYMBOL(widen_matrix)(float *to, int64_t step, const Matrix *from);
#endif
