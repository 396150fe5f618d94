/* Plans for operators that turn each row along one axis into a row of the same length. */
#pragma once

#include "engine/convert.h"
#include "plan/plan.h"

/* Works in place on a dense row, which has room up to the next multiple of BLOCK. */
typedef void RowLoop(void *row, int64_t length);

typedef struct {
    RowLoop *in_float; /* also for the 16-bit dtypes */
    RowLoop *in_double;
} RowKernel;

aclnnStatus plan_rows(Plan *plan, const RowKernel *kernel, const Tensor *in, int axis,
                      const Tensor *out);
