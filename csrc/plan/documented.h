/* Sizes that op-plugin's manual limits. A call outside them runs, and is reported. */
#pragma once

#include "plan/plan.h"

typedef struct {
    const char *argument;
    const char *what;
    int64_t value;
    int64_t lowest;
    int64_t highest;
    int64_t step; /* the value is a multiple of it */
} DocumentedSize;

static inline aclnnStatus plan_documented_size(Plan *plan, const char *source, DocumentedSize size)
{
    if (size.value >= size.lowest && size.value <= size.highest && size.value % size.step == 0)
        return ACLNN_SUCCESS;
    Text range = {0};
    text_add(&range, "%" PRId64, size.lowest);
    if (size.highest > size.lowest)
        text_add(&range, " to %" PRId64, size.highest);
    if (size.step > 1)
        text_add(&range, ", in steps of %" PRId64, size.step);
    return plan_may_fail(plan, size.argument, source,
                         "%s is %" PRId64 ", and only %s is documented.", size.what, size.value,
                         range.chars);
}

/* `function` is the one of torch_npu whose page it is. The rest are the fields of the size. */
#define DOCUMENTED_SIZE(plan, function, ...)                                                       \
    plan_documented_size(plan, "op-plugin's manual of " function, (DocumentedSize){__VA_ARGS__})
