/* Operators that write the rows of an embedding table. */
#include <math.h>

#include "plan/attributes.h"
#include "plan/indices.h"
#include "plan/picks.h"
#include "plan/views.h"
#include "plans/index.h"

aclnnStatus plan_embedding_dense_backward(Plan *plan, const EmbeddingDenseBackwardArgs *args)
{
    Tensor grad = *args->grad;
    TRY(check_rank(&grad, 1, MAX_RANK));
    TRY(check_range("numWeights", (int64_t)args->numWeights, 0, MAX_ELEMENTS));
    const int64_t width = grad.shape.dims[grad.shape.rank - 1];
    const Shape rows = {2, {tensor_count(args->indices), width}};
    if (reduced_count(&grad.shape, AXIS(grad.shape.rank - 1) - 1) != rows.dims[0])
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "grad has shape %s, expected a row for each of %" PRId64 " indices.",
                         shape_text(&grad.shape).chars, rows.dims[0]);
    TRY(plan_output(plan, args->out, &(Shape){2, {(int64_t)args->numWeights, width}}, grad.dtype));

    const IndexRange range = {.extent = (int64_t)args->numWeights,
                              .has_ignored = true,
                              .ignored = (int64_t)args->paddingIdx};
    Tensor positions;
    Picks picks;
    TRY(plan_indices(plan, args->indices, range, &positions));
    TRY(plan_reshape(plan, &positions, &(Shape){1, {rows.dims[0]}}));
    TRY(plan_reshape(plan, &grad, &rows));
    TRY(pick_slices(args->out, AXIS(0), &positions, &picks));
    TRY(plan_fill(plan, 0, args->out));
    return plan_updates(plan, args->out, &picks, &grad,
                        args->scaleGradByFreq ? COMBINE_AVERAGE : COMBINE_ADD);
}

typedef struct {
    double limit;
    double order;
} Renorm;

static double norm_of(const double *row, int64_t width, double order)
{
    double total = order == -INFINITY ? INFINITY : 0;
    for (int64_t i = 0; i < width; i++) {
        const double size = fabs(row[i]);
        if (isinf(order))
            total = isnan(size) || (order > 0 ? size > total : size < total) ? size : total;
        else
            total += order == 2 ? size * size : order == 0 ? size != 0 : pow(size, order);
    }
    return isinf(order) || order == 0 ? total : pow(total, 1 / order);
}

static void renorm_range(const Job *job, int64_t begin, int64_t end)
{
    const Renorm *renorm = job->params;
    const int64_t width = job->operands[0].shape.dims[1];
    for (int64_t at = begin; at < end; at++) {
        double *row = (double *)job->operands[0].data + at * width;
        const double norm = norm_of(row, width, renorm->order);
        const double scale = renorm->limit / (norm + 1e-7); /* PyTorch's margin */
        for (int64_t i = 0; norm > renorm->limit && i < width; i++)
            row[i] *= scale;
    }
}

static void renorm_rows(const Job *job)
{
    const int64_t *dims = job->operands[0].shape.dims;
    parallel_for(job, dims[0], rows_per_piece(dims[1]), renorm_range);
}

/* It works on copies of the rows, so one that is named twice is still scaled once. */
aclnnStatus plan_embedding_renorm(Plan *plan, const EmbeddingRenormArgs *args)
{
    const Tensor *table = args->selfRef;
    const Renorm renorm = {args->maxNorm, args->normType};
    Tensor indices = *args->indices;
    Picks picks;
    Tensor rows;
    Tensor wide;
    TRY(check_rank(table, 2, 2));
    TRY(plan_flatten_view(plan, &indices));
    TRY(pick_by_index(plan, table, AXIS(0), &indices, true, &picks));
    TRY(plan_scratch(plan, &picks.shape, table->dtype, &rows));
    TRY(plan_picked(plan, table, &picks, &rows));
    TRY(plan_dense(plan, &rows, ACL_DOUBLE, &wide));
    TRY(plan_step(plan, &(StepSpec){renorm_rows, PARAMS(renorm), USES(UPDATES(&wide))}));
    return plan_updates(plan, table, &picks, &wide, COMBINE_REPLACE);
}
