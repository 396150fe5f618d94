/* What the plans of the norms share with each other and with their row kernels. */
#pragma once

#include "plan/rows.h"

/* The places in Rows.constants. */
enum { EPSILON, LAYER_ALPHA, LAYER_IS_CENTRED, LAYER_GAMMA_OFFSET };
enum { GROUP_COUNT = EPSILON + 1, GROUP_CHANNELS, GROUP_SWISH_SCALE };
enum { RENORM_P, RENORM_LIMIT };

/* The places in Rows.weights and Rows.totals. */
enum { GAMMA, BETA };

/* The places of the values. */
enum { MEAN, RSTD, VARIANCE };

/* A null tensor passes. */
static inline aclnnStatus check_shape_if_given(const Tensor *tensor, const Shape *shape)
{
    return tensor ? check_same_shape(tensor, shape) : ACLNN_SUCCESS;
}

/* For saved statistics, which callers give with or without their axes of extent 1. */
static inline aclnnStatus check_count(const Tensor *tensor, const Shape *shape)
{
    return tensor_count(tensor) == shape_count(shape) ? ACLNN_SUCCESS
                                                      : check_same_shape(tensor, shape);
}

/* For an input, a weight and a bias. */
static inline aclnnStatus check_output_mask(BoolArray mask)
{
    if (mask.length != 3)
        return shim_fail(RULE_ARRAY_LENGTH, "outputMask has %" PRId64 " values, expected 3.",
                         mask.length);
    return ACLNN_SUCCESS;
}

/* The first half of plan_output_if, for a plan that does not know the shape yet. */
static inline aclnnStatus keep_if_wanted(bool is_wanted, const char *name, Tensor **out)
{
    if (is_wanted && !*out)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null, and the call asks for it.", name);
    *out = is_wanted ? *out : NULL;
    return ACLNN_SUCCESS;
}
