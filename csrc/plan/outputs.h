/* The checks that reductions, scans and sorts make on their outputs. */
#pragma once

#include "plan/reduce.h"

/* Clients describe the one result of a full reduction as [1] too. This views it as `shape`. */
static inline void view_single_result(Tensor *out, const Shape *shape)
{
    if (out && out->dtype != ACL_DT_UNDEFINED && shapes_equal(&out->shape, &(Shape){1, {1}}) &&
        shape_count(shape) == 1)
        (void)tensor_reshape(out, shape);
}

static inline aclnnStatus plan_reduced_output(Plan *plan, Tensor *out, const Tensor *self,
                                              AxisSet axes, bool keeps_axes, aclDataType dtype)
{
    const Shape shape = reduced_shape(&self->shape, axes, keeps_axes);
    view_single_result(out, &shape);
    return plan_output(plan, out, &shape, dtype);
}

/* For a result that has no identity, such as a maximum. */
static inline aclnnStatus check_groups_filled(const Tensor *self, AxisSet axes)
{
    if (reduced_count(&self->shape, axes) == 0)
        return shim_fail(RULE_EMPTY_AXIS, "%s has shape %s, and an axis to reduce is empty.",
                         self->name, shape_text(&self->shape).chars);
    return ACLNN_SUCCESS;
}

static inline aclnnStatus check_holds_position(const Tensor *out, int64_t highest)
{
    if (out->dtype == ACL_INT32 && highest > INT32_MAX)
        return shim_fail(RULE_POSITIONS_OVERFLOW,
                         "%s is DT_INT32, and may need to hold %" PRId64 ".", out->name, highest);
    return ACLNN_SUCCESS;
}

/* States an output of positions along an axis of `length`. */
static inline aclnnStatus plan_positions_output(Plan *plan, Tensor *out, const Shape *shape,
                                                int64_t length)
{
    view_single_result(out, shape);
    TRY(plan_output(plan, out, shape, ACL_INT64));
    return out ? check_holds_position(out, length - 1) : ACLNN_SUCCESS;
}
