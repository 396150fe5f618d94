/* The batch norm, its gradient, and the pieces of both that a synchronised one runs apart. */
#include "ops/norm/batch.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plan/window.h"
#include "plans/norm.h"

ISA_DECLARE(BatchKernels, batch_kernels);

enum {
    SHORTEST_PIECE = 16,     /* shorter planes are faster copied end to end than taken one by one */
    FEWEST_SIDE_BY_SIDE = 8, /* channels that are worth taking together */
    FEWEST_PIXELS = 16,
    MOST_TRANSPOSED_PIXELS = 4096, /* so that a cache line's worth of channels fits the cache */
};

static const Passes STATISTICS = {SUMS_MOMENTS, MAPS_NOTHING};
static const Passes TRAINING = {SUMS_MOMENTS, MAPS_NORM};
static const Passes INFERENCE = {SUMS_NOTHING, MAPS_NORM};
static const Passes GRADIENT_SUMS = {SUMS_GRADIENT, MAPS_NOTHING};
static const Passes INPUT_GRADIENT = {SUMS_NOTHING, MAPS_SLOPE};
static const Passes TRAINING_GRADIENT = {SUMS_GRADIENT, MAPS_SLOPE};
static const Passes INFERENCE_GRADIENT = {SUMS_GRADIENT, MAPS_SCALE};

/* Finds the shape of a value for each channel, and holds the given inputs to it and to x. */
static aclnnStatus check_channels(const Tensor *x, const Rows *rows, Shape *channels)
{
    TRY(check_rank(x, 2, MAX_RANK));
    *channels = (Shape){1, {x->shape.dims[1]}};
    TRY(check_same_shape(rows->inputs[0], &x->shape));
    for (int i = 0; i < MAX_ROW_VALUES; i++)
        TRY(check_shape_if_given(rows->value_inputs[i], channels));
    return ACLNN_SUCCESS;
}

static aclnnStatus check_given(const Tensor *tensor, const char *name, bool training)
{
    if (!tensor)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null, and training is %s.", name,
                         training ? "true" : "false");
    return ACLNN_SUCCESS;
}

static const Tensor *channels_first(const Tensor *tensor, Tensor *view)
{
    if (!tensor)
        return NULL;
    *view = *tensor;
    tensor_move_axis(view, 1, 0);
    return view;
}

/* Views of the first `count` rows of a table. */
static void split_table(const Tensor *table, int count, Tensor *views, const Tensor **places)
{
    for (int i = 0; i < count; i++) {
        views[i] = *table;
        tensor_slice(&views[i], 0, i, 1, 1);
        places[i] = &views[i];
    }
}

/* Goes through memory in its own order, for channels that lie side by side. */
static aclnnStatus plan_pixels(Plan *plan, Rows rows)
{
    const BatchKernels *kernels = ISA_PICK(batch_kernels);
    const Passes *passes = rows.context;
    const Tensor *output = rows.outputs[0];
    const int64_t channels = rows.inputs[0]->shape.dims[1];
    Tensor origins = *rows.inputs[0];
    tensor_keep_axes(&origins, 1, 2);
    const Rows pixels = {.axis = 1, .inputs = {rows.inputs[0], rows.inputs[1]}, .context = passes};
    Tensor sums;
    Tensor coefficients;
    Tensor views[2 + COEFFICIENT_COUNT];
    if (passes->sums != SUMS_NOTHING) {
        TRY(plan_scratch(plan, &(Shape){2, {2, channels}}, ACL_DOUBLE, &sums));
        Rows summing = pixels;
        summing.kernel = &kernels->pixel_sums;
        summing.weights[0] = passes->sums == SUMS_MOMENTS ? &origins : rows.value_inputs[MEAN];
        summing.totals[0] = &sums;
        TRY(plan_rows(plan, &summing));
        split_table(&sums, 2, views, &rows.value_inputs[PLAIN_SUM]);
    }
    if (output) {
        TRY(plan_scratch(plan, &(Shape){2, {COEFFICIENT_COUNT, channels}}, ACL_FLOAT,
                         &coefficients));
        split_table(&coefficients, COEFFICIENT_COUNT, views + 2, &rows.value_outputs[COEFFICIENTS]);
    }
    rows.kernel = &kernels->settle;
    rows.length = 1;
    rows.inputs[0] = &origins;
    rows.inputs[1] = rows.outputs[0] = NULL;
    TRY(plan_rows(plan, &rows));
    if (!output)
        return ACLNN_SUCCESS;
    Rows mapping = pixels;
    mapping.kernel = &kernels->pixel_map;
    mapping.weights[0] = &coefficients;
    mapping.outputs[0] = output;
    return plan_rows(plan, &mapping);
}

