/* Later forms of the operators that pick whole slices. */
#include "plan/elementwise.h"
#include "plan/picks.h"
#include "plans/index.h"

aclnnStatus plan_index_fill(Plan *plan, const IndexFillArgs *args)
{
    int axis = 0;
    Picks picks;
    Tensor index = *args->index;
    TRY(check_not_complex(args->value, args->self->dtype));
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(check_rank(&index, 0, 1));
    tensor_ensure_axis(&index);
    TRY(pick_by_index(plan, args->self, AXIS(axis), &index, true, &picks));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    TRY(plan_copy(plan, args->self, args->out));
    return plan_updates(plan, args->out, &picks, args->value, COMBINE_REPLACE);
}

static aclnnStatus check_built(const char *name, int64_t value, int64_t built)
{
    if (value != built)
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "aclnn-py has not built %s %" PRId64 ", but only %" PRId64 ".", name,
                         value, built);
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
