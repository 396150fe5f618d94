/* Moves picked elements out of a table or into it. A unit of work is one position, with the slice
 * of trailing axes that it holds for. */
#include "engine/compensated.h"
#include "engine/cursor.h"
#include "ops/index/picks.h"
#include "plan/elementwise.h"

enum { PICKED, TABLE, POSITIONS, TARGETS, NEXT, HEADS };

typedef struct {
    int table_axes[MAX_RANK];
    AxisSet indexed;
    int slice_axis; /* the first */
    int64_t length; /* of a slice */
    int64_t units;
    int64_t block; /* units that stay on one thread, since they may write the same element */
    bool is_scatter;

    Combine combine;
    aclDataType lane;
    Conversion from_table;
    Conversion from_updates;
    Conversion to_table;
} Transfer;

static Transfer transfer_of(const Picks *picks)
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

/* The table in the shape of the picks, as if every position were 0. */
static Tensor table_origin(const Job *job)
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

static void start_axes(Walk *walk, Tensor tensor, int first, int end, int64_t position)
{
    tensor_keep_axes(&tensor, first, end);
    walk_start(walk, &tensor, position);
}

/* Finds the place in the table of one unit after another. */
typedef struct {
    Walk origin;
    Walk positions;
    Walk indexed; /* it never moves: only its merged axes are of use */
} Locator;

static void locator_start(Locator *locator, const Job *job, int64_t unit)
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

/* Returns null for a position of -1. */
static inline char *locator_take(Locator *locator)
{
    int64_t position = *(const int64_t *)walk_take(&locator->positions, 1);
    char *at = walk_take(&locator->origin, 1);
    if (position < 0)
        return NULL;
    const Walk *indexed = &locator->indexed;
    for (int axis = 0; axis < indexed->rank - 1; axis++) {
        at += position % indexed->dims[axis] * indexed->steps[axis];
        position /= indexed->dims[axis];
    }
    return at + position * indexed->steps[indexed->rank - 1];
}

ALWAYS_INLINE void move_run(Walk *picked, Locator *locator, int64_t count, bool is_scatter,
                            int size)
{
    const int64_t picked_step = picked->steps[0];
    const int64_t origin_step = locator->origin.steps[0];
    const int64_t position_step = locator->positions.steps[0];
    const int64_t indexed_step = locator->indexed.steps[0];
    char *elements = walk_take(picked, count);
    char *origin = walk_take(&locator->origin, count);
    const char *positions = walk_take(&locator->positions, count);
    for (int64_t i = 0; i < count; i++) {
        char *element = elements + i * picked_step;
        char *place = origin + i * origin_step +
                      *(const int64_t *)(positions + i * position_step) * indexed_step;
        memcpy(is_scatter ? place : element, is_scatter ? element : place, (size_t)size);
    }
}

static void move_elements(Walk *picked, Locator *locator, int64_t left, bool is_scatter)
{
    for (int64_t count = 0; left > 0; left -= count) {
        count = min_i64(
            min_i64(left, walk_left_in_row(picked)),
            min_i64(walk_left_in_row(&locator->origin), walk_left_in_row(&locator->positions)));
        if (is_scatter)
            WITH_CONSTANT_SIZE(picked->size, move_run, picked, locator, count, true);
        else
            WITH_CONSTANT_SIZE(picked->size, move_run, picked, locator, count, false);
    }
}

static void move_blocks(const Job *job, int64_t begin, int64_t end)
{
    const Transfer *transfer = job->params;
    const int64_t units = (end - begin) * transfer->block;
    const int rank = job->operands[PICKED].shape.rank;
    Locator locator;
    Walk picked;
    locator_start(&locator, job, begin * transfer->block);
    start_axes(&picked, job->operands[PICKED], 0, transfer->slice_axis, begin * transfer->block);
    if (transfer->length == 1 && locator.indexed.rank == 1) {
        move_elements(&picked, &locator, units, transfer->is_scatter);
        return;
    }
    Walk picked_slice;
    Walk table_slice;
    start_axes(&picked_slice, job->operands[PICKED], transfer->slice_axis, rank, 0);
    start_axes(&table_slice, table_origin(job), transfer->slice_axis, rank, 0);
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
    parallel_for(job, transfer->units / transfer->block,
                 rows_per_piece(transfer->block * transfer->length), move_blocks);
}

