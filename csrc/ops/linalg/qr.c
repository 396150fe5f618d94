/* The QR decomposition, by Householder reflections. */
#include "ops/linalg/matrix_step.h"
#include "plan/attributes.h"
#include "plans/linalg.h"

enum { QR_REDUCED, QR_COMPLETE, QR_ONLY_R };
enum { SELF, Q, R };
enum { FACTORS, TRIANGLE, TAU, PANEL, WORK };

/* FACTORS is wide enough for both the input and Q, which takes its place. */
static void factor(const MatrixWork *work)
{
    const Matrix *buffers = work->buffers;
    const Matrix a = matrix_columns(buffers[FACTORS], 0, work->operands[SELF].columns);
    const Matrix q = matrix_columns(buffers[FACTORS], 0, work->operands[Q].columns);
    const Matrix r = buffers[TRIANGLE];
    const size_t size = (size_t)dtype_size(r.dtype);
    load_operand(work, SELF, a);
    lapack_factor_qr(work->blas, a, buffers[TAU], buffers[WORK]);
    memset(r.data, 0, (size_t)(r.rows * r.columns) * size);
    for (int64_t column = 0; column < r.columns; column++)
        memcpy(element_of(r, 0, column), element_of(a, 0, column),
               (size_t)min_i64(column + 1, r.rows) * size);
    if (q.columns > 0)
        lapack_form_q(work->blas, q, buffers[TAU], buffers[PANEL], buffers[WORK]);
    store_operand(work, Q, q);
    store_operand(work, R, r);
}

aclnnStatus plan_linalg_qr(Plan *plan, const LinalgQrArgs *args)
{
    const Tensor *self = args->self;
    TRY(check_rank(self, 2, MAX_RANK));
    TRY(check_range("mode", args->mode, QR_REDUCED, QR_ONLY_R));
    const Shape batch = batch_of(self);
    const Matrix m = matrix_at(self, 0);
    const int64_t reflectors = min_i64(m.rows, m.columns);
    const int64_t inner = args->mode == QR_COMPLETE ? m.rows : reflectors;
    const bool has_q = args->mode != QR_ONLY_R;
    const Shape q_shape = has_q ? batch_with(&batch, m.rows, inner) : (Shape){1, {0}};
    const Shape r_shape = batch_with(&batch, inner, m.columns);
    TRY(plan_output(plan, args->Q, &q_shape, self->dtype));
    TRY(plan_output(plan, args->R, &r_shape, self->dtype));

    const int64_t width = max_i64(m.columns, has_q ? inner : 0);
    const int64_t block = lapack_qr_block(reflectors);
    const MatrixMethod method = {factor,
                                 .buffers = {[FACTORS] = {m.rows, width},
                                             [TRIANGLE] = {inner, m.columns},
                                             [TAU] = {block, reflectors},
                                             [PANEL] = {m.rows, has_q && block > 1 ? block : 0},
                                             [WORK] = {block, max_i64(width, 1)}}};
    return plan_matrix_step(
        plan, &method, 1,
        (const Tensor *[MAX_STEP_OPERANDS]){self, has_q ? args->Q : NULL, args->R});
}

aclnnStatus plan_qr(Plan *plan, const QrArgs *args)
{
    return plan_linalg_qr(
        plan, &(LinalgQrArgs){args->self, args->some ? QR_REDUCED : QR_COMPLETE, args->Q, args->R});
}
