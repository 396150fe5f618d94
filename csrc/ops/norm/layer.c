/* Norms over the last axes: layer, RMS and deep norms, alone or after a residual sum. */
#include "executor/soc.h"
#include "ops/norm/norm.h"
#include "plan/attributes.h"
#include "plan/promote.h"
#include "plan/reduce.h"
#include "plans/norm.h"

ISA_DECLARE(RowKernel, layer_norm_kernel);
ISA_DECLARE(RowKernel, layer_norm_backward_kernel);

/* The norm of alpha * x + residual + bias. All but x may be null. */
typedef struct {
    const Tensor *x;
    const Tensor *residual;
    const Tensor *bias;
    const Tensor *gamma;
    const Tensor *beta;
    const IntArray *normalized; /* the last axes, if gamma is not to say */
    const double *alpha;
    double epsilon;
    bool is_rms;
    double gamma_offset;
    Tensor *mean; /* these two are outputs */
    Tensor *rstd;
} Layer;

typedef struct {
    const Tensor *dy;
    const Tensor *mean;
    const Tensor *rstd;
    const Tensor *dsum;
    Tensor *dsummed; /* of the norm's input, which is that of x unless there is an alpha */
    Tensor *dx;
    Tensor *dgamma;
    Tensor *dbeta;
} LayerGradients;

/* Finds the shapes of a row and of the statistics, and fills in what both directions need. */
static aclnnStatus split_axes(const Layer *layer, Rows *rows, Shape *row, Shape *statistics)
{
    const Shape *shape = &layer->x->shape;
    const IntArray last = layer->normalized
                              ? *layer->normalized
                              : (IntArray){layer->gamma->shape.dims, layer->gamma->shape.rank};
    bool matches = last.length >= 1 && last.length <= shape->rank;
    for (int64_t i = 0; matches && i < last.length; i++)
        matches = last.values[i] == shape->dims[shape->rank - last.length + i];
    if (!matches)
        return shim_fail(
            RULE_SHAPE_MISMATCH, "%s is %s, expected the last axes of %s, of shape %s.",
            layer->normalized ? "normalizedShape" : "The shape of gamma",
            list_text(last.values, last.length).chars, layer->x->name, shape_text(shape).chars);
    rows->axis_count = (int)last.length;
    rows->axis = shape->rank - rows->axis_count;
    rows->constants[EPSILON] = layer->epsilon;
    rows->constants[LAYER_ALPHA] = layer->alpha ? *layer->alpha : 1;
    rows->constants[LAYER_IS_CENTRED] = !layer->is_rms;
    rows->constants[LAYER_GAMMA_OFFSET] = layer->gamma_offset;
    const AxisSet leading = AXIS(rows->axis) - 1;
    *row = reduced_shape(shape, leading, false);
    *statistics = reduced_shape(shape, ~leading, true);
    TRY(check_shape_if_given(layer->residual, shape));
    TRY(check_shape_if_given(layer->gamma, row));
    return check_shape_if_given(layer->beta, row);
}

static aclDataType summed_dtype(const Layer *layer)
{
    return result_dtype((const Tensor *[]){layer->x, layer->residual}, layer->residual ? 2 : 1);
}

static aclnnStatus plan_forward(Plan *plan, const Layer *layer, Tensor *y, Tensor *sum)
{
    Rows rows = {ISA_PICK(layer_norm_kernel),
                 .inputs = {layer->x, layer->residual, layer->bias},
                 .outputs = {y, sum},
                 .weights = {layer->gamma, layer->beta},
                 .value_outputs = {layer->mean, layer->rstd},
                 .needs_buffers = layer->residual != NULL};
    Shape row;
    Shape statistics;
    TRY(split_axes(layer, &rows, &row, &statistics));
    if (layer->bias && !shapes_equal(&layer->bias->shape, &layer->x->shape))
        TRY(check_same_shape(layer->bias, &row));
    TRY(plan_output(plan, y, &layer->x->shape, summed_dtype(layer)));
    TRY(plan_output(plan, sum, &layer->x->shape, summed_dtype(layer)));
    TRY(plan_output(plan, layer->mean, &statistics, ACL_FLOAT));
    TRY(plan_output(plan, layer->rstd, &statistics, ACL_FLOAT));
    return plan_rows(plan, &rows);
}

static aclnnStatus plan_backward(Plan *plan, const Layer *layer, const LayerGradients *gradients)
{
    Rows rows = {ISA_PICK(layer_norm_backward_kernel),
                 .inputs = {gradients->dy, layer->x, layer->residual, gradients->dsum},
                 .outputs = {gradients->dsummed, gradients->dx},
                 .weights = {layer->gamma},
                 .totals = {gradients->dgamma, gradients->dbeta},
                 .value_inputs = {gradients->mean, gradients->rstd},
                 .needs_buffers = layer->residual != NULL};
    const Shape *shape = &layer->x->shape;
    Shape row;
    Shape statistics;
    TRY(split_axes(layer, &rows, &row, &statistics));
    TRY(check_same_shape(gradients->dy, shape));
    TRY(check_shape_if_given(gradients->dsum, shape));
    if (gradients->mean)
        TRY(check_count(gradients->mean, &statistics));
    TRY(check_count(gradients->rstd, &statistics));
    TRY(plan_output(plan, gradients->dsummed, shape, summed_dtype(layer)));
    TRY(plan_output(plan, gradients->dx, shape, summed_dtype(layer)));
    TRY(plan_output(plan, gradients->dgamma, &row, ACL_FLOAT));
    TRY(plan_output(plan, gradients->dbeta, &row, ACL_FLOAT));
    return plan_rows(plan, &rows);
}

