#include "plan/promote.h"

static aclDataType complex_holding(aclDataType real)
{
    return real == ACL_DOUBLE ? ACL_COMPLEX128 : ACL_COMPLEX64;
}

static aclDataType promote_pair(aclDataType a, aclDataType b)
{
    if (a == b || a == ACL_DT_UNDEFINED)
        return b;
    if (dtype_kind(a) > dtype_kind(b) ||
        (dtype_kind(a) == dtype_kind(b) && dtype_size(a) > dtype_size(b)))
        return promote_pair(b, a);
    if (dtype_kind(a) != dtype_kind(b))
        return b == ACL_COMPLEX64 ? complex_holding(a) : b;
    if (dtype_is_half(b))
        return ACL_FLOAT; /* the two 16-bit types */
    const aclDataType unsigned_one = dtype_info(a)->is_unsigned ? a : b;
    if (dtype_info(a)->is_unsigned == dtype_info(b)->is_unsigned ||
        dtype_size(unsigned_one) < dtype_size(b))
        return b;
    return unsigned_one == ACL_UINT8    ? ACL_INT16
           : unsigned_one == ACL_UINT16 ? ACL_INT32
                                        : ACL_INT64;
}

/* The weaker operand counts only if it is of a higher kind. */
static aclDataType overrule(aclDataType stronger, aclDataType weaker)
{
    if (dtype_kind(weaker) <= dtype_kind(stronger))
        return stronger;
    return dtype_kind(stronger) == KIND_FLOAT ? complex_holding(stronger) : weaker;
}

aclDataType result_dtype(const Tensor *const *operands, int count)
{
    /* A scalar stands for a Python number, which has a kind but no width. */
    static const aclDataType of_kind[] = {[KIND_BOOL] = ACL_BOOL,
                                          [KIND_INTEGER] = ACL_INT64,
                                          [KIND_FLOAT] = ACL_FLOAT,
                                          [KIND_COMPLEX] = ACL_COMPLEX64};
    aclDataType with_axes = ACL_DT_UNDEFINED;
    aclDataType without_axes = ACL_DT_UNDEFINED;
    aclDataType scalars = ACL_DT_UNDEFINED;
    for (int i = 0; i < count; i++) {
        const Tensor *operand = operands[i];
        if (operand->is_scalar)
            scalars = promote_pair(scalars, of_kind[dtype_kind(operand->dtype)]);
        else if (operand->shape.rank == 0)
            without_axes = promote_pair(without_axes, operand->dtype);
        else
            with_axes = promote_pair(with_axes, operand->dtype);
    }
    return overrule(with_axes, overrule(without_axes, scalars));
}
