#include "ops/recurrent/gru.h"

#include "ops/recurrent/sequence.h"
#include "plan/formula.h"

FORMULA(GATE, 2, 1 / (1 + exp(-a - b)));
FORMULA(CANDIDATE, 3, tanh(a + b * c));
FORMULA(MIXED, 3, (1 - a) * b + a * c);
FORMULA(OF_CANDIDATE, 3, (1 - b) * (1 - c * c) * a);
FORMULA(OF_UPDATE, 4, (d - c) * b * (1 - b) * a);
FORMULA(OF_RESET, 3, (1 - b) * b * c * a);
FORMULA(PRODUCT, 2, (a * b));
FORMULA(PLUS_PRODUCT, 3, a + b * c);

static int64_t size_of(const Gru *gru)
{
    return gru->states.shape.dims[2];
}

GruGates gru_gates(const Gru *gru, const Tensor *sums)
{
    const int64_t size = size_of(gru);
    const int last = sums->shape.rank - 1;
    return (GruGates){sliced(*sums, last, gru->is_reset_first ? size : 0, size),
                      sliced(*sums, last, gru->is_reset_first ? 0 : size, size),
                      sliced(*sums, last, 2 * size, size)};
}

/* The update gate and the reset gate together. */
static Tensor both_gates(const Gru *gru, const Tensor *sums)
{
    return sliced(*sums, sums->shape.rank - 1, 0, 2 * size_of(gru));
}

static aclnnStatus plan_advance(Plan *plan, const Gru *gru, const Tensor *bias, int64_t time)
{
    const Tensor old = matrix_of(&gru->states, time);
    const Tensor state = matrix_of(&gru->states, time + 1);
    const Tensor sums[] = {matrix_of(&gru->sums[0], time), matrix_of(&gru->sums[1], time)};
    const Tensor pairs[] = {both_gates(gru, &sums[0]), both_gates(gru, &sums[1])};
    const GruGates gates = gru_gates(gru, &sums[OF_INPUT]);
    const Tensor share = gru_gates(gru, &sums[OF_STATE]).candidate;
    TRY(plan_times(plan, old, gru->weights[OF_STATE], bias, sums[OF_STATE]));
    TRY(PLAN_FORMULA(plan, &pairs[0], GATE, &pairs[0], &pairs[1]));
    TRY(PLAN_FORMULA(plan, &gates.candidate, CANDIDATE, &gates.candidate, &gates.reset, &share));
    return PLAN_FORMULA(plan, &state, MIXED, &gates.update, &gates.candidate, &old);
}

aclnnStatus plan_gru(Plan *plan, const Gru *gru, const Tensor *biases)
{
    TRY(plan_times(plan, all_rows(gru->input), gru->weights[OF_INPUT], &biases[OF_INPUT],
                   all_rows(gru->sums[OF_INPUT])));
    for (int64_t time = 0; time < gru->input.shape.dims[0]; time++)
        TRY(plan_advance(plan, gru, &biases[OF_STATE], time));
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_retreat(Plan *plan, const Gru *gru, const Tensor *of_states,
                                const Tensor *of_sums, int64_t time)
{
    const Tensor old = matrix_of(&gru->states, time);
    const Tensor of_old = matrix_of(of_states, time);
    const Tensor of_state = matrix_of(of_states, time + 1);
    const Tensor sums[] = {matrix_of(&gru->sums[0], time), matrix_of(&gru->sums[1], time)};
    const Tensor rows[] = {matrix_of(&of_sums[0], time), matrix_of(&of_sums[1], time)};
    const GruGates gates = gru_gates(gru, &sums[OF_INPUT]);
    const Tensor share = gru_gates(gru, &sums[OF_STATE]).candidate;
    const Tensor of_candidate = gru_gates(gru, &rows[OF_INPUT]).candidate;
    const GruGates of = gru_gates(gru, &rows[OF_STATE]);
    TRY(PLAN_FORMULA(plan, &of_candidate, OF_CANDIDATE, &of_state, &gates.update,
                     &gates.candidate));
    TRY(PLAN_FORMULA(plan, &of.update, OF_UPDATE, &of_state, &gates.update, &gates.candidate,
                     &old));
    TRY(PLAN_FORMULA(plan, &of.reset, OF_RESET, &of_candidate, &gates.reset, &share));
    TRY(PLAN_FORMULA(plan, &of.candidate, PRODUCT, &of_candidate, &gates.reset));
    TRY(PLAN_FORMULA(plan, &of_old, PLUS_PRODUCT, &of_old, &of_state, &gates.update));
    return plan_times(plan, rows[OF_STATE], swapped_if(true, gru->weights[OF_STATE]), &of_old,
                      of_old);
}

aclnnStatus plan_gru_backward(Plan *plan, const Gru *gru, const Tensor *of_states,
                              const Tensor *of_sums)
{
    for (int64_t time = gru->input.shape.dims[0] - 1; time >= 0; time--)
        TRY(plan_retreat(plan, gru, of_states, of_sums, time));
    const Tensor pairs[] = {both_gates(gru, &of_sums[0]), both_gates(gru, &of_sums[1])};
    return plan_copy(plan, &pairs[OF_STATE], &pairs[OF_INPUT]);
}
