#include "ops/optimizer/optimizer.h"
#include "plan/elementwise.h"
#include "plans/optimizer.h"

ISA_DECLARE(OptimizerLoops, optimizer_loops);

typedef struct {
    AdamW adam; /* first, where its loop looks for it */
    RangeWork *loop;
} Update;

static void run_update(const Job *job)
{
    const Update *update = job->params;
    parallel_for(job, tensor_count(&job->operands[0]), PARALLEL_GRAIN, update->loop);
}

/* Runs the loop on dense FLOAT forms of the operands, and writes the first `updated` back. */
static aclnnStatus plan_update(Plan *plan, const Update *update, const Tensor *const *operands,
                               int count, int updated)
{
    const uint64_t scratch_mark = plan_scratch_mark(plan);
    Tensor dense[ADAM_OPERANDS];
    Use uses[ADAM_OPERANDS];
    for (int i = 0; i < count; i++) {
        if (operands[i])
            TRY(plan_dense(plan, operands[i], ACL_FLOAT, &dense[i]));
        uses[i] = (Use){operands[i] ? &dense[i] : NULL, i < updated ? ACCESS_UPDATE : ACCESS_READ};
    }
    TRY(plan_step(plan,
                  &(StepSpec){run_update, PARAMS(*update), .uses = uses, .use_count = count}));
    for (int i = 0; i < updated; i++)
        if (operands[i])
            TRY(plan_copy(plan, &dense[i], operands[i]));
    plan_scratch_release(plan, scratch_mark);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_adam_w(Plan *plan, const AdamWArgs *args)
{
    const Tensor *peak = args->amsgrad ? args->maxGradNormOptionalRef : NULL;
    const Tensor *const operands[] = {args->varRef, args->mRef, args->vRef,
                                      peak,         args->grad, args->step};
    if (args->amsgrad && !peak)
        return shim_fail(RULE_NULL_ARGUMENT,
                         "maxGradNormOptionalRef is null, and amsgrad is true.");
    for (int i = ADAM_MEAN; i <= ADAM_GRAD; i++)
        if (operands[i])
            TRY(check_same_shape(operands[i], &args->varRef->shape));
    TRY(check_single(args->step, MAX_RANK));
    const Update update = {
        {args->lr, args->beta1, args->beta2, args->weightDecay, args->eps, args->maximize},
        ISA_PICK(optimizer_loops)->adam_w};
    return plan_update(plan, &update, operands, ADAM_OPERANDS, ADAM_GRAD);
}

aclnnStatus plan_unscale(Plan *plan, const UnscaleArgs *args)
{
    if (args->scaledGrads.length == 0)
        return shim_fail(RULE_LIST_LENGTH, "scaledGrads is empty.");
    TRY(check_single(args->foundInf, MAX_RANK));
    TRY(check_single(args->invScale, MAX_RANK));
    const Update update = {.loop = ISA_PICK(optimizer_loops)->unscale};
    const Tensor found = tensor_as_output(args->foundInf);
    for (int64_t i = 0; i < args->scaledGrads.length; i++) {
        const Tensor *const operands[] = {&args->scaledGrads.members[i], &found, args->invScale};
        TRY(plan_update(plan, &update, operands, COUNT_OF(operands), UNSCALE_FACTOR));
    }
    return ACLNN_SUCCESS;
}
