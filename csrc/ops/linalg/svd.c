/* The singular value decomposition of real matrices. */
#include <math.h>

#include "ops/linalg/matrix_step.h"
#include "plans/linalg.h"

/* The places of the operands, and of their buffers. The buffer of V holds its transpose. */
enum { SELF, SIGMA, U, V, WORK, INTEGER_WORK };

static bool is_finite(Matrix buffer)
{
    const double *values = element_of(buffer, 0, 0);
    bool are_finite = true;
    for (int64_t i = 0; i < buffer.rows * buffer.columns; i++)
        are_finite &= fabs(values[i]) < INFINITY;
    return are_finite;
}

static void fill_with_nan(Matrix buffer)
{
    for (int64_t i = 0; i < buffer.rows * buffer.columns; i++)
        element_of(buffer, 0, 0)[i] = NAN;
}

static bool find_factors(const MatrixWork *work, const Svd *svd)
{
    if (svd->sigma.rows == 0) {
        set_identity(svd->u);
        set_identity(svd->vt);
        return true;
    }
    load_operand(work, SELF, svd->a);
    if (!is_finite(svd->a))
        return false;
    if (lapack_svd_by_division(work->blas, svd))
        return true;
    load_operand(work, SELF, svd->a);
    return lapack_svd_by_iteration(work->blas, svd);
}

static void decompose(const MatrixWork *work)
{
    const Matrix *buffers = work->buffers;
    const Svd svd = {buffers[SELF], buffers[SIGMA], buffers[U],
                     buffers[V],    buffers[WORK],  (int *)buffers[INTEGER_WORK].data};
    if (!find_factors(work, &svd))
        for (int i = SIGMA; i <= V; i++)
            fill_with_nan(buffers[i]);
    store_operand(work, SIGMA, svd.sigma);
    store_operand(work, U, svd.u);
    store_operand(work, V, matrix_transposed(svd.vt));
}

aclnnStatus plan_svd(Plan *plan, const SvdArgs *args)
{
    const Tensor *self = args->self;
    TRY(check_rank(self, 2, MAX_RANK));
    const Shape batch = batch_of(self);
    const Matrix m = matrix_at(self, 0);
    const int64_t count = min_i64(m.rows, m.columns);
    const int64_t u_count = !args->computeUV ? 0 : args->fullMatrices ? m.rows : count;
    const int64_t v_count = !args->computeUV ? 0 : args->fullMatrices ? m.columns : count;
    const Shape u_shape = batch_with(&batch, m.rows, u_count);
    const Shape v_shape = batch_with(&batch, m.columns, v_count);
    Shape sigma_shape = batch;
    sigma_shape.dims[sigma_shape.rank++] = count;
    Tensor *u = args->u;
    Tensor *v = args->v;
    TRY(plan_output_if(plan, args->computeUV, "u", &u, &u_shape, self->dtype));
    TRY(plan_output_if(plan, args->computeUV, "v", &v, &v_shape, self->dtype));
    TRY(plan_output(plan, args->sigma, &sigma_shape, self->dtype));

    const int64_t work = lapack_svd_work(m.rows, m.columns, args->computeUV, args->fullMatrices);
    const MatrixMethod method = {decompose, .buffers = {[SELF] = {m.rows, m.columns},
                                                        [SIGMA] = {count, 1},
                                                        [U] = {m.rows, u_count},
                                                        [V] = {v_count, m.columns},
                                                        [WORK] = {work, 1},
                                                        [INTEGER_WORK] = {count, SVD_INTEGERS}}};
    Tensor sigma;
    return plan_matrix_step(
        plan, &method, 1,
        (const Tensor *[]){self, as_matrices(args->sigma, self->shape.rank, &sigma), u, v});
}
