/* Binary search in sorted rows, in the order that Sort gives. */
#include "engine/cursor.h"
#include "ops/sort/key.h"
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plan/outputs.h"
#include "plan/promote.h"
#include "plans/sort.h"

/* SEQUENCE and SORTER are dense, and SORTER is empty if there is none. */
enum { OUT, SELF, SEQUENCE, SORTER };
enum { SEARCH_COST = 8 }; /* in elements of cheap work */
enum { WAYS = 8, MOST_KEYS = 4096 };

typedef struct {
    bool passes_equals;
    Conversion load;
    Conversion store;
} SearchParams;

/* One sorted row. If it is short and asked often, its keys are worked out once. */
typedef struct {
    KeyFormat format;
    const char *first;
    const int64_t *sorter;
    int64_t length;
    const uint64_t *keys;
} Sorted;

ALWAYS_INLINE uint64_t sorted_key(const Sorted *row, int64_t at, int size)
{
    return key_at(&row->format, row->first + (row->sorter ? row->sorter[at] : at) * size, size);
}

ALWAYS_INLINE void list_keys(uint64_t *keys, Sorted row, int size)
{
    for (int64_t at = 0; at < row.length; at++)
        keys[at] = sorted_key(&row, at, size);
}

/* Counts the elements below each of WAYS bounds. The loop's length does not depend on the data, so
 * no branch is mispredicted, and the searches wait for memory together. A size of 0 is for keys. */
ALWAYS_INLINE void count_below(const Sorted *row, const uint64_t *bounds, int64_t *counts, int size)
{
    int64_t below[WAYS] = {0};
    for (int64_t length = row->length; length > 0; length /= 2) {
#pragma GCC unroll 8
        for (int way = 0; way < WAYS; way++) {
            const int64_t middle = below[way] + length / 2;
            const uint64_t key = size == 0 ? row->keys[middle] : sorted_key(row, middle, size);
            below[way] += (length - length / 2) & -(int64_t)(key < bounds[way]);
        }
    }
#pragma GCC unroll 8
    for (int way = 0; way < WAYS; way++)
        counts[way] = below[way];
}

/* `places` has room for a whole number of ways. */
ALWAYS_INLINE void place_values(Sorted row, const char *values, int64_t count, bool passes_equals,
                                int64_t *places, int size)
{
    uint64_t bounds[TILE];
    for (int64_t i = 0; i < count; i++)
        bounds[i] = key_at(&row.format, values + i * size, size) + passes_equals;
    for (int64_t i = count; i % WAYS != 0; i++)
        bounds[i] = 0;
    for (int64_t i = 0; i < count; i += WAYS)
        if (row.keys)
            count_below(&row, bounds + i, places + i, 0);
        else
            count_below(&row, bounds + i, places + i, size);
    for (int64_t i = 0; passes_equals && size == 8 && i < count; i++)
        places[i] = bounds[i] == 0 ? row.length : places[i]; /* past the highest key, it wrapped */
}

static void search_range(const Job *job, int64_t begin, int64_t end)
{
    const SearchParams *params = job->params;
    const Tensor *self = &job->operands[SELF];
    const Tensor *sequence = &job->operands[SEQUENCE];
    const KeyFormat format = key_format(sequence->dtype);
    const int last = sequence->shape.rank - 1;
    const int64_t length = sequence->shape.dims[last];
    const int64_t per_row = last > 0 ? self->shape.dims[last] : tensor_count(self);
    const bool has_sorter = tensor_count(&job->operands[SORTER]) > 0;
    Cursor reader;
    Cursor writer;
    cursor_start(&reader, self, &params->load, begin);
    cursor_start(&writer, &job->operands[OUT], &params->store, begin);
    uint64_t keys[MOST_KEYS];
    Sorted row = {format, .length = length};
    for (int64_t done = begin, count = 0; done < end; done += count) {
        const int64_t left_in_row = min_i64(end - done, per_row - done % per_row);
        count = min_i64(TILE, left_in_row);
        if (length > 0 && (done == begin || done % per_row == 0)) {
            const int64_t first = done / per_row * length;
            row.first = sequence->data + first * format.size;
            row.sorter = has_sorter ? (const int64_t *)job->operands[SORTER].data + first : NULL;
            row.keys = length <= min_i64(MOST_KEYS, 8 * left_in_row) ? keys : NULL;
            if (row.keys)
                WITH_CONSTANT_SIZE(format.size, list_keys, keys, row);
        }
        Tile values;
        int64_t places[TILE];
        cursor_read(&reader, &values, format.size, count);
        WITH_CONSTANT_SIZE(format.size, place_values, row, values.bytes, count,
                           params->passes_equals, places);
        cursor_write(&writer, places, sizeof *places, count);
    }
}

static void search(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[OUT]), PARALLEL_GRAIN / SEARCH_COST,
                 search_range);
}

aclnnStatus plan_search_sorted(Plan *plan, const SearchSortedArgs *args)
{
    const Tensor *self = args->self;
    const Tensor *given = args->sortedSequence;
    TRY(check_rank(given, 1, self->shape.rank > 0 ? MAX_RANK : 1));
    const int last = given->shape.rank - 1;
    if (last > 0) {
        Shape expected = given->shape;
        expected.dims[last] = self->shape.dims[self->shape.rank - 1];
        TRY(check_same_shape(self, &expected));
    }
    if (args->sorter)
        TRY(check_same_shape(args->sorter, &given->shape));
    TRY(plan_output(plan, args->out, &self->shape, args->outInt32 ? ACL_INT32 : ACL_INT64));
    TRY(check_holds_position(args->out, given->shape.dims[last]));
    if (tensor_count(self) == 0)
        return ACLNN_SUCCESS;

    const aclDataType dtype = result_dtype((const Tensor *[]){given, self}, 2);
    Tensor sequence;
    Tensor sorter;
    TRY(plan_dense(plan, given, dtype, &sequence));
    if (args->sorter)
        TRY(plan_indices(plan, args->sorter, (IndexRange){.extent = given->shape.dims[last]},
                         &sorter));
    const SearchParams params = {args->right, conversion_between(self->dtype, dtype),
                                 conversion_between(ACL_INT64, args->out->dtype)};
    return plan_step(plan, &(StepSpec){search, PARAMS(params),
                                       USES(WRITES(args->out), READS(self), READS(&sequence),
                                            READS(args->sorter ? &sorter : NULL))});
}
