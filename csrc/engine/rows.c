#include "engine/rows.h"

#include "engine/block.h"
#include "engine/nontemporal.h"

typedef struct {
    Cursor cursor;
    int64_t run; /* how many elements to take at a time where they lie, or 0 to copy them */
} Feed;

bool rows_are_direct(const RowProgram *program, const RowPort *port, const Walk *walk)
{
    if (port->conversion.count > 0 || walk->steps[0] != walk->size ||
        (port->role == PORT_ROW_OUT && port->index > 0))
        return false;
    return walk->dims[0] % program->length == 0 ||
           (walk->dims[0] == program->piece &&
            walk->dims[1] % (program->length / program->piece) == 0);
}

static void start_rows(const RowProgram *program, const RowPort *port, Feed *feed, Batch *batch)
{
    const Walk *walk = &feed->cursor.walk;
    feed->run = rows_are_direct(program, port, walk) ? min_i64(walk->dims[0], batch->length) : 0;
    const int64_t step =
        feed->run > 0 && feed->run < batch->length ? walk->steps[1] / walk->size : batch->piece;
    const size_t size = (size_t)program->batch_size * sizeof(void *);
    if (port->role == PORT_ROW_IN) {
        batch->source_steps[port->index] = step;
        memcpy(batch->sources[port->index], batch->buffers[port->index], size);
    } else if (port->index == 0) {
        batch->target_step = step;
        memcpy(batch->targets, batch->buffers[0], size);
    }
}

static void take_rows(Feed *feed, const Batch *batch, void **rows)
{
    Walk *walk = &feed->cursor.walk;
    const int64_t count = batch->count;
    const int64_t length = batch->length;
    if (walk_left_in_row(walk) >= count * length) {
        const int64_t pitch = length * walk->size;
        char *first = walk_take(walk, count * length);
        for (int64_t row = 0; row < count; row++)
            rows[row] = first + row * pitch;
        return;
    }
    for (int64_t row = 0; row < count; row++) {
        rows[row] = walk->at;
        for (int64_t taken = 0; taken < length; taken += feed->run)
            (void)walk_take(walk, feed->run);
    }
}

static void run_batch(const RowProgram *program, Feed *feeds, Batch *batch, int size)
{
    const int64_t elements = batch->count * batch->length;
    for (int p = 0; p < program->port_count; p++) {
        const RowRole role = program->ports[p].role;
        const int index = program->ports[p].index;
        if (feeds[p].run > 0)
            take_rows(&feeds[p], batch,
                      role == PORT_ROW_IN ? (void **)batch->sources[index] : batch->targets);
        else if (role == PORT_ROW_IN)
            block_read(&feeds[p].cursor, batch->buffers[index][0], size, elements);
        else if (role == PORT_VALUE_IN)
            cursor_read(&feeds[p].cursor, batch->values[index], sizeof(double), batch->count);
        if (role == PORT_ROW_IN)
            batch->upcoming[index] = walk_dense_run(&feeds[p].cursor.walk) > 0
                                         ? feeds[p].cursor.walk.at
                                         : batch->sources[index][0];
    }
    program->loop(batch);
    for (int p = 0; p < program->port_count; p++) {
        const RowPort *port = &program->ports[p];
        if (port->role == PORT_ROW_OUT && feeds[p].run == 0)
            block_write(&feeds[p].cursor, batch->buffers[port->index][0], size, elements);
        else if (port->role == PORT_VALUE_OUT)
            cursor_write(&feeds[p].cursor, batch->values[port->index], sizeof(double),
                         batch->count);
    }
}

/* Sets only what the loop may read, as most of a Batch is unused in a small call. */
static void start_batch(const Job *job, int64_t scratch_slot, Batch *batch)
{
    const RowProgram *program = job->params;
    const Tensor *scratch = &job->operands[0];
    const int size = dtype_size(scratch->dtype);
    batch->length = program->length;
    batch->piece = program->piece;
    batch->constants = program->constants;
    batch->context = program->context;
    for (int64_t row = 0; row < program->batch_size; row++) {
        batch->targets[row] = NULL;
        for (int i = 0; i < MAX_ROW_OPERANDS; i++) {
            const int64_t at = scratch_slot * scratch->strides[0] +
                               (program->buffers[i] - 1) * scratch->strides[1] +
                               row * batch->length;
            batch->sources[i][row] = NULL;
            batch->buffers[i][row] = program->buffers[i] > 0 ? scratch->data + at * size : NULL;
        }
        for (int i = 0; i < MAX_ROW_VALUES; i++)
            batch->values[i][row] = 0;
    }
    memset(batch->weights, 0, sizeof batch->weights);
    memset(batch->totals, 0, sizeof batch->totals);
}

/* Each slot has its own totals, and a fixed share of the batches. */
static void run_slots(const Job *job, int64_t begin, int64_t end)
{
    const RowProgram *program = job->params;
    const int64_t slots = job->operands[0].shape.dims[0];
    const int64_t batches = ceil_div(program->row_count, program->batch_size);
    Batch batch;
    Feed feeds[MAX_ROW_PORTS];
    start_batch(job, begin, &batch);
    batch.index = batches * begin / slots * program->batch_size;
    for (int p = 0; p < program->port_count; p++) {
        const RowPort *port = &program->ports[p];
        const bool is_row = port->role == PORT_ROW_IN || port->role == PORT_ROW_OUT;
        feeds[p].run = 0;
        if (port->role == PORT_WEIGHT)
            batch.weights[port->index] = job->operands[1 + p].data;
        else if (port->role != PORT_TOTAL)
            cursor_start(&feeds[p].cursor, &job->operands[1 + p], &port->conversion,
                         batch.index * (is_row ? batch.length : 1));
        if (is_row)
            start_rows(program, port, &feeds[p], &batch);
    }
    for (int64_t slot = begin; slot < end; slot++) {
        for (int p = program->port_count - 1; program->ports[p].role == PORT_TOTAL; p--) {
            const Tensor *totals = &job->operands[1 + p];
            const int64_t size = totals->shape.dims[1] * (int64_t)sizeof(double);
            batch.totals[program->ports[p].index] =
                memset(totals->data + slot * size, 0, (size_t)size);
        }
        const int64_t last =
            min_i64(batches * (slot + 1) / slots * program->batch_size, program->row_count);
        for (; batch.index < last; batch.index += batch.count) {
            batch.count = min_i64(program->batch_size, last - batch.index);
            run_batch(program, feeds, &batch, dtype_size(job->operands[0].dtype));
        }
    }
    if (program->row_count * program->length * (int64_t)sizeof(double) >= NONTEMPORAL_SIZE)
        nontemporal_fence();
}

void rows_run(const Job *job)
{
    parallel_for(job, job->operands[0].shape.dims[0], 1, run_slots);
}
