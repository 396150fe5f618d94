#include "plan/rows.h"

#include <math.h>

#include "engine/cursor.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plan/slots.h"

enum { MAX_PORTS = 4 * MAX_ROW_OPERANDS + 2 * MAX_ROW_VALUES };

/* In the order in which a row meets them. */
typedef enum { WEIGHT, ROW_IN, VALUE_IN, ROW_OUT, VALUE_OUT, TOTAL } Role;

/* Ties an operand to a member of Row. Port p has operand 1 + p, and operand 0 is the scratch. */
typedef struct {
    Role role;
    int index;
    Conversion conversion;
} Port;

typedef struct {
    RowLoop *loop;
    bool is_direct;
    int64_t row_count;
    int64_t length;
    int64_t piece;
    double constants[MAX_ROW_OPERANDS];
    int buffer_count;
    int buffers[MAX_ROW_OPERANDS]; /* for each of Row.rows, its place in a slot from 1, or 0 */
    int port_count;
    Port ports[MAX_PORTS];
} RowProgram;

typedef struct {
    RowProgram program;
    aclDataType lane;
    int64_t slots;
    Tensor operands[1 + MAX_PORTS];
    Use uses[1 + MAX_PORTS];
} Builder;

/* Takes the next row where it lies, if the kernel can work there. */
static void *take_direct(const RowProgram *program, Cursor *cursor, int64_t *step)
{
    Walk *walk = &cursor->walk;
    const int64_t run = program->is_direct ? cursor_direct_run(cursor) : 0;
    *step = program->piece;
    if (run >= program->length)
        return walk_take(walk, program->length);
    if (run != program->piece || walk->dims[0] != run || walk->rank < 2 ||
        (walk->dims[1] - walk->index[1]) * run < program->length)
        return NULL;
    void *first = walk->at;
    *step = walk->steps[1] / walk->size;
    for (int64_t taken = 0; taken < program->length; taken += run)
        (void)walk_take(walk, run);
    return first;
}

static const void *read_row(const RowProgram *program, Cursor *cursor, char *copy, int size,
                            int64_t *step)
{
    const void *direct = take_direct(program, cursor, step);
    if (direct)
        return direct;
    cursor_read(cursor, copy, size, program->length);
    memset(copy + program->length * size, 0, (size_t)((-program->length & (BLOCK - 1)) * size));
    return copy;
}

static void run_row(const RowProgram *program, Cursor *cursors, Row *row, int size)
{
    int p = 0;
    for (; p < program->port_count && program->ports[p].role < ROW_OUT; p++) {
        const int index = program->ports[p].index;
        if (program->ports[p].role == VALUE_IN)
            cursor_read(&cursors[p], &row->values[index], sizeof(double), 1);
        if (program->ports[p].role == ROW_IN)
            row->sources[index] =
                read_row(program, &cursors[p], row->rows[index], size, &row->source_steps[index]);
    }
    void *direct = NULL;
    row->target_step = program->piece;
    if (p < program->port_count && program->ports[p].role == ROW_OUT &&
        program->ports[p].index == 0)
        direct = take_direct(program, &cursors[p], &row->target_step);
    row->target = direct ? direct : row->rows[0];
    program->loop(row);
    for (p += direct != NULL; p < program->port_count; p++) {
        const Port *port = &program->ports[p];
        if (port->role == ROW_OUT)
            cursor_write(&cursors[p], row->rows[port->index], size, program->length);
        else if (port->role == VALUE_OUT)
            cursor_write(&cursors[p], &row->values[port->index], sizeof(double), 1);
    }
}

