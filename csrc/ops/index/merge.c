#include "ops/index/merge.h"

#include <math.h>

#include "engine/cursor.h"
#include "ops/index/transfer.h"
#include "plan/elementwise.h"

enum { HELD_ELEMENTS = 4096 }; /* of the table, widened on the stack */

enum { LEAD = 32 }; /* updates, by which a scattered place is fetched ahead */

typedef void MergeLoop(const UnitRun *run);

#define MERGE_LOOP(name, Held, Term, expression)                                                   \
    ALWAYS_INLINE void name##_each(UnitRun run, bool is_scattered)                                 \
    {                                                                                              \
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < run.count; i++)                            \
        {                                                                                          \
            if (unit_position(&run, i) < 0)                                                        \
                continue;                                                                          \
            if (is_scattered && i + LEAD < run.count)                                              \
                __builtin_prefetch(unit_place(&run, i + LEAD), 1);                                 \
            const Held held = *(const Held *)unit_place(&run, i);                                  \
            const Held term = *(const Term *)(run.picked + i * run.picked_step);                   \
            *(Held *)unit_place(&run, i) = (expression);                                           \
        }                                                                                          \
    }                                                                                              \
    static void name(const UnitRun *run)                                                           \
    {                                                                                              \
        if (is_along_dense_rows(run, sizeof(Term), sizeof(Held)))                                  \
            EACH_ALONG_DENSE_ROWS(run, sizeof(Term), sizeof(Held), name##_each, false);            \
        else                                                                                       \
            name##_each(*run, true);                                                               \
    }
#define TOTALS(name, Held, Term)                                                                   \
    MERGE_LOOP(sum_##name, Held, Term, held + term)                                                \
    MERGE_LOOP(product_##name, Held, Term, (held * term))
#define EXTREMES(name, Type, is_nan)                                                               \
    MERGE_LOOP(max_##name, Type, Type, (is_nan) ? held : held > term ? held : term)                \
    MERGE_LOOP(min_##name, Type, Type, (is_nan) ? held : held < term ? held : term)

TOTALS(int32, uint32_t, uint32_t) /* unsigned, to wrap */
TOTALS(int64, uint64_t, uint64_t)
TOTALS(float, double, float)
TOTALS(double, double, double)
EXTREMES(int32, int32_t, false)
EXTREMES(int64, int64_t, false)
EXTREMES(float, float, isnan(held))
EXTREMES(double, double, isnan(held))

/* By the dtype of the terms. */
static MergeLoop *const LOOPS[][MERGE_COUNT] = {
    [ACL_INT32] = {sum_int32, product_int32, max_int32, min_int32},
    [ACL_INT64] = {sum_int64, product_int64, max_int64, min_int64},
    [ACL_FLOAT] = {sum_float, product_float, max_float, min_float},
    [ACL_DOUBLE] = {sum_double, product_double, max_double, min_double},
};

typedef struct {
    Transfer transfer;
    MergeLoop *loop;
    int held_size;
    int term_size;
    Conversion from_updates;
    Conversion from_table;
    Conversion to_table;
} Merging;

static void merge_blocks(const Job *job, int64_t begin, int64_t end)
{
    const Merging *merging = job->params;
    const int64_t block = merging->transfer.block;
    Locator locator;
    Walk updates;
    locator_start(&locator, job, begin * block);
    walk_start(&updates, &job->operands[PICKED], begin * block);
    for (int64_t left = (end - begin) * block; left > 0;) {
        const UnitRun run = take_units(&updates, &locator, left);
        merging->loop(&run);
        left -= run.count;
    }
}

static void merge_in_place(const Job *job)
{
    const Transfer *transfer = job->params;
    parallel_for(job, transfer->units / transfer->block, rows_per_piece(transfer->block),
                 merge_blocks);
}

static int64_t row_length(const Tensor *tensor)
{
    return tensor->shape.dims[tensor->shape.rank - 1];
}

/* Merges the next `left` updates into `rows`, each of which has `pitch` bytes. */
static void merge_into_rows(const Merging *merging, char *rows, int64_t pitch, Cursor *updates,
                            Walk *positions, int64_t left)
{
    UnitRun run = {.origin = rows,
                   .picked_step = merging->term_size,
                   .position_step = positions->steps[0],
                   .indexed_step = merging->held_size};
    Tile converted;
    for (int64_t ready = 0, in_row = 0; left > 0; left -= run.count) {
        if (ready == 0) {
            ready = min_i64(left, cursor_direct_run(updates));
            if (ready >= BLOCK) {
                run.picked = walk_take(&updates->walk, ready);
            } else {
                ready = min_i64(left, (int64_t)sizeof converted / merging->term_size);
                cursor_read(updates, run.picked = converted.bytes, merging->term_size, ready);
            }
        }
        run.count =
            min_i64(min_i64(ready, merging->transfer.block - in_row), walk_left_in_row(positions));
        run.positions = walk_take(positions, run.count);
        merging->loop(&run);
        run.picked += run.count * run.picked_step;
        ready -= run.count;
        in_row += run.count;
        if (in_row == merging->transfer.block) {
            in_row = 0;
            run.origin += pitch;
        }
    }
}

static void merge_rows(const Job *job, int64_t begin, int64_t end)
{
    const Merging *merging = job->params;
    const int64_t length = row_length(&job->operands[TABLE]);
    const int64_t block = merging->transfer.block;
    Cursor reader;
    Cursor updates;
    Walk positions;
    cursor_start(&reader, &job->operands[TABLE], &merging->from_table, begin * length);
    Cursor writer = {reader.walk, &merging->to_table};
    cursor_start(&updates, &job->operands[PICKED], &merging->from_updates, begin * block);
    walk_start(&positions, &job->operands[POSITIONS], begin * block);
    _Alignas(CACHE_LINE) char held[HELD_ELEMENTS * sizeof(double)];
    for (int64_t rows = 0; begin < end; begin += rows) {
        rows = min_i64(end - begin, ceil_div(TILE, length));
        cursor_read(&reader, held, merging->held_size, rows * length);
        merge_into_rows(merging, held, length * merging->held_size, &updates, &positions,
                        rows * block);
        cursor_write(&writer, held, merging->held_size, rows * length);
    }
}

/* Widens a few rows of the table at a time, so that the copy stays in the cache. */
static void merge_by_rows(const Job *job)
{
    const Transfer *transfer = job->params;
    parallel_for(job, transfer->units / transfer->block,
                 rows_per_piece(transfer->block + row_length(&job->operands[TABLE])), merge_rows);
}

static aclDataType term_dtype(aclDataType table, aclDataType updates, Merge merge)
{
    if (dtype_kind(table) == KIND_FLOAT)
        return table != ACL_DOUBLE && (updates == ACL_FLOAT || dtype_is_half(updates)) ? ACL_FLOAT
                                                                                       : ACL_DOUBLE;
    const bool is_narrow =
        table == ACL_BOOL ? merge >= MERGE_MAX : dtype_size(table) < 4 || table == ACL_INT32;
    return is_narrow && updates == table ? ACL_INT32 : ACL_INT64;
}

/* Whether each block of updates goes into one short row of the table. */
static bool goes_by_rows(const Tensor *table, const Picks *picks)
{
    const int last = table->shape.rank - 1;
    bool does = last > 0 && picks->indexed == AXIS(last) && row_length(table) <= HELD_ELEMENTS &&
                picks->shape.rank > last && picks->table_axes[last] == NO_AXIS;
    for (int axis = 0; does && axis < last; axis++)
        does =
            picks->table_axes[axis] == axis && picks->shape.dims[axis] == table->shape.dims[axis];
    return does;
}

aclnnStatus plan_merge(Plan *plan, const Tensor *table, const Picks *picks, const Tensor *updates,
                       Merge merge)
{
    const aclDataType terms_dtype = term_dtype(table->dtype, updates->dtype, merge);
    const aclDataType held_dtype =
        terms_dtype == ACL_FLOAT && merge < MERGE_MAX ? ACL_DOUBLE : terms_dtype;
    Merging merging = {transfer_of(picks),
                       LOOPS[terms_dtype][merge],
                       dtype_size(held_dtype),
                       dtype_size(terms_dtype),
                       conversion_between(updates->dtype, terms_dtype),
                       conversion_between(table->dtype, held_dtype),
                       conversion_between(held_dtype, table->dtype)};
    merging.transfer.slice_axis = picks->shape.rank;
    merging.transfer.units *= merging.transfer.length;
    merging.transfer.length = 1;
    transfer_to_table(&merging.transfer, picks);
    if (held_dtype != table->dtype && goes_by_rows(table, picks))
        return plan_step(
            plan, &(StepSpec){merge_by_rows, PARAMS(merging),
                              USES(READS(updates), UPDATES(table), READS(&picks->positions))});

    const Tensor current = tensor_as_output(table);
    Tensor held = *table;
    Tensor terms;
    /* The loops need one step for all the indexed axes. */
    const bool is_copied = held_dtype != table->dtype ||
                           (__builtin_popcount(picks->indexed) > 1 && !tensor_is_dense(table));
    if (is_copied)
        TRY(plan_dense(plan, &current, held_dtype, &held));
    TRY(plan_dense(plan, updates, terms_dtype, &terms));
    TRY(plan_step(plan,
                  &(StepSpec){merge_in_place, PARAMS(merging),
                              USES(READS(&terms), UPDATES(&held), READS(&picks->positions))}));
    return is_copied ? plan_copy(plan, &held, table) : ACLNN_SUCCESS;
}
