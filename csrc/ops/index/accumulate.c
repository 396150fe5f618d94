/* Updates that are combined with a table. Each element takes its own in their order. */
#include "engine/compensated.h"
#include "engine/cursor.h"
#include "ops/index/merge.h"
#include "ops/index/transfer.h"
#include "ops/index/wide_add.h"
#include "plan/elementwise.h"

ISA_DECLARE(MapKernel, add_kernel);

enum { TARGETS = POSITIONS + 1, NEXT, HEADS };

typedef struct {
    Transfer transfer;
    Combine combine;
    aclDataType compute_dtype;
    Conversion from_table;
    Conversion from_updates;
    Conversion to_table;
    MapLoop *add; /* if set, it serves for a lone update: one sum is rounded alike in any width */
    WideAdd *add_wide; /* if set, it serves for any update */
} Folding;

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
        int64_t bucket = (int64_t)((mixed ^ mixed >> 32) * golden >> shift);
        while (heads[bucket] >= 0 && targets[heads[bucket]] != targets[unit])
            bucket = (bucket + 1) & (capacity - 1);
        next[unit] = heads[bucket];
        heads[bucket] = unit;
    }
}

/* `lost` is null unless the sum needs more than a double. A complex sum is two real ones. */
static inline void combine_into(const Folding *folding, Tile *totals, double *lost,
                                const void *terms, int64_t count)
{
    const bool multiplies = folding->combine == COMBINE_MULTIPLY;
    const int64_t reals = folding->compute_dtype == ACL_COMPLEX128 ? 2 * count : count;
    double *real_totals = (double *)totals;
    const double *real_terms = terms;
    if (folding->compute_dtype == ACL_INT64) {
        uint64_t *whole = (uint64_t *)totals; /* unsigned, to wrap */
        const uint64_t *term = terms;
        for (int64_t i = 0; i < count; i++)
            whole[i] = multiplies ? whole[i] * term[i] : whole[i] + term[i];
    } else if (multiplies && folding->compute_dtype == ACL_COMPLEX128) {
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
    const Folding *folding = job->params;
    const Tensor *updates = &job->operands[PICKED];
    const int64_t *next = (const int64_t *)job->operands[NEXT].data;
    const int size = dtype_size(updates->dtype);
    const int64_t reals = folding->compute_dtype == ACL_COMPLEX128 ? 2 * count : count;
    const bool compensates = folding->combine != COMBINE_MULTIPLY &&
                             folding->compute_dtype != ACL_INT64 &&
                             folding->compute_dtype == job->operands[TABLE].dtype;
    double lost[2 * TILE];
    if (compensates)
        memset(lost, 0, (size_t)reals * sizeof *lost);
    int64_t members = 0;
    for (int64_t unit = head; unit >= 0; unit = next[unit], members++) {
        const char *terms = updates->data + (unit * folding->transfer.length + first) * size;
        if (folding->add_wide && !compensates) {
            folding->add_wide((double *)totals, terms, 1, count);
            continue;
        }
        Tile widened;
        if (folding->from_updates.count > 0) {
            conversion_apply(&folding->from_updates, &widened, terms, count);
            terms = widened.bytes;
        }
        combine_into(folding, totals, compensates ? lost : NULL, terms, count);
    }
    double *values = (double *)totals;
    for (int64_t i = 0; compensates && i < reals; i++)
        values[i] = compensated_value((Compensated){values[i], lost[i]});
    for (int64_t i = 0; folding->combine == COMBINE_AVERAGE && i < reals; i++)
        values[i] /= (double)members;
}

static void fold_chains(const Job *job, int64_t begin, int64_t end)
{
    const Folding *folding = job->params;
    char *const *targets = (char *const *)job->operands[TARGETS].data;
    const int64_t *next = (const int64_t *)job->operands[NEXT].data;
    const int64_t *heads = (const int64_t *)job->operands[HEADS].data;
    const int64_t length = folding->transfer.length;
    const int compute_size = dtype_size(folding->compute_dtype);
    Cursor reader = {.conversion = &folding->from_table};
    start_axes(&reader.walk, table_origin(job), folding->transfer.slice_axis,
               job->operands[POSITIONS].shape.rank, 0);
    Cursor writer = {reader.walk, &folding->to_table};
    const int64_t quick =
        folding->add && walk_dense_run(&reader.walk) == length ? length - length % BLOCK : 0;
    for (int64_t bucket = begin; bucket < end; bucket++) {
        const int64_t head = heads[bucket];
        if (head < 0)
            continue;
        reader.walk.at = writer.walk.at = targets[head];
        int64_t first = next[head] < 0 ? quick : 0;
        if (first > 0) {
            const void *inputs[MAX_MAP_INPUTS] = {walk_take(&reader.walk, first),
                                                  job->operands[PICKED].data +
                                                      head * length * reader.walk.size};
            folding->add(walk_take(&writer.walk, first), inputs, first);
        }
        for (; first < length; first += TILE) {
            const int64_t count = min_i64(TILE, length - first);
            Tile totals;
            cursor_read(&reader, &totals, compute_size, count);
            fold_chain(job, head, first, count, &totals);
            cursor_write(&writer, &totals, compute_size, count);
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

static aclnnStatus plan_chains(Plan *plan, const Tensor *table, const Picks *picks,
                               const Tensor *updates, Combine combine)
{
    const Transfer transfer = transfer_of(picks);
    const aclDataType compute_dtype = combining_dtype(table->dtype);
    Tensor dense; /* short slices are cheaper to widen all at once */
    TRY(plan_dense(plan, updates, transfer.length < BLOCK ? compute_dtype : updates->dtype,
                   &dense));
    Folding folding = {transfer,
                       combine,
                       compute_dtype,
                       .from_table = conversion_between(table->dtype, compute_dtype),
                       .from_updates = conversion_between(dense.dtype, compute_dtype),
                       .to_table = conversion_between(compute_dtype, table->dtype)};
    if (combine != COMBINE_MULTIPLY && compute_dtype == ACL_DOUBLE && dense.dtype == table->dtype)
        folding.add = ISA_PICK(add_kernel)->loops[dense.dtype];
    if (combine != COMBINE_MULTIPLY && compute_dtype == ACL_DOUBLE)
        folding.add_wide = ISA_PICK(wide_adders)->of[dense.dtype];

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
    return plan_step(plan, &(StepSpec){accumulate, PARAMS(folding),
                                       USES(READS(&dense), UPDATES(table), READS(&picks->positions),
                                            WRITES(&targets), WRITES(&next), WRITES(&heads))});
}

aclnnStatus plan_accumulate(Plan *plan, const Tensor *table, const Picks *picks,
                            const Tensor *updates, Combine combine)
{
    const aclDataType compute_dtype = combining_dtype(table->dtype);
    const Transfer transfer = transfer_of(picks);
    const bool is_plain =
        combine != COMBINE_AVERAGE &&
        (compute_dtype == ACL_INT64 ||
         (compute_dtype == ACL_DOUBLE && (table->dtype != ACL_DOUBLE || combine != COMBINE_ADD)));
    /* A chain costs about as much for each unit as a copy of the table does for 16 elements. */
    if (is_plain && axes_lie_together(picks->indexed) && transfer.length < BLOCK &&
        tensor_count(table) <= 16 * transfer.units)
        return plan_merge(plan, table, picks, updates,
                          combine == COMBINE_ADD ? MERGE_SUM : MERGE_PRODUCT);
    return plan_chains(plan, table, picks, updates, combine);
}
