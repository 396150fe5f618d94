/* DynamicGRUV2 and its gradient. */
#include "ops/recurrent/gru.h"

#include "legacy_types.h"
#include "ops/legacy/recurrent.h"
#include "ops/recurrent/lstm_cell.h"
#include "plan/reduce.h"

enum { ORDER_ZRH, ORDER_RZH };

static aclnnStatus plan_layer(Plan *plan, const LegacyGruArgs *args, Gru *gru)
{
    if (has_lengths(args->seq_length))
        return shim_fail(RULE_OPTION_UNSUPPORTED, "aclnn-py has not built seq_length for a GRU.");
    Extents extents;
    TRY(read_extents(args->x, args->weight_hidden, GRU_GATE_COUNT, &extents));
    const int64_t gates = GRU_GATE_COUNT * extents.size;
    const Tensor *weights[] = {args->weight_input, args->weight_hidden};
    gru->is_reset_first = args->gate_order == ORDER_RZH;
    TRY(plan_floats(plan, args->x, args->x->shape, &gru->input));
    for (int i = 0; i < 2; i++) {
        const Shape shape = {2, {i == OF_INPUT ? extents.width : extents.size, gates}};
        TRY(check_same_shape(weights[i], &shape));
        TRY(plan_floats(plan, weights[i], shape, &gru->weights[i]));
        TRY(plan_scratch(plan, &(Shape){3, {extents.steps, extents.batch, gates}}, ACL_FLOAT,
                         &gru->sums[i]));
    }
    TRY(plan_scratch(plan, &(Shape){3, {extents.steps + 1, extents.batch, extents.size}}, ACL_FLOAT,
                     &gru->states));
    const Tensor first = matrix_of(&gru->states, 0);
    Tensor initial;
    TRY(plan_floats(plan, args->init_h, first.shape, &initial));
    return plan_copy(plan, &initial, &first);
}

static Tensor after_steps(const Tensor *states)
{
    return sliced(*states, 0, 1, states->shape.dims[0] - 1);
}

/* What the forward pass keeps for the gradient, in the order of its outputs. */
enum { KEPT_COUNT = 5 };

static Tensor kept_view(const Gru *gru, int kind)
{
    const GruGates gates = gru_gates(gru, &gru->sums[OF_INPUT]);
    const Tensor views[KEPT_COUNT] = {after_steps(&gru->states), gates.update, gates.reset,
                                      gates.candidate,
                                      gru_gates(gru, &gru->sums[OF_STATE]).candidate};
    return views[kind];
}

aclnnStatus plan_legacy_gru(Plan *plan, const LegacyGruArgs *args)
{
    Tensor *const outs[] = {args->output_h,  args->update,     args->reset,
                            args->candidate, args->hidden_new, args->y};
    Gru gru;
    Tensor biases[2];
    TRY(plan_layer(plan, args, &gru));
    const Shape gates = {1, {gru.weights->shape.dims[1]}};
    TRY(plan_floats(plan, args->bias_input, gates, &biases[OF_INPUT]));
    TRY(plan_floats(plan, args->bias_hidden, gates, &biases[OF_STATE]));
    TRY(plan_gru(plan, &gru, biases));
    for (int i = 0; i < COUNT_OF(outs); i++) {
        const Tensor view = kept_view(&gru, i % KEPT_COUNT);
        TRY(plan_float_result(plan, &view, outs[i]));
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_restore(Plan *plan, const Tensor *given, const Tensor *place)
{
    Tensor view;
    TRY(view_as(given, &place->shape, &view));
    return plan_copy(plan, &view, place);
}

static aclnnStatus plan_outer_gradients(Plan *plan, const LegacyGruGradArgs *args, const Gru *gru,
                                        Tensor *of_states)
{
    TRY(plan_floats(plan, NULL, gru->states.shape, of_states));
    const Tensor of_outputs = after_steps(of_states);
    const Tensor of_last = matrix_of(of_states, of_outputs.shape.dims[0]);
    Tensor dh;
    TRY(plan_restore(plan, args->dy, &of_outputs));
    TRY(view_as(args->dh, &of_last.shape, &dh));
    return plan_sum_of(plan, (const Tensor *[]){&of_last, &dh}, 2, &of_last);
}

aclnnStatus plan_legacy_gru_grad(Plan *plan, const LegacyGruGradArgs *args)
{
    const LegacyGruArgs forward = {args->x,
                                   args->weight_input,
                                   args->weight_hidden,
                                   .seq_length = args->seq_length,
                                   .init_h = args->init_h,
                                   .gate_order = args->gate_order};
    const Tensor *const kept[KEPT_COUNT] = {args->h, args->update, args->reset, args->candidate,
                                            args->hidden_new};
    Gru gru;
    Tensor of_states;
    Tensor of_sums[2];
    TRY(plan_layer(plan, &forward, &gru));
    for (int i = 0; i < KEPT_COUNT; i++) {
        const Tensor view = kept_view(&gru, i);
        TRY(plan_restore(plan, kept[i], &view));
    }
    TRY(plan_outer_gradients(plan, args, &gru, &of_states));
    for (int i = 0; i < 2; i++)
        TRY(plan_scratch(plan, &gru.sums[i].shape, ACL_FLOAT, &of_sums[i]));
    TRY(plan_gru_backward(plan, &gru, &of_states, of_sums));

    const Tensor sources[] = {gru.input, sliced(gru.states, 0, 0, gru.input.shape.dims[0])};
    Tensor *const of_weights[] = {args->dw_input, args->dw_hidden};
    Tensor *const of_biases[] = {args->db_input, args->db_hidden};
    for (int i = 0; i < 2; i++) {
        const Tensor rows = all_rows(of_sums[i]);
        TRY(plan_float_output(plan, of_weights[i], &gru.weights[i].shape));
        TRY(plan_float_output(plan, of_biases[i], &(Shape){1, {rows.shape.dims[1]}}));
        TRY(plan_times(plan, swapped_if(true, all_rows(sources[i])), rows, NULL, *of_weights[i]));
        TRY(plan_reduce(plan, REDUCE_SUM, &rows, AXIS(0), of_biases[i]));
    }
    const Tensor of_initial = matrix_of(&of_states, 0);
    TRY(plan_float_result(plan, &of_initial, args->dh_prev));
    TRY(plan_float_output(plan, args->dx, &gru.input.shape));
    return plan_times(plan, all_rows(of_sums[OF_INPUT]), swapped_if(true, gru.weights[OF_INPUT]),
                      NULL, all_rows(*args->dx));
}
