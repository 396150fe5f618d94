/* The gated delta rule for prompts: all the tokens of a sequence update one state. */
#include "plan/documented.h"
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
    TRY(DOCUMENTED_SIZE(plan, "npu_chunk_gated_delta_rule", "value", "The number of heads",
                        initial->shape.dims[1], 1, 64, 1));
    TRY(DOCUMENTED_SIZE(plan, "npu_chunk_gated_delta_rule", "value", "The number of channels",
                        initial->shape.dims[2], 1, 128, 1));
    TRY(DOCUMENTED_SIZE(plan, "npu_chunk_gated_delta_rule", "key", "The number of channels",
                        initial->shape.dims[3], 1, 128, 1));
    TRY(plan_output(plan, args->finalState, &initial->shape, initial->dtype));
    return plan_copy(plan, &states, args->finalState);
}
