/* Operators that write picked elements. */
#include "ops/index/mask_picks.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plan/picks.h"
#include "plan/views.h"
#include "plans/index.h"

ISA_DECLARE(MapKernel, mul_kernel);

/* In place, the copy adds no step. */
static aclnnStatus plan_updated_copy(Plan *plan, const Tensor *self, const Picks *picks,
                                     const Tensor *updates, Combine combine, Tensor *out)
{
    TRY(plan_output(plan, out, &self->shape, self->dtype));
    TRY(plan_copy(plan, self, out));
    return plan_updates(plan, out, picks, updates, combine);
}

/* Keeps the part of `src` that has an index. */
static aclnnStatus narrow_to_index(Tensor *src, const Tensor *index)
{
    const int rank = index->shape.rank;
    TRY(check_rank(src, rank > 1 ? rank : 0, rank > 1 ? rank : 1));
    tensor_ensure_axis(src);
    for (int axis = 0; axis < src->shape.rank; axis++)
        if (src->shape.dims[axis] < (rank > 0 ? index->shape.dims[axis] : 1))
            return shim_fail(RULE_SHAPE_MISMATCH, "src has shape %s, and index of %s passes it.",
                             shape_text(&src->shape).chars, shape_text(&index->shape).chars);
    src->shape = index->shape;
    return ACLNN_SUCCESS;
}

aclnnStatus plan_scatter(Plan *plan, const ScatterArgs *args)
{
    int axis = 0;
    Tensor src = *args->src;
    Picks picks;
    TRY(src.is_scalar ? check_not_complex(&src, args->self->dtype)
                      : check_same_dtype(&src, args->self));
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(check_range("reduce", args->reduce, COMBINE_REPLACE, COMBINE_MULTIPLY));
    TRY(pick_elements(plan, args->self, axis, args->index, false, &picks));
    if (!src.is_scalar && tensor_count(args->index) > 0)
        TRY(narrow_to_index(&src, args->index));
    return plan_updated_copy(plan, args->self, &picks, &src, (Combine)args->reduce, args->out);
}

/* For a source with one slice along `dim` for each index. It may gain an axis. */
static aclnnStatus pick_for_source(Plan *plan, const Tensor *self, int64_t dim, Tensor index,
                                   Tensor *source, Picks *picks)
{
    int axis = 0;
    TRY(check_same_dtype(source, self));
    TRY(check_dim(self, dim, &axis));
    TRY(check_rank(&index, 0, 1));
    tensor_ensure_axis(&index);
    tensor_ensure_axis(source);
    TRY(pick_by_index(plan, self, AXIS(axis), &index, false, picks));
    return check_same_shape(source, &picks->shape);
}

aclnnStatus plan_index_copy(Plan *plan, const IndexCopyArgs *args)
{
    Tensor source = *args->source;
    Picks picks;
    TRY(pick_for_source(plan, args->selfRef, args->dim, *args->index, &source, &picks));
    return plan_updated_copy(plan, args->selfRef, &picks, &source, COMBINE_REPLACE, args->outRef);
}

aclnnStatus plan_index_add(Plan *plan, const IndexAddArgs *args)
{
    const aclDataType dtype = args->self->dtype;
    Tensor source = *args->source;
    Picks picks;
    TRY(check_not_complex(args->alpha, dtype));
    TRY(pick_for_source(plan, args->self, args->dim, *args->index, &source, &picks));
    Tensor terms = source;
    if (scalar_value(args->alpha) != 1) {
        const Map scale = {ISA_PICK(mul_kernel), 2, {&source, args->alpha}};
        TRY(plan_scratch(plan, &source.shape, combining_dtype(dtype), &terms));
        TRY(plan_map(plan, &scale, dtype == ACL_BOOL ? dtype : terms.dtype, &terms));
    }
    return plan_updated_copy(plan, args->self, &picks, &terms, COMBINE_ADD, args->out);
}

aclnnStatus plan_index_fill_tensor(Plan *plan, const IndexFillTensorArgs *args)
{
    int axis = 0;
    TRY(check_not_complex(args->value, args->self->dtype));
    TRY(check_dim(args->self, args->dim, &axis));
    const int64_t extent = reduced_count(&args->self->shape, AXIS(axis));
    for (int64_t i = 0; i < args->index.length; i++)
        TRY(check_range("A value of index", args->index.values[i], -extent, extent - 1));
    Tensor index;
    Picks picks;
    TRY(plan_constants(plan, "index", args->index, &index));
    TRY(pick_by_index(plan, args->self, AXIS(axis), &index, true, &picks));
    return plan_updated_copy(plan, args->self, &picks, args->value, COMBINE_REPLACE, args->out);
}

