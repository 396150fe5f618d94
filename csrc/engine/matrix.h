/* Matrix products for kernels: one thread, one block at a time. The compute dtype is the one that
 * sums are kept in: DOUBLE, COMPLEX128 or INT64, or else FLOAT, for which see float_product.h. */
#pragma once

#include "aclnn/acl_meta.h"
#include "common/tensor.h"
#include "engine/convert.h"

typedef struct {
    char *data;
    aclDataType dtype;
    int64_t rows;
    int64_t columns;
    int64_t row_step; /* in elements */
    int64_t column_step;
} Matrix;

static inline Matrix matrix_dense(void *data, aclDataType dtype, int64_t rows, int64_t columns)
{
    return (Matrix){data, dtype, rows, columns, columns, 1};
}

static inline Matrix matrix_transposed(Matrix m)
{
    return (Matrix){m.data, m.dtype, m.columns, m.rows, m.column_step, m.row_step};
}

/* These two keep up to `count` rows or columns, as many as there are. */
static inline Matrix matrix_rows(Matrix m, int64_t first, int64_t count)
{
    m.data += first * m.row_step * dtype_size(m.dtype);
    m.rows = min_i64(count, m.rows - first);
    return m;
}

static inline Matrix matrix_columns(Matrix m, int64_t first, int64_t count)
{
    return matrix_transposed(matrix_rows(matrix_transposed(m), first, count));
}

/* As BLAS wants them: apart from each other, at a distance that fits in 32 bits. */
static inline bool matrix_has_dense_rows(Matrix m)
{
    return (m.columns == 1 || m.column_step == 1) && m.columns <= INT32_MAX &&
           (m.rows == 1 || (m.row_step >= m.columns && m.row_step <= INT32_MAX));
}

/* The last two axes of a tensor, at a position that counts through the others. */
Matrix matrix_at(const Tensor *tensor, int64_t position);

/* Whether `gemm` can use it where it lies: in the compute dtype, with dense rows or columns. */
bool matrix_is_ready(Matrix m, aclDataType compute_dtype);
/* The matrix itself if it is ready, or else a copy in `buffer`. */
Matrix matrix_load(Matrix m, const Conversion *to_compute_dtype, aclDataType compute_dtype,
                   void *buffer);
/* Between any layout and one with no gaps, by rows or by columns. */
void matrix_read(Matrix packed, const Conversion *conversion, Matrix from);
void matrix_write(Matrix to, const Conversion *conversion, Matrix packed);

/* A plan calls this before it adds a step that uses `gemm`, and fails with it. */
aclnnStatus gemm_prepare(void);
/* c = alpha a b + beta c, where c is not read if beta is 0. All three are ready in one compute
 * dtype other than FLOAT, with extents from 1 to 2^31 - 1. INT64 takes whole factors only. */
void gemm(Matrix c, Matrix a, Matrix b, double alpha, double beta);
