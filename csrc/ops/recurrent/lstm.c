/* A stack of LSTM layers, in FLOAT and with time first. A pass is one direction of one layer. Its
 * inputs go through one product, and then each step in time is a product and a cell. */
#include "engine/float_product.h"
#include "ops/recurrent/lstm_cell.h"
#include "ops/recurrent/sequence.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plans/recurrent.h"

enum { INPUT_WEIGHT, HIDDEN_WEIGHT, INPUT_BIAS, HIDDEN_BIAS };
/* What training keeps of each pass, after the gates. */
enum { KEPT_HIDDEN = GATE_COUNT, KEPT_CELL, KEPT_TANH, KEPT_COUNT };

ISA_DECLARE(MapKernel, tanh_kernel);

typedef struct {
    Tensor input;
    const Tensor *initial; /* the hidden states, and then the cells */
    const Tensor *params;
    int per_pass; /* of the params */
    int directions;
    int64_t passes;
    int64_t steps;
    int64_t batch;
    int64_t size;
    bool is_packed;
    Tensor batch_sizes; /* dense */
} Network;

typedef struct {
    bool is_reversed;
    Tensor weights[2];
    Tensor gates;   /* [T, B, 4 H] */
    Tensor hiddens; /* [T + 1, B, H], with the initial state at the end where the pass starts */
    Tensor cells;
} Pass;

/* Of `hiddens` or `cells`: the states that the steps give, or those that they start from. */
static Tensor states_of(const Pass *pass, const Tensor *states, bool is_after)
{
    return sliced(*states, 0, is_after != pass->is_reversed, states->shape.dims[0] - 1);
}

static Tensor end_state(const Pass *pass, const Tensor *states, bool is_last)
{
    return matrix_of(states, is_last != pass->is_reversed ? states->shape.dims[0] - 1 : 0);
}

static CellStep step_at(const Network *net, const Pass *pass, const Tensor *hiddens, int64_t time)
{
    const int64_t before = time + pass->is_reversed;
    const int64_t after = time + !pass->is_reversed;
    CellStep step = {matrix_of(&pass->gates, time),
                     matrix_of(&pass->cells, before),
                     matrix_of(&pass->cells, after),
                     matrix_of(hiddens, after),
                     net->is_packed,
                     .old_hidden = matrix_of(hiddens, before)};
    if (net->is_packed)
        step.active = sliced(net->batch_sizes, 0, time, 1);
    return step;
}

static Shape sequence_shape(const Network *net, int64_t width)
{
    return (Shape){3, {net->steps, net->batch, width}};
}

static Shape output_shape(const Network *net, bool is_batch_first)
{
    const Tensor time_first = {.shape = sequence_shape(net, net->directions * net->size)};
    return swapped_if(is_batch_first, time_first).shape;
}

static int64_t input_width(const Network *net, int64_t pass)
{
    return pass < net->directions ? net->input.shape.dims[2] : net->directions * net->size;
}

/* The part of a layer's output that one pass gives. */
static Tensor share_of(const Network *net, const Tensor *output, int64_t pass)
{
    return sliced(*output, 2, pass % net->directions * net->size, net->size);
}

/* All but the tanh of the cells, which the pass does not hold. */
static Tensor kept_view(const Network *net, const Pass *pass, int kind)
{
    if (kind < GATE_COUNT)
        return sliced(pass->gates, 2, kind * net->size, net->size);
    return states_of(pass, kind == KEPT_HIDDEN ? &pass->hiddens : &pass->cells, true);
}

/* torch_npu keeps the padding in a packed input, which is [T B, N]. */
static aclnnStatus plan_unpacking(Plan *plan, const LstmArgs *args, Network *net)
{
    if (args->batchFirst)
        return NOT_BUILT("batchFirst with batchSizes.");
    TRY(check_rank(args->batchSizes, 1, 1));
    TRY(check_rank(args->input, 2, 2));
    const int64_t steps = tensor_count(args->batchSizes);
    const int64_t *dims = args->input->shape.dims;
    TRY(check_same_shape(args->input, &(Shape){2, {dims[0] / steps * steps, dims[1]}}));
    (void)tensor_reshape(&net->input, &(Shape){3, {steps, dims[0] / steps, dims[1]}});
    return plan_dense(plan, args->batchSizes, ACL_INT64, &net->batch_sizes);
}

