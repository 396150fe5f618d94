/* Norms with a cast or an activation after them. */
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/reduce.h"
#include "plans/activation.h"
#include "plans/norm.h"

ISA_DECLARE(MapKernel, swish_kernel);
ISA_DECLARE(MapKernel, swish_backward_kernel);

FORMULA(normalised, 5, ((a - b) * c * d) + e);

aclnnStatus plan_add_rms_norm_cast(Plan *plan, const AddRmsNormCastArgs *args)
{
    Tensor norm;
    TRY(check_same_dtype(args->x2, args->x1));
    TRY(check_same_dtype(args->gamma, args->x1));
    TRY(plan_scratch(plan, &args->x1->shape, ACL_FLOAT, &norm));
    TRY(plan_add_rms_norm(plan, &(AddRmsNormArgs){args->x1, args->x2, args->gamma, args->epsilon,
                                                  &norm, args->rstdOut, args->xOut}));
    TRY(plan_output(plan, args->y1Out, &norm.shape, ACL_FLOAT));
    TRY(plan_output(plan, args->y2Out, &norm.shape, args->x1->dtype));
    TRY(plan_copy(plan, &norm, args->y1Out));
    return plan_copy(plan, &norm, args->y2Out);
}

static aclnnStatus check_grouping(const Tensor *x, const Tensor *gamma, const Tensor *beta,
                                  const char *format)
{
    if (format && strcmp(format, "NCHW") != 0)
        return NOT_BUILT("a dataFormat other than NCHW.");
    TRY(check_same_dtype(gamma, x));
    TRY(check_same_dtype(beta, x));
    return check_rank(x, 2, MAX_RANK);
}

aclnnStatus plan_group_norm_swish(Plan *plan, const GroupNormSwishArgs *args)
{
    Tensor norm;
    Tensor scale;
    TRY(check_grouping(args->x, args->gamma, args->beta, args->dataFormat));
    TRY(plan_scratch(plan, &args->x->shape, ACL_FLOAT, &norm));
    TRY(plan_group_norm_silu(plan, &(GroupNormSiluArgs){args->x, args->gamma, args->beta,
                                                        args->numGroups, args->eps, false, &norm,
                                                        args->meanOut, args->rstdOut}));
    TRY(plan_output(plan, args->yOut, &norm.shape, args->x->dtype));
    TRY(plan_real_scalar(plan, "swishScale", args->swishScale, &scale));
    if (args->activateSwish)
        TRY(plan_swish(plan, &(SwishArgs){&norm, &scale, &norm, ISA_PICK(swish_kernel)}));
    return plan_copy(plan, &norm, args->yOut);
}

/* The norm again, from its statistics. */
static aclnnStatus plan_norm(Plan *plan, const GroupNormSwishGradArgs *args, int64_t area,
                             Tensor *norm)
{
    const int64_t *dims = args->x->shape.dims;
    if (args->numGroups < 1 || dims[1] % args->numGroups != 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "numGroups is %" PRId64 ", expected a divisor of the %" PRId64
                         " channels of x.",
                         args->numGroups, dims[1]);
    const Shape statistics = {2, {dims[0], args->numGroups}};
    const Shape groups = {4, {dims[0], args->numGroups, dims[1] / args->numGroups, area}};
    Tensor views[] = {*args->mean, *args->rstd, *args->gamma, *args->beta};
    for (int i = 0; i < COUNT_OF(views); i++) {
        const bool is_statistic = i < 2;
        TRY(check_same_shape(&views[i], is_statistic ? &statistics : &(Shape){1, {dims[1]}}));
        (void)tensor_reshape(&views[i], is_statistic
                                            ? &(Shape){4, {dims[0], groups.dims[1], 1, 1}}
                                            : &(Shape){3, {groups.dims[1], groups.dims[2], 1}});
    }
    TRY(plan_scratch(plan, &args->x->shape, ACL_FLOAT, norm));
    TRY(plan_copy(plan, args->x, norm));
    Tensor grouped = *norm;
    (void)tensor_reshape(&grouped, &groups);
    return PLAN_FORMULA(plan, &grouped, normalised, &grouped, &views[0], &views[1], &views[2],
                        &views[3]);
}

aclnnStatus plan_group_norm_swish_grad(Plan *plan, const GroupNormSwishGradArgs *args)
{
    const Tensor *x = args->x;
    Tensor norm;
    Tensor scale;
    TRY(check_grouping(x, args->gamma, args->beta, args->dataFormat));
    TRY(check_same_dtype(args->dy, x));
    TRY(check_same_shape(args->dy, &x->shape));
    const int64_t area = reduced_count(&x->shape, ALL_AXES & ~(AXIS(0) | AXIS(1)));
    TRY(plan_norm(plan, args, area, &norm));
    TRY(plan_real_scalar(plan, "swishScale", args->swishScale, &scale));
    TRY(plan_swish_backward(plan, &(SwishBackwardArgs){args->dy, &norm, &scale, &norm,
                                                       ISA_PICK(swish_backward_kernel)}));
    TRY(DOCUMENTED_SIZE(plan, "npu_group_norm_swish", "x", "The number of channels in a group",
                        x->shape.dims[1] / args->numGroups, 0, 4000, 1));
    const bool wanted[] = {true, args->dgammaIsRequire, args->dbetaIsRequire};
    return plan_group_norm_backward(plan, &(GroupNormBackwardArgs){&norm,
                                                                   x,
                                                                   args->mean,
                                                                   args->rstd,
                                                                   args->gamma,
                                                                   x->shape.dims[0],
                                                                   x->shape.dims[1],
                                                                   area,
                                                                   args->numGroups,
                                                                   {wanted, COUNT_OF(wanted)},
                                                                   args->dxOut,
                                                                   args->dgammaOut,
                                                                   args->dbetaOut});
}
