/* The legacy norms. Unlike aclnn's, they hand on sums and variances. */
#include "legacy_types.h"
#include "ops/legacy/shape.h"
#include "ops/legacy/type.h"
#include "plan/formula.h"
#include "plan/reduce.h"
#include "plan/window.h"

#define LAYER_NORM_GRAD_EPSILON 1e-5

FORMULA(SQUARED, 1, (a * a));
FORMULA(SQUARED_DISTANCE, 2, (a - b) * (a - b));
FORMULA(PRODUCT, 2, (a * b));
FORMULA(QUOTIENT, 2, a / b);
FORMULA(VARIANCE, 3, larger(a / c - b * b, 0));
FORMULA(RUNNING_AVERAGE, 4, (1 - c) * a + c * b * d);
FORMULA(INVERSE_DEVIATION, 2, 1 / sqrt(a + b));
FORMULA(NORMALIZED, 5, (a - b) * c * d + e);
FORMULA(TIMES_NORMALIZED, 4, (a - b) * c * d);
FORMULA(SCALED, 3, (a * b * c));
FORMULA(SLOPE, 3, (a * b / c));
FORMULA(CENTRED_GRADIENT, 6, (a - b - (c - d) * e) * f);

typedef struct {
    AxisSet axes;    /* those that a statistic runs over */
    Shape statistic; /* the shape of one, which broadcasts to x */
    Tensor count;    /* of its elements */
} Groups;

static aclnnStatus plan_groups(Plan *plan, const Tensor *x, AxisSet axes, Groups *groups)
{
    groups->axes = axes;
    groups->statistic = reduced_shape(&x->shape, axes, true);
    return plan_real_scalar(plan, "count", (double)reduced_count(&x->shape, axes), &groups->count);
}

static aclnnStatus plan_channels(Plan *plan, const Tensor *x, Groups *groups)
{
    TRY(check_rank(x, 2, 5));
    TRY(check_channels_first(x, false));
    return plan_groups(plan, x, ALL_AXES & ~AXIS(1), groups);
}

static aclnnStatus view_statistics(const Groups *groups, const Tensor *const *given, int count,
                                   Tensor *views)
{
    for (int i = 0; i < count; i++)
        TRY(view_as(given[i], &groups->statistic, &views[i]));
    return ACLNN_SUCCESS;
}

#define VIEW_STATISTICS(groups, views, ...)                                                        \
    view_statistics(groups, (const Tensor * [COUNT_OF(views)]){__VA_ARGS__}, COUNT_OF(views), views)

static aclnnStatus plan_statistic(Plan *plan, const Groups *groups, Tensor *scratch)
{
    return plan_scratch(plan, &groups->statistic, ACL_DOUBLE, scratch);
}

static aclnnStatus plan_inverse_deviation(Plan *plan, const Tensor *variance, double epsilon,
                                          Tensor *inverse)
{
    Tensor addend;
    TRY(plan_real_scalar(plan, "epsilon", epsilon, &addend));
    TRY(plan_scratch(plan, &variance->shape, ACL_DOUBLE, inverse));
    return PLAN_FORMULA(plan, inverse, INVERSE_DEVIATION, variance, &addend);
}

/* `parts` are the mean, the variance, the scale and the offset. */
static aclnnStatus plan_normalized(Plan *plan, const Tensor *x, const Tensor *const *parts,
                                   double epsilon, Tensor *y)
{
    Tensor inverse;
    TRY(plan_output(plan, y, &x->shape, x->dtype));
    TRY(plan_inverse_deviation(plan, parts[1], epsilon, &inverse));
    return PLAN_FORMULA(plan, y, NORMALIZED, x, parts[0], &inverse, parts[2], parts[3]);
}

static aclnnStatus plan_total(Plan *plan, const Groups *groups, const Tensor *terms, Tensor *out)
{
    TRY(plan_float_output(plan, out, &groups->statistic));
    return plan_reduce(plan, REDUCE_SUM, terms, groups->axes, out);
}

aclnnStatus plan_legacy_batch_sums(Plan *plan, const LegacyBatchSumsArgs *args)
{
    Groups groups;
    Tensor squares;
    TRY(plan_channels(plan, args->x, &groups));
    TRY(plan_scratch(plan, &args->x->shape, ACL_FLOAT, &squares));
    TRY(PLAN_FORMULA(plan, &squares, SQUARED, args->x));
    TRY(plan_total(plan, &groups, args->x, args->sum));
    return plan_total(plan, &groups, &squares, args->square_sum);
}

static aclnnStatus plan_running_average(Plan *plan, const Tensor *old, const Tensor *latest,
                                        double factor, double correction, Tensor *out)
{
    Tensor numbers[2];
    TRY(plan_real_scalar(plan, "factor", factor, &numbers[0]));
    TRY(plan_real_scalar(plan, "correction", correction, &numbers[1]));
    TRY(plan_float_output(plan, out, &latest->shape));
    return PLAN_FORMULA(plan, out, RUNNING_AVERAGE, old, latest, &numbers[0], &numbers[1]);
}

