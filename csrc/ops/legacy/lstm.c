/* DynamicRNN and its kin, as a single pass of aclnnLSTM. */
#include "legacy_types.h"
#include "ops/legacy/recurrent.h"
#include "ops/legacy/type.h"
#include "ops/recurrent/lstm_cell.h"

enum { INPUT_WEIGHT, HIDDEN_WEIGHT, BIAS, SECOND_BIAS, PARAM_COUNT };
/* In aclnnLSTM's order. */
enum { KEPT_I, KEPT_J, KEPT_F, KEPT_O, KEPT_H, KEPT_C, KEPT_TANH, KEPT_COUNT };
enum { ORDER_IJFO };

typedef struct {
    const Tensor *x;
    const Tensor *params[SECOND_BIAS]; /* the bias may be null */
    const Tensor *seq_length;
    const Tensor *initial[2];
    int64_t gate_order;
    bool is_reversed;
} Given;

/* The arguments of aclnnLSTM. A pass that runs backwards has its sequences reversed. */
typedef struct {
    const Given *given;
    Extents extents;
    Tensor input;
    Tensor params[PARAM_COUNT];
    Tensor initial[2];
    Tensor *batch_sizes; /* null, or the next */
    Tensor counted;
} Pass;

#define LIST(members, length)                                                                      \
    {                                                                                              \
        .list = {members, length}                                                                  \
    }
/* With biases, one layer, no dropout, in training, in one direction and with time first. */
#define PASS_OPTIONS                                                                               \
    INTEGER(true), INTEGER(1), {.real = 0}, INTEGER(true), INTEGER(false), INTEGER(false)

static Shape sequence_shape(const Pass *pass, int64_t width)
{
    return (Shape){3, {pass->extents.steps, pass->extents.batch, width}};
}

static Shape state_shape(const Pass *pass)
{
    return (Shape){3, {1, pass->extents.batch, pass->extents.size}};
}

static Tensor in_time(const Pass *pass, Tensor sequence)
{
    if (pass->given->is_reversed)
        tensor_slice(&sequence, 0, pass->extents.steps - 1, pass->extents.steps, -1);
    return sequence;
}

static aclnnStatus plan_sequence(Plan *plan, const Pass *pass, const Tensor *given, int64_t width,
                                 Tensor *sequence)
{
    TRY(plan_floats(plan, given, sequence_shape(pass, width), sequence));
    *sequence = in_time(pass, *sequence);
    return ACLNN_SUCCESS;
}

/* Copies between a parameter of aclnnLSTM and a legacy one, which is transposed and may have the
 * forget gate and the candidate swapped. */
static aclnnStatus plan_gate_copies(Plan *plan, const Pass *pass, const Tensor *own,
                                    const Tensor *legacy, bool is_to_legacy)
{
    const int64_t size = pass->extents.size;
    const Tensor turned = swapped_if(legacy->shape.rank == 2, *legacy);
    for (int gate = 0; gate < GATE_COUNT; gate++) {
        const bool moves =
            pass->given->gate_order == ORDER_IJFO && (gate == FORGET_GATE || gate == CANDIDATE);
        const int place = moves ? FORGET_GATE + CANDIDATE - gate : gate;
        const Tensor parts[] = {sliced(*own, 0, gate * size, size),
                                sliced(turned, 0, place * size, size)};
        TRY(plan_copy(plan, &parts[!is_to_legacy], &parts[is_to_legacy]));
    }
    return ACLNN_SUCCESS;
}

static Shape legacy_shape(const Pass *pass, int param)
{
    const int64_t gates = GATE_COUNT * pass->extents.size;
    const int64_t rows = param == INPUT_WEIGHT ? pass->extents.width : pass->extents.size;
    return param < BIAS ? (Shape){2, {rows, gates}} : (Shape){1, {gates}};
}

static aclnnStatus plan_params(Plan *plan, Pass *pass)
{
    for (int i = 0; i < PARAM_COUNT; i++) {
        const Tensor *given = i < SECOND_BIAS ? pass->given->params[i] : NULL;
        const Tensor legacy = {.shape = legacy_shape(pass, i)};
        const Shape shape = swapped_if(i < BIAS, legacy).shape;
        if (given)
            TRY(check_same_shape(given, &legacy.shape));
        TRY(plan_scratch(plan, &shape, ACL_FLOAT, &pass->params[i]));
        TRY(given ? plan_gate_copies(plan, pass, &pass->params[i], given, false)
                  : plan_fill(plan, 0, &pass->params[i]));
    }
    return ACLNN_SUCCESS;
}

/* From a length for each sequence, or from a mask [T, B], to the count of sequences at each time.
 */
