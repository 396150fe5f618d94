/* Moves picked elements out of a table or into it. */
#include "ops/index/transfer.h"
#include "common/bytes.h"
#include "engine/nontemporal.h"
#include "plan/views.h"

Transfer transfer_of(const Picks *picks)
{
    Transfer transfer = {.indexed = picks->indexed, .length = 1, .block = 1};
    memcpy(transfer.table_axes, picks->table_axes, sizeof transfer.table_axes);
    int axis = picks->shape.rank - 1;
    for (; axis >= 0; axis--) {
        const bool is_whole =
            picks->table_axes[axis] != NO_AXIS && picks->positions.strides[axis] == 0;
        if (!is_whole && picks->shape.dims[axis] != 1)
            break;
        transfer.length *= picks->shape.dims[axis];
    }
    transfer.slice_axis = axis + 1;
    transfer.units = shape_count(&picks->shape) / transfer.length;
    return transfer;
}

void transfer_to_table(Transfer *transfer, const Picks *picks)
{
    transfer->is_scatter = true;
    transfer->block = transfer->units;
    for (int axis = 0; axis < transfer->slice_axis && picks->table_axes[axis] != NO_AXIS; axis++)
        transfer->block /= picks->shape.dims[axis];
}

Tensor table_origin(const Job *job)
{
    const Transfer *transfer = job->params;
    const Tensor *table = &job->operands[TABLE];
    Tensor origin = *table;
    origin.shape = job->operands[POSITIONS].shape;
    for (int axis = 0; axis < origin.shape.rank; axis++)
        origin.strides[axis] =
            transfer->table_axes[axis] == NO_AXIS ? 0 : table->strides[transfer->table_axes[axis]];
    return origin;
}

void start_axes(Walk *walk, Tensor tensor, int first, int end, int64_t position)
{
    tensor_keep_axes(&tensor, first, end);
    walk_start(walk, &tensor, position);
}

void locator_start(Locator *locator, const Job *job, int64_t unit)
{
    const Transfer *transfer = job->params;
    start_axes(&locator->origin, table_origin(job), 0, transfer->slice_axis, unit);
    start_axes(&locator->positions, job->operands[POSITIONS], 0, transfer->slice_axis, unit);
    Tensor indexed = job->operands[TABLE];
    for (int axis = 0; axis < indexed.shape.rank; axis++)
        if (!(transfer->indexed & AXIS(axis)))
            indexed.shape.dims[axis] = 1;
    walk_start(&locator->indexed, &indexed, 0);
}

ALWAYS_INLINE void move_each(UnitRun run, bool is_scatter, int size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < run.count; i++) {
        char *element = run.picked + i * run.picked_step;
        char *place = unit_place(&run, i);
        memcpy(is_scatter ? place : element, is_scatter ? element : place, (size_t)size);
    }
}

ALWAYS_INLINE void move_elements(UnitRun run, bool is_scatter, int size)
{
    if (is_along_dense_rows(&run, size, size))
        EACH_ALONG_DENSE_ROWS(&run, size, size, move_each, is_scatter, size);
    else
        move_each(run, is_scatter, size);
}

static void move_slices(UnitRun run, int64_t bytes, bool is_scatter, bool is_nontemporal)
{
    for (int64_t i = 0; i < run.count; i++) {
        char *slice = run.picked + i * run.picked_step;
        char *place = unit_place(&run, i);
        if (is_nontemporal && is_scatter)
            nontemporal_copy(place, slice, (size_t)bytes);
        else if (is_nontemporal)
            nontemporal_copy_fetching(slice, place, bytes,
                                      unit_place(&run, min_i64(i + 1, run.count - 1)));
        else
            move_bytes(is_scatter ? place : slice, is_scatter ? slice : place, bytes);
    }
}

