/* Operators that read picked elements. */
#include "ops/index/mask_picks.h"
#include "plan/picks.h"
#include "plans/index.h"

static aclnnStatus plan_picked_output(Plan *plan, const Tensor *table, const Picks *picks,
                                      Tensor *out)
{
    TRY(plan_output(plan, out, &picks->shape, table->dtype));
    return plan_picked(plan, table, picks, out);
}

aclnnStatus plan_gather_v2(Plan *plan, const GatherV2Args *args)
{
    int axis = 0;
    Picks picks;
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(pick_by_index(plan, args->self, AXIS(axis), args->index, false, &picks));
    return plan_picked_output(plan, args->self, &picks, args->out);
}

aclnnStatus plan_index_select(Plan *plan, const IndexSelectArgs *args)
{
    TRY(check_rank(args->index, 0, 1));
    Tensor index = *args->index;
    tensor_ensure_axis(&index);
    if (args->self->shape.rank == 0) {
        TRY(check_same_shape(&index, &(Shape){1, {1}}));
        index.shape.rank = 0;
    }
    return plan_gather_v2(plan, &(GatherV2Args){args->self, args->dim, &index, args->out});
}

aclnnStatus plan_embedding(Plan *plan, const EmbeddingArgs *args)
{
    TRY(check_rank(args->weight, 2, 2));
    return plan_gather_v2(plan, &(GatherV2Args){args->weight, 0, args->indices, args->out});
}

aclnnStatus plan_gather(Plan *plan, const GatherArgs *args)
{
    int axis = 0;
    Picks picks;
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(pick_elements(plan, args->self, axis, args->index, true, &picks));
    return plan_picked_output(plan, args->self, &picks, args->out);
}

aclnnStatus plan_gather_nd(Plan *plan, const GatherNdArgs *args)
{
    Picks picks;
    TRY(pick_by_rows(plan, args->self, args->indices, args->negativeIndexSupport, &picks));
    return plan_picked_output(plan, args->self, &picks, args->out);
}

aclnnStatus plan_take(Plan *plan, const TakeArgs *args)
{
    Picks picks;
    TRY(pick_by_index(plan, args->self, ALL_AXES, args->index, true, &picks));
    return plan_picked_output(plan, args->self, &picks, args->out);
}

aclnnStatus plan_index(Plan *plan, const IndexArgs *args)
{
    Picks picks;
    TRY(pick_by_masks(plan, args->self, args->indices, args->out, PICKS_READ, &picks));
    /* Only the caller knows which empty members were whole axes, if they have self's dtype. */
    const Tensor *last = &args->indices.members[args->indices.length - 1];
    if (tensor_count(last) == 0 && last->dtype == args->self->dtype &&
        args->out->dtype == last->dtype && tensor_count(args->out) == 0 &&
        shape_count(&picks.shape) == 0)
        return ACLNN_SUCCESS;
    return plan_picked_output(plan, args->self, &picks, args->out);
}
