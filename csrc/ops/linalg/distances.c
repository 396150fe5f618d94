/* Distances between two sets of points, or within one. */
#include "ops/linalg/distances.h"

#include <math.h>

#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plans/linalg.h"

enum { RESULT, POINTS, OTHERS, GRADIENTS };

typedef struct {
    double p;
    const DistanceKernels *kernels;
    Conversion conversion; /* of the distances that are written, or of their gradients */
    RangeWork *work;
} Measuring;

/* A unit of work is a block of one matrix's points. */
static int64_t units_per_matrix(const Job *job)
{
    return ceil_div(matrix_at(&job->operands[POINTS], 0).rows, BLOCK_POINTS);
}

static Matrix rows_at(const Job *job, int operand, int64_t unit)
{
    const int64_t units = units_per_matrix(job);
    return matrix_rows(matrix_at(&job->operands[operand], unit / units),
                       unit % units * BLOCK_POINTS, BLOCK_POINTS);
}

static PointBlock block_at(const Job *job, int64_t unit, int64_t first_other)
{
    const Matrix others = matrix_at(&job->operands[OTHERS], unit / units_per_matrix(job));
    return (PointBlock){rows_at(job, POINTS, unit),
                        matrix_columns(others, first_other, BLOCK_OTHERS),
                        ((const Measuring *)job->params)->p};
}

static int64_t other_count(const Job *job)
{
    return matrix_at(&job->operands[OTHERS], 0).columns;
}

static void measure_between(const Job *job, int64_t begin, int64_t end)
{
    const Measuring *measuring = job->params;
    PairValues distances;
    for (int64_t unit = begin; unit < end; unit++)
        for (int64_t first = 0; first < other_count(job); first += BLOCK_OTHERS) {
            const PointBlock block = block_at(job, unit, first);
            const Matrix out = matrix_columns(rows_at(job, RESULT, unit), first, BLOCK_OTHERS);
            measuring->kernels->measure(&distances, &block);
            for (int64_t row = 0; row < out.rows; row++)
                matrix_write(matrix_rows(out, row, 1), &measuring->conversion,
                             matrix_dense(distances.of[row], ACL_DOUBLE, 1, out.columns));
        }
}

/* The result has each point's distances to the later ones, end to end. */
static void measure_within(const Job *job, int64_t begin, int64_t end)
{
    const Measuring *measuring = job->params;
    const int64_t count = other_count(job);
    const Matrix out = matrix_at(&job->operands[RESULT], 0);
    PairValues distances;
    for (int64_t unit = begin; unit < end; unit++)
        for (int64_t first = unit * BLOCK_POINTS / BLOCK * BLOCK; first < count;
             first += BLOCK_OTHERS) {
            const PointBlock block = block_at(job, unit, first);
            measuring->kernels->measure(&distances, &block);
            for (int64_t row = 0; row < block.points.rows; row++) {
                const int64_t point = unit * BLOCK_POINTS + row;
                const int64_t later = max_i64(first, point + 1);
                const int64_t length = first + block.others.columns - later;
                const int64_t at = point * (2 * count - point - 1) / 2 + later - point - 1;
                if (length > 0)
                    matrix_write(
                        matrix_columns(out, at, length), &measuring->conversion,
                        matrix_dense(&distances.of[row][later - first], ACL_DOUBLE, 1, length));
            }
        }
}

static void differentiate(const Job *job, int64_t begin, int64_t end)
{
    const Measuring *measuring = job->params;
    PairValues distances;
    PairValues gradients;
    for (int64_t unit = begin; unit < end; unit++) {
        const Matrix sums = rows_at(job, RESULT, unit);
        memset(sums.data, 0, (size_t)(sums.rows * sums.columns) * sizeof(double));
        for (int64_t first = 0; first < other_count(job); first += BLOCK_OTHERS) {
            const PointBlock block = block_at(job, unit, first);
            const Matrix given = matrix_columns(rows_at(job, GRADIENTS, unit), first, BLOCK_OTHERS);
            for (int64_t row = 0; row < given.rows; row++)
                matrix_read(matrix_dense(gradients.of[row], ACL_DOUBLE, 1, given.columns),
                            &measuring->conversion, matrix_rows(given, row, 1));
            measuring->kernels->measure(&distances, &block);
            measuring->kernels->differentiate((double *)sums.data, &gradients, &distances, &block);
        }
    }
}

static void run_units(const Job *job)
{
    const Matrix points = matrix_at(&job->operands[POINTS], 0);
    const int64_t matrices = tensor_count(&job->operands[POINTS]) / (points.rows * points.columns);
    parallel_for(job, matrices * units_per_matrix(job),
                 rows_per_piece(points.columns * other_count(job)),
                 ((const Measuring *)job->params)->work);
}

typedef struct {
    Tensor points; /* [batch..., P, M] */
    Tensor others; /* [batch..., M, R] */
    Shape pairs;   /* [batch..., P, R] */
    double p;
} PointSets;

static Shape with_matrix(Shape shape, int64_t rows, int64_t columns)
{
    shape.dims[shape.rank - 2] = rows;
    shape.dims[shape.rank - 1] = columns;
    return shape;
}

