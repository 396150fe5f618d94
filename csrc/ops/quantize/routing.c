/* The end of a layer of experts: INT8 products by groups of rows, each row then added to its token.
 */
#include "engine/loop.h"
#include "ops/quantize/codes.h"
#include "plan/attributes.h"
#include "plan/indices.h"
#include "plans/quantize.h"

enum { TOKENS, X, WEIGHTS, SCALES, FACTORS, TARGETS, GROUPS };
enum { COLUMN_BLOCK = 256, MAX_DEPTH = INT32_MAX / (128 * 128) };

static int64_t group_end(const Job *job, int64_t group, int64_t start)
{
    const bool has_sizes = *(const bool *)job->params;
    const int64_t given = ((const int64_t *)job->operands[GROUPS].data)[group];
    return has_sizes ? start + min_i64(given, MAX_ELEMENTS + 1) : given;
}

static void route_row(const Job *job, int64_t group, int64_t row, int64_t column)
{
    const Tensor *operands = job->operands;
    const int64_t depth = operands[WEIGHTS].shape.dims[1];
    const int64_t width = operands[WEIGHTS].shape.dims[2];
    const int64_t count = min_i64(COLUMN_BLOCK, width - column);
    const int8_t *x = (const int8_t *)operands[X].data + row * depth;
    int32_t sums[COLUMN_BLOCK] = {0};
    for (int64_t k = 0; k < depth; k++) {
        const int8_t *weights =
            (const int8_t *)operands[WEIGHTS].data + (group * depth + k) * width + column;
        for (int64_t j = 0; j < count; j++)
            sums[j] += x[k] * weights[j];
    }
    const float *scales = (const float *)operands[SCALES].data + group * width + column;
    const double factor = ((const double *)operands[FACTORS].data)[row];
    const int64_t target = ((const int64_t *)operands[TARGETS].data)[row];
    double *token = (double *)operands[TOKENS].data + target * width + column;
    for (int64_t j = 0; j < count; j++)
        token[j] += factor * scales[j] * sums[j];
}

/* The range counts blocks of columns, so that each token's sum has one order. */
static void route_columns(const Job *job, int64_t begin, int64_t end)
{
    for (int64_t block = begin; block < end; block++)
        for (int64_t group = 0, row = 0; group < tensor_count(&job->operands[GROUPS]); group++)
            for (const int64_t last = group_end(job, group, row); row < last; row++)
                route_row(job, group, row, block * COLUMN_BLOCK);
}

static void route(const Job *job)
{
    const int64_t rows = job->operands[X].shape.dims[0];
    for (int64_t group = 0, start = 0; group < tensor_count(&job->operands[GROUPS]); group++) {
        const int64_t end = group_end(job, group, start);
        if (end < start || end > rows) {
            job->fault->rule = RULE_GROUP_ENDS;
            text_add(&job->fault->message,
                     "Group %" PRId64 " is not within rows %" PRId64 " to %" PRId64 " of x.", group,
                     start, rows);
            return;
        }
        start = end;
    }
    parallel_for(job, ceil_div(job->operands[TOKENS].shape.dims[1], COLUMN_BLOCK), 1,
                 route_columns);
}

LOOP2(multiply, VECTOR, double, double, (a * b))
static const MapKernel TIMES = {.loops[ACL_DOUBLE] = multiply};

