#include "ops/index/mask_picks.h"

#include "plan/elementwise.h"

/* The picks have one axis along which the masks' elements lie. */
typedef struct {
    int64_t room;     /* its extent */
    int64_t of_index; /* what the other indices give it: 1 broadcasts */
    bool is_exact;    /* the count must fill the room */
    PicksUse use;
} MaskAxis;

static bool is_mask(const Tensor *member)
{
    const bool is_placeholder = member->shape.rank == 1 && member->shape.dims[0] == 0;
    return member->dtype == ACL_BOOL && !is_placeholder;
}

/* The room after the last element repeats it, so that a single one broadcasts. */
static void list_coordinates(const Job *job)
{
    const Tensor *mask = &job->operands[0];
    int64_t *coordinates = (int64_t *)job->operands[1].data;
    const int64_t room = job->operands[1].shape.dims[1];
    const int64_t total = tensor_count(mask);
    int64_t count = 0;
    for (int64_t at = 0; at < total; at++) {
        if (!mask->data[at] || count++ >= room)
            continue;
        int64_t rest = at;
        for (int axis = mask->shape.rank - 1; axis >= 0; rest /= mask->shape.dims[axis--])
            coordinates[axis * room + count - 1] = rest % mask->shape.dims[axis];
    }
    for (int axis = 0; axis < mask->shape.rank; axis++)
        for (int64_t at = count; at < room; at++)
            coordinates[axis * room + at] = count ? coordinates[axis * room + count - 1] : 0;
    *(int64_t *)job->operands[2].data = count;
}

/* Broadcasts the masks' counts, and gives the position -1 to picks that must have no effect. */
static void settle_count(const Job *job)
{
    const MaskAxis *axis = job->params;
    const int64_t *counts = (const int64_t *)job->operands[0].data;
    int64_t count = axis->of_index;
    int64_t wrong = -1;
    for (int64_t i = 0; i < tensor_count(&job->operands[0]); i++) {
        wrong = count != 1 && counts[i] != 1 && counts[i] != count ? counts[i] : wrong;
        count = count == 1 ? counts[i] : count;
    }
    if (wrong >= 0 || (axis->is_exact && count != axis->room)) {
        job->fault->rule = RULE_MASK_COUNT;
        text_add(&job->fault->message,
                 "A mask in indices selects %" PRId64 " elements, expected %" PRId64 ".",
                 wrong >= 0 ? wrong : count, wrong >= 0 ? count : axis->room);
        return;
    }
    if (count > 0 && axis->use != PICKS_ADDED) /* to replace an element twice does no harm */
        return;
    int64_t *positions = (int64_t *)job->operands[1].data;
    for (int64_t row = 0; row < tensor_count(&job->operands[1]); row += axis->room)
        for (int64_t at = count; at < axis->room; at++)
            positions[row + at] = -1;
}

static aclnnStatus check_mask(const Tensor *mask, const Tensor *table, int first)
{
    bool fits = mask->shape.rank > 0 && first + mask->shape.rank <= table->shape.rank;
    for (int axis = 0; fits && axis < mask->shape.rank; axis++)
        fits = mask->shape.dims[axis] == table->shape.dims[first + axis];
    if (!fits)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "The mask %s has shape %s, expected the axes of %s from %d on: it has %s.",
                         mask->name, shape_text(&mask->shape).chars, table->name, first,
                         shape_text(&table->shape).chars);
    return ACLNN_SUCCESS;
}