aclnnStatus plan_index_put_impl(Plan *plan, const IndexPutImplArgs *args)
{
    Picks picks;
    TRY(check_same_dtype(args->values, args->selfRef));
    TRY(pick_by_masks(plan, args->selfRef, args->indices, args->values,
                      args->accumulate ? PICKS_ADDED : PICKS_REPLACED, &picks));
    TRY(check_broadcast_to(args->values,
                           &(Tensor){.name = "the indexed part", .shape = picks.shape}));
    return plan_updates(plan, args->selfRef, &picks, args->values,
                        args->accumulate ? COMBINE_ADD : COMBINE_REPLACE);
}

aclnnStatus plan_inplace_put(Plan *plan, const InplacePutArgs *args)
{
    Picks picks;
    Tensor source = *args->source;
    TRY(check_same_dtype(&source, args->selfRef));
    if (tensor_count(&source) != tensor_count(args->index))
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "source has %" PRId64 " elements, and index has %" PRId64 ".",
                         tensor_count(&source), tensor_count(args->index));
    TRY(pick_by_index(plan, args->selfRef, ALL_AXES, args->index, true, &picks));
    TRY(plan_reshape(plan, &source, &picks.shape));
    return plan_updates(plan, args->selfRef, &picks, &source,
                        args->accumulate ? COMBINE_ADD : COMBINE_REPLACE);
}

aclnnStatus plan_scatter_nd(Plan *plan, const ScatterNdArgs *args)
{
    Picks picks;
    TRY(check_same_dtype(args->updates, args->data));
    TRY(pick_by_rows(plan, args->data, args->indices, false, &picks));
    TRY(check_same_shape(args->updates, &picks.shape));
    return plan_updated_copy(plan, args->data, &picks, args->updates, COMBINE_REPLACE, args->out);
}

/* Positions over the leading axes of `shape`, each of which shifts its part along `axis`. */
static Picks picks_along(const Shape *shape, int axis, const Tensor *positions)
{
    Picks picks = {.shape = *shape, .indexed = AXIS(axis), .positions = *positions};
    picks.positions.shape = *shape;
    for (int at = 0; at < shape->rank; at++) {
        picks.table_axes[at] = at;
        picks.positions.strides[at] = at < positions->shape.rank ? positions->strides[at] : 0;
    }
    return picks;
}

aclnnStatus plan_inplace_scatter_update(Plan *plan, const InplaceScatterUpdateArgs *args)
{
    const Tensor *data = args->data;
    const Tensor *updates = args->updates;
    int axis = 0;
    TRY(check_same_dtype(updates, data));
    TRY(check_rank(data, 2, MAX_RANK));
    TRY(check_rank(updates, data->shape.rank, data->shape.rank));
    TRY(check_dim(data, args->axis, &axis));
    if (axis == 0)
        return shim_fail(RULE_DIM_RANGE, "axis is %" PRId64 ", which names the batch axis of data.",
                         args->axis);
    Shape largest = data->shape;
    largest.dims[0] = min_i64(largest.dims[0], updates->shape.dims[0]);
    largest.dims[axis] = min_i64(largest.dims[axis], updates->shape.dims[axis]);
    TRY(check_same_shape(updates, &largest));
    TRY(check_same_shape(args->indices, &(Shape){1, {largest.dims[0]}}));

    const IndexRange starts = {.extent = data->shape.dims[axis] - largest.dims[axis] + 1};
    Tensor positions;
    TRY(plan_indices(plan, args->indices, starts, &positions));
    const Picks picks = picks_along(&largest, axis, &positions);
    return plan_updates(plan, data, &picks, updates, COMBINE_REPLACE);
}

aclnnStatus plan_one_hot(Plan *plan, const OneHotArgs *args)
{
    const int rank = args->self->shape.rank;
    Tensor on;
    Tensor off;
    TRY(check_same_dtype(args->offValue, args->onValue));
    TRY(scalar_view(args->onValue, &on));
    TRY(scalar_view(args->offValue, &off));
    TRY(check_rank(args->self, 0, MAX_RANK - 1));
    TRY(check_range("numClasses", args->numClasses, tensor_count(args->self) > 0, INT32_MAX));
    Tensor result = {.name = "the result", .shape = args->self->shape};
    result.shape.dims[result.shape.rank++] = args->numClasses;
    int axis = 0;
    TRY(check_dim(&result, args->axis, &axis));
    tensor_move_axis(&result, rank, axis);
    TRY(plan_output(plan, args->out, &result.shape, on.dtype));

    Tensor positions;
    TRY(plan_indices(plan, args->self, (IndexRange){.extent = args->numClasses}, &positions));
    const Picks picks = picks_along(&args->self->shape, rank, &positions);
    Tensor classes_last = *args->out;
    tensor_move_axis(&classes_last, axis, rank);
    TRY(plan_copy(plan, &off, args->out));
    return plan_updates(plan, &classes_last, &picks, &on, COMBINE_REPLACE);
}
