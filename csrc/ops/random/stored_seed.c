#include "ops/random/stored_seed.h"

#include "ops/random/parameters.h"
#include "plan/formula.h"
#include "plan/views.h"

static aclnnStatus plan_state(Plan *plan, const Tensor *seed, const Tensor *offset, Tensor *state)
{
    const Tensor *const given[] = {seed, offset};
    TRY(plan_scratch(plan, &(Shape){1, {COUNT_OF(given)}}, ACL_INT64, state));
    for (int i = 0; i < COUNT_OF(given); i++) {
        const Tensor place = at_position(state, 0, i);
        Tensor value;
        TRY(scalar_view(given[i], &value));
        TRY(plan_copy(plan, &value, &place));
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_stored_uniform(Plan *plan, const StoredUniformArgs *args)
{
    Tensor state;
    TRY(plan_state(plan, args->seedTensor, args->offsetTensor, &state));
    return plan_uniform_from(
        plan, &(InplaceUniformArgs){args->selfRef, args->from, args->to, 0, args->offset}, &state);
}

aclnnStatus plan_stored_normal(Plan *plan, const StoredNormalArgs *args)
{
    Tensor state;
    TRY(plan_state(plan, args->seedTensor, args->offsetTensor, &state));
    return plan_normal_from(
        plan, &(InplaceNormalArgs){args->selfRef, args->mean, args->std, 0, args->offset}, &state);
}

aclnnStatus plan_stored_random(Plan *plan, const StoredRandomArgs *args)
{
    Tensor state;
    TRY(plan_state(plan, args->seedTensor, args->offsetTensor, &state));
    return plan_random_from(
        plan, &(InplaceRandomArgs){args->selfRef, args->from, args->to, 0, args->offset}, &state);
}

aclnnStatus plan_stored_whole_range(Plan *plan, const StoredWholeRangeArgs *args)
{
    return plan_stored_random(
        plan, &(StoredRandomArgs){args->selfRef, 0, whole_range_end(args->selfRef->dtype),
                                  args->seedTensor, args->offsetTensor, args->offset});
}

aclnnStatus plan_stored_multinomial(Plan *plan, const StoredMultinomialArgs *args)
{
    Tensor state;
    TRY(plan_state(plan, args->seedTensor, args->offsetTensor, &state));
    return plan_multinomial_from(plan,
                                 &(MultinomialArgs){args->self, args->numsamples, args->replacement,
                                                    0, args->offset, args->out},
                                 &state);
}

aclnnStatus plan_stored_mask(Plan *plan, const StoredMaskArgs *args)
{
    Tensor state;
    TRY(plan_state(plan, args->seedTensor, args->offsetTensor, &state));
    return plan_mask_from(
        plan, &(DropoutGenMaskArgs){args->shape, args->prob, 0, args->offset, args->out}, &state);
}