static aclnnStatus find_mask_axis(const Tensor *table, TensorList list, const Tensor *other,
                                  MaskAxis *axis)
{
    AxisSet indexed = 0;
    int end = 0;
    int64_t largest = 0;
    for (int64_t i = 0; i < list.length; i++) {
        const Tensor *member = &list.members[i];
        if (is_mask(member)) {
            TRY(check_mask(member, table, end));
            indexed |= (AXIS(member->shape.rank) - 1) << end;
            end += member->shape.rank;
            largest = max_i64(largest, tensor_count(member));
            continue;
        }
        if (end == table->shape.rank)
            return shim_fail(RULE_LIST_LENGTH, "indices covers more axes than the %d of %s.", end,
                             table->name);
        const int64_t extent = member->shape.rank ? member->shape.dims[member->shape.rank - 1] : 1;
        if (member->shape.rank != 1 || extent != 0) {
            indexed |= AXIS(end);
            axis->of_index = axis->of_index == 1 ? extent : axis->of_index;
        }
        end++;
    }
    const int first = axes_lie_together(indexed) ? __builtin_ctz(indexed) : 0;
    const int at =
        other->shape.rank - 1 - (table->shape.rank - first - __builtin_popcount(indexed));
    const int64_t given = at >= 0 ? other->shape.dims[at] : 1;
    axis->is_exact = axis->use == PICKS_READ || given != 1 || axis->of_index != 1;
    axis->room = axis->of_index != 1 ? axis->of_index : axis->is_exact ? given : largest;
    return ACLNN_SUCCESS;
}

/* Adds an index for each of the mask's axes. */
static aclnnStatus plan_coordinates(Plan *plan, const Tensor *mask, int64_t room,
                                    const Tensor *count, Tensor *indices)
{
    Tensor dense;
    Tensor coordinates;
    TRY(plan_dense(plan, mask, mask->dtype, &dense));
    TRY(plan_scratch(plan, &(Shape){2, {mask->shape.rank, room}}, ACL_INT64, &coordinates));
    for (int axis = 0; axis < mask->shape.rank; axis++) {
        indices[axis] = coordinates;
        indices[axis].name = mask->name;
        tensor_slice(&indices[axis], 0, axis, 1, 1);
        tensor_keep_axes(&indices[axis], 1, 2);
    }
    return plan_step(plan, &(StepSpec){list_coordinates,
                                       USES(READS(&dense), WRITES(&coordinates), WRITES(count))});
}

aclnnStatus pick_by_masks(Plan *plan, const Tensor *table, TensorList list, const Tensor *other,
                          PicksUse use, Picks *picks)
{
    int64_t masks = 0;
    for (int64_t i = 0; i < list.length; i++)
        masks += is_mask(&list.members[i]);
    if (masks == 0)
        return pick_by_list(plan, table, list, picks);
    if (other->dtype == ACL_DT_UNDEFINED)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "indices has a mask, so %s must be given: its shape holds the count.",
                         other->name);
    MaskAxis axis = {.of_index = 1, .use = use};
    TRY(find_mask_axis(table, list, other, &axis));

    Tensor counts;
    Tensor indices[MAX_RANK];
    const Tensor *given[MAX_RANK] = {0};
    TRY(plan_scratch(plan, &(Shape){1, {masks}}, ACL_INT64, &counts));
    for (int i = 0, end = 0; i < list.length; i++) {
        const Tensor *member = &list.members[i];
        if (is_mask(member)) {
            Tensor count = counts;
            tensor_slice(&count, 0, --masks, 1, 1);
            TRY(plan_coordinates(plan, member, axis.room, &count, &indices[end]));
            for (const int last = end + member->shape.rank; end < last; end++)
                given[end] = &indices[end];
        } else if (member->shape.rank == 1 && member->shape.dims[0] == 0) {
            end++;
        } else {
            TRY(check_is_index(member));
            given[end++] = member;
        }
    }
    TRY(pick_by_indices(plan, table, given, true, picks));
    Tensor positions = picks->positions;
    for (int at = 0; at < positions.shape.rank; at++)
        if (picks->table_axes[at] != NO_AXIS)
            positions.shape.dims[at] = 1;
    return plan_step(
        plan, &(StepSpec){settle_count, PARAMS(axis), USES(READS(&counts), UPDATES(&positions))});
}