aclnnStatus plan_picked(Plan *plan, const Tensor *table, const Picks *picks, const Tensor *out)
{
    if (shape_count(&picks->shape) == 0)
        return ACLNN_SUCCESS;
    const Transfer transfer = transfer_of(picks);
    return plan_step(plan, &(StepSpec){move, PARAMS(transfer),
                                       USES(WRITES(out), READS(table), READS(&picks->positions))});
}

/* Chains the units that meet in one place, in their order. HEADS is a hash table of the first. */
static void chain_units(const Job *job)
{
    const int64_t units = ((const Transfer *)job->params)->units;
    const int64_t capacity = tensor_count(&job->operands[HEADS]);
    const int shift = 64 - __builtin_ctzll((uint64_t)capacity);
    char **targets = (char **)job->operands[TARGETS].data;
    int64_t *next = (int64_t *)job->operands[NEXT].data;
    int64_t *heads = (int64_t *)job->operands[HEADS].data;
    Locator locator;
    locator_start(&locator, job, 0);
    for (int64_t unit = 0; unit < units; unit++)
        targets[unit] = locator_take(&locator);
    memset(heads, 0xff, (size_t)capacity * sizeof *heads);
    for (int64_t unit = units - 1; unit >= 0; unit--) {
        if (!targets[unit])
            continue;
        const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
        const uint64_t mixed = (uintptr_t)targets[unit] * golden;
        int64_t slot = (int64_t)((mixed ^ mixed >> 32) * golden >> shift);
        while (heads[slot] >= 0 && targets[heads[slot]] != targets[unit])
            slot = (slot + 1) & (capacity - 1);
        next[unit] = heads[slot];
        heads[slot] = unit;
    }
}

/* `lost` is null unless the sum needs more than a double. A complex sum is two real ones. */
static inline void combine_into(const Transfer *transfer, Tile *totals, double *lost,
                                const void *terms, int64_t count)
{
    const bool multiplies = transfer->combine == COMBINE_MULTIPLY;
    const int64_t reals = transfer->lane == ACL_COMPLEX128 ? 2 * count : count;
    double *real_totals = (double *)totals;
    const double *real_terms = terms;
    if (transfer->lane == ACL_INT64) {
        uint64_t *whole = (uint64_t *)totals; /* unsigned, to wrap */
        const uint64_t *term = terms;
        for (int64_t i = 0; i < count; i++)
            whole[i] = multiplies ? whole[i] * term[i] : whole[i] + term[i];
    } else if (multiplies && transfer->lane == ACL_COMPLEX128) {
        for (int64_t i = 0; i < count; i++)
            ((double complex *)totals)[i] *= ((const double complex *)terms)[i];
    } else if (lost) {
        for (int64_t i = 0; i < reals; i++) {
            const Compensated sum =
                compensated_add((Compensated){real_totals[i], lost[i]}, real_terms[i]);
            real_totals[i] = sum.total;
            lost[i] = sum.lost;
        }
    } else {
        for (int64_t i = 0; i < reals; i++)
            real_totals[i] =
                multiplies ? real_totals[i] * real_terms[i] : real_totals[i] + real_terms[i];
    }
}

/* Applies a chain's updates to `count` elements of its slice, from `first` on. */
static void fold_chain(const Job *job, int64_t head, int64_t first, int64_t count, Tile *totals)
{
    const Transfer *transfer = job->params;
    const Tensor *updates = &job->operands[PICKED];
    const int64_t *next = (const int64_t *)job->operands[NEXT].data;
    const int size = dtype_size(updates->dtype);
    const int64_t reals = transfer->lane == ACL_COMPLEX128 ? 2 * count : count;
    const bool compensates = transfer->combine != COMBINE_MULTIPLY && transfer->lane != ACL_INT64 &&
                             transfer->lane == job->operands[TABLE].dtype;
    double lost[2 * TILE];
    if (compensates)
        memset(lost, 0, (size_t)reals * sizeof *lost);
    int64_t members = 0;
    for (int64_t unit = head; unit >= 0; unit = next[unit], members++) {
        const char *terms = updates->data + (unit * transfer->length + first) * size;
        Tile widened;
        if (transfer->from_updates.count > 0) {
            conversion_apply(&transfer->from_updates, &widened, terms, count);
            terms = widened.bytes;
        }
        combine_into(transfer, totals, compensates ? lost : NULL, terms, count);
    }
    double *values = (double *)totals;
    for (int64_t i = 0; compensates && i < reals; i++)
        values[i] = compensated_value((Compensated){values[i], lost[i]});
    for (int64_t i = 0; transfer->combine == COMBINE_AVERAGE && i < reals; i++)
        values[i] /= (double)members;
}