/* Makes the passes over each channel. A missing weight is 1, and a missing bias 0. */
static aclnnStatus plan_channels(Plan *plan, Rows rows)
{
    const Shape *shape = &rows.inputs[0]->shape;
    Tensor neutral[] = {[WEIGHT] = {0}, [BIAS] = {0}};
    for (int i = WEIGHT; i <= BIAS; i++) {
        if (rows.value_inputs[i])
            continue;
        TRY(plan_real_scalar(plan, "default", i == WEIGHT, &neutral[i]));
        tensor_broadcast(&neutral[i], &(Shape){1, {shape->dims[1]}});
        rows.value_inputs[i] = &neutral[i];
    }
    const int64_t count = reduced_count(shape, ALL_AXES & ~AXIS(1));
    rows.constants[BATCH_COUNT] = (double)count;
    const bool must_transpose = rows.outputs[0] && rows.outputs[0]->strides[1] != 1;
    if (rows.inputs[rows.inputs[1] != NULL]->strides[1] == 1 &&
        shape->dims[1] >= FEWEST_SIDE_BY_SIDE &&
        count >= (must_transpose ? MOST_TRANSPOSED_PIXELS : FEWEST_PIXELS))
        return plan_pixels(plan, rows);
    rows.kernel = &ISA_PICK(batch_kernels)->channels;
    Tensor views[3];
    const int64_t area = reduced_count(shape, ALL_AXES & ~(AXIS(0) | AXIS(1)));
    rows.piece = area >= SHORTEST_PIECE ? area : 0;
    rows.axis = 1;
    rows.axis_count = shape->rank - 1;
    rows.inputs[0] = channels_first(rows.inputs[0], &views[0]);
    rows.inputs[1] = channels_first(rows.inputs[1], &views[1]);
    rows.outputs[0] = channels_first(rows.outputs[0], &views[2]);
    return plan_rows(plan, &rows);
}

/* An empty batch leaves them as they are. */
static void update_running(Rows *rows, const Tensor *mean, const Tensor *variance)
{
    rows->value_inputs[RUNNING_MEAN] = mean;
    rows->value_inputs[RUNNING_VARIANCE] = variance;
    if (tensor_count(rows->inputs[0]) > 0) {
        rows->value_outputs[RUNNING_MEAN] = mean;
        rows->value_outputs[RUNNING_VARIANCE] = variance;
    }
}

static aclnnStatus use_running(Rows *rows, const Tensor *mean, const Tensor *variance)
{
    TRY(check_given(mean, "runningMean", false));
    TRY(check_given(variance, "runningVar", false));
    rows->value_inputs[MEAN] = mean;
    rows->value_inputs[RSTD] = variance;
    return ACLNN_SUCCESS;
}

aclnnStatus plan_batch_norm(Plan *plan, const BatchNormArgs *args)
{
    Tensor *mean = args->training ? args->saveMean : NULL;
    Tensor *variance = args->training ? args->saveInvstd : NULL;
    Rows rows = {.context = args->training ? &TRAINING : &INFERENCE,
                 .inputs = {args->input},
                 .outputs = {args->output},
                 .value_inputs = {[WEIGHT] = args->weight, [BIAS] = args->bias},
                 .value_outputs = {mean, variance},
                 .constants = {args->eps, args->momentum, [BATCH_HAS_VARIANCE] = true}};
    if (args->training)
        update_running(&rows, args->runningMean, args->runningVar);
    else
        TRY(use_running(&rows, args->runningMean, args->runningVar));
    Shape channels;
    TRY(check_channels(args->input, &rows, &channels));
    TRY(plan_output(plan, args->output, &args->input->shape, args->input->dtype));
    TRY(plan_output(plan, mean, &channels, ACL_FLOAT));
    TRY(plan_output(plan, variance, &channels, ACL_FLOAT));
    return plan_channels(plan, rows);
}

aclnnStatus plan_batch_norm_backward(Plan *plan, const BatchNormBackwardArgs *args)
{
    const Tensor *x = args->input;
    Rows rows = {.context = args->training ? &TRAINING_GRADIENT : &INFERENCE_GRADIENT,
                 .inputs = {args->gradOut, x},
                 .value_inputs = {args->saveMean, args->saveInvstd, args->weight},
                 .values_are_sums = true,
                 .constants = {args->eps, [BATCH_HAS_VARIANCE] = true}};
    if (!args->training)
        TRY(use_running(&rows, args->runningMean, args->runningVar));
    TRY(check_given(rows.value_inputs[MEAN], "saveMean", true));
    TRY(check_given(rows.value_inputs[RSTD], "saveInvstd", true));
    Shape channels;
    TRY(check_channels(x, &rows, &channels));
    TRY(check_output_mask(args->outputMask));

    const bool *wanted = args->outputMask.values;
    Tensor *dx = args->gradInput;
    Tensor *dweight = args->gradWeight;
    Tensor *dbias = args->gradBias;
    TRY(plan_output_if(plan, wanted[0], "gradInput", &dx, &x->shape, x->dtype));
    TRY(plan_output_if(plan, wanted[1], "gradWeight", &dweight, &channels, ACL_FLOAT));
    TRY(plan_output_if(plan, wanted[2], "gradBias", &dbias, &channels, ACL_FLOAT));
    rows.outputs[0] = dx;
    rows.value_outputs[WEIGHT] = dweight;
    rows.value_outputs[BIAS] = dbias;
    return plan_channels(plan, rows);
}

