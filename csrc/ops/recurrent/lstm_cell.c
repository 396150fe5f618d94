#include "ops/recurrent/lstm_cell.h"

#include "ops/recurrent/lstm_gates.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plans/recurrent.h"

enum { GATES, OLD_CELL, CELL, HIDDEN, ACTIVE, OLD_HIDDEN, CELL_GRADIENT };
enum { CELL_COST = 8 }; /* in cheap elements */
enum { LONGEST_RUN = 1024 };

typedef struct {
    void (*loop)(CellRun run);
    bool is_backward;
} Stepping;

static float *floats_at(const Job *job, int operand, int64_t index)
{
    return (float *)job->operands[operand].data + index;
}

/* For cells whose sequence has ended. */
static void rest(const Job *job, CellRun run, int64_t first)
{
    const size_t bytes = (size_t)run.count * sizeof(float);
    float *old_hidden = floats_at(job, OLD_HIDDEN, first);
    for (int gate = 0; gate < GATE_COUNT; gate++)
        memset(run.gates + gate * run.gate_step, 0, bytes);
    if (((const Stepping *)job->params)->is_backward) {
        for (int64_t i = 0; i < run.count; i++)
            old_hidden[i] += run.hidden[i];
        return;
    }
    memcpy(run.cell, run.old_cell, bytes);
    memcpy(run.hidden, old_hidden, bytes);
}

static void step_runs(const Job *job, int64_t begin, int64_t end)
{
    const Stepping *stepping = job->params;
    const Tensor *active = &job->operands[ACTIVE];
    const int64_t size = job->operands[CELL].shape.dims[1];
    const int64_t runs = ceil_div(size, LONGEST_RUN);
    for (int64_t index = begin; index < end; index++) {
        const int64_t row = index / runs;
        const int64_t column = index % runs * LONGEST_RUN;
        const int64_t first = row * size + column;
        const CellRun run = {floats_at(job, GATES, row * GATE_COUNT * size + column),
                             size,
                             floats_at(job, OLD_CELL, first),
                             floats_at(job, CELL, first),
                             floats_at(job, HIDDEN, first),
                             stepping->is_backward ? floats_at(job, CELL_GRADIENT, first) : NULL,
                             min_i64(LONGEST_RUN, size - column)};
        if (tensor_count(active) == 0 || row < *(const int64_t *)active->data)
            stepping->loop(run);
        else
            rest(job, run, first);
    }
}

static void run_step(const Job *job)
{
    const int64_t *dims = job->operands[CELL].shape.dims;
    if (dims[1] > 0)
        parallel_for(job, dims[0] * ceil_div(dims[1], LONGEST_RUN),
                     rows_per_piece(CELL_COST * min_i64(dims[1], LONGEST_RUN)), step_runs);
}

aclnnStatus plan_cell_step(Plan *plan, const CellStep *step)
{
    const Stepping stepping = {ISA_PICK(lstm_kernels)->advance, false};
    return plan_step(
        plan, &(StepSpec){run_step, PARAMS(stepping),
                          USES(UPDATES(&step->gates), READS(&step->old_cell), WRITES(&step->cell),
                               WRITES(&step->hidden), READS(step->is_packed ? &step->active : NULL),
                               READS(step->is_packed ? &step->old_hidden : NULL))});
}

aclnnStatus plan_cell_step_backward(Plan *plan, const CellStep *step, const Tensor *cell_gradient)
{
    const Stepping stepping = {ISA_PICK(lstm_kernels)->retreat, true};
    return plan_step(
        plan, &(StepSpec){run_step, PARAMS(stepping),
                          USES(UPDATES(&step->gates), READS(&step->old_cell), READS(&step->cell),
                               READS(&step->hidden), READS(step->is_packed ? &step->active : NULL),
                               UPDATES(step->is_packed ? &step->old_hidden : NULL),
                               UPDATES(cell_gradient))});
}

aclnnStatus plan_sum_of(Plan *plan, const Tensor *const *terms, int count, const Tensor *out)
{
    const LstmKernels *kernels = ISA_PICK(lstm_kernels);
    Map map = {.kernel = &kernels->sum_of_two};
    bool has_doubles = out->dtype == ACL_DOUBLE;
    for (int i = 0; i < count; i++)
        if (terms[i]) {
            map.inputs[map.count++] = terms[i];
            has_doubles |= terms[i]->dtype == ACL_DOUBLE;
        }
    if (map.count < 2)
        return map.count == 0 ? plan_fill(plan, 0, out) : plan_copy(plan, map.inputs[0], out);
    if (map.count == 2)
        return plan_map(plan, &map, has_doubles ? ACL_DOUBLE : ACL_FLOAT, out);
    Tensor zero;
    TRY(plan_real_scalar(plan, "zero", 0, &zero));
    if (map.count == 3)
        map.inputs[map.count++] = &zero;
    map.kernel = &kernels->sum_of_four;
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
