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

aclnnStatus plan_aminmax(Plan *plan, const AminmaxArgs *args)
{
    AxisSet axes = 0;
    TRY(check_axes(args->self, args->dim, &axes));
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
