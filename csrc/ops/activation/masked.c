/* Softmaxes and scalings under a mask. */
#include "plan/documented.h"
#include "plan/formula.h"
#include "plans/activation.h"

enum { HIDDEN_SCORE = -10000, BIASED_RANK = 5 };

FORMULA(masked_score, 3, b != 0 ? HIDDEN_SCORE : a * c);
FORMULA(masked_grad, 3, b != 0 ? 0 : a * c);
FORMULA(sum, 3, a + b + c);

ISA_DECLARE(MapKernel, masked_scale_kernel);

static aclnnStatus check_mask(const Tensor *x, const Tensor *mask, bool is_fixed)
{
    if (is_fixed)
        return NOT_BUILT("fixedTriuMask.");
    TRY(check_rank(x, 1, MAX_RANK));
    return check_broadcast_to(mask, x);
}

/* The scores are doubles, since exp would magnify their rounding. */
static aclnnStatus plan_shares(Plan *plan, Tensor *scores, const Tensor *out)
{
    TRY(plan_softmax(plan, &(SoftmaxArgs){scores, -1, scores, .is_log = false}));
    return plan_copy(plan, scores, out);
}

aclnnStatus plan_scaled_masked_softmax(Plan *plan, const ScaledMaskedSoftmaxArgs *args)
{
    Tensor scale;
    Tensor scores;
    TRY(check_mask(args->x, args->mask, args->fixedTriuMask));
    for (int axis = (int)max_i64(args->x->shape.rank - 2, 0); axis < args->x->shape.rank; axis++)
        TRY(DOCUMENTED_SIZE(plan, "npu_scaled_masked_softmax", "x", "One of the last two extents",
                            args->x->shape.dims[axis], 32, 4096, 32));
    TRY(plan_output(plan, args->y, &args->x->shape, args->x->dtype));
    TRY(plan_real_scalar(plan, "scale", args->scale, &scale));
    TRY(plan_scratch(plan, &args->x->shape, ACL_DOUBLE, &scores));
    TRY(PLAN_FORMULA(plan, &scores, masked_score, args->x, args->mask, &scale));
    return plan_shares(plan, &scores, args->y);
}

aclnnStatus plan_scaled_masked_softmax_backward(Plan *plan,
                                                const ScaledMaskedSoftmaxBackwardArgs *args)
{
    Tensor scale;
    Tensor grads;
    TRY(check_same_dtype(args->y, args->gradOutput));
    TRY(check_mask(args->gradOutput, args->mask, args->fixedTriuMask));
    TRY(plan_scratch(plan, &args->gradOutput->shape, ACL_FLOAT, &grads));
    TRY(plan_softmax_backward(
        plan, &(SoftmaxBackwardArgs){args->gradOutput, args->y, -1, &grads, .is_log = false}));
    TRY(plan_output(plan, args->out, &grads.shape, args->y->dtype));
    TRY(plan_real_scalar(plan, "scale", args->scale, &scale));
    return PLAN_FORMULA(plan, args->out, masked_grad, &grads, args->mask, &scale);
}

aclnnStatus plan_biased_softmax(Plan *plan, const BiasedSoftmaxArgs *args)
{
    const Tensor *const terms[] = {args->x, args->attenMask, args->relativePosBias};
    if (args->scaleValue != 1)
        return NOT_BUILT("a scaleValue other than 1.");
    for (int i = 0; i < COUNT_OF(terms); i++) {
        if (!terms[i])
            continue;
        if (terms[i]->shape.rank != BIASED_RANK)
            return NOT_BUILT("%s of rank %d, but of %d.", terms[i]->name, terms[i]->shape.rank,
                             BIASED_RANK);
        TRY(check_same_dtype(terms[i], args->x));
        TRY(check_broadcast_to(terms[i], args->x));
    }
    Tensor zero;
    Tensor scores;
    TRY(plan_output(plan, args->out, &args->x->shape, args->x->dtype));
    TRY(plan_real_scalar(plan, "zero", 0, &zero));
    TRY(plan_scratch(plan, &args->x->shape, ACL_DOUBLE, &scores));
    TRY(PLAN_FORMULA(plan, &scores, sum, args->x, args->attenMask ? args->attenMask : &zero,
                     args->relativePosBias));
    return plan_shares(plan, &scores, args->out);
}

aclnnStatus plan_masked_scale(Plan *plan, const MaskedScaleArgs *args)
{
    Tensor scale;
    TRY(check_same_shape(args->mask, &args->self->shape));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    TRY(plan_real_scalar(plan, "scale", args->scale, &scale));
    Tensor rest;
    /* A double needs two floats. Where they cannot hold it, the whole product is in float64. */
    const bool fits = args->self->dtype != ACL_DOUBLE && args->mask->dtype != ACL_DOUBLE &&
                      fabs(args->scale) > 0x1p-60 && fabs(args->scale) < 0x1p60;
    TRY(plan_real_scalar(plan, "scale", fits ? args->scale - (float)args->scale : -0.0, &rest));
    const Map map = {ISA_PICK(masked_scale_kernel), 4, {args->self, args->mask, &scale, &rest}};
    return plan_map(plan, &map, fits ? ACL_FLOAT : ACL_DOUBLE, args->out);
}