static void fold_chains(const Job *job, int64_t begin, int64_t end)
{
    const Transfer *transfer = job->params;
    char *const *targets = (char *const *)job->operands[TARGETS].data;
    const int64_t *heads = (const int64_t *)job->operands[HEADS].data;
    const int lane_size = dtype_size(transfer->lane);
    Cursor reader = {.conversion = &transfer->from_table};
    start_axes(&reader.walk, table_origin(job), transfer->slice_axis,
               job->operands[POSITIONS].shape.rank, 0);
    Cursor writer = {reader.walk, &transfer->to_table};
    for (int64_t slot = begin; slot < end; slot++) {
        if (heads[slot] < 0)
            continue;
        reader.walk.at = writer.walk.at = targets[heads[slot]];
        for (int64_t first = 0; first < transfer->length; first += TILE) {
            const int64_t count = min_i64(TILE, transfer->length - first);
            Tile totals;
            cursor_read(&reader, &totals, lane_size, count);
            fold_chain(job, heads[slot], first, count, &totals);
            cursor_write(&writer, &totals, lane_size, count);
        }
    }
}

static void accumulate(const Job *job)
{
    const int64_t capacity = tensor_count(&job->operands[HEADS]);
    chain_units(job);
    parallel_for(job, capacity, rows_per_piece(tensor_count(&job->operands[PICKED]) / capacity),
                 fold_chains);
}

aclDataType combining_dtype(aclDataType dtype)
{
    const DtypeKind kind = dtype_kind(dtype);
    return kind == KIND_COMPLEX ? ACL_COMPLEX128 : kind == KIND_FLOAT ? ACL_DOUBLE : ACL_INT64;
}

static aclnnStatus plan_accumulate(Plan *plan, const Tensor *table, const Picks *picks,
                                   const Tensor *updates, Combine combine)
{
    Transfer transfer = transfer_of(picks);
    transfer.combine = combine;
    transfer.lane = combining_dtype(table->dtype);
    Tensor dense; /* short slices are cheaper to widen all at once */
    TRY(plan_dense(plan, updates, transfer.length < BLOCK ? transfer.lane : updates->dtype,
                   &dense));
    transfer.from_updates = conversion_between(dense.dtype, transfer.lane);
    transfer.from_table = conversion_between(table->dtype, transfer.lane);
    transfer.to_table = conversion_between(transfer.lane, table->dtype);

    const int64_t places = min_i64(transfer.units, tensor_count(table) / transfer.length);
    int64_t capacity = 2;
    while (capacity < places + places / 2 + 1)
        capacity *= 2;
    Tensor targets;
    Tensor next;
    Tensor heads;
    TRY(plan_scratch(plan, &(Shape){1, {transfer.units}}, ACL_INT64, &targets));
    TRY(plan_scratch(plan, &(Shape){1, {transfer.units}}, ACL_INT64, &next));
    TRY(plan_scratch(plan, &(Shape){1, {capacity}}, ACL_INT64, &heads));
    return plan_step(plan, &(StepSpec){accumulate, PARAMS(transfer),
                                       USES(READS(&dense), UPDATES(table), READS(&picks->positions),
                                            WRITES(&targets), WRITES(&next), WRITES(&heads))});
}

aclnnStatus plan_updates(Plan *plan, const Tensor *table, const Picks *picks, const Tensor *updates,
                         Combine combine)
{
    if (shape_count(&picks->shape) == 0)
        return ACLNN_SUCCESS;
    Tensor spread = *updates;
    if (updates->dtype != table->dtype && (updates->is_scalar || combine == COMBINE_REPLACE))
        TRY(plan_dense(plan, updates, table->dtype, &spread));
    tensor_broadcast(&spread, &picks->shape);
    if (combine != COMBINE_REPLACE)
        return plan_accumulate(plan, table, picks, &spread, combine);

    Transfer transfer = transfer_of(picks);
    transfer.is_scatter = true;
    transfer.block = transfer.units;
    for (int axis = 0; axis < transfer.slice_axis && picks->table_axes[axis] != NO_AXIS; axis++)
        transfer.block /= picks->shape.dims[axis];
    return plan_step(plan,
                     &(StepSpec){move, PARAMS(transfer),
                                 USES(READS(&spread), UPDATES(table), READS(&picks->positions))});
}