aclnnStatus plan_batch_norm_stats(Plan *plan, const BatchNormStatsArgs *args)
{
    const Rows rows = {.context = &STATISTICS,
                       .inputs = {args->input},
                       .value_outputs = {args->mean, args->invstd},
                       .constants = {args->eps}};
    Shape channels;
    TRY(check_channels(args->input, &rows, &channels));
    TRY(plan_output(plan, args->mean, &channels, ACL_FLOAT));
    TRY(plan_output(plan, args->invstd, &channels, ACL_FLOAT));
    return plan_channels(plan, rows);
}

aclnnStatus plan_batch_norm_elemt(Plan *plan, const BatchNormElemtArgs *args)
{
    const Rows rows = {.context = &INFERENCE,
                       .inputs = {args->input},
                       .outputs = {args->output},
                       .value_inputs = {args->mean, args->invstd, args->weight, args->bias}};
    Shape channels;
    TRY(check_channels(args->input, &rows, &channels));
    TRY(plan_output(plan, args->output, &args->input->shape, args->input->dtype));
    return plan_channels(plan, rows);
}

aclnnStatus plan_batch_norm_reduce_backward(Plan *plan, const BatchNormReduceBackwardArgs *args)
{
    Rows rows = {.context = &GRADIENT_SUMS,
                 .inputs = {args->gradOut, args->input},
                 .value_inputs = {args->mean, args->invstd, args->weight},
                 .values_are_sums = true};
    Shape channels;
    TRY(check_channels(args->input, &rows, &channels));
    struct {
        int place;
        bool is_wanted;
        const char *name;
        Tensor *out;
    } sums[] = {{SUM_DY, args->inputG, "sumDy", args->sumDy},
                {SUM_DY_XMU, args->inputG, "sumDyXmu", args->sumDyXmu},
                {WEIGHT, args->weightG, "gradWeight", args->gradWeight},
                {BIAS, args->biasG, "gradBias", args->gradBias}};
    for (int i = 0; i < COUNT_OF(sums); i++) {
        TRY(plan_output_if(plan, sums[i].is_wanted, sums[i].name, &sums[i].out, &channels,
                           ACL_FLOAT));
        rows.value_outputs[sums[i].place] = sums[i].out;
    }
    return plan_channels(plan, rows);
}

aclnnStatus plan_batch_norm_elemt_backward(Plan *plan, const BatchNormElemtBackwardArgs *args)
{
    Rows rows = {.context = &INPUT_GRADIENT,
                 .inputs = {args->gradOut, args->input},
                 .outputs = {args->gradInput},
                 .value_inputs = {args->mean, args->invstd, args->weight, [SUM_DY] = args->sumDy,
                                  [SUM_DY_XMU] = args->sumDyXmu}};
    Shape channels;
    TRY(check_channels(args->input, &rows, &channels));
    TRY(plan_output(plan, args->gradInput, &args->input->shape, args->input->dtype));
    Tensor count;
    TRY(plan_scratch(plan, &(Shape){0}, ACL_DOUBLE, &count));
    TRY(plan_reduce(plan, REDUCE_SUM, args->counter, ALL_AXES, &count));
    tensor_broadcast(&count, &channels);
    rows.value_inputs[ELEMENT_COUNT] = &count;
    return plan_channels(plan, rows);
}

aclnnStatus plan_batch_norm_gather(Plan *plan, const BatchNormGatherArgs *args)
{
    TRY(check_rank(args->input, 2, MAX_RANK));
    TRY(check_rank(args->counts, 1, 1));
    const Shape gathered = {2, {args->counts->shape.dims[0], args->input->shape.dims[1]}};
    TRY(check_same_shape(args->mean, &gathered));
    Tensor counts = *args->counts;
    (void)tensor_reshape(&counts, &(Shape){2, {gathered.dims[0], 1}});
    Rows rows = {&ISA_PICK(batch_kernels)->gather, .inputs = {args->mean, args->invstd, &counts},
                 .value_outputs = {args->meanAll, args->invstdAll},
                 .constants = {args->eps, args->momentum}};
    update_running(&rows, args->runningMean, args->runningVar);
    Shape channels;
    TRY(check_channels(args->mean, &rows, &channels));
    TRY(check_same_shape(args->invstd, &gathered));
    TRY(plan_output(plan, args->meanAll, &channels, ACL_FLOAT));
    TRY(plan_output(plan, args->invstdAll, &channels, ACL_FLOAT));
    return plan_rows(plan, &rows);
}

aclnnStatus plan_batch_norm_reduce(Plan *plan, const BatchNormReduceArgs *args)
{
    TRY(check_rank(args->self, 2, MAX_RANK));
    TRY(check_channels_first(args->self, false));
    const Shape channels = {1, {args->self->shape.dims[1]}};
    const AxisSet others = ALL_AXES & ~AXIS(1);
    TRY(plan_output(plan, args->sum, &channels, ACL_FLOAT));
    TRY(plan_output(plan, args->squareSum, &channels, ACL_FLOAT));
    TRY(plan_reduce(plan, REDUCE_SUM, args->self, others, args->sum));
    return plan_reduce(plan, REDUCE_SQUARE_SUM, args->self, others, args->squareSum);
}
