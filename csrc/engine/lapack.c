#include "engine/lapack.h"

/* LAPACK's block size, and the triangular factor that its blocked reflections keep in `work`. */
enum { PANEL = 32, BLOCK_REFLECTOR = 65 * 64 };

#define INT(value) (&(int){(int)(value)})
#define LEADING(m) INT(max_i64((m).rows, 1))
#define IGNORED_INFO INT(0)

static bool is_complex(Matrix m)
{
    return m.dtype == ACL_COMPLEX128;
}

void lapack_factor_lu(const Blas *blas, Matrix a, int *pivots)
{
    blas->getrf[is_complex(a)](INT(a.rows), INT(a.rows), a.data, LEADING(a), pivots, IGNORED_INFO);
}

void lapack_solve_lu(const Blas *blas, Matrix lu, const int *pivots, Matrix b)
{
    blas->getrs[is_complex(b)]("N", INT(b.rows), INT(b.columns), lu.data, LEADING(lu), pivots,
                               b.data, LEADING(b), IGNORED_INFO, 1);
}

#define CALL_TRSM(function, one)                                                                   \
    function(CBLAS_ROW_MAJOR, CBLAS_LEFT, is_upper ? CBLAS_UPPER : CBLAS_LOWER, CBLAS_NO_TRANS,    \
             is_unit ? CBLAS_UNIT : CBLAS_NON_UNIT, (int)b.rows, (int)b.columns, one, a.data,      \
             (int)a.columns, b.data, (int)b.columns)

void lapack_solve_triangle(const Blas *blas, Matrix a, bool is_upper, bool is_unit, Matrix b)
{
    if (is_complex(b))
        CALL_TRSM(blas->ztrsm, ((double[]){1, 0}));
    else
        CALL_TRSM(blas->dtrsm, 1);
}

int64_t lapack_qr_block(int64_t reflectors)
{
    return reflectors <= 2 * PANEL ? 1 : reflectors <= 16 * PANEL ? PANEL : 3 * PANEL;
}

int64_t lapack_svd_work(int64_t rows, int64_t columns, bool has_vectors, bool is_full)
{
    const int64_t shorter = min_i64(rows, columns);
    const int64_t longer = max_i64(rows, columns);
    const int64_t least = (has_vectors ? 4 * shorter * shorter : 0) + 10 * shorter + longer;
    /* A long matrix is first reduced to a square one. */
    const int64_t blocked = has_vectors && is_full ? longer : min_i64(longer, 2 * shorter);
    return least + (shorter > PANEL ? PANEL * (shorter + blocked) + BLOCK_REFLECTOR : 0);
}

/* Blocks are factored by recursion, which is mostly matrix products but slow for a small matrix. */
void lapack_factor_qr(const Blas *blas, Matrix a, Matrix factors, Matrix work)
{
    if (factors.rows == 1)
        blas->geqrf[is_complex(a)](INT(a.rows), INT(a.columns), a.data, LEADING(a), factors.data,
                                   work.data, INT(work.columns), IGNORED_INFO);
    else
        blas->geqrt[is_complex(a)](INT(a.rows), INT(a.columns), INT(factors.rows), a.data,
                                   LEADING(a), factors.data, LEADING(factors), work.data,
                                   IGNORED_INFO);
}

/* From the last block back, each changes only the rows and columns from its own on. */
void lapack_form_q(const Blas *blas, Matrix q, Matrix factors, Matrix panel, Matrix work)
{
    const int64_t block = factors.rows;
    if (block == 1) {
        blas->orgqr[is_complex(q)](INT(q.rows), INT(q.columns), INT(factors.columns), q.data,
                                   LEADING(q), factors.data, work.data, INT(work.columns),
                                   IGNORED_INFO);
        return;
    }
    const size_t column_size = (size_t)(q.rows * dtype_size(q.dtype));
    for (int64_t first = (factors.columns - 1) / block * block, end = q.columns; first >= 0;
         end = first, first -= block) {
        const int64_t count = min_i64(block, factors.columns - first);
        memcpy(panel.data, element_of(q, 0, first), (size_t)count * column_size);
        memset(element_of(q, 0, first), 0, (size_t)(end - first) * column_size);
        for (int64_t i = first; i < end; i++)
            *element_of(q, i, i) = 1;
        blas->gemqrt[is_complex(q)]("L", "N", INT(q.rows - first), INT(q.columns - first),
                                    INT(count), INT(count), element_of(panel, first, 0),
                                    LEADING(panel), element_of(factors, 0, first), LEADING(factors),
                                    element_of(q, first, first), LEADING(q), work.data,
                                    IGNORED_INFO, 1, 1);
    }
}

/* No vectors, all of them, or those that have a singular value. */
static const char *job_of(const Svd *svd)
{
    if (svd->u.columns == 0)
        return "N";
    return svd->u.columns == svd->a.rows && svd->vt.rows == svd->a.columns ? "A" : "S";
}

#define SVD_ARGUMENTS(svd)                                                                         \
    INT((svd)->a.rows), INT((svd)->a.columns), (svd)->a.data, LEADING((svd)->a),                   \
        (svd)->sigma.data, (svd)->u.data, LEADING((svd)->u), (svd)->vt.data, LEADING((svd)->vt),   \
        (svd)->work.data, INT((svd)->work.rows)

bool lapack_svd_by_division(const Blas *blas, const Svd *svd)
{
    int info = 0;
    blas->dgesdd(job_of(svd), SVD_ARGUMENTS(svd), svd->integer_work, &info, 1);
    return info == 0;
}

bool lapack_svd_by_iteration(const Blas *blas, const Svd *svd)
{
    int info = 0;
    blas->dgesvd(job_of(svd), job_of(svd), SVD_ARGUMENTS(svd), &info, 1, 1);
    return info == 0;
}
