/* Index tensors, whose values only phase 2 can judge. */
#pragma once

#include "plan/plan.h"

typedef struct {
    int64_t extent; /* of the axis that they index */
    bool wraps;     /* a negative one counts from the end */
    bool has_ignored;
    int64_t ignored; /* this value passes, and becomes -1 */
} IndexRange;

/* Makes a dense INT64 copy in the workspace, with every value in [0, extent). Any other value is
 * a stream fault, after which no later step runs, so kernels can trust the copy. */
aclnnStatus plan_indices(Plan *plan, const Tensor *index, IndexRange range, Tensor *checked);

/* Makes that copy of dense indices. Returns false if one is out of range. */
typedef bool IndexLoop(int64_t *to, const void *from, int64_t count, IndexRange range);

typedef struct {
    IndexLoop *of_int32;
    IndexLoop *of_int64;
} IndexLoops;