aclnnStatus plan_legacy_batch_update(Plan *plan, const LegacyBatchUpdateArgs *args)
{
    enum { SUM, SQUARE_SUM, SCALE, OFFSET, OLD_MEAN, OLD_VARIANCE, COUNT };
    Groups groups;
    Tensor given[COUNT];
    Tensor mean;
    Tensor variance;
    TRY(plan_channels(plan, args->x, &groups));
    TRY(VIEW_STATISTICS(&groups, given, args->sum, args->square_sum, args->scale, args->offset,
                        args->mean, args->variance));
    TRY(plan_statistic(plan, &groups, &mean));
    TRY(plan_statistic(plan, &groups, &variance));
    TRY(PLAN_FORMULA(plan, &mean, QUOTIENT, &given[SUM], &groups.count));
    TRY(PLAN_FORMULA(plan, &variance, VARIANCE, &given[SQUARE_SUM], &mean, &groups.count));
    const Tensor *parts[] = {&mean, &variance, &given[SCALE], &given[OFFSET]};
    TRY(plan_normalized(plan, args->x, parts, args->epsilon, args->y));
    const int64_t count = reduced_count(&args->x->shape, groups.axes);
    const double unbiasing = (double)count / (double)max_i64(count - 1, 1);
    TRY(plan_running_average(plan, &given[OLD_MEAN], &mean, args->factor, 1, args->new_mean));
    TRY(plan_running_average(plan, &given[OLD_VARIANCE], &variance, args->factor, unbiasing,
                             args->new_variance));
    TRY(plan_float_result(plan, &mean, args->batch_mean));
    return plan_float_result(plan, &variance, args->batch_variance);
}

aclnnStatus plan_legacy_batch_update_grad(Plan *plan, const LegacyBatchUpdateGradArgs *args)
{
    Groups groups;
    Tensor moments[2];
    Tensor inverse;
    Tensor terms;
    TRY(plan_channels(plan, args->x, &groups));
    TRY(check_same_shape(args->grads, &args->x->shape));
    TRY(VIEW_STATISTICS(&groups, moments, args->batch_mean, args->batch_variance));
    TRY(plan_inverse_deviation(plan, &moments[1], args->epsilon, &inverse));
    TRY(plan_scratch(plan, &args->x->shape, ACL_FLOAT, &terms));
    TRY(PLAN_FORMULA(plan, &terms, TIMES_NORMALIZED, args->x, &moments[0], &inverse, args->grads));
    TRY(plan_total(plan, &groups, &terms, args->diff_scale));
    return plan_total(plan, &groups, args->grads, args->diff_offset);
}

aclnnStatus plan_legacy_batch_reduce_grad(Plan *plan, const LegacyBatchReduceGradArgs *args)
{
    enum { OF_SCALE, OF_OFFSET, SCALE, MEAN, BATCH_VARIANCE, COUNT };
    Groups groups;
    Tensor given[COUNT];
    Tensor inverse;
    Tensor shift;
    Tensor slope;
    Tensor gain;
    TRY(plan_channels(plan, args->x, &groups));
    TRY(check_same_shape(args->grads, &args->x->shape));
    TRY(VIEW_STATISTICS(&groups, given, args->diff_scale, args->diff_offset, args->scale,
                        args->batch_mean, args->batch_variance));
    TRY(plan_output(plan, args->y, &args->x->shape, args->grads->dtype));
    TRY(plan_inverse_deviation(plan, &given[BATCH_VARIANCE], args->epsilon, &inverse));
    TRY(plan_statistic(plan, &groups, &shift));
    TRY(plan_statistic(plan, &groups, &slope));
    TRY(plan_statistic(plan, &groups, &gain));
    TRY(PLAN_FORMULA(plan, &shift, QUOTIENT, &given[OF_OFFSET], &groups.count));
    TRY(PLAN_FORMULA(plan, &slope, SLOPE, &given[OF_SCALE], &inverse, &groups.count));
    TRY(PLAN_FORMULA(plan, &gain, PRODUCT, &given[SCALE], &inverse));
    return PLAN_FORMULA(plan, args->y, CENTRED_GRADIENT, args->grads, &shift, args->x, &given[MEAN],
                        &slope, &gain);
}

aclnnStatus plan_legacy_batch_infer(Plan *plan, const LegacyBatchInferArgs *args)
{
    Groups groups;
    Tensor given[4];
    TRY(plan_channels(plan, args->x, &groups));
    TRY(VIEW_STATISTICS(&groups, given, args->mean, args->variance, args->scale, args->offset));
    const Tensor *parts[] = {&given[0], &given[1], &given[2], &given[3]};
    return plan_normalized(plan, args->x, parts, args->epsilon, args->y);
}

aclnnStatus plan_legacy_batch_infer_grad(Plan *plan, const LegacyBatchInferGradArgs *args)
{
    Groups groups;
    Tensor given[2];
    Tensor inverse;
    TRY(plan_channels(plan, args->grads, &groups));
    TRY(VIEW_STATISTICS(&groups, given, args->scale, args->batch_variance));
    TRY(plan_output(plan, args->y, &args->grads->shape, args->grads->dtype));
    TRY(plan_inverse_deviation(plan, &given[1], args->epsilon, &inverse));
    return PLAN_FORMULA(plan, args->y, SCALED, args->grads, &given[0], &inverse);
}