/* Each slot has its own scratch and totals, and a fixed share of the rows. */
static void run_slot(const Job *job, int64_t slot, int64_t scratch_slot)
{
    const RowProgram *program = job->params;
    const Tensor *scratch = &job->operands[0];
    const int size = dtype_size(scratch->dtype);
    const int64_t slots = scratch->shape.dims[0];
    Row row = {.length = program->length,
               .piece = program->piece,
               .index = program->row_count * slot / slots,
               .constants = program->constants};
    for (int i = 0; i < MAX_ROW_OPERANDS; i++)
        if (program->buffers[i] > 0)
            row.rows[i] = scratch->data + size * (scratch_slot * scratch->strides[0] +
                                                  (program->buffers[i] - 1) * scratch->strides[1]);
    Cursor cursors[MAX_PORTS];
    for (int p = 0; p < program->port_count; p++) {
        const Port *port = &program->ports[p];
        const Tensor *operand = &job->operands[1 + p];
        const int64_t share = tensor_count(operand) / slots;
        const int64_t starts[] = {[ROW_IN] = row.index * row.length,
                                  [ROW_OUT] = row.index * row.length,
                                  [VALUE_IN] = row.index,
                                  [VALUE_OUT] = row.index,
                                  [TOTAL] = slot * share};
        cursor_start(&cursors[p], operand, &port->conversion, starts[port->role]);
        if (port->role == WEIGHT)
            row.weights[port->index] = cursors[p].walk.at;
        if (port->role == TOTAL)
            row.totals[port->index] = memset(cursors[p].walk.at, 0, (size_t)share * sizeof(double));
    }
    for (const int64_t end = program->row_count * (slot + 1) / slots; row.index < end; row.index++)
        run_row(program, cursors, &row, size);
}

static void run_slots(const Job *job, int64_t begin, int64_t end)
{
    for (int64_t slot = begin; slot < end; slot++)
        run_slot(job, slot, begin);
}

static void run_rows(const Job *job)
{
    parallel_for(job, job->operands[0].shape.dims[0], 1, run_slots);
}

static void add_port(Builder *builder, Role role, int index, const Tensor *tensor)
{
    RowProgram *program = &builder->program;
    const bool is_row = role == ROW_IN || role == ROW_OUT;
    const aclDataType seen = is_row || role == WEIGHT ? builder->lane : ACL_DOUBLE;
    const bool writes = role >= ROW_OUT;
    program->ports[program->port_count++] = (Port){
        role, index,
        writes ? conversion_between(seen, tensor->dtype) : conversion_between(tensor->dtype, seen)};
    Tensor *operand = &builder->operands[program->port_count];
    *operand = *tensor;
    builder->uses[program->port_count] = (Use){operand, writes ? ACCESS_WRITE : ACCESS_READ};
    if (is_row && program->buffers[index] == 0)
        program->buffers[index] = ++program->buffer_count;
}

static void add_row_ports(Builder *builder, const Rows *rows, Role role, const Shape *shape)
{
    for (int i = 0; i < MAX_ROW_OPERANDS; i++) {
        const Tensor *given = role == ROW_IN ? rows->inputs[i] : rows->outputs[i];
        if (!given)
            continue;
        Tensor view = *given;
        tensor_broadcast(&view, shape);
        for (int moved = 0; rows->length == 0 && moved < max_i64(rows->axis_count, 1); moved++)
            tensor_move_axis(&view, rows->axis, shape->rank - 1);
        add_port(builder, role, i, &view);
    }
}

static void add_value_ports(Builder *builder, Role role, const Tensor *const *values)
{
    for (int i = 0; i < MAX_ROW_VALUES; i++)
        if (values[i])
            add_port(builder, role, i, values[i]);
}

static aclnnStatus add_weight(Plan *plan, Builder *builder, int index, const Tensor *weight)
{
    const int64_t length = tensor_count(weight);
    const int64_t padding = -length & (BLOCK - 1);
    Tensor padded;
    if (padding == 0) {
        TRY(plan_dense(plan, weight, builder->lane, &padded));
    } else {
        TRY(plan_scratch(plan, &(Shape){1, {length + padding}}, builder->lane, &padded));
        Tensor head = padded;
        Tensor tail = padded;
        tensor_slice(&head, 0, 0, length, 1);
        tensor_slice(&tail, 0, length, padding, 1);
        (void)tensor_reshape(&head, &weight->shape);
        TRY(plan_copy(plan, weight, &head));
        TRY(plan_fill(plan, 0, &tail));
    }
    add_port(builder, WEIGHT, index, &padded);
    return ACLNN_SUCCESS;
}