static void clear_padding(const Job *job)
{
    const int64_t *dims = job->operands[0].shape.dims;
    const int64_t *batch_sizes = (const int64_t *)job->operands[1].data;
    const int64_t row_bytes = dims[2] * (int64_t)sizeof(float);
    for (int64_t row = 0; row < dims[0] * dims[1]; row++)
        if (row % dims[1] >= batch_sizes[row / dims[1]])
            memset(job->operands[0].data + row * row_bytes, 0, (size_t)row_bytes);
}

static aclnnStatus plan_clear_padding(Plan *plan, const Network *net, const Tensor *sequence)
{
    if (!net->is_packed || tensor_count(sequence) == 0)
        return ACLNN_SUCCESS;
    return plan_step(plan,
                     &(StepSpec){clear_padding, USES(UPDATES(sequence), READS(&net->batch_sizes))});
}

static aclnnStatus plan_network(Plan *plan, const LstmArgs *args, Network *net)
{
    if (args->train && args->numLayers > 1 && args->dropout != 0)
        return NOT_BUILT("dropout between layers.");
    TRY(check_range("numLayers", args->numLayers, 1, MAX_CELL_STEPS));
    TRY(check_list_length("hx", args->hx.length, 2));
    TRY(check_rank(args->hx.members, 3, 3));
    *net = (Network){*args->input,
                     args->hx.members,
                     args->params.members,
                     .per_pass = args->hasBiases ? 4 : 2,
                     .directions = 1 + args->bidirectional,
                     .size = args->hx.members->shape.dims[2]};
    net->is_packed = args->batchSizes && tensor_count(args->batchSizes) > 0;
    TRY(net->is_packed ? plan_unpacking(plan, args, net) : check_rank(args->input, 3, 3));
    net->input = swapped_if(args->batchFirst, net->input);
    net->passes = args->numLayers * net->directions;
    net->steps = net->input.shape.dims[0];
    net->batch = net->input.shape.dims[1];
    TRY(check_list_length("params", args->params.length, net->passes * net->per_pass));
    TRY(check_range("The length of the sequence", net->steps, 1, MAX_CELL_STEPS / net->passes));
    TRY(check_range("The hidden size", net->size, 1, MAX_EXTENT));
    for (int i = 0; i < 2; i++)
        TRY(check_like(&net->initial[i], &(Shape){3, {net->passes, net->batch, net->size}},
                       args->input));
    for (int64_t i = 0; i < args->params.length; i++) {
        const int64_t kind = i % net->per_pass;
        const int64_t width =
            kind == INPUT_WEIGHT ? input_width(net, i / net->per_pass) : net->size;
        const Shape shape = {kind < INPUT_BIAS ? 2 : 1, {GATE_COUNT * net->size, width}};
        TRY(check_like(&net->params[i], &shape, args->input));
    }
    return ACLNN_SUCCESS;
}

