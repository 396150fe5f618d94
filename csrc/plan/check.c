/* The refusals that many operators share. */
#include "plan/plan.h"

aclnnStatus check_same_dtype(const Tensor *tensor, const Tensor *like)
{
    if (tensor && tensor->dtype != like->dtype)
        return shim_fail(RULE_DTYPE_MISMATCH, "%s is %s, expected %s like %s.", tensor->name,
                         dtype_name(tensor->dtype), dtype_name(like->dtype), like->name);
    return ACLNN_SUCCESS;
}

aclnnStatus check_list_length(const char *name, int64_t length, int64_t expected)
{
    if (length != expected)
        return shim_fail(RULE_LIST_LENGTH, "%s has %" PRId64 " members, expected %" PRId64 ".",
                         name, length, expected);
    return ACLNN_SUCCESS;
}

aclnnStatus check_rank(const Tensor *tensor, int lowest, int highest)
{
    if (tensor->shape.rank < lowest || tensor->shape.rank > highest)
        return shim_fail(RULE_RANK_MISMATCH, "%s has shape %s, expected %d to %d dimensions.",
                         tensor->name, shape_text(&tensor->shape).chars, lowest, highest);
    return ACLNN_SUCCESS;
}

aclnnStatus check_dim(const Tensor *tensor, int64_t dim, int *axis)
{
    const int rank = tensor->shape.rank > 0 ? tensor->shape.rank : 1;
    if (dim < -rank || dim >= rank)
        return shim_fail(RULE_DIM_RANGE,
                         "dim is %" PRId64 ", expected %d to %d for %s of shape %s.", dim, -rank,
                         rank - 1, tensor->name, shape_text(&tensor->shape).chars);
    *axis = (int)(dim < 0 ? dim + rank : dim);
    return ACLNN_SUCCESS;
}

static bool broadcast_into(Shape *shape, const Shape *other)
{
    Shape joint = {.rank = shape->rank > other->rank ? shape->rank : other->rank};
    for (int back = 1; back <= joint.rank; back++) {
        const int64_t a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        const int64_t b = back <= other->rank ? other->dims[other->rank - back] : 1;
        if (a != b && a != 1 && b != 1)
            return false;
        joint.dims[joint.rank - back] = a == 1 ? b : a;
    }
    *shape = joint;
    return true;
}

aclnnStatus check_broadcast(const Tensor *const *tensors, int count, Shape *shape)
{
    *shape = tensors[0]->shape;
    for (int i = 1; i < count; i++)
        if (!broadcast_into(shape, &tensors[i]->shape))
            return shim_fail(RULE_BROADCAST, "%s has shape %s, which does not broadcast with %s.",
                             tensors[i]->name, shape_text(&tensors[i]->shape).chars,
                             shape_text(shape).chars);
    return count > 1 ? check_size("The broadcast result", shape) : ACLNN_SUCCESS;
}

aclnnStatus check_broadcast_to(const Tensor *tensor, const Tensor *target)
{
    Shape joint = target->shape;
    if (!broadcast_into(&joint, &tensor->shape) || !shapes_equal(&joint, &target->shape))
        return shim_fail(RULE_BROADCAST, "%s has shape %s, which does not broadcast to %s of %s.",
                         tensor->name, shape_text(&tensor->shape).chars,
                         shape_text(&target->shape).chars, target->name);
    return ACLNN_SUCCESS;
}

aclnnStatus check_single(const Tensor *tensor, int highest_rank)
{
    if (tensor->shape.rank > highest_rank || tensor_count(tensor) != 1)
        return shim_fail(RULE_SHAPE_MISMATCH, "%s has shape %s, expected [] or [1].", tensor->name,
                         shape_text(&tensor->shape).chars);
    return ACLNN_SUCCESS;
}