/* Each total is summed for each slot first. The slots' sums then go into the caller's tensor. */
static aclnnStatus add_steps(Plan *plan, Builder *builder, const Rows *rows)
{
    const RowProgram *program = &builder->program;
    Tensor subtotals[MAX_ROW_OPERANDS];
    for (int i = 0; i < MAX_ROW_OPERANDS; i++) {
        if (!rows->totals[i])
            continue;
        const Shape shape = {2, {builder->slots, tensor_count(rows->totals[i])}};
        TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &subtotals[i]));
        add_port(builder, TOTAL, i, &subtotals[i]);
    }
    const int64_t padded = (int64_t)round_up((size_t)program->length, BLOCK);
    TRY(plan_scratch(plan, &(Shape){3, {builder->slots, program->buffer_count, padded}},
                     builder->lane, &builder->operands[0]));
    builder->uses[0] = (Use)WRITES(&builder->operands[0]);
    const size_t size = offsetof(RowProgram, ports) + (size_t)program->port_count * sizeof(Port);
    TRY(plan_step(plan, &(StepSpec){run_rows, program, size, .is_safe_in_place = true,
                                    .uses = builder->uses, .use_count = 1 + program->port_count}));
    for (int i = 0; i < MAX_ROW_OPERANDS; i++) {
        if (!rows->totals[i])
            continue;
        Tensor sum;
        TRY(plan_scratch(plan, &(Shape){1, {tensor_count(rows->totals[i])}}, ACL_DOUBLE, &sum));
        TRY(plan_reduce(plan, REDUCE_SUM, &subtotals[i], AXIS(0), &sum));
        (void)tensor_reshape(&sum, &rows->totals[i]->shape);
        TRY(plan_copy(plan, &sum, rows->totals[i]));
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_without_elements(Plan *plan, const Rows *rows)
{
    for (int i = 0; i < MAX_ROW_OPERANDS; i++)
        TRY(plan_fill(plan, 0, rows->totals[i]));
    for (int i = 0; i < MAX_ROW_VALUES; i++)
        TRY(plan_fill(plan, rows->values_are_sums ? 0 : NAN, rows->value_outputs[i]));
    return ACLNN_SUCCESS;
}

static aclDataType choose_lane(const Rows *rows)
{
    for (int i = 0; i < MAX_ROW_OPERANDS; i++)
        if ((rows->inputs[i] && rows->inputs[i]->dtype == ACL_DOUBLE) ||
            (rows->outputs[i] && rows->outputs[i]->dtype == ACL_DOUBLE))
            return ACL_DOUBLE;
    return rows->kernel->in_float ? ACL_FLOAT : ACL_DOUBLE;
}

aclnnStatus plan_rows(Plan *plan, const Rows *rows)
{
    Tensor first = *rows->inputs[0];
    tensor_ensure_axis(&first);
    const int64_t count = tensor_count(&first);
    if (count == 0)
        return plan_without_elements(plan, rows);
    int64_t length = first.shape.dims[rows->axis];
    for (int i = 1; i < rows->axis_count; i++)
        length *= first.shape.dims[rows->axis + i];
    if (rows->length > 0)
        length = rows->length;

    Builder builder;
    builder.lane = choose_lane(rows);
    builder.slots = slot_count(count / length, length);
    builder.program = (RowProgram){.loop = builder.lane == ACL_DOUBLE ? rows->kernel->in_double
                                                                      : rows->kernel->in_float,
                                   .is_direct = rows->kernel->is_direct,
                                   .row_count = count / length,
                                   .length = length,
                                   .piece = rows->piece > 0 ? rows->piece : length};
    memcpy(builder.program.constants, rows->constants, sizeof rows->constants);
    for (int i = 0; i < MAX_ROW_OPERANDS; i++)
        if (rows->weights[i])
            TRY(add_weight(plan, &builder, i, rows->weights[i]));
    add_row_ports(&builder, rows, ROW_IN, &first.shape);
    add_value_ports(&builder, VALUE_IN, rows->value_inputs);
    add_row_ports(&builder, rows, ROW_OUT, &first.shape);
    add_value_ports(&builder, VALUE_OUT, rows->value_outputs);
    return add_steps(plan, &builder, rows);
}
