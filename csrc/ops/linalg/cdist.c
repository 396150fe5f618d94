/* Distances between two sets of points, in DOUBLE. The second set is transposed, so that one point
 * meets all of it in dense loops. */
#include <math.h>

#include "engine/matrix.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plans/linalg.h"

enum { RESULT, POINTS, OTHERS, DISTANCES, GRADIENTS };

/* Rows count through the whole batch. */
static double *row_at(const Job *job, int operand, int64_t row)
{
    const Shape *shape = &job->operands[RESULT].shape;
    const int64_t rows = shape->dims[shape->rank - 2];
    return (double *)matrix_rows(matrix_at(&job->operands[operand], row / rows), row % rows, 1)
        .data;
}

static Matrix others_of(const Job *job, int64_t row)
{
    const Shape *shape = &job->operands[RESULT].shape;
    return matrix_at(&job->operands[OTHERS], row / shape->dims[shape->rank - 2]);
}

static void add_coordinate(double *restrict totals, double x, const double *restrict others,
                           int64_t count, double p)
{
    if (p == 2)
        for (int64_t j = 0; j < count; j++)
            totals[j] += (x - others[j]) * (x - others[j]);
    else if (p == 1)
        for (int64_t j = 0; j < count; j++)
            totals[j] += fabs(x - others[j]);
    else
        for (int64_t j = 0; j < count; j++) {
            const double gap = fabs(x - others[j]);
            if (isinf(p))
                totals[j] = gap <= totals[j] || isnan(totals[j]) ? totals[j] : gap;
            else
                totals[j] += p == 0 ? gap != 0 : pow(gap, p);
        }
}

static void measure(const Job *job, int64_t begin, int64_t end)
{
    const double p = *(const double *)job->params;
    for (int64_t row = begin; row < end; row++) {
        const Matrix others = others_of(job, row);
        const double *point = row_at(job, POINTS, row);
        double *totals = row_at(job, RESULT, row);
        memset(totals, 0, (size_t)others.columns * sizeof *totals);
        for (int64_t i = 0; i < others.rows; i++)
            add_coordinate(totals, point[i], (const double *)others.data + i * others.row_step,
                           others.columns, p);
        for (int64_t j = 0; j < others.columns && p != 0 && p != 1 && !isinf(p); j++)
            totals[j] = p == 2 ? sqrt(totals[j]) : pow(totals[j], 1 / p);
    }
}

/* Where the distance has no derivative, this is PyTorch's choice. */
static double chained(double gradient, double gap, double distance, double p)
{
    if (distance == 0 || (gap == 0 && p <= 1))
        return p == 1 || isinf(p) ? gradient * 0 : 0;
    if (p == 2 || isnan(gap))
        return gradient * (gap / distance);
    const double share = fabs(gap) / distance;
    return gradient * copysign(isinf(p) ? floor(share) : pow(share, p - 1), gap);
}

static void differentiate(const Job *job, int64_t begin, int64_t end)
{
    const double p = *(const double *)job->params;
    for (int64_t row = begin; row < end; row++) {
        const Matrix others = others_of(job, row);
        const double *point = row_at(job, POINTS, row);
        const double *distances = row_at(job, DISTANCES, row);
        const double *gradients = row_at(job, GRADIENTS, row);
        double *sums = row_at(job, RESULT, row);
        for (int64_t i = 0; i < others.rows; i++) {
            const double *coordinates = (const double *)others.data + i * others.row_step;
            double sum = 0;
            for (int64_t j = 0; j < others.columns; j++)
                sum += chained(gradients[j], point[i] - coordinates[j], distances[j], p);
            sums[i] = sum;
        }
    }
}

static void for_each_point(const Job *job, RangeWork *work)
{
    const Tensor *result = &job->operands[RESULT];
    const Matrix others = others_of(job, 0);
    parallel_for(job, tensor_count(result) / result->shape.dims[result->shape.rank - 1],
                 rows_per_piece(others.rows * others.columns), work);
}

static void run_cdist(const Job *job)
{
    for_each_point(job, measure);
}

static void run_cdist_backward(const Job *job)
{
    for_each_point(job, differentiate);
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

/* The sets become dense, and get the whole batch. */
static aclnnStatus plan_distances(Plan *plan, PointSets *sets, Tensor *distances)
{
    Tensor *const both[] = {&sets->points, &sets->others};
    for (int i = 0; i < 2; i++) {
        const Tensor given = *both[i];
        const int64_t *matrix = given.shape.dims + given.shape.rank - 2;
        const Shape shape = with_matrix(sets->pairs, matrix[0], matrix[1]);
        TRY(check_size(given.name, &shape));
        TRY(plan_dense(plan, &given, ACL_DOUBLE, both[i]));
        tensor_broadcast(both[i], &shape);
    }
    TRY(plan_scratch(plan, &sets->pairs, ACL_DOUBLE, distances));
    return plan_step(
        plan, &(StepSpec){run_cdist, PARAMS(sets->p),
                          USES(WRITES(distances), READS(&sets->points), READS(&sets->others))});
}

aclnnStatus plan_cdist(Plan *plan, const CdistArgs *args)
{
    PointSets sets;
    Tensor distances;
    TRY(check_sets(args->x1, args->x2, args->p, &sets));
    TRY(check_range("computeMode", args->computeMode, 0, 2));
    TRY(plan_output(plan, args->out, &sets.pairs, args->x1->dtype));
    if (tensor_count(args->x1) == 0 || tensor_count(args->x2) == 0)
        return plan_fill(plan, 0, args->out);
    TRY(plan_distances(plan, &sets, &distances));
    return plan_copy(plan, &distances, args->out);
}

aclnnStatus plan_cdist_backward(Plan *plan, const CdistBackwardArgs *args)
{
    PointSets sets;
    Tensor distances;
    Tensor gradients;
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
    TRY(plan_distances(plan, &sets, &distances));
    TRY(plan_dense(plan, args->gradOutput, ACL_DOUBLE, &gradients));
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &sums));
    TRY(plan_step(plan, &(StepSpec){run_cdist_backward, PARAMS(sets.p),
                                    USES(WRITES(&sums), READS(&sets.points), READS(&sets.others),
                                         READS(&distances), READS(&gradients))}));
    return plan_copy(plan, &sums, args->gradX1);
}
