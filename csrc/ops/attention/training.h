/* The flash attention of training, with what its later versions add. */
#pragma once

#include "ops/attention/problem.h"
#include "plans/attention.h"

typedef struct {
    const Tensor *sinks; /* it may be null */
    bool draws_mask;     /* dropout with no dropMask takes that of DropoutGenMask for these two */
    int64_t seed;
    int64_t offset;
} Additions;

aclnnStatus plan_training_forward(Plan *plan, const FlashAttentionArgs *args, Additions additions);
/* It leaves its views of the arguments in `problem`. */
aclnnStatus plan_training_backward(Plan *plan, const FlashAttentionGradArgs *args,
                                   Additions additions, Problem *problem);
