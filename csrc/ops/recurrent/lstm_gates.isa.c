#include "ops/recurrent/lstm_gates.h"

#include "engine/runs.h"
#include "engine/wide_exp.h"
#include "ops/recurrent/lstm_cell.h"

#define GATE(which) run.gates[(which) * run.gate_step + i]

static void advance(CellRun run)
{
    EACH(i, run.count)
    {
        const double input = sigmoid_f64(GATE(INPUT_GATE), FOR_FLOAT);
        const double forget = sigmoid_f64(GATE(FORGET_GATE), FOR_FLOAT);
        const double candidate = tanh_f64(GATE(CANDIDATE), FOR_FLOAT);
        const double output = sigmoid_f64(GATE(OUTPUT_GATE), FOR_FLOAT);
        const double cell = forget * run.old_cell[i] + input * candidate;
        GATE(INPUT_GATE) = (float)input;
        GATE(FORGET_GATE) = (float)forget;
        GATE(CANDIDATE) = (float)candidate;
        GATE(OUTPUT_GATE) = (float)output;
        run.cell[i] = (float)cell;
        run.hidden[i] = (float)(output * tanh_f64(cell, FOR_FLOAT));
    }
}

static void retreat(CellRun run)
{
    EACH(i, run.count)
    {
        const double input = GATE(INPUT_GATE);
        const double forget = GATE(FORGET_GATE);
        const double candidate = GATE(CANDIDATE);
        const double output = GATE(OUTPUT_GATE);
        const double squashed = tanh_f64(run.cell[i], FOR_FLOAT);
        const double of_hidden = run.hidden[i];
        const double of_cell =
            run.cell_gradient[i] + of_hidden * output * (1 - squashed * squashed);
        GATE(INPUT_GATE) = (float)(of_cell * candidate * input * (1 - input));
        GATE(FORGET_GATE) = (float)(of_cell * run.old_cell[i] * forget * (1 - forget));
        GATE(CANDIDATE) = (float)(of_cell * input * (1 - candidate * candidate));
        GATE(OUTPUT_GATE) = (float)(of_hidden * squashed * output * (1 - output));
        run.cell_gradient[i] = (float)(of_cell * forget);
    }
}

FOR_FLOATS(add_two, 2, VECTOR, a + b)
MAP_LOOP(add_four, 4, VECTOR, double, double, a + b + c + d)

const LstmKernels ISA_SYMBOL(lstm_kernels) = {
    advance, retreat, {FLOAT_LOOPS(add_two)}, {.loops[ACL_DOUBLE] = add_four}};
