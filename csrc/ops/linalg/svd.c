/* The SVD of a tall matrix, in DOUBLE; a wide one is transposed. With A = Q R, Jacobi's rotations J
 * make the rows of J R orthogonal. Their lengths are the singular values, and U is Q J^T. V comes
 * from a QR of those rows, which also finds directions for the rows that are zero. */
#include <float.h>
#include <math.h>

#include "engine/loop.h"
#include "plan/elementwise.h"
#include "plan/product.h"
#include "plans/linalg.h"

enum { ROWS, TURNS, VALUES };
enum { QR_REDUCED, QR_COMPLETE, QR_NO_Q };
enum { MAX_SWEEPS = 60 }; /* about 10 are needed */

typedef struct {
    int64_t n;
    double *rows;
    double *turns;
    double *squares; /* of each row's length */
} Sweep;

static double dot(const double *x, const double *y, int64_t n)
{
    double sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= n; i += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += x[i + lane] * y[i + lane];
    for (; i < n; i++)
        sums[0] += x[i] * y[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static void turn_rows(const Sweep *sweep, int64_t first, int64_t second, double cosine, double sine)
{
    double *const matrices[] = {sweep->rows, sweep->turns};
    for (int at = 0; at < 2; at++) {
        double *restrict x = matrices[at] + first * sweep->n;
        double *restrict y = matrices[at] + second * sweep->n;
        for (int64_t i = 0; i < sweep->n; i++) {
            const double kept = x[i];
            x[i] = cosine * kept - sine * y[i];
            y[i] = sine * kept + cosine * y[i];
        }
    }
}

/* Measures the rows, puts the longest first, and returns the sum of their squares. */
static double sort_rows(const Sweep *sweep)
{
    const int64_t n = sweep->n;
    double total = 0;
    for (int64_t i = 0; i < n; i++)
        total += sweep->squares[i] = dot(sweep->rows + i * n, sweep->rows + i * n, n);
    for (int64_t i = 0; i < n; i++) {
        int64_t longest = i;
        for (int64_t j = i + 1; j < n; j++)
            longest = sweep->squares[j] > sweep->squares[longest] ? j : longest;
        if (longest == i)
            continue;
        const double square = sweep->squares[longest];
        sweep->squares[longest] = sweep->squares[i];
        sweep->squares[i] = square;
        turn_rows(sweep, i, longest, 0, 1);
    }
    return total;
}

/* Returns whether any pair of rows was not yet orthogonal. A row at or below `noise` is zero. */
static bool turn_pairs(const Sweep *sweep, double noise)
{
    const int64_t n = sweep->n;
    double *squares = sweep->squares;
    bool has_turned = false;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i + 1; j < n; j++) {
            if (!(squares[i] > noise && squares[j] > noise))
                continue;
            const double overlap = dot(sweep->rows + i * n, sweep->rows + j * n, n);
            if (fabs(overlap) <= 1e-12 * sqrt(squares[i] * squares[j]))
                continue;
            const double ratio = (squares[j] - squares[i]) / (2 * overlap);
            const double tangent = copysign(1, ratio) / (fabs(ratio) + sqrt(1 + ratio * ratio));
            const double cosine = 1 / sqrt(1 + tangent * tangent);
            turn_rows(sweep, i, j, cosine, cosine * tangent);
            squares[i] -= tangent * overlap;
            squares[j] += tangent * overlap;
            has_turned = true;
        }
    return has_turned;
}

static void orthogonalize(const Job *job, int64_t begin, int64_t end)
{
    const Tensor *values = &job->operands[VALUES];
    const int64_t n = values->shape.dims[values->shape.rank - 1];
    for (int64_t at = begin; at < end; at++) {
        const Sweep sweep = {n, (double *)job->operands[ROWS].data + at * n * n,
                             (double *)job->operands[TURNS].data + at * n * n,
                             (double *)values->data + at * n};
        for (int64_t i = 0; i < n * n; i++)
            sweep.turns[i] = i % (n + 1) == 0;
        const double total = sort_rows(&sweep);
        for (int i = 0; i < MAX_SWEEPS && turn_pairs(&sweep, total * DBL_EPSILON * DBL_EPSILON);
             i++)
            sort_rows(&sweep);
        for (int64_t i = 0; i < n; i++)
            sweep.squares[i] = isfinite(total) ? sqrt(sweep.squares[i]) : NAN;
    }
}

static void run_jacobi(const Job *job)
{
    const Tensor *values = &job->operands[VALUES];
    const int64_t n = values->shape.dims[values->shape.rank - 1];
    parallel_for(job, tensor_count(values) / n, rows_per_piece(16 * n * n), orthogonalize);
}

LOOP2(flip, VECTOR, double, double, b < 0 ? -a : a)
static const MapKernel FLIPPED = {.loops[ACL_DOUBLE] = flip};

static Tensor transposed(Tensor matrices)
{
    tensor_move_axis(&matrices, matrices.shape.rank - 1, matrices.shape.rank - 2);
    return matrices;
}

static Tensor columns_of(Tensor matrices, int64_t first, int64_t end)
{
    tensor_slice(&matrices, matrices.shape.rank - 1, first, end - first, 1);
    return matrices;
}

static aclnnStatus plan_left_vectors(Plan *plan, const Tensor *q, const Tensor *turns,
                                     const Tensor *out)
{
    const int64_t n = turns->shape.dims[turns->shape.rank - 1];
    const int64_t all = q->shape.dims[q->shape.rank - 1];
    const Tensor back = transposed(*turns);
    const Tensor from[] = {columns_of(*q, 0, n), columns_of(*q, n, all)};
    const Tensor to[] = {columns_of(*out, 0, n), columns_of(*out, n, all)};
    Tensor turned;
    TRY(plan_scratch(plan, &to[0].shape, ACL_DOUBLE, &turned));
    TRY(plan_product(plan, &(Product){&from[0], &back, .alpha = 1}, &turned));
    TRY(plan_copy(plan, &turned, &to[0]));
    return plan_copy(plan, &from[1], &to[1]);
}

static aclnnStatus plan_right_vectors(Plan *plan, const Tensor *rows, const Tensor *out)
{
    const Tensor columns = transposed(*rows);
    const int last = rows->shape.rank - 1;
    Tensor q = OPEN_SCRATCH;
    Tensor diagonal = OPEN_SCRATCH;
    TRY(plan_linalg_qr(plan, &(LinalgQrArgs){&columns, QR_REDUCED, &q, &diagonal}));
    diagonal.strides[last] += diagonal.strides[last - 1];
    diagonal.strides[last - 1] = 0;
    return plan_map(plan, &(Map){&FLIPPED, 2, {&q, &diagonal}}, ACL_DOUBLE, out);
}

/* `left` and `right` are both null if only the values are wanted. */
static aclnnStatus plan_tall(Plan *plan, const Tensor *tall, bool is_full, const Tensor *values,
                             const Tensor *left, const Tensor *right)
{
    const int last = tall->shape.rank - 1;
    const int64_t mode = !left ? QR_NO_Q : is_full ? QR_COMPLETE : QR_REDUCED;
    Tensor q = OPEN_SCRATCH;
    Tensor r = OPEN_SCRATCH;
    Tensor wide;
    Tensor rows;
    Tensor turns;
    Tensor lengths;
    TRY(plan_dense(plan, tall, ACL_DOUBLE, &wide));
    TRY(plan_linalg_qr(plan, &(LinalgQrArgs){&wide, mode, &q, &r}));
    tensor_slice(&r, last - 1, 0, tall->shape.dims[last], 1);
    TRY(plan_dense(plan, &r, ACL_DOUBLE, &rows));
    TRY(plan_scratch(plan, &rows.shape, ACL_DOUBLE, &turns));
    TRY(plan_scratch(plan, &values->shape, ACL_DOUBLE, &lengths));
    TRY(plan_step(plan,
                  &(StepSpec){run_jacobi, USES(UPDATES(&rows), WRITES(&turns), WRITES(&lengths))}));
    TRY(plan_copy(plan, &lengths, values));
    if (!left)
        return ACLNN_SUCCESS;
    TRY(plan_left_vectors(plan, &q, &turns, left));
    return plan_right_vectors(plan, &rows, right);
}

aclnnStatus plan_svd(Plan *plan, const SvdArgs *args)
{
    const Tensor *self = args->self;
    TRY(check_rank(self, 2, MAX_RANK));
    const int last = self->shape.rank - 1;
    const int64_t *extents = self->shape.dims + last - 1;
    const int64_t count = min_i64(extents[0], extents[1]);
    Tensor *vectors[] = {args->u, args->v};
    for (int i = 0; i < 2; i++) {
        Shape shape = self->shape;
        shape.dims[last - 1] = extents[i];
        shape.dims[last] = args->fullMatrices ? extents[i] : count;
        TRY(plan_output_if(plan, args->computeUV, i ? "v" : "u", &vectors[i], &shape, self->dtype));
    }
    Shape shape = self->shape;
    shape.dims[--shape.rank - 1] = count;
    TRY(plan_output(plan, args->sigma, &shape, self->dtype));
    const bool is_wide = extents[0] < extents[1];
    const Tensor tall = is_wide ? transposed(*self) : *self;
    return plan_tall(plan, &tall, args->fullMatrices, args->sigma, vectors[is_wide],
                     vectors[!is_wide]);
}