aclnnStatus plan_layer_norm(Plan *plan, const LayerNormArgs *args)
{
    TRY(check_range("implMode", args->implMode, 0, 2));
    const Layer layer = {args->input,
                         .gamma = args->weightOptional,
                         .beta = args->biasOptional,
                         .normalized = &args->normalizedShape,
                         .epsilon = args->eps,
                         .mean = args->meanOutOptional,
                         .rstd = args->rstdOutOptional};
    return plan_forward(plan, &layer, args->out, NULL);
}

aclnnStatus plan_rms_norm(Plan *plan, const RmsNormArgs *args)
{
    if (!soc_has(TRAIT_MIXES_NORM_DTYPES))
        TRY(shim_observed(check_same_dtype(args->gamma, args->x),
                          "a public report on RmsNorm, from a 910"));
    const Layer layer = {args->x,
                         .gamma = args->gamma,
                         .epsilon = args->epsilon,
                         .is_rms = true,
                         .gamma_offset = (double)args->gamma_offset,
                         .rstd = args->rstdOut};
    return plan_forward(plan, &layer, args->yOut, NULL);
}

aclnnStatus plan_add_rms_norm(Plan *plan, const AddRmsNormArgs *args)
{
    const Layer layer = {args->x1,
                         args->x2,
                         .gamma = args->gamma,
                         .epsilon = args->epsilon,
                         .is_rms = true,
                         .rstd = args->rstdOut};
    return plan_forward(plan, &layer, args->yOut, args->xOut);
}

aclnnStatus plan_add_layer_norm(Plan *plan, const AddLayerNormArgs *args)
{
    const Layer layer = {args->x1,
                         args->x2,
                         args->bias,
                         args->gamma,
                         args->beta,
                         .epsilon = args->epsilon,
                         .mean = args->meanOut,
                         .rstd = args->rstdOut};
    Tensor *sum = args->xOut;
    TRY(keep_if_wanted(args->additionalOutput, "xOut", &sum));
    return plan_forward(plan, &layer, args->yOut, sum);
}

aclnnStatus plan_deep_norm(Plan *plan, const DeepNormArgs *args)
{
    const Layer layer = {args->x,
                         args->gx,
                         .gamma = args->gamma,
                         .beta = args->beta,
                         .alpha = &args->alpha,
                         .epsilon = args->epsilon,
                         .mean = args->meanOut,
                         .rstd = args->rstdOut};
    return plan_forward(plan, &layer, args->yOut, NULL);
}

aclnnStatus plan_layer_norm_backward(Plan *plan, const LayerNormBackwardArgs *args)
{
    const Layer layer = {args->input, .gamma = args->weightOptional, .beta = args->biasOptional,
                         .normalized = &args->normalizedShape};
    LayerGradients gradients = {args->gradOut,
                                args->mean,
                                args->rstd,
                                .dsummed = args->gradInputOut,
                                .dgamma = args->gradWeightOut,
                                .dbeta = args->gradBiasOut};
    TRY(check_output_mask(args->outputMask));
    TRY(keep_if_wanted(args->outputMask.values[0], "gradInputOut", &gradients.dsummed));
    TRY(keep_if_wanted(args->outputMask.values[1], "gradWeightOut", &gradients.dgamma));
    TRY(keep_if_wanted(args->outputMask.values[2], "gradBiasOut", &gradients.dbeta));
    return plan_backward(plan, &layer, &gradients);
}

aclnnStatus plan_rms_norm_grad(Plan *plan, const RmsNormGradArgs *args)
{
    const Layer layer = {args->x, .gamma = args->gamma, .is_rms = true};
    return plan_backward(plan, &layer,
                         &(LayerGradients){args->dy, .rstd = args->rstd, .dsummed = args->dxOut,
                                           .dgamma = args->dgammaOut});
}

aclnnStatus plan_add_layer_norm_grad(Plan *plan, const AddLayerNormGradArgs *args)
{
    const Layer layer = {args->x1, args->x2, .gamma = args->gamma};
    const LayerGradients gradients = {args->dy,
                                      args->mean,
                                      args->rstd,
                                      args->dsum,
                                      args->dxOut,
                                      .dgamma = args->dgammaOut,
                                      .dbeta = args->dbetaOut};
    return plan_backward(plan, &layer, &gradients);
}

aclnnStatus plan_deep_norm_grad(Plan *plan, const DeepNormGradArgs *args)
{
    const Layer layer = {args->x, args->gx, .gamma = args->gamma, .alpha = &args->alpha};
    const LayerGradients gradients = {args->dy,
                                      args->mean,
                                      args->rstd,
                                      .dsummed = args->dgxOut,
                                      .dx = args->dxOut,
                                      .dgamma = args->dgammaOut,
                                      .dbeta = args->dbetaOut};
    return plan_backward(plan, &layer, &gradients);
}
