/* Products of 64-bit integers, and through OpenBLAS of doubles and complex numbers. */
#include "engine/blas.h"
#include "engine/integer_product.h"

aclnnStatus gemm_prepare(void)
{
    return blas_prepare();
}

typedef struct {
    int order;
    int step;
} Layout;

static Layout layout_of(Matrix m)
{
    const int order = matrix_has_dense_rows(m) ? CBLAS_NO_TRANS : CBLAS_TRANS;
    if (order == CBLAS_TRANS)
        m = matrix_transposed(m);
    return (Layout){order, (int)(m.rows == 1 ? m.columns : m.row_step)};
}

#define CALL_GEMM(function, alpha, beta)                                                           \
    function(CBLAS_ROW_MAJOR, left.order, right.order, (int)c.rows, (int)c.columns,                \
             (int)a.columns, alpha, a.data, left.step, b.data, right.step, beta, c.data,           \
             layout_of(c).step)

static void multiply_into_rows(Matrix c, Matrix a, Matrix b, double alpha, double beta)
{
    const Layout left = layout_of(a);
    const Layout right = layout_of(b);
    const Blas *blas = blas_enter();
    if (c.dtype == ACL_DOUBLE)
        CALL_GEMM(blas->dgemm, alpha, beta);
    else
        CALL_GEMM(blas->zgemm, ((double[]){alpha, 0}), ((double[]){beta, 0}));
    blas_leave();
}

void gemm(Matrix c, Matrix a, Matrix b, double alpha, double beta)
{
    if (c.dtype == ACL_INT64) /* every ISA gives the same bytes, so it can be picked late */
        ISA_PICK(integer_kernel)->multiply(c, a, b, (int64_t)alpha, (int64_t)beta);
    else if (matrix_has_dense_rows(c))
        multiply_into_rows(c, a, b, alpha, beta);
    else
        multiply_into_rows(matrix_transposed(c), matrix_transposed(b), matrix_transposed(a), alpha,
                           beta);
}