static aclnnStatus check_routing(const FinalizeRoutingArgs *args)
{
    TRY(check_all_null(&args->biasOptional, 1));
    if (!args->scaleOptional || !args->groupListOptional || !args->rowIndexOptional)
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "A null scale, groupList or rowIndex is not implemented.");
    if (args->transposeX || args->transposeW || args->dtype != ACL_FLOAT)
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "Transposes, and a dtype other than 0, are not implemented.");
    TRY(check_range("groupListType", args->groupListType, 0, 1));
    TRY(check_rank(args->x, 2, 2));
    TRY(check_rank(args->w, 3, 3));
    const int64_t *w = args->w->shape.dims;
    const Shape rows = {1, {args->x->shape.dims[0]}};
    TRY(check_same_shape(args->x, &(Shape){2, {rows.dims[0], w[1]}}));
    TRY(check_range("The length of a row of x", w[1], 0, MAX_DEPTH));
    TRY(check_same_shape(args->scaleOptional, &(Shape){2, {w[0], w[2]}}));
    TRY(check_same_shape(args->groupListOptional, &(Shape){1, {w[0]}}));
    const Tensor *const by_row[] = {args->pertokenScaleOptional, args->logitOptional,
                                    args->rowIndexOptional};
    for (int i = 0; i < COUNT_OF(by_row); i++)
        if (by_row[i])
            TRY(check_same_shape(by_row[i], &rows));
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_shared_expert(Plan *plan, const FinalizeRoutingArgs *args, Tensor tokens)
{
    const Tensor *shared = args->sharedInputOptional;
    Tensor weight;
    TRY(check_rank(shared, 2, 2));
    const int64_t rows = min_i64(shared->shape.dims[0], tokens.shape.dims[0]);
    TRY(check_same_shape(shared, &(Shape){2, {rows, tokens.shape.dims[1]}}));
    TRY(check_range("sharedInputOffset", args->sharedInputOffset, 0, tokens.shape.dims[0] - rows));
    TRY(plan_real_scalar(plan, "sharedInputWeight", args->sharedInputWeight, &weight));
    tensor_slice(&tokens, 0, args->sharedInputOffset, rows, 1);
    return plan_map(plan, &(Map){&TIMES, 2, {shared, &weight}}, ACL_DOUBLE, &tokens);
}

aclnnStatus plan_finalize_routing(Plan *plan, const FinalizeRoutingArgs *args)
{
    TRY(check_routing(args));
    const Tensor *model = args->y->shape.rank == 2 ? args->y : args->x;
    const Shape shape = {2, {model->shape.dims[0], args->w->shape.dims[2]}};
    const bool has_sizes = args->groupListType == 1;
    Tensor dense[GROUPS + 1];
    Tensor factors[2];
    TRY(plan_output(plan, args->y, &shape, ACL_FLOAT));
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &dense[TOKENS]));
    TRY(plan_fill(plan, 0, &dense[TOKENS]));
    if (args->sharedInputOptional)
        TRY(plan_shared_expert(plan, args, dense[TOKENS]));
    TRY(plan_dense(plan, args->x, ACL_INT8, &dense[X]));
    TRY(plan_dense(plan, args->w, ACL_INT8, &dense[WEIGHTS]));
    TRY(plan_dense(plan, args->scaleOptional, ACL_FLOAT, &dense[SCALES]));
    TRY(plan_dense(plan, args->groupListOptional, ACL_INT64, &dense[GROUPS]));
    TRY(plan_indices(plan, args->rowIndexOptional, (IndexRange){.extent = shape.dims[0]},
                     &dense[TARGETS]));
    TRY(plan_or_number(plan, args->pertokenScaleOptional, 1, &factors[0]));
    TRY(plan_or_number(plan, args->logitOptional, 1, &factors[1]));
    TRY(plan_scratch(plan, &dense[TARGETS].shape, ACL_DOUBLE, &dense[FACTORS]));
    TRY(plan_map(plan, &(Map){&TIMES, 2, {&factors[0], &factors[1]}}, ACL_DOUBLE, &dense[FACTORS]));
    TRY(plan_step(
        plan, &(StepSpec){route, PARAMS(has_sizes),
                          USES(UPDATES(&dense[TOKENS]), READS(&dense[X]), READS(&dense[WEIGHTS]),
                               READS(&dense[SCALES]), READS(&dense[FACTORS]),
                               READS(&dense[TARGETS]), READS(&dense[GROUPS]))}));
    return plan_copy(plan, &dense[TOKENS], args->y);
}
