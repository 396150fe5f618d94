#include "plan/rows.h"

#include <math.h>

#include "engine/block.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plan/slots.h"

enum {
    BATCH_ELEMENTS = 2048, /* so that a batch stays in the nearest cache from pass to pass */
    MOST_BATCH_ELEMENTS = 1 << 17,
    ROWS_PER_TOTAL = 4,
};

typedef struct {
    RowProgram program;
    aclDataType compute_dtype;
    int64_t wanted_rows; /* in a batch, though they outgrow that cache */
    Tensor operands[1 + MAX_ROW_PORTS];
    Use uses[1 + MAX_ROW_PORTS];
} Builder;

static const RowPort *add_port(Builder *builder, RowRole role, int index, const Tensor *tensor)
{
    RowProgram *program = &builder->program;
    const bool is_in_compute_dtype =
        role == PORT_ROW_IN || role == PORT_ROW_OUT || role == PORT_WEIGHT;
    const aclDataType seen = is_in_compute_dtype ? builder->compute_dtype : ACL_DOUBLE;
    const bool writes = role >= PORT_ROW_OUT;
    RowPort *port = &program->ports[program->port_count++];
    *port = (RowPort){role, index,
                      writes ? conversion_between(seen, tensor->dtype)
                             : conversion_between(tensor->dtype, seen)};
    Tensor *operand = &builder->operands[program->port_count];
    *operand = *tensor;
    builder->uses[program->port_count] = (Use){operand, writes ? ACCESS_WRITE : ACCESS_READ};
    return port;
}

static void add_row_ports(Builder *builder, const Rows *rows, RowRole role, const Shape *shape)
{
    RowProgram *program = &builder->program;
    for (int i = 0; i < MAX_ROW_OPERANDS; i++) {
        const Tensor *given = role == PORT_ROW_IN ? rows->inputs[i] : rows->outputs[i];
        if (!given)
            continue;
        Tensor view = *given;
        tensor_broadcast(&view, shape);
        for (int moved = 0; rows->length == 0 && moved < max_i64(rows->axis_count, 1); moved++)
            tensor_move_axis(&view, rows->axis, shape->rank - 1);
        const RowPort *port = add_port(builder, role, i, &view);
        Walk walk;
        walk_start(&walk, &view, 0);
        if (program->buffers[i] == 0 &&
            (rows->needs_buffers || !rows_are_direct(program, port, &walk)))
            program->buffers[i] = ++program->buffer_count;
        if (walk_is_transposed(&walk))
            builder->wanted_rows = max_i64(builder->wanted_rows, CACHE_LINE / walk.size);
    }
}

static void add_value_ports(Builder *builder, RowRole role, const Tensor *const *values)
{
    for (int i = 0; i < MAX_ROW_VALUES; i++)
        if (values[i])
            add_port(builder, role, i, values[i]);
}

static int64_t choose_batch_size(const Builder *builder)
{
    const RowProgram *program = &builder->program;
    const int64_t wanted = min_i64(builder->wanted_rows, MOST_BATCH_ELEMENTS / program->length);
    const int64_t size = max_i64(max_i64(BATCH_ELEMENTS / program->length, wanted), 1);
    const int64_t whole_lines =
        size > builder->wanted_rows ? size - size % builder->wanted_rows : size;
    return min_i64(min_i64(whole_lines, MAX_BATCH), program->row_count);
}

static aclnnStatus plan_total(Plan *plan, const Tensor *subtotals, const Tensor *total)
{
    Tensor sum = *total;
    const Shape flat = {1, {tensor_count(total)}};
    if (tensor_reshape(&sum, &flat))
        return plan_reduce(plan, REDUCE_SUM, subtotals, AXIS(0), &sum);
    TRY(plan_scratch(plan, &flat, ACL_DOUBLE, &sum));
    TRY(plan_reduce(plan, REDUCE_SUM, subtotals, AXIS(0), &sum));
    (void)tensor_reshape(&sum, &total->shape);
    return plan_copy(plan, &sum, total);
}

/* Each total is summed for each slot first. The slots' sums then go into the caller's tensor. */
static aclnnStatus add_steps(Plan *plan, Builder *builder, const Rows *rows)
{
    RowProgram *program = &builder->program;
    program->batch_size = choose_batch_size(builder);
    const int64_t elements = program->batch_size * program->length;
    const int64_t slots = slot_count(ceil_div(program->row_count, program->batch_size), elements);
    Tensor subtotals[MAX_ROW_OPERANDS];
    for (int i = 0; i < MAX_ROW_OPERANDS; i++) {
        if (!rows->totals[i])
            continue;
        const Shape shape = {2, {slots, tensor_count(rows->totals[i])}};
        TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &subtotals[i]));
        add_port(builder, PORT_TOTAL, i, &subtotals[i]);
    }
    const int64_t buffer_size = (int64_t)round_up((size_t)elements, BLOCK);
    TRY(plan_scratch(plan, &(Shape){3, {slots, program->buffer_count, buffer_size}},
                     builder->compute_dtype, &builder->operands[0]));
    builder->uses[0] = (Use)WRITES(&builder->operands[0]);
    const size_t size = offsetof(RowProgram, ports) + (size_t)program->port_count * sizeof(RowPort);
    TRY(plan_step(plan, &(StepSpec){rows_run, program, size, .is_safe_in_place = true,
                                    .uses = builder->uses, .use_count = 1 + program->port_count}));
    for (int i = 0; i < MAX_ROW_OPERANDS; i++)
        if (rows->totals[i])
            TRY(plan_total(plan, &subtotals[i], rows->totals[i]));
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

static aclDataType choose_compute_dtype(const Rows *rows)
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
    builder.compute_dtype = choose_compute_dtype(rows);
    builder.wanted_rows = rows->totals[0] ? ROWS_PER_TOTAL : 1;
    RowProgram *program = memset(&builder.program, 0, offsetof(RowProgram, ports));
    program->loop =
        builder.compute_dtype == ACL_DOUBLE ? rows->kernel->in_double : rows->kernel->in_float;
    program->row_count = count / length;
    program->length = length;
    program->piece = rows->piece > 0 ? rows->piece : length;
    program->context = rows->context;
    memcpy(program->constants, rows->constants, sizeof rows->constants);
    for (int i = 0; i < MAX_ROW_OPERANDS; i++) {
        if (!rows->weights[i])
            continue;
        Tensor dense;
        TRY(plan_dense(plan, rows->weights[i], builder.compute_dtype, &dense));
        add_port(&builder, PORT_WEIGHT, i, &dense);
    }
    add_row_ports(&builder, rows, PORT_ROW_IN, &first.shape);
    add_value_ports(&builder, PORT_VALUE_IN, rows->value_inputs);
    add_row_ports(&builder, rows, PORT_ROW_OUT, &first.shape);
    add_value_ports(&builder, PORT_VALUE_OUT, rows->value_outputs);
    return add_steps(plan, &builder, rows);
}
