#pragma once

#include "plan/plan.h"

/* The value is the way that the source moves as the padding grows before an axis. */
typedef enum { PAD_CIRCULAR = -1, PAD_REPLICATE = 0, PAD_REFLECT = 1 } PadMode;

typedef struct {
    PadMode mode;
    int64_t before[MAX_RANK]; /* for every axis, and 0 where the padding crops */
    Shape padded;
    Shape middle;
} Padding;

static inline int64_t source_of(int64_t position, int64_t extent, PadMode mode)
{
    if (position >= 0 && position < extent)
        return position;
    if (mode == PAD_CIRCULAR)
        return position < 0 ? position + extent : position - extent;
    return position < 0 ? -position * mode : extent - 1 - (position - extent + 1) * mode;
}

static inline Tensor middle_of(Tensor padded, const Padding *padding)
{
    for (int axis = 0; axis < padded.shape.rank; axis++)
        tensor_slice(&padded, axis, padding->before[axis], padding->middle.dims[axis], 1);
    return padded;
}

/* Adds each element of `padded` to the one of `middle` that it would be read from. Only the last
 * `axes` axes have padding. */
aclnnStatus plan_fold_padding(Plan *plan, const Padding *padding, int axes, const Tensor *padded,
                              const Tensor *middle);
