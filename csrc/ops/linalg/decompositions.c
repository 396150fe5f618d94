/* Each operator copies its matrices to the workspace in DOUBLE or COMPLEX128, works on them there,
 * one matrix to a thread, and rounds once on the way out. */
#include <math.h>

#include "engine/matrix.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plans/linalg.h"

typedef struct {
    bool is_upper;
    bool is_unit;
} Triangle;

enum { SIGN, LOG_MAGNITUDE, LOGARITHM, MEASURE_COUNT };
enum { QR_REDUCED, QR_COMPLETE, QR_ONLY_R };
enum { MAX_MATRICES = 3 };

typedef void Method(const Matrix *matrices, Triangle triangle);

#define Number double
#define NAMED(name) name##_real
#define CONJUGATE(x) (x)
#define MAGNITUDE fabs
#define LOG_OF_SIGN log
#include "ops/linalg/elimination.h"

#define Number double complex
#define NAMED(name) name##_complex
#define CONJUGATE conj
#define MAGNITUDE cabs
#define LOG_OF_SIGN(sign) (I * carg(sign))
#include "ops/linalg/elimination.h"

#define METHOD(name, like)                                                                         \
    (dtype_kind((like)->dtype) == KIND_COMPLEX ? name##_complex : name##_real)

typedef struct {
    Method *method;
    int count;
    Triangle triangle;
} Program;

static void run_matrices(const Job *job, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    for (int64_t position = begin; position < end; position++) {
        Matrix matrices[MAX_MATRICES];
        for (int i = 0; i < program->count; i++)
            matrices[i] = matrix_at(&job->operands[i], position);
        program->method(matrices, program->triangle);
    }
}

static Shape batch_of(const Tensor *matrices)
{
    Shape batch = matrices->shape;
    batch.rank -= 2;
    return batch;
}

static void run_method(const Job *job)
{
    const Shape batch = batch_of(&job->operands[0]);
    const Matrix first = matrix_at(&job->operands[0], 0);
    parallel_for(job, shape_count(&batch), rows_per_piece(8 * first.rows * first.columns),
                 run_matrices);
}

static aclnnStatus plan_method(Plan *plan, Program program, const Tensor *work)
{
    return plan_step(plan, &(StepSpec){run_method, PARAMS(program),
                                       USES(UPDATES(&work[0]), UPDATES(&work[1]),
                                            UPDATES(program.count > 2 ? &work[2] : NULL))});
}

static Shape batch_with(const Shape *batch, int64_t rows, int64_t columns)
{
    Shape shape = *batch;
    shape.dims[shape.rank++] = rows;
    shape.dims[shape.rank++] = columns;
    return shape;
}

static aclnnStatus plan_room(Plan *plan, const Tensor *like, Shape shape, Tensor *room)
{
    const bool is_complex = dtype_kind(like->dtype) == KIND_COMPLEX;
    return plan_scratch(plan, &shape, is_complex ? ACL_COMPLEX128 : ACL_DOUBLE, room);
}

static aclnnStatus plan_working_copy(Plan *plan, const Tensor *from, Shape shape, Tensor *copy)
{
    TRY(plan_room(plan, from, shape, copy));
    return plan_copy(plan, from, copy);
}

static Tensor transposed(const Tensor *matrices)
{
    Tensor view = *matrices;
    tensor_move_axis(&view, view.shape.rank - 1, view.shape.rank - 2);
    return view;
}

static aclnnStatus check_square(const Tensor *matrices)
{
    TRY(check_rank(matrices, 2, MAX_RANK));
    const Matrix m = matrix_at(matrices, 0);
    if (m.rows != m.columns)
        return shim_fail(RULE_SHAPE_MISMATCH, "%s has shape %s, expected square matrices.",
                         matrices->name, shape_text(&matrices->shape).chars);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_inverse(Plan *plan, const InverseArgs *args)
{
    const Tensor *self = args->self;
    Tensor work[MAX_MATRICES];
    TRY(check_square(self));
    TRY(plan_output(plan, args->out, &self->shape, self->dtype));
    TRY(plan_working_copy(plan, self, self->shape, &work[0]));
    TRY(plan_room(plan, self, self->shape, &work[1]));
    TRY(plan_method(plan, (Program){METHOD(invert, self), 2, {.is_upper = true}}, work));
    return plan_copy(plan, &work[1], args->out);
}

/* `outs` has a tensor or null for each measure. */
static aclnnStatus plan_determinants(Plan *plan, const Tensor *self, Tensor *const *outs)
{
    TRY(check_square(self));
    const Shape batch = batch_of(self);
    const aclDataType real = self->dtype == ACL_COMPLEX64    ? ACL_FLOAT
                             : self->dtype == ACL_COMPLEX128 ? ACL_DOUBLE
                                                             : self->dtype;
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        TRY(plan_output(plan, outs[measure], &batch,
                        measure == LOG_MAGNITUDE ? real : self->dtype));
    Tensor work[MAX_MATRICES];
    TRY(plan_working_copy(plan, self, self->shape, &work[0]));
    TRY(plan_room(plan, self, batch_with(&batch, 1, MEASURE_COUNT), &work[1]));
    TRY(plan_method(plan, (Program){.method = METHOD(measure, self), .count = 2}, work));
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        Tensor values = work[1];
        tensor_slice(&values, batch.rank + 1, measure, 1, 1);
        values.shape = batch;
        TRY(plan_copy(plan, &values, outs[measure]));
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_slogdet(Plan *plan, const SlogdetArgs *args)
{
    return plan_determinants(plan, args->self, (Tensor *[]){args->signOut, args->logOut, NULL});
}

aclnnStatus plan_logdet(Plan *plan, const LogdetArgs *args)
{
    return plan_determinants(plan, args->self, (Tensor *[]){NULL, NULL, args->out});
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

    const Tensor columns = transposed(self);
    Tensor work[MAX_MATRICES];
    TRY(plan_working_copy(plan, &columns, columns.shape, &work[0]));
    TRY(plan_room(plan, self, batch_with(&batch, has_q ? inner : 0, m.rows), &work[1]));
    TRY(plan_room(plan, self, batch_with(&batch, 1, reflectors), &work[2]));
    TRY(plan_method(plan, (Program){.method = METHOD(factor_qr, self), .count = 3}, work));
    const Tensor q = transposed(&work[1]);
    Tensor r = transposed(&work[0]);
    r.shape = r_shape;
    TRY(plan_copy(plan, &q, has_q ? args->Q : NULL));
    return plan_copy(plan, &r, args->R);
}

aclnnStatus plan_qr(Plan *plan, const QrArgs *args)
{
    return plan_linalg_qr(
        plan, &(LinalgQrArgs){args->self, args->some ? QR_REDUCED : QR_COMPLETE, args->Q, args->R});
}

aclnnStatus plan_triangular_solve(Plan *plan, const TriangularSolveArgs *args)
{
    const Tensor *self = args->self;
    TRY(check_square(args->A));
    TRY(check_rank(self, 2, MAX_RANK));
    TRY(check_same_dtype(args->A, self));
    Tensor batches[] = {*self, *args->A};
    batches[0].shape = batch_of(self);
    batches[1].shape = batch_of(args->A);
    const int64_t n = matrix_at(args->A, 0).rows;
    const int64_t width = matrix_at(self, 0).columns;
    const Shape expected = batch_with(&batches[0].shape, n, width);
    Shape batch;
    TRY(check_same_shape(self, &expected));
    TRY(check_broadcast((const Tensor *[]){&batches[0], &batches[1]}, 2, &batch));
    const Shape x_shape = batch_with(&batch, n, width);
    const Shape a_shape = batch_with(&batch, n, n);
    TRY(plan_output(plan, args->xOut, &x_shape, self->dtype));
    TRY(plan_output(plan, args->mOut, &a_shape, self->dtype));

    const Tensor a = args->transpose ? transposed(args->A) : *args->A;
    const Triangle triangle = {args->upper != args->transpose, args->unitriangular};
    Tensor work[MAX_MATRICES];
    TRY(plan_working_copy(plan, &a, a_shape, &work[0]));
    TRY(plan_working_copy(plan, self, x_shape, &work[1]));
    TRY(plan_method(plan, (Program){METHOD(solve, self), 2, triangle}, work));
    TRY(plan_copy(plan, args->A, args->mOut));
    return plan_copy(plan, &work[1], args->xOut);
}
