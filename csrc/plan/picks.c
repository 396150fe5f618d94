/* Turns each form of index into picks. */
#include "plan/picks.h"

#include "engine/loop.h"
#include "plan/elementwise.h"
#include "plan/indices.h"

aclnnStatus pick_slices(const Tensor *table, AxisSet indexed, const Tensor *positions, Picks *picks)
{
    indexed &= AXIS(table->shape.rank) - 1;
    const int rank = table->shape.rank - __builtin_popcount(indexed) + positions->shape.rank;
    if (rank > MAX_RANK)
        return shim_fail(RULE_RANK_LIMIT, "Indexing %s gives %d dimensions, and the limit is 8.",
                         table->name, rank);
    const int place = indexed && axes_lie_together(indexed) ? __builtin_ctz(indexed) : 0;

    *picks = (Picks){.shape.rank = rank, .indexed = indexed, .positions = *positions};
    for (int axis = 0, whole = 0; axis < rank; axis++) {
        const bool is_index = axis >= place && axis < place + positions->shape.rank;
        while (!is_index && (indexed & AXIS(whole)))
            whole++;
        picks->shape.dims[axis] =
            is_index ? positions->shape.dims[axis - place] : table->shape.dims[whole];
        picks->positions.strides[axis] = is_index ? positions->strides[axis - place] : 0;
        picks->table_axes[axis] = is_index ? NO_AXIS : whole++;
    }
    picks->positions.shape = picks->shape;
    return check_size("The indexed result", &picks->shape);
}

static aclnnStatus plan_positions(Plan *plan, const Tensor *table, AxisSet indexed,
                                  const Tensor *index, bool wraps, Tensor *positions)
{
    const int64_t extent = reduced_count(&table->shape, indexed);
    if (extent == 0 && tensor_count(index) > 0)
        return shim_fail(RULE_EMPTY_AXIS, "%s has shape %s, so no element of %s can fit it.",
                         table->name, shape_text(&table->shape).chars, index->name);
    return plan_indices(plan, index, (IndexRange){.extent = extent, .wraps = wraps}, positions);
}

aclnnStatus pick_by_index(Plan *plan, const Tensor *table, AxisSet indexed, const Tensor *index,
                          bool wraps, Picks *picks)
{
    Tensor positions;
    TRY(plan_positions(plan, table, indexed, index, wraps, &positions));
    return pick_slices(table, indexed, &positions, picks);
}

MAP_LOOP(append_coordinate, 3, VECTOR, int64_t, int64_t, (a * b) + c)

/* Makes `positions` run over one more axis. */
static aclnnStatus plan_append(Plan *plan, Tensor *positions, int64_t extent, Tensor coordinates)
{
    static const MapKernel kernel = {.loops[ACL_INT64] = append_coordinate};
    const Tensor before = *positions;
    Tensor factor;
    Shape shape;
    TRY(check_broadcast((const Tensor *[]){&before, &coordinates}, 2, &shape));
    TRY(plan_scalar(plan, "extent", ACL_INT64, &extent, &factor));
    TRY(plan_scratch(plan, &shape, ACL_INT64, positions));
    return plan_map(plan, &(Map){&kernel, 3, {&before, &factor, &coordinates}}, ACL_INT64,
                    positions);
}

aclnnStatus pick_by_indices(Plan *plan, const Tensor *table, const Tensor *const *indices,
                            bool wraps, Picks *picks)
{
    AxisSet indexed = 0;
    Tensor positions;
    for (int axis = 0; axis < table->shape.rank; axis++) {
        if (!indices[axis])
            continue;
        Tensor coordinates;
        TRY(plan_positions(plan, table, AXIS(axis), indices[axis], wraps, &coordinates));
        coordinates.name = indices[axis]->name;
        if (indexed)
            TRY(plan_append(plan, &positions, table->shape.dims[axis], coordinates));
        else
            positions = coordinates;
        indexed |= AXIS(axis);
    }
    if (!indexed)
        return shim_fail(RULE_LIST_LENGTH, "indices has no index for any axis of %s.", table->name);
    return pick_slices(table, indexed, &positions, picks);
}

