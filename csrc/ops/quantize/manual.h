/* Where a call leaves what op-plugin's manual describes, or what we have built of it. */
#pragma once

#include "plan/plan.h"

/* The source of a limit: the manual's page, or the wheel's docstring, of a torch_npu function. */
#define MANUAL(function) "op-plugin's manual of " function

static inline aclnnStatus not_built(const char *what)
{
    return shim_fail(RULE_OPTION_UNSUPPORTED, "aclnn-py has not built %s.", what);
}

/* Refuses any of these options that is given. */
static inline aclnnStatus check_all_null(const Tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++)
        if (tensors[i])
            return shim_fail(RULE_OPTION_UNSUPPORTED,
                             "aclnn-py has not built %s, so it must be null.", tensors[i]->name);
    return ACLNN_SUCCESS;
}

typedef struct {
    const char *argument;
    const char *what;
    int64_t value;
    int64_t highest;
} Limit;

/* A call past one of these runs, and is reported. */
static inline aclnnStatus plan_limits(Plan *plan, const char *source, const Limit *limits,
                                      int count)
{
    for (const Limit *limit = limits; limit < limits + count; limit++)
        if (limit->value > limit->highest)
            TRY(plan_may_fail(plan, limit->argument, source,
                              "%s is %" PRId64 ", and the documented limit is %" PRId64 ".",
                              limit->what, limit->value, limit->highest));
    return ACLNN_SUCCESS;
}
#define LIMITS(...) (Limit[]){__VA_ARGS__}, COUNT_OF(((Limit[]){__VA_ARGS__}))
