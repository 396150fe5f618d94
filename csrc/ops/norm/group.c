/* Norms over each sample's groups of channels. An instance norm has one channel in each. */
#include "ops/norm/group.h"

#include "ops/norm/norm.h"
#include "plan/attributes.h"
#include "plan/reduce.h"
#include "plans/norm.h"

ISA_DECLARE(RowKernel, group_norm_kernel);
ISA_DECLARE(RowKernel, group_norm_backward_kernel);
ISA_DECLARE(RowKernel, group_norm_swish_kernel);
ISA_DECLARE(RowKernel, group_norm_swish_backward_kernel);

static int64_t area_of(const Tensor *x)
{
    return reduced_count(&x->shape, ALL_AXES & ~(AXIS(0) | AXIS(1)));
}

/* Makes rows of the groups of x, and finds the shape of their statistics. */
static aclnnStatus split_groups(const Tensor *x, int64_t groups, Rows *rows, Shape *statistics)
{
    TRY(check_rank(x, 2, MAX_RANK));
    const int64_t channels = x->shape.dims[1];
    if (groups < 1 || channels % groups != 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "group is %" PRId64 ", expected a divisor of the %" PRId64
                         " channels of %s.",
                         groups, channels, x->name);
    TRY(check_shape_if_given(rows->weights[GAMMA], &(Shape){1, {channels}}));
    TRY(check_shape_if_given(rows->weights[BETA], &(Shape){1, {channels}}));
    const int64_t group_channels = channels / groups;
    rows->length = group_channels * area_of(x);
    rows->constants[GROUP_COUNT] = (double)groups;
    rows->constants[GROUP_CHANNELS] = (double)group_channels;
    *statistics = (Shape){2, {x->shape.dims[0], groups}};
    return check_size("The mean", statistics);
}

static aclnnStatus check_extents(const Tensor *x, int64_t samples, int64_t channels, int64_t area)
{
    TRY(check_rank(x, 2, MAX_RANK));
    if (samples != x->shape.dims[0] || channels != x->shape.dims[1] || area != area_of(x))
        return shim_fail(RULE_SHAPE_MISMATCH, "N, C and HxW are %s, and %s has shape %s.",
                         list_text((int64_t[]){samples, channels, area}, 3).chars, x->name,
                         shape_text(&x->shape).chars);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_activated_group_norm(Plan *plan, const GroupNormArgs *args,
                                      const GroupSwish *swish)
{
    Rows rows = {
        swish ? ISA_PICK(group_norm_swish_kernel) : ISA_PICK(group_norm_kernel),
        .inputs = {args->self},
        .outputs = {args->out},
        .weights = {args->gamma, args->beta},
        .value_outputs = {args->meanOut, args->rstdOut},
        .constants = {[EPSILON] = args->eps, [GROUP_SWISH_SCALE] = swish ? swish->scale : 0}};
    Shape statistics;
    TRY(split_groups(args->self, args->group, &rows, &statistics));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    TRY(plan_output(plan, args->meanOut, &statistics, args->self->dtype));
    TRY(plan_output(plan, args->rstdOut, &statistics, args->self->dtype));
    return plan_rows(plan, &rows);
}

aclnnStatus plan_group_norm(Plan *plan, const GroupNormArgs *args)
{
    TRY(check_extents(args->self, args->N, args->C, args->HxW));
    return plan_activated_group_norm(plan, args, NULL);
}

aclnnStatus plan_group_norm_silu(Plan *plan, const GroupNormSiluArgs *args)
{
    const GroupNormArgs norm = {args->self, args->gamma, args->beta,    .group = args->group,
                                args->eps,  args->out,   args->meanOut, args->rstdOut};
    return plan_activated_group_norm(plan, &norm,
                                     args->activateSilu ? &(GroupSwish){.scale = 1} : NULL);
}

aclnnStatus plan_activated_group_norm_backward(Plan *plan, const GroupNormBackwardArgs *args,
                                               const GroupSwish *swish)
{
    const Tensor *x = args->input;
    Rows rows = {ISA_PICK(group_norm_backward_kernel), .inputs = {args->gradOut, x},
                 .weights = {args->gamma}, .value_inputs = {args->mean, args->rstd}};
    if (swish) {
        rows.kernel = ISA_PICK(group_norm_swish_backward_kernel);
        rows.weights[BETA] = swish->beta;
        rows.constants[GROUP_SWISH_SCALE] = swish->scale;
        rows.needs_buffers = true;
    }
    Shape statistics;
    TRY(check_extents(x, args->N, args->C, args->HxW));
    TRY(split_groups(x, args->group, &rows, &statistics));
    TRY(check_same_shape(args->gradOut, &x->shape));
    TRY(check_count(args->mean, &statistics));
    TRY(check_count(args->rstd, &statistics));
    TRY(check_output_mask(args->outputMask));

    const bool *wanted = args->outputMask.values;
    const Shape channels = {1, {args->C}};
    const aclDataType dtype = args->gamma ? args->gamma->dtype : x->dtype;
    Tensor *dx = args->gradInput;
    Tensor *dgamma = args->gradGammaOut;
    Tensor *dbeta = args->gradBetaOut;
    TRY(plan_output_if(plan, wanted[0], "gradInput", &dx, &x->shape, x->dtype));
    TRY(plan_output_if(plan, wanted[1], "gradGammaOut", &dgamma, &channels, dtype));
    TRY(plan_output_if(plan, wanted[2], "gradBetaOut", &dbeta, &channels, dtype));
    rows.outputs[0] = dx;
    rows.totals[GAMMA] = dgamma;
    rows.totals[BETA] = dbeta;
    return plan_rows(plan, &rows);
}

aclnnStatus plan_group_norm_backward(Plan *plan, const GroupNormBackwardArgs *args)
{
    return plan_activated_group_norm_backward(plan, args, NULL);
}

aclnnStatus plan_instance_norm(Plan *plan, const InstanceNormArgs *args)
{
    int is_channels_last = 0;
    TRY(check_choice("dataFormat", args->dataFormat, (const char *[]){"NCHW", "NHWC", NULL},
                     &is_channels_last));
    TRY(check_rank(args->x, 4, 4));
    const int channel_axis = is_channels_last ? 3 : 1;
    Tensor x = *args->x;
    Tensor y;
    tensor_move_axis(&x, channel_axis, 1);
    Rows rows = {ISA_PICK(group_norm_kernel),
                 .inputs = {&x},
                 .outputs = {&y},
                 .weights = {args->gamma, args->beta},
                 .value_outputs = {[MEAN] = args->mean, [VARIANCE] = args->variance},
                 .constants = {[EPSILON] = args->eps}};
    Shape statistics;
    TRY(split_groups(&x, max_i64(x.shape.dims[1], 1), &rows, &statistics));
    statistics = reduced_shape(&args->x->shape, ~(AXIS(0) | AXIS(channel_axis)), true);
    TRY(plan_output(plan, args->y, &args->x->shape, x.dtype));
    TRY(plan_output(plan, args->mean, &statistics, x.dtype));
    TRY(plan_output(plan, args->variance, &statistics, x.dtype));
    y = *args->y;
    tensor_move_axis(&y, channel_axis, 1);
    return plan_rows(plan, &rows);
}
