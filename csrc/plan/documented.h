/* Where a call leaves what op-plugin's manual describes, or what we have built of it. */
#pragma once

#include "plan/plan.h"

/* The source of a limit: the manual's page, or the wheel's docstring, of a torch_npu function. */
#define MANUAL(function) "op-plugin's manual of " function

/* Takes the rest of the sentence as a literal format, and its values. */
#define NOT_BUILT(...) shim_fail(RULE_OPTION_UNSUPPORTED, "aclnn-py has not built " __VA_ARGS__)

/* Refuses any of these options that is given. */
static inline aclnnStatus check_all_null(const Tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++)
        if (tensors[i])
            return NOT_BUILT("%s, so it must be null.", tensors[i]->name);
    return ACLNN_SUCCESS;
}

typedef struct {
    const char *argument;
    const char *what;
    int64_t value;
    int64_t lowest;
    int64_t highest;
    int64_t step; /* the value is a multiple of it */
} DocumentedSize;

/* A call outside the range runs, and is reported. */
static inline aclnnStatus plan_documented_size(Plan *plan, const char *source, DocumentedSize size)
{
    if (size.value >= size.lowest && size.value <= size.highest && size.value % size.step == 0)
        return ACLNN_SUCCESS;
    Text range = {0};
    if (size.lowest == INT64_MIN)
        text_add(&range, "up to ");
    else if (size.lowest < size.highest)
        text_add(&range, "%" PRId64 " to ", size.lowest);
    text_add(&range, "%" PRId64, size.highest);
    if (size.step > 1)
        text_add(&range, ", in steps of %" PRId64, size.step);
    return plan_may_fail(plan, size.argument, source,
                         "%s is %" PRId64 ", and only %s is documented.", size.what, size.value,
                         range.chars);
}

/* `function` is the one of torch_npu whose page it is. The rest are the fields of the size. */
#define DOCUMENTED_SIZE(plan, function, ...)                                                       \
    plan_documented_size(plan, MANUAL(function), (DocumentedSize){__VA_ARGS__})
#define DOCUMENTED_LIMIT(plan, function, argument, what, value, highest)                           \
    DOCUMENTED_SIZE(plan, function, argument, what, value, INT64_MIN, highest, 1)
