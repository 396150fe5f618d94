/* Maxima, minima, and where they are. */
#include "plan/elementwise.h"
#include "plan/outputs.h"
#include "plans/reduce.h"

/* A null output is left out. */
static aclnnStatus plan_extreme(Plan *plan, ReduceKind kind, const Tensor *self, AxisSet axes,
                                bool keeps_axes, Tensor *out)
{
    if (!out)
        return ACLNN_SUCCESS;
    TRY(check_groups_filled(self, axes));
    TRY(plan_reduced_output(plan, out, self, axes, keeps_axes, self->dtype));
    return plan_reduce(plan, kind, self, axes, out);
}

static aclnnStatus plan_range(Plan *plan, const AminmaxArgs *args, AxisSet axes)
{
    const Tensor *self = args->self;
    TRY(check_groups_filled(self, axes));
    TRY(plan_reduced_output(plan, args->minOut, self, axes, args->keepDim, self->dtype));
    TRY(plan_reduced_output(plan, args->maxOut, self, axes, args->keepDim, self->dtype));
    Tensor ends;
    TRY(plan_scratch(plan, &args->minOut->shape, ACL_INT64, &ends));
    TRY(plan_reduce(plan, REDUCE_RANGE, self, axes, &ends));
    ends.dtype = dtype_kind(self->dtype) == KIND_FLOAT ? ACL_FLOAT : ACL_INT32;
    for (int axis = 0; axis < ends.shape.rank; axis++)
        ends.strides[axis] *= 2;
    TRY(plan_copy(plan, &ends, args->minOut));
    ends.offset += dtype_size(ends.dtype);
    (void)tensor_reshape(&ends, &args->maxOut->shape); /* a single result may have any rank */
    return plan_copy(plan, &ends, args->maxOut);
}

aclnnStatus plan_aminmax(Plan *plan, const AminmaxArgs *args)
{
    AxisSet axes = 0;
    TRY(check_axes(args->self, args->dim, &axes));
    const aclDataType dtype = args->self->dtype;
    const bool is_narrow = dtype_size(dtype) <= 4 && dtype != ACL_BOOL && dtype != ACL_UINT32;
    if (args->minOut && args->maxOut && is_narrow && tensor_count(args->self) > 0 &&
        reduced_count(&args->self->shape, axes) >= BLOCK)
        return plan_range(plan, args, axes);
    TRY(plan_extreme(plan, REDUCE_MIN, args->self, axes, args->keepDim, args->minOut));
    return plan_extreme(plan, REDUCE_MAX, args->self, axes, args->keepDim, args->maxOut);
}

aclnnStatus plan_aminmax_dim(Plan *plan, const AminmaxDimArgs *args)
{
    return plan_aminmax(
        plan,
        &(AminmaxArgs){args->self, {&args->dim, 1}, args->keepDim, args->minOut, args->maxOut});
}

aclnnStatus plan_max_v2(Plan *plan, const MaxV2Args *args)
{
    AxisSet axes = 0;
    if (args->dims.length > 0 || !args->noopWithEmptyDims)
        TRY(check_axes(args->self, args->dims, &axes));
    return plan_extreme(plan, REDUCE_MAX, args->self, axes, args->keepDims, args->out);
}

aclnnStatus plan_max_dim(Plan *plan, const MaxDimArgs *args)
{
    const Tensor *self = args->self;
    const ReduceKind kind = args->seeks_min ? REDUCE_MIN : REDUCE_MAX;
    AxisSet axes = 0;
    TRY(check_axes(self, (IntArray){&args->dim, 1}, &axes));
    TRY(check_groups_filled(self, axes));
    const Shape shape = reduced_shape(&self->shape, axes, args->keepdim);
    TRY(plan_reduced_output(plan, args->out, self, axes, args->keepdim, self->dtype));
    TRY(plan_positions_output(plan, args->indices, &shape, reduced_count(&self->shape, axes)));

    if (self->dtype == ACL_FLOAT || dtype_is_half(self->dtype)) {
        TRY(plan_reduce(plan, args->seeks_min ? REDUCE_ARGMIN : REDUCE_ARGMAX, self, axes,
                        args->indices));
        return args->out ? plan_reduce(plan, kind, self, axes, args->out) : ACLNN_SUCCESS;
    }
    Tensor values;
    TRY(plan_scratch(plan, &shape, self->dtype, &values));
    TRY(plan_reduce(plan, kind, self, axes, &values));
    TRY(plan_reduction(plan, &(Reduction){REDUCE_FIRST_MATCH, axes, .references = &values}, self,
                       args->indices));
    return plan_copy(plan, &values, args->out);
}
