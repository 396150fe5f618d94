#include "ops/activation/softmax_columns.h"
#include "plan/promote.h"
#include "plan/rows.h"
#include "plans/activation.h"

ISA_DECLARE(RowKernel, softmax_kernel);
ISA_DECLARE(RowKernel, log_softmax_kernel);
ISA_DECLARE(RowKernel, softmax_backward_kernel);
ISA_DECLARE(RowKernel, log_softmax_backward_kernel);
ISA_DECLARE(ColumnLoops, softmax_columns);

enum { FEWEST_COLUMNS = 32 };

typedef struct {
    ColumnLoop *loop;
    bool is_log;
    bool takes_halves;
    Converter *widen;
    Converter *narrow;
} ColumnProgram;

/* The operands are the output and two inputs, of shape [planes, length, columns]. */
static void run_strips(const Job *job, int64_t begin, int64_t end)
{
    const ColumnProgram *program = job->params;
    const Tensor *operands = job->operands;
    const int64_t *dims = operands[0].shape.dims;
    const int size = dtype_size(operands->dtype);
    const int64_t strips = ceil_div(dims[2], MAX_COLUMNS);
    for (int64_t strip = begin; strip < end; strip++) {
        const int64_t column = strip % strips * MAX_COLUMNS;
        char *firsts[3];
        for (int i = 0; i < 3; i++)
            firsts[i] =
                operands[i].data + (strip / strips * operands[i].strides[0] + column) * size;
        program->loop(&(Columns){min_i64(MAX_COLUMNS, dims[2] - column),
                                 dims[1],
                                 {firsts[1], firsts[2]},
                                 {operands[1].strides[1] * size, operands[2].strides[1] * size},
                                 firsts[0],
                                 operands[0].strides[1] * size,
                                 program->widen,
                                 program->narrow},
                      program->is_log);
    }
}

static void run_columns(const Job *job)
{
    const int64_t *dims = job->operands[0].shape.dims;
    parallel_for(job, dims[0] * ceil_div(dims[2], MAX_COLUMNS),
                 rows_per_piece(dims[1] * min_i64(dims[2], MAX_COLUMNS)), run_strips);
}

/* Takes the lines side by side where all operands lie so, in a dtype of the loop, and else one by
 * one. */
static aclnnStatus plan_lines(Plan *plan, const Rows *rows, ColumnProgram program)
{
    const Shape *shape = &rows->inputs[0]->shape;
    Shape planes = {3, {1, 1, 1}};
    for (int axis = 0; axis < shape->rank; axis++)
        planes.dims[(axis >= rows->axis) + (axis > rows->axis)] *= shape->dims[axis];
    if (planes.dims[2] < FEWEST_COLUMNS || shape_count(shape) == 0)
        return plan_rows(plan, rows);
    Tensor views[] = {*rows->outputs[0], *rows->inputs[0], *rows->inputs[rows->inputs[1] != NULL]};
    const aclDataType dtype =
        program.takes_halves && dtype_is_half(views->dtype) ? views->dtype : ACL_FLOAT;
    program.widen = float_widener(dtype);
    program.narrow = float_narrower(dtype);
    for (int i = 0; i < COUNT_OF(views); i++)
        if (views[i].dtype != dtype || !tensor_reshape(&views[i], &planes) ||
            views[i].strides[2] != 1)
            return plan_rows(plan, rows);
    return plan_step(plan,
                     &(StepSpec){run_columns, PARAMS(program), .is_safe_in_place = true,
                                 USES(WRITES(&views[0]), READS(&views[1]), READS(&views[2]))});
}

aclnnStatus plan_softmax(Plan *plan, const SoftmaxArgs *args)
{
    int axis = 0;
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    const RowKernel *kernel =
        args->is_log ? ISA_PICK(log_softmax_kernel) : ISA_PICK(softmax_kernel);
    return plan_lines(plan, &(Rows){kernel, axis, .inputs = {args->self}, .outputs = {args->out}},
                      (ColumnProgram){ISA_PICK(softmax_columns)->forward, .is_log = args->is_log});
}

aclnnStatus plan_softmax_backward(Plan *plan, const SoftmaxBackwardArgs *args)
{
    Rows rows = {args->is_log ? ISA_PICK(log_softmax_backward_kernel)
                              : ISA_PICK(softmax_backward_kernel),
                 .inputs = {args->gradOutput, args->output}, .outputs = {args->out}};
    TRY(check_dim(args->gradOutput, args->dim, &rows.axis));
    TRY(check_same_shape(args->output, &args->gradOutput->shape));
    TRY(plan_output(plan, args->out, &args->gradOutput->shape, result_dtype(rows.inputs, 2)));
    return plan_lines(
        plan, &rows,
        (ColumnProgram){ISA_PICK(softmax_columns)->backward, args->is_log, .takes_halves = true});
}
