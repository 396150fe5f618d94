#include "ops/recurrent/lstm_cell.h"

#include <math.h>

#include "engine/loop.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plans/recurrent.h"

enum { GATES, OLD_CELL, CELL, HIDDEN, ACTIVE, OLD_HIDDEN, CELL_GRADIENT };
enum { CELL_COST = 32 }; /* in cheap elements */

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

static float *floats_of(const Job *job, int operand)
{
    return (float *)job->operands[operand].data;
}

/* Clears the gates of an element whose sequence has ended. */
static bool rests(const Job *job, int64_t row, float *gates)
{
    const Tensor *active = &job->operands[ACTIVE];
    if (tensor_count(active) == 0 || row < *(const int64_t *)active->data)
        return false;
    for (int i = 0; i < GATE_COUNT; i++)
        gates[i * job->operands[CELL].shape.dims[1]] = 0;
    return true;
}

static void advance(const Job *job, int64_t begin, int64_t end)
{
    const int64_t size = job->operands[CELL].shape.dims[1];
    for (int64_t at = begin; at < end; at++) {
        float *gates = floats_of(job, GATES) + at / size * GATE_COUNT * size + at % size;
        if (rests(job, at / size, gates)) {
            floats_of(job, CELL)[at] = floats_of(job, OLD_CELL)[at];
            floats_of(job, HIDDEN)[at] = floats_of(job, OLD_HIDDEN)[at];
            continue;
        }
        double open[GATE_COUNT];
        for (int i = 0; i < GATE_COUNT; i++) {
            const double sum = gates[i * size];
            open[i] = i == CANDIDATE ? tanh(sum) : logistic(sum);
            gates[i * size] = (float)open[i];
        }
        const double cell =
            open[FORGET_GATE] * floats_of(job, OLD_CELL)[at] + open[INPUT_GATE] * open[CANDIDATE];
        floats_of(job, CELL)[at] = (float)cell;
        floats_of(job, HIDDEN)[at] = (float)(open[OUTPUT_GATE] * tanh(cell));
    }
}

static void retreat(const Job *job, int64_t begin, int64_t end)
{
    const int64_t size = job->operands[CELL].shape.dims[1];
    for (int64_t at = begin; at < end; at++) {
        float *gates = floats_of(job, GATES) + at / size * GATE_COUNT * size + at % size;
        if (rests(job, at / size, gates)) {
            floats_of(job, OLD_HIDDEN)[at] += floats_of(job, HIDDEN)[at];
            continue;
        }
        const double input = gates[INPUT_GATE * size];
        const double forget = gates[FORGET_GATE * size];
        const double candidate = gates[CANDIDATE * size];
        const double output = gates[OUTPUT_GATE * size];
        const double squashed = tanh((double)floats_of(job, CELL)[at]);
        const double of_hidden = floats_of(job, HIDDEN)[at];
        const double of_cell =
            floats_of(job, CELL_GRADIENT)[at] + of_hidden * output * (1 - squashed * squashed);
        gates[INPUT_GATE * size] = (float)(of_cell * candidate * input * (1 - input));
        gates[FORGET_GATE * size] =
            (float)(of_cell * floats_of(job, OLD_CELL)[at] * forget * (1 - forget));
        gates[CANDIDATE * size] = (float)(of_cell * input * (1 - candidate * candidate));
        gates[OUTPUT_GATE * size] = (float)(of_hidden * squashed * output * (1 - output));
        floats_of(job, CELL_GRADIENT)[at] = (float)(of_cell * forget);
    }
}

static void run_advance(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[CELL]), rows_per_piece(CELL_COST), advance);
}

static void run_retreat(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[CELL]), rows_per_piece(CELL_COST), retreat);
}

aclnnStatus plan_cell_step(Plan *plan, const CellStep *step)
{
    return plan_step(
        plan, &(StepSpec){run_advance,
                          USES(UPDATES(&step->gates), READS(&step->old_cell), WRITES(&step->cell),
                               WRITES(&step->hidden), READS(step->is_packed ? &step->active : NULL),
                               READS(step->is_packed ? &step->old_hidden : NULL))});
}

aclnnStatus plan_cell_step_backward(Plan *plan, const CellStep *step, const Tensor *cell_gradient)
{
    return plan_step(
        plan, &(StepSpec){run_retreat,
                          USES(UPDATES(&step->gates), READS(&step->old_cell), READS(&step->cell),
                               READS(&step->hidden), READS(step->is_packed ? &step->active : NULL),
                               UPDATES(step->is_packed ? &step->old_hidden : NULL),
                               UPDATES(cell_gradient))});
}

