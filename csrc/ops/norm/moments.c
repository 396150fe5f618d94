/* A batch's statistics from the raw moments of its parts. */
#include "plan/formula.h"
#include "plan/reduce.h"
#include "plans/norm.h"

FORMULA(variance_of, 3, (a / b) - (c * c));
FORMULA(inverse_root, 2, 1 / sqrt(a + b));
FORMULA(moved, 3, ((1 - c) * a) + (c * b));

static aclnnStatus plan_total(Plan *plan, const Tensor *parts, Tensor *total)
{
    const Shape shape = reduced_shape(&parts->shape, AXIS(0), false);
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, total));
    return plan_reduce(plan, REDUCE_SUM, parts, AXIS(0), total);
}

aclnnStatus plan_gather_moments(Plan *plan, const GatherMomentsArgs *args)
{
    const Tensor *sums = args->totalSum;
    TRY(check_rank(sums, 2, 2));
    const Shape channels = {1, {sums->shape.dims[1]}};
    TRY(check_same_dtype(args->totalSquareSum, sums));
    TRY(check_same_shape(args->totalSquareSum, &sums->shape));
    TRY(check_same_shape(args->sampleCount, &(Shape){1, {sums->shape.dims[0]}}));
    TRY(check_same_shape(args->runningMean, &channels));
    TRY(check_same_shape(args->runningVar, &channels));
    TRY(plan_output(plan, args->batchMean, &channels, sums->dtype));
    TRY(plan_output(plan, args->batchInvstd, &channels, sums->dtype));

    Tensor count;
    Tensor mean;
    Tensor variance;
    Tensor margin;
    Tensor momentum;
    TRY(plan_real_scalar(plan, "eps", args->eps, &margin));
    TRY(plan_real_scalar(plan, "momentum", args->momentum, &momentum));
    TRY(plan_total(plan, args->sampleCount, &count));
    TRY(plan_total(plan, sums, &mean));
    TRY(plan_total(plan, args->totalSquareSum, &variance));
    TRY(PLAN_FORMULA(plan, &mean, formula_quotient, &mean, &count));
    TRY(PLAN_FORMULA(plan, &variance, variance_of, &variance, &count, &mean));
    TRY(plan_copy(plan, &mean, args->batchMean));
    TRY(PLAN_FORMULA(plan, args->batchInvstd, inverse_root, &variance, &margin));
    TRY(PLAN_FORMULA(plan, args->runningMean, moved, args->runningMean, &mean, &momentum));
    return PLAN_FORMULA(plan, args->runningVar, moved, args->runningVar, &variance, &momentum);
}
