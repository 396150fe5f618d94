/* Random operators that are composed of the others. */
#include <float.h>

#include "ops/random/parameters.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plans/random.h"

FORMULA(exponential, 2, -log1p(-a) / b);

aclnnStatus plan_exponential(Plan *plan, const ExponentialArgs *args)
{
    const int64_t count = tensor_count(args->selfRef);
    Tensor units;
    Tensor rate;
    TRY(check_range("count", args->count, count, count));
    TRY(check_real_range("lambd", args->lambd, DBL_MIN, DBL_MAX));
    TRY(plan_real_scalar(plan, "lambd", args->lambd, &rate));
    TRY(plan_scratch(plan, &args->selfRef->shape, ACL_DOUBLE, &units));
    TRY(plan_inplace_uniform(
        plan, &(InplaceUniformArgs){&units, 0, 1, (uint64_t)args->seed, (uint64_t)args->offset}));
    return PLAN_FORMULA(plan, args->selfRef, exponential, &units, &rate);
}

aclnnStatus plan_whole_range(Plan *plan, const WholeRangeArgs *args)
{

    return plan_inplace_random(plan, &(InplaceRandomArgs){args->selfRef, 0,
                                                          whole_range_end(args->selfRef->dtype),
                                                          args->seed, args->offset});
}

aclnnStatus plan_dropout_v3(Plan *plan, const DropoutV3Args *args)
{
    if (args->noiseShape)
        return NOT_BUILT("noiseShape.");
    return plan_dropout(plan, &(DropoutArgs){args->input, args->p, true, args->seed, args->offset,
                                             args->out, args->maskOut});
}
