/* Norms with a cast or an activation after them. */
#include "ops/norm/group.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"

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
    const GroupNormArgs norm = {args->x,   args->gamma, args->beta,    .group = args->numGroups,
                                args->eps, args->yOut,  args->meanOut, args->rstdOut};
    const GroupSwish swish = {.scale = args->swishScale};
    TRY(check_grouping(args->x, args->gamma, args->beta, args->dataFormat));
    return plan_activated_group_norm(plan, &norm, args->activateSwish ? &swish : NULL);
}

aclnnStatus plan_group_norm_swish_grad(Plan *plan, const GroupNormSwishGradArgs *args)
{
    const Tensor *x = args->x;
    const int64_t *dims = x->shape.dims;
    TRY(check_grouping(x, args->gamma, args->beta, args->dataFormat));
    TRY(check_same_dtype(args->dy, x));
    TRY(check_same_shape(args->dy, &x->shape));
    if (args->numGroups < 1 || dims[1] % args->numGroups != 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "numGroups is %" PRId64 ", expected a divisor of the %" PRId64
                         " channels of x.",
                         args->numGroups, dims[1]);
    const Shape statistics = {2, {dims[0], args->numGroups}};
    TRY(check_same_shape(args->mean, &statistics));
    TRY(check_same_shape(args->rstd, &statistics));
    TRY(DOCUMENTED_SIZE(plan, "npu_group_norm_swish", "x", "The number of channels in a group",
                        dims[1] / args->numGroups, 0, 4000, 1));
    const int64_t area = reduced_count(&x->shape, ALL_AXES & ~(AXIS(0) | AXIS(1)));
    const bool wanted[] = {true, args->dgammaIsRequire, args->dbetaIsRequire};
    const GroupNormBackwardArgs norm = {args->dy,        x,
                                        args->mean,      args->rstd,
                                        args->gamma,     dims[0],
                                        dims[1],         area,
                                        args->numGroups, {wanted, COUNT_OF(wanted)},
                                        args->dxOut,     args->dgammaOut,
                                        args->dbetaOut};
    return plan_activated_group_norm_backward(plan, &norm,
                                              &(GroupSwish){args->swishScale, args->beta});
}
