/* The gradient of a grouped matrix product's bias: the sum of each group's rows. */
#include "engine/cursor.h"
#include "ops/reduce/scan.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/outputs.h"
#include "plans/reduce.h"

enum { OUT, ROWS, ENDS };
enum { GIVES_ENDS, GIVES_SIZES };

typedef struct {
    Conversion load;
    Conversion store;
} GroupedSumParams;

/* An item is one tile of columns in one group. */
static void sum_tiles(const Job *job, int64_t begin, int64_t end)
{
    const GroupedSumParams *params = job->params;
    const int64_t *ends = (const int64_t *)job->operands[ENDS].data;
    const int64_t width = job->operands[OUT].shape.dims[1];
    for (int64_t item = begin; item < end; item++) {
        const int64_t group = item / ceil_div(width, TILE);
        const int64_t column = item % ceil_div(width, TILE) * TILE;
        const int64_t count = min_i64(TILE, width - column);
        double sums[TILE];
        memset(sums, 0, (size_t)count * sizeof *sums);
        Cursor cursor;
        for (int64_t row = group > 0 ? ends[group - 1] : 0; row < ends[group]; row++) {
            float values[TILE];
            cursor_start(&cursor, &job->operands[ROWS], &params->load, row * width + column);
            cursor_read(&cursor, values, sizeof *values, count);
            for (int64_t i = 0; i < count; i++)
                sums[i] += values[i];
        }
        cursor_start(&cursor, &job->operands[OUT], &params->store, group * width + column);
        cursor_write(&cursor, sums, sizeof *sums, count);
    }
}

static void grouped_sum(const Job *job)
{
    const int64_t *ends = (const int64_t *)job->operands[ENDS].data;
    const int64_t groups = job->operands[OUT].shape.dims[0];
    const int64_t width = job->operands[OUT].shape.dims[1];
    const int64_t rows = job->operands[ROWS].shape.dims[0];
    for (int64_t group = 0, start = 0; group < groups; start = ends[group++]) {
        if (ends[group] < start || ends[group] > rows) {
            job->fault->rule = RULE_INDEX_RANGE;
            text_add(&job->fault->message,
                     "groupIdxOptional ends group %" PRId64 " at row %" PRId64 ", expected %" PRId64
                     " to %" PRId64 ".",
                     group, ends[group], start, rows);
            return;
        }
    }
    parallel_for(job, groups * ceil_div(width, TILE),
                 rows_per_piece(rows / groups * min_i64(width, TILE)), sum_tiles);
}

aclnnStatus plan_grouped_bias_add_grad_v2(Plan *plan, const GroupedBiasAddGradV2Args *args)
{
    const Tensor *rows = args->gradY;
    const Tensor *groups = args->groupIdxOptional;
    TRY(check_range("groupIdxType", args->groupIdxType, GIVES_ENDS, GIVES_SIZES));
    if (!groups) {
        TRY(check_rank(rows, 3, 3));
        TRY(plan_reduced_output(plan, args->out, rows, AXIS(1), false, rows->dtype));
        return plan_reduce(plan, REDUCE_SUM, rows, AXIS(1), args->out);
    }
    TRY(check_rank(rows, 2, 2));
    TRY(check_rank(groups, 1, 1));
    TRY(plan_output(plan, args->out, &(Shape){2, {groups->shape.dims[0], rows->shape.dims[1]}},
                    rows->dtype));
    if (tensor_count(args->out) == 0)
        return ACLNN_SUCCESS;

    Tensor ends;
    if (args->groupIdxType == GIVES_SIZES) {
        TRY(plan_scratch(plan, &groups->shape, ACL_INT64, &ends));
        TRY(plan_scan(plan, SCAN_SUM, groups, 0, &ends, NULL));
    } else {
        TRY(plan_dense(plan, groups, ACL_INT64, &ends));
    }
    const GroupedSumParams params = {conversion_between(rows->dtype, ACL_FLOAT),
                                     conversion_between(ACL_DOUBLE, rows->dtype)};
    return plan_step(plan, &(StepSpec){grouped_sum, PARAMS(params),
                                       USES(WRITES(args->out), READS(rows), READS(&ends))});
}
