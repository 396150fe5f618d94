/* The attributes of a window that slides over the axes after the batch and the channels. */
#pragma once

#include "ops/legacy/shape.h"
#include "plan/attributes.h"

typedef struct {
    int64_t size[3];
    int64_t stride[3];
    int64_t padding[3];
    int64_t dilation[3];
} LegacyWindow;

/* Of a value for each of `rank` axes, all but two, from `first` on. Those two must be 1. */
static inline aclnnStatus read_spatial(const char *name, IntArray array, int rank, int first,
                                       int64_t *values)
{
    TRY(check_array_length(name, array.length, rank, rank));
    if (array.values[0] != 1 || array.values[first == 1 ? rank - 1 : 1] != 1)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "%s is %s, expected 1 for the batch and channels.",
                         name, list_text(array.values, rank).chars);
    memcpy(values, array.values + first, (size_t)(rank - 2) * sizeof *values);
    return ACLNN_SUCCESS;
}

/* From a value for each end of each axis. */
static inline aclnnStatus read_pads(IntArray pads, int64_t axis_count, int64_t *padding)
{
    TRY(check_array_length("pads", pads.length, 2 * axis_count, 2 * axis_count));
    for (int64_t axis = 0; axis < axis_count; axis++) {
        padding[axis] = pads.values[2 * axis];
        if (padding[axis] != pads.values[2 * axis + 1])
            return shim_fail(RULE_OPTION_UNSUPPORTED,
                             "aclnn-py has not built pads = %s, with unequal ends of an axis.",
                             list_text(pads.values, pads.length).chars);
    }
    return ACLNN_SUCCESS;
}

static inline aclFormat channels_first(int rank)
{
    return rank == 5 ? ACL_FORMAT_NCDHW : rank == 4 ? ACL_FORMAT_NCHW : ACL_FORMAT_ND;
}

/* A gradient is given only the shape of the forward input, where aclnn takes the tensor. */
static inline aclnnStatus plan_unread_input(Plan *plan, const char *name, IntArray size,
                                            aclDataType dtype, Tensor *input)
{
    Shape shape;
    TRY(read_shape(name, size, &shape));
    TRY(plan_scratch(plan, &shape, dtype, input));
    input->name = name;
    input->format = channels_first(shape.rank);
    return ACLNN_SUCCESS;
}
