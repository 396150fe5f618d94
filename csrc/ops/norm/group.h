/* Group norms with an activation. */
#pragma once

#include "plans/norm.h"

/* A swish after a group norm: y sigmoid(scale y). Null stands for none. */
typedef struct {
    double scale;
    const Tensor *beta; /* the norm's, for the gradient */
} GroupSwish;

aclnnStatus plan_activated_group_norm(Plan *plan, const GroupNormArgs *args,
                                      const GroupSwish *swish);
aclnnStatus plan_activated_group_norm_backward(Plan *plan, const GroupNormBackwardArgs *args,
                                               const GroupSwish *swish);
