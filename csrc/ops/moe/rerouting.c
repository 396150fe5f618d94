/* Tokens that came in the order of their ranks are put in the order of their experts. */
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/groups.h"
#include "plan/reduce.h"
#include "plan/reshape.h"
#include "plans/moe.h"

/* The ranges are those of each rank's tokens for each expert. */
static void list_by_expert(const Job *job)
{
    const int64_t *dims = job->operands[1].shape.dims;
    int64_t *sources = int64_operand(job, 0);
    for (int64_t expert = 0; expert < dims[1]; expert++)
        for (int64_t rank = 0; rank < dims[0]; rank++) {
            const int64_t *range = int64_operand(job, 1) + 2 * (rank * dims[1] + expert);
            for (int64_t row = range[0]; row < range[1]; row++)
                *sources++ = row;
        }
}

static aclnnStatus plan_sources(Plan *plan, const Tensor *table, int64_t rows, Tensor *sources)
{
    Tensor sizes = *table;
    Tensor ranges;
    TRY(plan_reshape(plan, &sizes, &(Shape){1, {tensor_count(table)}}));
    sizes.name = table->name;
    TRY(plan_group_ranges(plan, &(Grouping){&sizes, GROUP_SIZES, tensor_count(table), rows, true},
                          &ranges));
    (void)tensor_reshape(&ranges, &(Shape){3, {table->shape.dims[0], table->shape.dims[1], 2}});
    TRY(plan_scratch(plan, &(Shape){1, {rows}}, ACL_INT64, sources));
    return plan_step(plan, &(StepSpec){list_by_expert, USES(WRITES(sources), READS(&ranges))});
}

aclnnStatus plan_re_routing(Plan *plan, const ReRoutingArgs *args)
{
    const Tensor *table = args->expertTokenNumPerRank;
    const Tensor *scales = args->perTokenScalesOptional;
    Tensor sources;
    TRY(check_rank(args->tokens, 2, 2));
    TRY(check_rank(table, 2, 2));
    TRY(check_range("expertTokenNumType", args->expertTokenNumType, 0, 1));
    TRY(check_range("idxType", args->idxType, 0, 1));
    if (args->expertTokenNumType != GROUP_SIZES || args->idxType != 0)
        return NOT_BUILT("expertTokenNumType 0 or idxType 1.");
    const Shape rows = {1, {args->tokens->shape.dims[0]}};
    TRY(DOCUMENTED_LIMIT(plan, "npu_moe_re_routing", "tokens", "The length of a token",
                         args->tokens->shape.dims[1], 16383));
    TRY(plan_output(plan, args->permuteTokensOut, &args->tokens->shape, args->tokens->dtype));
    TRY(plan_output(plan, args->permuteTokenIdxOut, &rows, ACL_INT32));
    TRY(plan_output(plan, args->expertTokenNumOut, &(Shape){1, {table->shape.dims[1]}},
                    table->dtype));
    TRY(plan_sources(plan, table, rows.dims[0], &sources));
    TRY(plan_take_rows(plan, args->tokens, (RowMap){&sources, 1}, args->permuteTokensOut));
    if (scales) {
        TRY(check_same_shape(scales, &rows));
        TRY(plan_output(plan, args->permutePerTokenScalesOut, &rows, ACL_FLOAT));
        TRY(plan_take_rows(plan, scales, (RowMap){&sources, 1}, args->permutePerTokenScalesOut));
    }
    TRY(plan_copy(plan, &sources, args->permuteTokenIdxOut));
    return plan_reduce(plan, REDUCE_SUM, table, AXIS(0), args->expertTokenNumOut);
}