aclnnStatus pick_by_rows(Plan *plan, const Tensor *table, const Tensor *indices, bool wraps,
                         Picks *picks)
{
    TRY(check_rank(indices, 1, MAX_RANK));
    const int last = indices->shape.rank - 1;
    const int64_t depth = indices->shape.dims[last];
    if (depth < 1 || depth > table->shape.rank)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "%s has shape %s, expected a last extent of 1 to %d, the rank of %s.",
                         indices->name, shape_text(&indices->shape).chars, table->shape.rank,
                         table->name);
    Tensor columns[MAX_RANK];
    const Tensor *given[MAX_RANK] = {0};
    for (int axis = 0; axis < depth; axis++) {
        columns[axis] = *indices;
        tensor_slice(&columns[axis], last, axis, 1, 1);
        tensor_keep_axes(&columns[axis], 0, last);
        given[axis] = &columns[axis];
    }
    return pick_by_indices(plan, table, given, wraps, picks);
}

static bool is_index(const Tensor *tensor)
{
    return tensor->dtype == ACL_INT32 || tensor->dtype == ACL_INT64;
}

aclnnStatus check_is_index(const Tensor *member)
{
    if (!is_index(member))
        return shim_fail(RULE_INDEX_DTYPE, "%s is %s, expected DT_INT32, DT_INT64 or a mask.",
                         member->name, dtype_name(member->dtype));
    return ACLNN_SUCCESS;
}

/* torch_npu gives a placeholder the table's dtype and never ends a list with one, but an index
 * that picks nothing has the same shape. */
static bool is_placeholder(const Tensor *member, const Tensor *last, const Tensor *table)
{
    if (member->shape.rank != 1 || member->shape.dims[0] != 0)
        return false;
    return !is_index(member) || tensor_count(last) > 0 ||
           (member != last && member->dtype == table->dtype);
}

aclnnStatus pick_by_list(Plan *plan, const Tensor *table, TensorList list, Picks *picks)
{
    if (list.length > table->shape.rank)
        return shim_fail(RULE_LIST_LENGTH, "indices has %" PRId64 " members, and %s has rank %d.",
                         list.length, table->name, table->shape.rank);
    const Tensor *given[MAX_RANK] = {0};
    for (int axis = 0; axis < list.length; axis++) {
        const Tensor *member = &list.members[axis];
        if (is_placeholder(member, &list.members[list.length - 1], table))
            continue;
        TRY(check_is_index(member));
        given[axis] = member;
    }
    return pick_by_indices(plan, table, given, true, picks);
}

aclnnStatus pick_elements(Plan *plan, const Tensor *table, int axis, const Tensor *index,
                          bool wraps, Picks *picks)
{
    *picks = (Picks){.shape = index->shape, .indexed = AXIS(axis)};
    if (tensor_count(index) == 0) /* PyTorch takes any shape then */
        return ACLNN_SUCCESS;
    const int rank = table->shape.rank;
    TRY(check_rank(index, rank > 1 ? rank : 0, rank > 1 ? rank : 1));
    Tensor distinct = *index;
    for (int at = 0; at < index->shape.rank; at++) {
        if (at != axis && index->shape.dims[at] > table->shape.dims[at])
            return shim_fail(RULE_SHAPE_MISMATCH,
                             "%s has shape %s, which passes %s of %s on an axis other than %d.",
                             index->name, shape_text(&index->shape).chars,
                             shape_text(&table->shape).chars, table->name, axis);
        picks->table_axes[at] = at == axis ? NO_AXIS : at;
        if (index->strides[at] == 0) /* an expanded index moves whole slices */
            distinct.shape.dims[at] = 1;
    }
    TRY(plan_positions(plan, table, AXIS(axis), &distinct, wraps, &picks->positions));
    tensor_broadcast(&picks->positions, &index->shape);
    return ACLNN_SUCCESS;
}
