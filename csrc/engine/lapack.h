/* LAPACK for kernels, between blas_enter and blas_leave. Matrices are DOUBLE or COMPLEX128, have no
 * gaps, and are stored by columns unless it says otherwise. None has over INT32_MAX elements. */
#pragma once

#include "engine/blas.h"
#include "engine/matrix.h"

/* A complex element is two doubles. */
static inline int64_t parts_of(Matrix buffer)
{
    return buffer.dtype == ACL_COMPLEX128 ? 2 : 1;
}

static inline double *element_of(Matrix buffer, int64_t row, int64_t column)
{
    return (double *)buffer.data +
           (row * buffer.row_step + column * buffer.column_step) * parts_of(buffer);
}

/* Turns a square `a` into L and U. Row i changed places with row pivots[i] - 1. */
void lapack_factor_lu(const Blas *blas, Matrix a, int *pivots);
/* These two turn b into the solution of a x = b. A zero on the diagonal gives infinities or NaN. */
void lapack_solve_lu(const Blas *blas, Matrix lu, const int *pivots, Matrix b);
/* Both matrices are stored by rows. */
void lapack_solve_triangle(const Blas *blas, Matrix a, bool is_upper, bool is_unit, Matrix b);

/* The `work` of the SVD, in elements. The size comes from LAPACK's manual and not from its query,
 * whose own arithmetic overflows for a large matrix. */
int64_t lapack_svd_work(int64_t rows, int64_t columns, bool has_vectors, bool is_full);

/* How many reflectors QR applies together. `factors` and `work` have that many rows, and `panel`
 * that many columns, as long as Q's. `work` is as wide as the wider of `a` and Q. */
int64_t lapack_qr_block(int64_t reflectors);
/* Leaves R in the upper triangle of `a`, and each reflector below it and in a column of `factors`.
 */
void lapack_factor_qr(const Blas *blas, Matrix a, Matrix factors, Matrix work);
/* Turns the reflectors in the first columns of q into Q. */
void lapack_form_q(const Blas *blas, Matrix q, Matrix factors, Matrix panel, Matrix work);

typedef struct {
    Matrix a; /* DOUBLE, finite and not empty, or LAPACK prints a complaint; it is destroyed */
    Matrix sigma;
    Matrix u; /* these two are empty if only sigma is wanted */
    Matrix vt;
    Matrix work;
    int *integer_work; /* SVD_INTEGERS for each singular value */
} Svd;
enum { SVD_INTEGERS = 8 };

/* Both return whether they converged. Divide and conquer is faster, and fails more often. */
bool lapack_svd_by_division(const Blas *blas, const Svd *svd);
bool lapack_svd_by_iteration(const Blas *blas, const Svd *svd);
