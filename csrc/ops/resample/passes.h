/* A resampling is one pass for each axis, and its gradient is the transposed passes. */
#pragma once

#include "ops/resample/taps.h"
#include "plan/plan.h"

/* The axes that an operator lacks come first, with extents of 1. */
typedef struct {
    int rank;
    Resampling axes[WINDOW_RANK];
    bool is_gradient;
} Passes;

/* Both tensors have their channels first. */
aclnnStatus plan_passes(Plan *plan, const Passes *passes, const Tensor *from, const Tensor *to);