MAP_LOOP(add_four, 4, VECTOR, double, double, a + b + c + d)
static const MapKernel TOTAL = {.loops[ACL_DOUBLE] = add_four};

aclnnStatus plan_sum_of(Plan *plan, const Tensor *const *terms, int count, const Tensor *out)
{
    Tensor zero;
    Map map = {.kernel = &TOTAL, .count = 4};
    TRY(plan_real_scalar(plan, "zero", 0, &zero));
    for (int i = 0; i < map.count; i++)
        map.inputs[i] = i < count && terms[i] ? terms[i] : &zero;
    return plan_map(plan, &map, ACL_DOUBLE, out);
}

aclnnStatus check_like(const Tensor *tensor, const Shape *shape, const Tensor *model)
{
    TRY(check_same_dtype(tensor, model));
    return tensor ? check_same_shape(tensor, shape) : ACLNN_SUCCESS;
}

/* Leaves `cell` and `hidden` as fresh scratch. */
static aclnnStatus plan_lone_step(Plan *plan, const Tensor *gates, const Tensor *cx, CellStep *step)
{
    step->is_packed = false;
    TRY(check_rank(cx, 2, 2));
    TRY(check_like(gates, &(Shape){2, {cx->shape.dims[0], GATE_COUNT * cx->shape.dims[1]}}, cx));
    TRY(plan_dense(plan, cx, ACL_FLOAT, &step->old_cell));
    TRY(plan_scratch(plan, &gates->shape, ACL_FLOAT, &step->gates));
    TRY(plan_scratch(plan, &cx->shape, ACL_FLOAT, &step->cell));
    return plan_scratch(plan, &cx->shape, ACL_FLOAT, &step->hidden);
}

aclnnStatus plan_lstm_cell(Plan *plan, const LstmCellArgs *args)
{
    const Tensor *terms[] = {args->inputGates, args->hiddenGates, args->inputBias,
                             args->hiddenBias};
    const Tensor *cx = args->cx;
    CellStep step;
    TRY(plan_lone_step(plan, args->inputGates, cx, &step));
    const Shape *gates = &step.gates.shape;
    for (int i = 1; i < COUNT_OF(terms); i++)
        TRY(check_like(terms[i], i == 1 ? gates : &(Shape){1, {gates->dims[1]}}, cx));
    TRY(plan_output(plan, args->hy, &cx->shape, cx->dtype));
    TRY(plan_output(plan, args->cy, &cx->shape, cx->dtype));
    TRY(plan_output(plan, args->gates, gates, cx->dtype));
    TRY(plan_sum_of(plan, terms, COUNT_OF(terms), &step.gates));
    TRY(plan_cell_step(plan, &step));
    TRY(plan_copy(plan, &step.hidden, args->hy));
    TRY(plan_copy(plan, &step.cell, args->cy));
    return plan_copy(plan, &step.gates, args->gates);
}

aclnnStatus plan_lstm_cell_backward(Plan *plan, const LstmCellBackwardArgs *args)
{
    const Tensor *cx = args->cx;
    Tensor *of_bias = args->gradBias;
    Tensor of_cell;
    CellStep step;
    TRY(plan_lone_step(plan, args->gates, cx, &step));
    TRY(check_like(args->gradHy, &cx->shape, cx));
    TRY(check_like(args->gradCy, &cx->shape, cx));
    TRY(check_like(args->cy, &cx->shape, cx));
    TRY(plan_output(plan, args->gradGates, &step.gates.shape, cx->dtype));
    TRY(plan_output(plan, args->gradCx, &cx->shape, cx->dtype));
    TRY(plan_output_if(plan, args->hasBias, "gradBias", &of_bias,
                       &(Shape){1, {step.gates.shape.dims[1]}}, cx->dtype));
    TRY(plan_scratch(plan, &cx->shape, ACL_FLOAT, &of_cell));
    TRY(plan_sum_of(plan, &args->gradCy, 1, &of_cell));
    TRY(plan_sum_of(plan, &args->gradHy, 1, &step.hidden));
    TRY(plan_copy(plan, args->cy, &step.cell));
    TRY(plan_copy(plan, args->gates, &step.gates));
    TRY(plan_cell_step_backward(plan, &step, &of_cell));
    TRY(plan_copy(plan, &step.gates, args->gradGates));
    TRY(plan_copy(plan, &of_cell, args->gradCx));
    return of_bias ? plan_reduce(plan, REDUCE_SUM, &step.gates, AXIS(0), of_bias) : ACLNN_SUCCESS;
}