static AxisSet axes_from(int first)
{
    return ALL_AXES & ~(AXIS(first) - 1);
}

static aclnnStatus plan_layers(Plan *plan, const LegacyLayerNormArgs *args)
{
    const Tensor *x = args->x;
    int first = 0;
    int first_of_params = 0;
    TRY(check_rank(x, 1, MAX_RANK));
    TRY(check_dim(x, args->begin_norm_axis, &first));
    TRY(check_dim(x, args->begin_params_axis, &first_of_params));
    Tensor row = *x;
    tensor_keep_axes(&row, first_of_params, x->shape.rank);
    Groups groups;
    Tensor gamma;
    Tensor beta;
    Tensor mean;
    Tensor variance;
    Tensor squares;
    TRY(view_as(args->gamma, &row.shape, &gamma));
    TRY(view_as(args->beta, &row.shape, &beta));
    TRY(plan_groups(plan, x, axes_from(first), &groups));
    TRY(plan_statistic(plan, &groups, &mean));
    TRY(plan_statistic(plan, &groups, &variance));
    TRY(plan_scratch(plan, &x->shape, ACL_FLOAT, &squares));
    TRY(plan_average(plan, x, groups.axes, &mean));
    TRY(PLAN_FORMULA(plan, &squares, SQUARED_DISTANCE, x, &mean));
    TRY(plan_average(plan, &squares, groups.axes, &variance));
    TRY(plan_normalized(plan, x, (const Tensor *[]){&mean, &variance, &gamma, &beta}, args->epsilon,
                        args->y));
    TRY(plan_float_result(plan, &mean, args->mean));
    return plan_float_result(plan, &variance, args->variance);
}

aclnnStatus plan_legacy_layer_norm(Plan *plan, const LegacyLayerNormArgs *args)
{
    TRY(plan_layers(plan, args));
    if ((float)args->epsilon == (float)LAYER_NORM_GRAD_EPSILON)
        return ACLNN_SUCCESS;
    return plan_may_fail(plan, "epsilon", "op-plugin's call of LayerNormGrad",
                         "epsilon is %g, but LayerNormGrad is given none, so a gradient cannot "
                         "follow it. aclnn-py's uses %g, and a device's value is not known.",
                         args->epsilon, LAYER_NORM_GRAD_EPSILON);
}

aclnnStatus plan_legacy_layer_norm_v3(Plan *plan, const LegacyLayerNormV3Args *args)
{
    Tensor variance = OPEN_SCRATCH;
    Tensor inverse;
    TRY(plan_layers(plan, &(LegacyLayerNormArgs){args->x, args->gamma, args->beta, args->y,
                                                 args->mean, &variance, args->begin_norm_axis,
                                                 args->begin_params_axis, args->epsilon}));
    TRY(plan_inverse_deviation(plan, &variance, args->epsilon, &inverse));
    return plan_float_result(plan, &inverse, args->rstd);
}

aclnnStatus plan_legacy_layer_norm_grad(Plan *plan, const LegacyLayerNormGradArgs *args)
{
    enum { DY, X, MEAN, INVERSE, GAMMA, COUNT };
    static const bool all[] = {true, true, true};
    const Shape *row = &args->gamma->shape;
    Groups groups;
    Tensor moments[2];
    Tensor inverse;
    TRY(check_rank(args->gamma, 1, args->x->shape.rank));
    TRY(plan_groups(plan, args->x, axes_from(args->x->shape.rank - row->rank), &groups));
    TRY(VIEW_STATISTICS(&groups, moments, args->mean, args->variance));
    TRY(plan_inverse_deviation(plan, &moments[1], LAYER_NORM_GRAD_EPSILON, &inverse));
    const Tensor *given[COUNT] = {args->dy, args->x, &moments[0], &inverse, args->gamma};
    Tensor floats[COUNT];
    for (int i = 0; i < COUNT; i++)
        TRY(plan_dense(plan, given[i], ACL_FLOAT, &floats[i]));
    Tensor results[] = {OPEN_SCRATCH, OPEN_SCRATCH, OPEN_SCRATCH};
    TRY(CALL(plan, "LayerNormBackward", TENSOR(&floats[DY]), TENSOR(&floats[X]),
             INTS(row->dims, row->rank), TENSOR(&floats[MEAN]), TENSOR(&floats[INVERSE]),
             TENSOR(&floats[GAMMA]), TENSOR(&floats[GAMMA]), {.bools = {all, 3}},
             TENSOR(&results[0]), TENSOR(&results[1]), TENSOR(&results[2])));
    TRY(plan_float_result(plan, &results[0], args->pd_x));
    TRY(plan_float_result(plan, &results[1], args->pd_gamma));
    return plan_float_result(plan, &results[2], args->pd_beta);
}