/* Reserves what a pass needs, and sets its initial states. */
static aclnnStatus plan_pass(Plan *plan, const Network *net, int64_t index, Pass *pass)
{
    const Shape gates = sequence_shape(net, GATE_COUNT * net->size);
    Tensor *const states[] = {&pass->hiddens, &pass->cells};
    pass->is_reversed = index % net->directions;
    TRY(plan_scratch(plan, &gates, ACL_FLOAT, &pass->gates));
    for (int i = 0; i < 2; i++) {
        pass->weights[i] = net->params[index * net->per_pass + i];
        TRY(plan_scratch(plan, &(Shape){3, {net->steps + 1, net->batch, net->size}}, ACL_FLOAT,
                         states[i]));
        const Tensor given = matrix_of(&net->initial[i], index);
        const Tensor first = end_state(pass, states[i], false);
        TRY(plan_copy(plan, &given, &first));
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_recurrence(Plan *plan, const Network *net, int64_t index,
                                   const Tensor *input, Pass *pass)
{
    const Tensor *params = net->params + index * net->per_pass;
    const Tensor *biases[2] = {0};
    for (int i = INPUT_BIAS; i < net->per_pass; i++)
        biases[i - INPUT_BIAS] = &params[i];
    Tensor bias;
    TRY(plan_pass(plan, net, index, pass));
    TRY(plan_scratch(plan, &(Shape){1, {GATE_COUNT * net->size}}, ACL_FLOAT, &bias));
    TRY(plan_sum_of(plan, biases, 2, &bias));
    TRY(plan_times(plan, all_rows(*input), swapped_if(true, pass->weights[INPUT_WEIGHT]), &bias,
                   all_rows(pass->gates)));
    /* Each step's product would transpose them again, unless it has few rows. */
    const Tensor given = swapped_if(true, pass->weights[HIDDEN_WEIGHT]);
    Tensor weights = given;
    if (net->batch > FEW_ROWS && net->steps > 1)
        TRY(plan_dense(plan, &given, given.dtype, &weights));
    for (int64_t i = 0; i < net->steps; i++) {
        const int64_t time = pass->is_reversed ? net->steps - 1 - i : i;
        const CellStep step = step_at(net, pass, &pass->hiddens, time);
        TRY(plan_times(plan, step.old_hidden, weights, &step.gates, step.gates));
        TRY(plan_cell_step(plan, &step));
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_pass_results(Plan *plan, const LstmArgs *args, const Network *net,
                                     const Pass *pass, int64_t index)
{
    const Tensor last[] = {end_state(pass, &pass->hiddens, true),
                           end_state(pass, &pass->cells, true)};
    const Tensor outs[] = {matrix_of(args->hy, index), matrix_of(args->cy, index)};
    for (int i = 0; i < 2; i++)
        TRY(plan_copy(plan, &last[i], &outs[i]));

    const TensorList kept[KEPT_COUNT] = {args->iOut, args->fOut, args->jOut,    args->oOut,
                                         args->hOut, args->cOut, args->tanhCOut};
    for (int kind = 0; kind < KEPT_COUNT; kind++) {
        const Tensor view = kept_view(net, pass, kind);
        if (args->train)
            TRY(check_list_length("Each list of gates or states", kept[kind].length, net->passes));
        Tensor *out = index < kept[kind].length ? &kept[kind].members[index] : NULL;
        TRY(plan_output_if(plan, args->train, "A list", &out, &view.shape, net->input.dtype));
        if (out && kind == KEPT_TANH)
            TRY(plan_map(plan, &(Map){ISA_PICK(tanh_kernel), 1, {&view}}, ACL_FLOAT, out));
        else
            TRY(plan_copy(plan, &view, out));
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_lstm(Plan *plan, const LstmArgs *args)
{
    Network net;
    TRY(plan_network(plan, args, &net));
    const Shape shape = output_shape(&net, args->batchFirst);
    const Shape time_first = output_shape(&net, false);
    TRY(plan_output(plan, args->output, &shape, net.input.dtype));
    TRY(plan_output(plan, args->hy, &net.initial->shape, net.input.dtype));
    TRY(plan_output(plan, args->cy, &net.initial->shape, net.input.dtype));
    Tensor input;
    Tensor outputs[2]; /* the layers take turns */
    TRY(plan_dense(plan, &net.input, net.input.dtype, &input));
    for (int i = 0; i < min_i64(args->numLayers, 2); i++)
        TRY(plan_scratch(plan, &time_first, ACL_FLOAT, &outputs[i]));
    const uint64_t scratch_mark = plan_scratch_mark(plan);
    for (int64_t index = 0; index < net.passes; index++) {
        const Tensor *output = &outputs[index / net.directions % 2];
        Pass pass;
        plan_scratch_release(plan, scratch_mark);
        TRY(plan_recurrence(plan, &net, index, &input, &pass));
        const Tensor hiddens = kept_view(&net, &pass, KEPT_HIDDEN);
        const Tensor share = share_of(&net, output, index);
        TRY(plan_copy(plan, &hiddens, &share));
        TRY(plan_pass_results(plan, args, &net, &pass, index));
        if ((index + 1) % net.directions == 0)
            input = *output;
    }
    TRY(plan_clear_padding(plan, &net, &input));
    const Tensor result = swapped_if(args->batchFirst, input);
    return plan_copy(plan, &result, args->output);
}

typedef struct {
    Tensor input;
    Tensor of_input; /* each pass adds to it */
    Tensor of_output;
} Layer;

/* Turns the pass's gates into their gradient, and gives that of its initial states. */
static aclnnStatus plan_recurrence_backward(Plan *plan, const LstmBackwardArgs *args,
                                            const Network *net, const Pass *pass, int64_t index,
                                            const Layer *layer)
{
    Tensor of_hiddens;
    Tensor of_cell;
    TRY(plan_scratch(plan, &pass->hiddens.shape, ACL_FLOAT, &of_hiddens));
    TRY(plan_scratch(plan, &(Shape){2, {net->batch, net->size}}, ACL_FLOAT, &of_cell));
    const Tensor share = share_of(net, &layer->of_output, index);
    const Tensor given = states_of(pass, &of_hiddens, true);
    const Tensor first = end_state(pass, &of_hiddens, false);
    const Tensor last = end_state(pass, &of_hiddens, true);
    const Tensor of_hy = args->gradHy ? matrix_of(args->gradHy, index) : last;
    const Tensor of_cy = args->gradCy ? matrix_of(args->gradCy, index) : last;
    TRY(plan_copy(plan, &share, &given));
    TRY(plan_fill(plan, 0, &first));
    TRY(plan_sum_of(plan, (const Tensor *[]){&last, args->gradHy ? &of_hy : NULL}, 2, &last));
    TRY(plan_sum_of(plan, (const Tensor *[]){args->gradCy ? &of_cy : NULL}, 1, &of_cell));
    for (int64_t i = 0; i < net->steps; i++) {
        const int64_t time = pass->is_reversed ? i : net->steps - 1 - i;
        const CellStep step = step_at(net, pass, &of_hiddens, time);
        TRY(plan_cell_step_backward(plan, &step, &of_cell));
        TRY(plan_times(plan, step.gates, pass->weights[HIDDEN_WEIGHT], &step.old_hidden,
                       step.old_hidden));
    }
    const Tensor outs[] = {matrix_of(args->gradHx, index), matrix_of(args->gradCx, index)};
    TRY(plan_copy(plan, &first, &outs[0]));
    return plan_copy(plan, &of_cell, &outs[1]);
}

static aclnnStatus plan_pass_backward(Plan *plan, const LstmBackwardArgs *args, const Network *net,
                                      int64_t index, const Layer *layer)
{
    const TensorList kept[KEPT_COUNT] = {args->i, args->f, args->j,    args->o,
                                         args->h, args->c, args->tanhC};
    const uint64_t scratch_mark = plan_scratch_mark(plan);
    Pass pass;
    TRY(plan_pass(plan, net, index, &pass));
    for (int kind = 0; kind < KEPT_TANH; kind++) {
        const Tensor view = kept_view(net, &pass, kind);
        TRY(plan_copy(plan, &kept[kind].members[index], &view));
    }
    TRY(plan_recurrence_backward(plan, args, net, &pass, index, layer));

    const Tensor of_gates = all_rows(pass.gates);
    const Tensor of_input = all_rows(layer->of_input);
    const Tensor sources[] = {layer->input, states_of(&pass, &pass.hiddens, false)};
    const Tensor *outs = args->gradParams.members + index * net->per_pass;
    TRY(plan_times(plan, of_gates, pass.weights[INPUT_WEIGHT], &of_input, of_input));
    for (int i = 0; i < INPUT_BIAS; i++) {
        Tensor sums;
        TRY(plan_result(plan, &outs[i], ACL_FLOAT, &sums));
        TRY(plan_times(plan, swapped_if(true, of_gates), all_rows(sources[i]), NULL, sums));
        TRY(plan_copy(plan, &sums, &outs[i]));
    }
    for (int i = INPUT_BIAS; i < net->per_pass; i++)
        TRY(plan_reduce(plan, REDUCE_SUM, &of_gates, AXIS(0), &outs[i]));
    plan_scratch_release(plan, scratch_mark);
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_gradient_outputs(Plan *plan, const LstmBackwardArgs *args,
                                         const Network *net)
{
    const TensorList kept[] = {args->i, args->j, args->f, args->o, args->h, args->c, args->tanhC};
    const Shape output = output_shape(net, args->batchFirst);
    const Shape each = sequence_shape(net, net->size);
    const aclDataType dtype = net->input.dtype;
    if (args->outputMask.length > 0)
        return NOT_BUILT("outputMask.");
    for (int kind = 0; kind < COUNT_OF(kept); kind++) {
        TRY(check_list_length("Each list of gates or states", kept[kind].length, net->passes));
        for (int64_t i = 0; i < net->passes; i++)
            TRY(check_like(&kept[kind].members[i], &each, args->input));
    }
    TRY(check_like(args->gradOutput, &output, args->input));
    TRY(check_like(args->gradHy, &net->initial->shape, args->input));
    TRY(check_like(args->gradCy, &net->initial->shape, args->input));
    TRY(check_list_length("gradParams", args->gradParams.length, args->params.length));
    for (int64_t i = 0; i < args->params.length; i++)
        TRY(plan_output(plan, &args->gradParams.members[i], &net->params[i].shape, dtype));
    TRY(plan_output(plan, args->gradInput, &args->input->shape, dtype));
    TRY(plan_output(plan, args->gradHx, &net->initial->shape, dtype));
    return plan_output(plan, args->gradCx, &net->initial->shape, dtype);
}

aclnnStatus plan_lstm_backward(Plan *plan, const LstmBackwardArgs *args)
{
    const LstmArgs forward = {args->input,
                              args->params,
                              args->hx,
                              args->batchSizes,
                              args->hasBiases,
                              args->numLayers,
                              args->dropout,
                              args->train,
                              args->bidirectional,
                              .batchFirst = args->batchFirst};
    Network net;
    Layer layer;
    TRY(plan_network(plan, &forward, &net));
    TRY(plan_gradient_outputs(plan, args, &net));
    const Shape output = output_shape(&net, false);
    TRY(plan_scratch(plan, &output, ACL_FLOAT, &layer.of_output));
    const Tensor as_given = swapped_if(args->batchFirst, layer.of_output);
    TRY(plan_sum_of(plan, &args->gradOutput, 1, &as_given));
    TRY(plan_clear_padding(plan, &net, &layer.of_output));
    for (int64_t first = net.passes - net.directions; first >= 0; first -= net.directions) {
        const Shape shape = sequence_shape(&net, input_width(&net, first));
        TRY(plan_scratch(plan, &shape, ACL_FLOAT, &layer.input));
        TRY(plan_scratch(plan, &shape, ACL_FLOAT, &layer.of_input));
        TRY(plan_fill(plan, 0, &layer.of_input));
        if (first == 0)
            TRY(plan_copy(plan, &net.input, &layer.input));
        for (int64_t below = first - net.directions; below >= 0 && below < first; below++) {
            const Tensor share = share_of(&net, &layer.input, below);
            TRY(plan_copy(plan, &args->h.members[below], &share));
        }
        TRY(plan_clear_padding(plan, &net, &layer.input));
        for (int64_t index = first; index < first + net.directions; index++)
            TRY(plan_pass_backward(plan, args, &net, index, &layer));
        layer.of_output = layer.of_input;
    }
    const Tensor result =
        net.is_packed ? all_rows(layer.of_output) : swapped_if(args->batchFirst, layer.of_output);
    return plan_copy(plan, &result, args->gradInput);
}
