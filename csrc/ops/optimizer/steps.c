/* Adam with its settings in tensors. */
#include "plan/formula.h"
#include "plan/views.h"
#include "plans/optimizer.h"

FORMULA(next_mean, 4, (b * a) + (1 - b) * c * d);
FORMULA(next_square, 3, (b * a) + (1 - b) * c * c);
FORMULA(adam_rate, 3, (a * sqrt(1 - c)) / (1 - b));
FORMULA(adam_move, 5, a - b * c / (sqrt(d) + e));
FORMULA(unbiased, 3, a / (1 - b * c));
FORMULA(adam_w_move, 6, (a * (1 - b * f)) - b * c / (sqrt(d) + e));

enum { POWER1, POWER2, RATE, BETA1, BETA2, EPSILON, SETTINGS };

typedef struct {
    Tensor settings[SETTINGS];
    Tensor sign; /* of the gradient */
    Tensor mean;
    Tensor square;
} Moments;

/* Updates mRef and vRef, and keeps their new values in full precision. */
static aclnnStatus plan_moments(Plan *plan, const ApplyAdamArgs *args, bool maximizes,
                                Moments *moments)
{
    const Tensor *const settings[] = {args->beta1Power, args->beta2Power, args->lr,
                                      args->beta1,      args->beta2,      args->epsilon};
    const Tensor *const alike[] = {args->mRef, args->vRef, args->grad};
    for (int i = 0; i < COUNT_OF(alike); i++) {
        TRY(check_same_dtype(alike[i], args->varRef));
        TRY(check_same_shape(alike[i], &args->varRef->shape));
    }
    for (int i = 0; i < SETTINGS; i++)
        TRY(scalar_view(settings[i], &moments->settings[i]));
    TRY(plan_real_scalar(plan, "sign", maximizes ? -1 : 1, &moments->sign));
    TRY(plan_scratch(plan, &args->varRef->shape, ACL_DOUBLE, &moments->mean));
    TRY(plan_scratch(plan, &args->varRef->shape, ACL_DOUBLE, &moments->square));
    TRY(PLAN_FORMULA(plan, &moments->mean, next_mean, args->mRef, &moments->settings[BETA1],
                     args->grad, &moments->sign));
    TRY(PLAN_FORMULA(plan, &moments->square, next_square, args->vRef, &moments->settings[BETA2],
                     args->grad));
    TRY(plan_copy(plan, &moments->mean, args->mRef));
    return plan_copy(plan, &moments->square, args->vRef);
}

aclnnStatus plan_apply_adam(Plan *plan, const ApplyAdamArgs *args)
{
    Moments moments;
    Tensor rate;
    const Tensor *settings = moments.settings;
    TRY(plan_moments(plan, args, false, &moments));
    if (args->useNesterov)
        TRY(PLAN_FORMULA(plan, &moments.mean, next_mean, &moments.mean, &settings[BETA1],
                         args->grad, &moments.sign));
    TRY(plan_scratch(plan, &(Shape){0}, ACL_DOUBLE, &rate));
    TRY(PLAN_FORMULA(plan, &rate, adam_rate, &settings[RATE], &settings[POWER1],
                     &settings[POWER2]));
    return PLAN_FORMULA(plan, args->varRef, adam_move, args->varRef, &rate, &moments.mean,
                        &moments.square, &settings[EPSILON]);
}

aclnnStatus plan_apply_adam_w(Plan *plan, const ApplyAdamWArgs *args)
{
    const ApplyAdamArgs adam = {args->varRef,     args->mRef,        args->vRef,  args->beta1Power,
                                args->beta2Power, args->lr,          args->beta1, args->beta2,
                                args->epsilon,    .grad = args->grad};
    Moments moments;
    Tensor decay;
    const Tensor *settings = moments.settings;
    TRY(scalar_view(args->weightDecay, &decay));
    TRY(plan_moments(plan, &adam, args->maximize, &moments));
    if (args->amsgrad) {
        if (!args->maxGradNorm)
            return shim_fail(RULE_NULL_ARGUMENT, "maxGradNorm is null, and amsgrad is true.");
        TRY(check_same_shape(args->maxGradNorm, &args->varRef->shape));
        TRY(PLAN_FORMULA(plan, &moments.square, formula_maximum, &moments.square,
                         args->maxGradNorm));
    }
    TRY(PLAN_FORMULA(plan, &moments.mean, unbiased, &moments.mean, &settings[POWER1],
                     &settings[BETA1]));
    TRY(PLAN_FORMULA(plan, &moments.square, unbiased, &moments.square, &settings[POWER2],
                     &settings[BETA2]));
    return PLAN_FORMULA(plan, args->varRef, adam_w_move, args->varRef, &settings[RATE],
                        &moments.mean, &moments.square, &settings[EPSILON], &decay);
}
