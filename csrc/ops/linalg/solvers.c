/* Inverses and determinants, by LU with partial pivoting, and triangular solves. */
#include <complex.h>
#include <float.h>
#include <math.h>

#include "ops/linalg/matrix_step.h"
#include "plan/elementwise.h"
#include "plans/linalg.h"

enum { SIGN, LOG_MAGNITUDE, LOGARITHM, MEASURE_COUNT };
enum { FACTORS, PIVOTS, RESULTS };
enum { IS_UPPER, IS_UNIT };

static aclnnStatus check_square(const Tensor *matrices)
{
    TRY(check_rank(matrices, 2, MAX_RANK));
    const Matrix m = matrix_at(matrices, 0);
    if (m.rows != m.columns)
        return shim_fail(RULE_SHAPE_MISMATCH, "%s has shape %s, expected square matrices.",
                         matrices->name, shape_text(&matrices->shape).chars);
    return ACLNN_SUCCESS;
}

static double complex number_at(Matrix buffer, int64_t row, int64_t column)
{
    const double *parts = element_of(buffer, row, column);
    return __builtin_complex(parts[0], parts_of(buffer) == 2 ? parts[1] : 0);
}

/* OpenBLAS divides by way of the reciprocal, which is infinite for a subnormal number. So a tiny
 * row or column is first multiplied by a power of two, which is exact. */
static void scale_up(double *parts, int64_t count, int exponent)
{
    for (int64_t i = 0; i < count; i++)
        parts[i] = ldexp(parts[i], exponent);
}

static void invert(const MatrixWork *work)
{
    const Matrix lu = work->buffers[FACTORS];
    const Matrix inverse = work->buffers[RESULTS];
    int *pivots = (int *)work->buffers[PIVOTS].data;
    load_operand(work, 0, lu);
    set_identity(inverse);
    lapack_factor_lu(work->blas, lu, pivots);
    lapack_solve_lu(work->blas, lu, pivots, inverse);
    store_operand(work, 1, inverse);
}

aclnnStatus plan_inverse(Plan *plan, const InverseArgs *args)
{
    const Tensor *self = args->self;
    TRY(check_square(self));
    TRY(plan_output(plan, args->out, &self->shape, self->dtype));
    const int64_t n = matrix_at(self, 0).rows;
    const MatrixMethod method = {invert, .buffers = {{n, n}, {n, 1}, {n, n}}};
    return plan_matrix_step(plan, &method, 1, (const Tensor *[MAX_STEP_OPERANDS]){self, args->out});
}

/* Returns the logarithm of what the determinant was multiplied by. That is NaN for a matrix with a
 * NaN, which the search for a pivot may pass over. */
static double scale_tiny_columns(Matrix a)
{
    enum { EXPONENT = 512 };
    const int64_t count = a.rows * parts_of(a);
    int64_t scaled = 0;
    for (int64_t column = 0; column < a.columns; column++) {
        double *parts = element_of(a, 0, column);
        bool is_tiny = true;
        bool has_nan = false;
        for (int64_t i = 0; i < count; i++) {
            is_tiny &= fabs(parts[i]) < 0x1p-900;
            has_nan |= isnan(parts[i]);
        }
        if (has_nan)
            return NAN;
        if (is_tiny)
            scale_up(parts, count, EXPONENT);
        scaled += is_tiny;
    }
    return (double)scaled * EXPONENT * M_LN2;
}