/* For slices that are one run of bytes on both sides. */
static void move_runs(const Transfer *transfer, Walk *picked, Locator *locator, int64_t left)
{
    const int64_t bytes = transfer->length * picked->size;
    const bool is_nontemporal =
        bytes >= SHORTEST_NONTEMPORAL_RUN && bytes * transfer->units >= NONTEMPORAL_SIZE;
    while (left > 0) {
        const UnitRun run = take_units(picked, locator, left);
        if (bytes > 16 || (bytes & (bytes - 1)) != 0)
            move_slices(run, bytes, transfer->is_scatter, is_nontemporal);
        else if (transfer->is_scatter)
            WITH_CONSTANT_SIZE(bytes, move_elements, run, true);
        else
            WITH_CONSTANT_SIZE(bytes, move_elements, run, false);
        left -= run.count;
    }
    if (is_nontemporal)
        nontemporal_fence();
}

static void move_blocks(const Job *job, int64_t begin, int64_t end)
{
    const Transfer *transfer = job->params;
    const int64_t units = (end - begin) * transfer->block;
    const int rank = job->operands[PICKED].shape.rank;
    Locator locator;
    Walk picked;
    Walk picked_slice;
    Walk table_slice;
    locator_start(&locator, job, begin * transfer->block);
    start_axes(&picked, job->operands[PICKED], 0, transfer->slice_axis, begin * transfer->block);
    start_axes(&picked_slice, job->operands[PICKED], transfer->slice_axis, rank, 0);
    start_axes(&table_slice, table_origin(job), transfer->slice_axis, rank, 0);
    if (locator.indexed.rank == 1 && walk_dense_run(&picked_slice) == transfer->length &&
        walk_dense_run(&table_slice) == transfer->length) {
        move_runs(transfer, &picked, &locator, units);
        return;
    }
    Walk *to = transfer->is_scatter ? &table_slice : &picked_slice;
    Walk *from = transfer->is_scatter ? &picked_slice : &table_slice;
    for (int64_t unit = 0; unit < units; unit++) { /* a finished walk is back at its start */
        picked_slice.at = walk_take(&picked, 1);
        table_slice.at = locator_take(&locator);
        walk_copy(to, from, transfer->length);
    }
}

static void move(const Job *job)
{
    const Transfer *transfer = job->params;
    if (transfer->is_scatter && *(const int64_t *)job->operands[POSITIONS].data < 0)
        return;
    parallel_for(job, transfer->units / transfer->block,
                 rows_per_piece(transfer->block * transfer->length), move_blocks);
}

/* Scattered slices are quicker to transpose all at once, unless few of them are wanted. */
static aclnnStatus plan_source(Plan *plan, const Transfer *transfer, const Tensor *given,
                               Tensor *source)
{
    *source = *given;
    if (transfer->length == 1 || !has_scattered_rows(given) ||
        tensor_count(given) > 4 * transfer->units * transfer->length)
        return ACLNN_SUCCESS;
    return plan_dense(plan, given, given->dtype, source);
}

aclnnStatus plan_picked(Plan *plan, const Tensor *table, const Picks *picks, const Tensor *out)
{
    if (shape_count(&picks->shape) == 0)
        return ACLNN_SUCCESS;
    const Transfer transfer = transfer_of(picks);
    Tensor source;
    TRY(plan_source(plan, &transfer, table, &source));
    return plan_step(plan,
                     &(StepSpec){move, PARAMS(transfer),
                                 USES(WRITES(out), READS(&source), READS(&picks->positions))});
}

aclnnStatus plan_updates(Plan *plan, const Tensor *table, const Picks *picks, const Tensor *updates,
                         Combine combine)
{
    if (shape_count(&picks->shape) == 0)
        return ACLNN_SUCCESS;
    Transfer transfer = transfer_of(picks);
    Tensor spread = *updates;
    if (updates->dtype != table->dtype && (updates->is_scalar || combine == COMBINE_REPLACE))
        TRY(plan_dense(plan, updates, table->dtype, &spread));
    else
        TRY(plan_source(plan, &transfer, updates, &spread));
    tensor_broadcast(&spread, &picks->shape);
    if (combine != COMBINE_REPLACE)
        return plan_accumulate(plan, table, picks, &spread, combine);
    transfer_to_table(&transfer, picks);
    return plan_step(plan,
                     &(StepSpec){move, PARAMS(transfer),
                                 USES(READS(&spread), UPDATES(table), READS(&picks->positions))});
}
