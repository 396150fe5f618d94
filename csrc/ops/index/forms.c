/* More operators that pick whole slices. */
#include "plan/documented.h"
#include "plan/elementwise.h"
#include "plan/picks.h"
#include "plans/index.h"

static aclnnStatus check_built(const char *name, int64_t value, int64_t built)
{
    if (value != built)
        return NOT_BUILT("%s %" PRId64 ", but only %" PRId64 ".", name, value, built);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_index_add_v2(Plan *plan, const IndexAddV2Args *args)
{
    TRY(check_built("mode", args->mode, 0));
    return plan_index_add(plan, &(IndexAddArgs){args->self, args->dim, args->index, args->source,
                                                args->alpha, args->out});
}

aclnnStatus plan_gather_v3(Plan *plan, const GatherV3Args *args)
{
    TRY(check_built("batchDims", args->batchDims, 0));
    TRY(check_built("mode", args->mode, 1));
    return plan_gather_v2(plan, &(GatherV2Args){args->self, args->dim, args->index, args->out});
}

/* Gives a result with a row for each place, and combines each row of `rows` into its own. */
static aclnnStatus plan_merged_rows(Plan *plan, const CoalesceSparseArgs *args, const Tensor *rows,
                                    Combine combine, Tensor *out)
{
    Picks picks;
    Shape shape = rows->shape;
    shape.dims[0] = tensor_count(args->uniqueLen);
    TRY(pick_by_index(plan, &(Tensor){.name = "the result", .shape = shape}, AXIS(0),
                      args->uniqueIndices, false, &picks));
    TRY(check_same_shape(rows, &picks.shape));
    TRY(plan_output(plan, out, &shape, rows->dtype));
    TRY(plan_fill(plan, 0, out));
    return plan_updates(plan, out, &picks, rows, combine);
}

aclnnStatus plan_coalesce_sparse(Plan *plan, const CoalesceSparseArgs *args)
{
    TRY(check_rank(args->uniqueLen, 1, 1));
    TRY(check_rank(args->uniqueIndices, 1, 1));
    TRY(check_rank(args->indices, 2, 2));
    TRY(check_rank(args->values, 1, MAX_RANK));
    TRY(plan_merged_rows(plan, args, args->indices, COMBINE_REPLACE, args->newIndicesOut));
    return plan_merged_rows(plan, args, args->values, COMBINE_ADD, args->newValuesOut);
}