static void count_sequences(const Job *job)
{
    const Tensor *given = &job->operands[1];
    const int64_t batch = given->shape.dims[given->shape.rank - 1];
    const int64_t *values = (const int64_t *)given->data;
    int64_t *counts = (int64_t *)job->operands[0].data;
    for (int64_t time = 0; time < tensor_count(&job->operands[0]); time++) {
        counts[time] = 0;
        for (int64_t row = 0; row < batch; row++) {
            if (given->shape.rank == 1 ? time >= values[row] : !values[time * batch + row])
                continue;
            if (counts[time]++ == row)
                continue;
            *job->fault =
                (Fault){.rule = RULE_OPTION_UNSUPPORTED,
                        .message = {"aclnn-py has not built a seq_length in which a sequence is "
                                    "longer than the one before it."}};
            return;
        }
    }
}

static aclnnStatus plan_batch_sizes(Plan *plan, Pass *pass)
{
    Tensor lengths = *pass->given->seq_length;
    Tensor dense;
    const Shape mask = sequence_shape(pass, pass->extents.size);
    const bool is_mask = lengths.shape.rank > 1;
    TRY(check_same_shape(&lengths, is_mask ? &mask : &(Shape){1, {pass->extents.batch}}));
    lengths.shape.rank -= is_mask;
    TRY(plan_dense(plan, &lengths, ACL_INT64, &dense));
    TRY(plan_scratch(plan, &(Shape){1, {pass->extents.steps}}, ACL_INT64, &pass->counted));
    TRY(plan_step(plan, &(StepSpec){count_sequences, USES(WRITES(&pass->counted), READS(&dense))}));
    pass->counted = in_time(pass, pass->counted);
    pass->batch_sizes = &pass->counted;
    TRY(plan_dense(plan, &pass->input, ACL_FLOAT, &dense));
    pass->input = all_rows(dense);
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_pass(Plan *plan, const Given *given, Pass *pass)
{
    *pass = (Pass){.given = given};
    TRY(read_extents(given->x, given->params[HIDDEN_WEIGHT], GATE_COUNT, &pass->extents));
    TRY(plan_params(plan, pass));
    for (int i = 0; i < 2; i++)
        TRY(plan_floats(plan, given->initial[i], state_shape(pass), &pass->initial[i]));
    TRY(plan_sequence(plan, pass, given->x, pass->extents.width, &pass->input));
    return has_lengths(given->seq_length) ? plan_batch_sizes(plan, pass) : ACLNN_SUCCESS;
}

static aclnnStatus plan_sequence_result(Plan *plan, const Pass *pass, Tensor result, int64_t width,
                                        Tensor *out)
{
    const Shape shape = sequence_shape(pass, width);
    (void)tensor_reshape(&result, &shape);
    result = in_time(pass, result);
    return plan_float_result(plan, &result, out);
}

aclnnStatus plan_legacy_rnn_v2(Plan *plan, const LegacyRnnV2Args *args)
{
    const Given given = {args->x,          {args->weight_input, args->weight_hidden, args->b},
                         args->seq_length, {args->init_h, args->init_c},
                         args->gate_order, args->direction};
    Tensor *const outs[] = {args->i,        args->j,        args->f,     args->o,
                            args->output_h, args->output_c, args->tanhc, args->y};
    Tensor results[COUNT_OF(outs)];
    Pass pass;
    TRY(plan_pass(plan, &given, &pass));
    for (int i = 0; i < COUNT_OF(outs); i++)
        results[i] = OPEN_SCRATCH;
    TRY(CALL(plan, "LSTM", TENSOR(&pass.input), LIST(pass.params, PARAM_COUNT),
             LIST(pass.initial, 2), TENSOR(pass.batch_sizes), PASS_OPTIONS,
             TENSOR(&results[KEPT_COUNT]), TENSOR(&OPEN_SCRATCH), TENSOR(&OPEN_SCRATCH),
             LIST(&results[KEPT_I], 1), LIST(&results[KEPT_J], 1), LIST(&results[KEPT_F], 1),
             LIST(&results[KEPT_O], 1), LIST(&results[KEPT_H], 1), LIST(&results[KEPT_C], 1),
             LIST(&results[KEPT_TANH], 1)));
    for (int i = 0; i < COUNT_OF(outs); i++)
        TRY(plan_sequence_result(plan, &pass, results[i], pass.extents.size, outs[i]));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_legacy_rnn_v2_grad(Plan *plan, const LegacyRnnV2GradArgs *args)
{
    Tensor x = *args->x;
    if (x.shape.rank == 2) /* op-plugin's cell leaves out the axis of time */
        (void)tensor_reshape(&x, &(Shape){3, {1, x.shape.dims[0], x.shape.dims[1]}});
    const Given given = {&x,
                         {args->w_x, args->w_h},
                         args->seq_length,
                         {args->init_h, args->init_c},
                         args->gate_order,
                         args->direction};
    const Tensor *const sequences[] = {args->i, args->j, args->f,     args->o,
                                       args->h, args->c, args->tanhc, args->dy};
    Tensor kept[COUNT_OF(sequences)];
    Tensor of_last[2];
    Tensor of_input = OPEN_SCRATCH;
    Tensor of_initial[] = {OPEN_SCRATCH, OPEN_SCRATCH};
    Tensor of_params[] = {OPEN_SCRATCH, OPEN_SCRATCH, OPEN_SCRATCH, OPEN_SCRATCH};
    Pass pass;
    TRY(plan_pass(plan, &given, &pass));
    for (int i = 0; i < COUNT_OF(sequences); i++)
        TRY(plan_sequence(plan, &pass, sequences[i], pass.extents.size, &kept[i]));
    TRY(plan_floats(plan, args->dh, state_shape(&pass), &of_last[0]));
    TRY(plan_floats(plan, args->dc, state_shape(&pass), &of_last[1]));
    TRY(CALL(plan, "LstmBackward", TENSOR(&pass.input), LIST(pass.initial, 2),
             LIST(pass.params, PARAM_COUNT), TENSOR(&kept[KEPT_COUNT]), TENSOR(&of_last[0]),
             TENSOR(&of_last[1]), LIST(&kept[KEPT_I], 1), LIST(&kept[KEPT_J], 1),
             LIST(&kept[KEPT_F], 1), LIST(&kept[KEPT_O], 1), LIST(&kept[KEPT_H], 1),
             LIST(&kept[KEPT_C], 1), LIST(&kept[KEPT_TANH], 1), TENSOR(pass.batch_sizes),
             PASS_OPTIONS, {.bools = {NULL, 0}}, TENSOR(&of_input), TENSOR(&of_initial[0]),
             TENSOR(&of_initial[1]), LIST(of_params, PARAM_COUNT)));
    Tensor *const outs[] = {args->dw_x, args->dw_h, args->db};
    for (int i = 0; i < COUNT_OF(outs); i++) {
        const Shape shape = legacy_shape(&pass, i);
        TRY(plan_float_output(plan, outs[i], &shape));
        TRY(plan_gate_copies(plan, &pass, &of_params[i], outs[i], true));
    }
    TRY(plan_float_result(plan, &of_initial[0], args->dh_prev));
    TRY(plan_float_result(plan, &of_initial[1], args->dc_prev));
    return plan_sequence_result(plan, &pass, of_input, pass.extents.width, args->dx);
}

/* The first form has one weight, with the rows for the input above those for the state. */
static aclnnStatus split_weight(const Tensor *x, const Tensor *weight, Tensor *parts)
{
    Extents extents;
    TRY(read_extents(x, weight, GATE_COUNT, &extents));
    TRY(check_same_shape(weight,
                         &(Shape){2, {extents.width + extents.size, GATE_COUNT * extents.size}}));
    parts[INPUT_WEIGHT] = sliced(*weight, 0, 0, extents.width);
    parts[HIDDEN_WEIGHT] = sliced(*weight, 0, extents.width, extents.size);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_legacy_rnn(Plan *plan, const LegacyRnnArgs *args)
{
    Tensor w[2];
    TRY(split_weight(args->x, args->w, w));
    return plan_legacy_rnn_v2(
        plan, &(LegacyRnnV2Args){args->x, &w[0], &w[1], args->b, args->seq_length, args->init_h,
                                 args->init_c, args->y, args->output_h, args->output_c, args->i,
                                 args->j, args->f, args->o, args->tanhc, args->gate_order,
                                 args->direction, args->is_training});
}

aclnnStatus plan_legacy_rnn_grad(Plan *plan, const LegacyRnnGradArgs *args)
{
    Tensor w[2];
    Tensor dw[2];
    /* op-plugin passes 0 and -1 for these two. */
    TRY(legacy_require("cell_depth", (double)max_i64(args->cell_depth, 1), 1));
    TRY(legacy_require("keep_prob", args->keep_prob == -1 ? 1 : args->keep_prob, 1));
    TRY(split_weight(args->x, args->w, w));
    TRY(plan_float_output(plan, args->dw, &args->w->shape));
    TRY(split_weight(args->x, args->dw, dw));
    return plan_legacy_rnn_v2_grad(plan, &(LegacyRnnV2GradArgs){args->x,
                                                                &w[0],
                                                                &w[1],
                                                                args->init_h,
                                                                args->init_c,
                                                                args->h,
                                                                args->c,
                                                                args->dy,
                                                                args->dh,
                                                                args->dc,
                                                                args->i,
                                                                args->j,
                                                                args->f,
                                                                args->o,
                                                                args->tanhc,
                                                                args->seq_length,
                                                                &dw[0],
                                                                &dw[1],
                                                                args->db,
                                                                args->dx,
                                                                args->dh_prev,
                                                                args->dc_prev,
                                                                args->gate_order,
                                                                args->direction});
}