static void measure_determinant(const MatrixWork *work)
{
    const Matrix lu = work->buffers[FACTORS];
    const bool is_complex = lu.dtype == ACL_COMPLEX128;
    int *pivots = (int *)work->buffers[PIVOTS].data;
    load_operand(work, 0, lu);
    double logarithm = 0 - scale_tiny_columns(lu);
    double complex sign = isnan(logarithm) ? __builtin_complex(logarithm, logarithm) : 1;
    lapack_factor_lu(work->blas, lu, pivots);
    for (int64_t i = 0; i < lu.rows; i++) {
        const double complex pivot = number_at(lu, i, i);
        const double size = is_complex ? cabs(pivot) : fabs(creal(pivot));
        sign *= size == 0 ? 0 : pivot == size ? 1 : pivot == -size ? -1 : pivot / size;
        sign = pivots[i] == i + 1 ? sign : -sign;
        logarithm += log(size);
    }
    /* Adding 0 makes a zero positive, so that the angle of -1 is pi. */
    sign = __builtin_complex(creal(sign) + 0.0, cimag(sign) + 0.0);
    double complex measures[] = {sign, logarithm, logarithm};
    if (sign != 0)
        measures[LOGARITHM] += is_complex ? I * carg(sign) : log(creal(sign));
    for (int i = 0; i < MEASURE_COUNT; i++)
        store_operand(work, 1 + i, matrix_dense(&measures[i], lu.dtype, 1, 1));
}

/* `outs` has a tensor or null for each measure. */
static aclnnStatus plan_determinants(Plan *plan, const Tensor *self, Tensor *const *outs)
{
    TRY(check_square(self));
    const Shape batch = batch_of(self);
    const aclDataType real = self->dtype == ACL_COMPLEX64    ? ACL_FLOAT
                             : self->dtype == ACL_COMPLEX128 ? ACL_DOUBLE
                                                             : self->dtype;
    const Tensor *operands[MAX_STEP_OPERANDS] = {self};
    Tensor views[MEASURE_COUNT];
    for (int i = 0; i < MEASURE_COUNT; i++) {
        TRY(plan_output(plan, outs[i], &batch, i == LOG_MAGNITUDE ? real : self->dtype));
        operands[1 + i] = as_matrices(outs[i], self->shape.rank, &views[i]);
    }
    const int64_t n = matrix_at(self, 0).rows;
    return plan_matrix_step(plan, &(MatrixMethod){measure_determinant, .buffers = {{n, n}, {n, 1}}},
                            1, operands);
}

aclnnStatus plan_slogdet(Plan *plan, const SlogdetArgs *args)
{
    return plan_determinants(plan, args->self, (Tensor *[]){args->signOut, args->logOut, NULL});
}

aclnnStatus plan_logdet(Plan *plan, const LogdetArgs *args)
{
    return plan_determinants(plan, args->self, (Tensor *[]){NULL, NULL, args->out});
}

static void solve_triangle(const MatrixWork *work)
{
    const Matrix a = matrix_transposed(work->buffers[FACTORS]);
    const Matrix b = matrix_transposed(work->buffers[RESULTS]);
    load_operand(work, 0, b);
    load_operand(work, 1, a);
    for (int64_t i = 0; i < a.rows && !work->options[IS_UNIT]; i++) {
        const double complex pivot = number_at(a, i, i);
        if (pivot != 0 && fabs(creal(pivot)) + fabs(cimag(pivot)) < DBL_MIN) {
            scale_up(element_of(a, i, 0), a.columns * parts_of(a), DBL_MANT_DIG);
            scale_up(element_of(b, i, 0), b.columns * parts_of(b), DBL_MANT_DIG);
        }
    }
    lapack_solve_triangle(work->blas, a, work->options[IS_UPPER], work->options[IS_UNIT], b);
    store_operand(work, 2, b);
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

    Tensor a = *args->A;
    Tensor b = *self;
    if (args->transpose)
        tensor_move_axis(&a, a.shape.rank - 1, a.shape.rank - 2);
    tensor_broadcast(&a, &a_shape);
    tensor_broadcast(&b, &x_shape);
    const MatrixMethod method = {solve_triangle,
                                 {[FACTORS] = {n, n}, [RESULTS] = {width, n}},
                                 {args->upper != args->transpose, args->unitriangular}};
    TRY(plan_copy(plan, args->A, args->mOut));
    return plan_matrix_step(plan, &method, 2,
                            (const Tensor *[MAX_STEP_OPERANDS]){&b, &a, args->xOut});
}
