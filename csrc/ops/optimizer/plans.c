#include "ops/optimizer/optimizer.h"
#include "plan/elementwise.h"
#include "plan/views.h"
#include "plans/optimizer.h"

aclnnStatus plan_adam_w(Plan *plan, const AdamWArgs *args)
{
    const Tensor *peak = args->amsgrad ? args->maxGradNormOptionalRef : NULL;
    const Use uses[] = {UPDATES(args->varRef), UPDATES(args->mRef), UPDATES(args->vRef),
                        UPDATES(peak),         READS(args->grad),   READS(args->step)};
    if (args->amsgrad && !peak)
        return shim_fail(RULE_NULL_ARGUMENT,
                         "maxGradNormOptionalRef is null, and amsgrad is true.");
    for (int i = ADAM_MEAN; i <= ADAM_GRAD; i++)
        if (uses[i].tensor)
            TRY(check_same_shape(uses[i].tensor, &args->varRef->shape));
    TRY(check_single(args->step, MAX_RANK));
    const AdamW adam = {args->lr,          args->beta1, args->beta2,
                        args->weightDecay, args->eps,   args->maximize};
    const Update update = {ISA_PICK(optimizer_loops)->adam_w, {.adam = adam}, ACL_FLOAT, ADAM_STEP};
    return plan_update(plan, &update, uses, COUNT_OF(uses));
}

static aclnnStatus plan_sgd_member(Plan *plan, const FusedSgdArgs *args, int64_t member)
{
    const Tensor *parameter = &args->paramsRef.members[member];
    const Tensor *grad = &args->gradsRef.members[member];
    const Tensor *velocity =
        args->momentumBuffersRef.length > 0 ? &args->momentumBuffersRef.members[member] : NULL;
    Tensor scale;
    TRY(check_same_dtype(grad, parameter));
    TRY(check_same_shape(grad, &parameter->shape));
    if (args->gradScale)
        TRY(scalar_view(args->gradScale, &scale));
    if (velocity)
        TRY(check_same_shape(velocity, &parameter->shape));
    const Use uses[] = {UPDATES(parameter),
                        {velocity, args->isFirstStep ? ACCESS_WRITE : ACCESS_UPDATE},
                        {grad, args->gradScale ? ACCESS_UPDATE : ACCESS_READ},
                        READS(args->gradScale ? &scale : NULL)};
    const bool is_half =
        dtype_is_half(parameter->dtype) && (!velocity || dtype_is_half(velocity->dtype));
    bool is_wide = false;
    for (int i = 0; i < COUNT_OF(uses); i++)
        is_wide |= uses[i].tensor && uses[i].tensor->dtype == ACL_DOUBLE;
    const OptimizerLoops *loops = ISA_PICK(optimizer_loops);
    const Sgd sgd = {args->lr,       args->momentum, args->dampening,  args->weightDecay,
                     args->nesterov, args->maximize, args->isFirstStep};
    const Update update = {is_wide   ? loops->sgd_double
                           : is_half ? loops->sgd_half
                                     : loops->sgd_float,
                           {.sgd = sgd},
                           is_wide ? ACL_DOUBLE : ACL_FLOAT,
                           SGD_SCALE};
    return plan_update(plan, &update, uses, COUNT_OF(uses));
}

aclnnStatus plan_fused_sgd(Plan *plan, const FusedSgdArgs *args)
{
    const int64_t count = args->paramsRef.length;
    TRY(check_list_length("paramsRef", count, max_i64(count, 1)));
    TRY(check_list_length("gradsRef", args->gradsRef.length, count));
    if (args->momentumBuffersRef.length > 0)
        TRY(check_list_length("momentumBuffersRef", args->momentumBuffersRef.length, count));
    for (int64_t member = 0; member < count; member++)
        TRY(plan_sgd_member(plan, args, member));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_unscale(Plan *plan, const UnscaleArgs *args)
{
    if (args->scaledGrads.length == 0)
        return shim_fail(RULE_LIST_LENGTH, "scaledGrads is empty.");
    TRY(check_single(args->foundInf, MAX_RANK));
    TRY(check_single(args->invScale, MAX_RANK));
    const Update update = {ISA_PICK(optimizer_loops)->unscale, .dtype = ACL_FLOAT,
                           .arrays = UNSCALE_FOUND};
    const Tensor found = tensor_as_output(args->foundInf);
    for (int64_t i = 0; i < args->scaledGrads.length; i++) {
        const Use uses[] = {UPDATES(&args->scaledGrads.members[i]), UPDATES(&found),
                            READS(args->invScale)};
        TRY(plan_update(plan, &update, uses, COUNT_OF(uses)));
    }
    return ACLNN_SUCCESS;
}