static aclnnStatus check_sets(const Tensor *x1, const Tensor *x2, double p, PointSets *sets)
{
    if (!(p >= 0))
        return shim_fail(RULE_ATTRIBUTE_RANGE, "p is %g, expected 0 or more.", p);
    TRY(check_rank(x1, 2, MAX_RANK));
    TRY(check_rank(x2, 2, MAX_RANK));
    TRY(check_same_dtype(x2, x1));
    const int64_t *first = x1->shape.dims + x1->shape.rank - 2;
    const int64_t count = x2->shape.dims[x2->shape.rank - 2];
    const Shape second = with_matrix(x2->shape, count, first[1]);
    TRY(check_same_shape(x2, &second));
    Tensor batches[] = {*x1, *x2};
    for (int i = 0; i < 2; i++)
        tensor_keep_axes(&batches[i], 0, batches[i].shape.rank - 2);
    *sets = (PointSets){*x1, *x2, .p = p};
    TRY(check_broadcast((const Tensor *[]){&batches[0], &batches[1]}, 2, &sets->pairs));
    sets->pairs.dims[sets->pairs.rank++] = first[0];
    sets->pairs.dims[sets->pairs.rank++] = count;
    tensor_move_axis(&sets->others, second.rank - 1, second.rank - 2);
    return check_size("The distances", &sets->pairs);
}

/* Rows that lie a power of two apart would evict each other from the cache. */
static aclnnStatus plan_padded_copy(Plan *plan, const Tensor *given, Tensor *copy)
{
    enum { LINE = CACHE_LINE / sizeof(double) };
    const int last = given->shape.rank - 1;
    Shape padded = given->shape;
    padded.dims[last] += padded.dims[last] % (8 * LINE) == 0 ? LINE : 0;
    TRY(plan_scratch(plan, &padded, ACL_DOUBLE, copy));
    tensor_slice(copy, last, 0, given->shape.dims[last], 1);
    return plan_copy(plan, given, copy);
}

/* The sets get dense rows, and the whole batch. */
static aclnnStatus plan_pairs(Plan *plan, PointSets *sets, RangeWork *work, const Tensor *gradients,
                              const Tensor *result)
{
    Tensor *const both[] = {&sets->points, &sets->others};
    for (int i = 0; i < 2; i++) {
        const Tensor given = *both[i];
        const int64_t *matrix = given.shape.dims + given.shape.rank - 2;
        const Shape shape = with_matrix(sets->pairs, matrix[0], matrix[1]);
        TRY(check_size(given.name, &shape));
        TRY(i == 0 ? plan_dense(plan, &given, ACL_DOUBLE, both[i])
                   : plan_padded_copy(plan, &given, both[i]));
        tensor_broadcast(both[i], &shape);
    }
    const Measuring measuring = {sets->p, ISA_PICK(distance_kernels),
                                 gradients ? conversion_between(gradients->dtype, ACL_DOUBLE)
                                           : conversion_between(ACL_DOUBLE, result->dtype),
                                 work};
    return plan_step(plan, &(StepSpec){run_units, PARAMS(measuring),
                                       USES(WRITES(result), READS(&sets->points),
                                            READS(&sets->others), READS(gradients))});
}

aclnnStatus plan_cdist(Plan *plan, const CdistArgs *args)
{
    PointSets sets;
    TRY(check_sets(args->x1, args->x2, args->p, &sets));
    TRY(check_range("computeMode", args->computeMode, 0, 2));
    TRY(plan_output(plan, args->out, &sets.pairs, args->x1->dtype));
    if (tensor_count(args->x1) == 0 || tensor_count(args->x2) == 0)
        return plan_fill(plan, 0, args->out);
    return plan_pairs(plan, &sets, measure_between, NULL, args->out);
}

aclnnStatus plan_cdist_backward(Plan *plan, const CdistBackwardArgs *args)
{
    PointSets sets;
    Tensor sums;
    TRY(check_sets(args->x1, args->x2, args->p == -1 ? INFINITY : args->p, &sets));
    const int64_t *points = args->x1->shape.dims + args->x1->shape.rank - 2;
    const Shape shape = with_matrix(sets.pairs, points[0], points[1]);
    TRY(check_same_shape(args->x1, &shape));
    TRY(check_same_shape(args->gradOutput, &sets.pairs));
    TRY(check_same_shape(args->distances, &sets.pairs));
    TRY(check_same_dtype(args->gradOutput, args->x1));
    TRY(plan_output(plan, args->gradX1, &shape, args->x1->dtype));
    if (tensor_count(args->x1) == 0 || tensor_count(args->x2) == 0 || sets.p == 0)
        return plan_fill(plan, 0, args->gradX1);
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &sums));
    TRY(plan_pairs(plan, &sets, differentiate, args->gradOutput, &sums));
    return plan_copy(plan, &sums, args->gradX1);
}

aclnnStatus plan_pdist(Plan *plan, const PdistArgs *args)
{
    TRY(check_rank(args->self, 2, 2));
    if (!(args->p >= 0))
        return shim_fail(RULE_ATTRIBUTE_RANGE, "p is %g, expected 0 or more.", args->p);
    const int64_t count = args->self->shape.dims[0];
    if (count > INT32_MAX)
        return shim_fail(RULE_SIZE_OVERFLOW, "%" PRId64 " rows make over 2^48 pairs.", count);
    TRY(plan_output(plan, args->out, &(Shape){1, {count * (count - 1) / 2}}, args->self->dtype));
    if (tensor_count(args->self) == 0 || count == 1)
        return plan_fill(plan, 0, args->out);
    PointSets sets = {*args->self, *args->self, {2, {count, count}}, args->p};
    Tensor row = *args->out;
    tensor_move_axis(&sets.others, 0, 1);
    (void)tensor_reshape(&row, &(Shape){2, {1, tensor_count(&row)}});
    return plan_pairs(plan, &sets, measure_within, NULL, &row);
}

aclnnStatus plan_pdist_forward(Plan *plan, const PdistForwardArgs *args)
{
    TRY(check_not_complex(args->pScalar, args->self->dtype));
    return plan_pdist(plan,
                      &(PdistArgs){args->self, creal(scalar_value(args->pScalar)), args->out});
}
