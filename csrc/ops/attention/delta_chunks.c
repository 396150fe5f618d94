/* The gated delta rule for prompts: all the tokens of a sequence update one state. */
#include "plan/elementwise.h"
#include "plans/attention.h"
#include "plans/shape.h"

aclnnStatus plan_delta_chunks(Plan *plan, const DeltaChunksArgs *args)
{
    const Tensor *initial = args->initialState;
    Tensor states;
    Tensor sequences = OPEN_SCRATCH;
    TRY(check_rank(args->query, 3, 3));
    TRY(check_rank(initial, 4, 4));
    TRY(check_same_shape(args->actualSeqLengths, &(Shape){1, {initial->shape.dims[0]}}));
    TRY(plan_repeat_interleave_tensor(
        plan, &(RepeatInterleaveTensorArgs){args->actualSeqLengths, args->query->shape.dims[0],
                                            &sequences}));
    TRY(plan_scratch(plan, &initial->shape, ACL_FLOAT, &states));
    TRY(plan_copy(plan, initial, &states));
    states.name = initial->name;
    TRY(plan_delta_rule(plan, &(DeltaRuleArgs){args->query, args->key, args->value, args->beta,
                                               &states, args->actualSeqLengths, &sequences, args->g,
                                               .scaleValue = args->scaleValue, .out = args->out}));
    TRY(plan_output(plan, args->finalState, &initial->shape, initial->dtype));
    return plan_copy(plan, &states, args->finalState);
}
