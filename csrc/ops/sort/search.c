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
enum { SEARCH_COST = 16 }; /* in elements of cheap work */

typedef struct {
    bool passes_equals;
    Conversion load;
    Conversion store;
} SearchParams;

/* The loop's length does not depend on the data, so no branch is mispredicted. */
ALWAYS_INLINE int64_t count_below(const KeyFormat *format, const char *row, const int64_t *sorter,
                                  int64_t length, uint64_t bound, int size)
{
    int64_t below = 0;
    for (; length > 0; length /= 2) {
        const int64_t middle = below + length / 2;
        const uint64_t key = key_at(format, row + (sorter ? sorter[middle] : middle) * size, size);
        below += (length - length / 2) & -(int64_t)(key < bound);
    }
    return below;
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
    for (int64_t done = begin, count = 0; done < end; done += count) {
        count = min_i64(min_i64(TILE, end - done), per_row - done % per_row);
        const int64_t first = done / per_row * length;
        const char *row = length > 0 ? sequence->data + first * format.size : NULL;
        const int64_t *sorter =
            has_sorter ? (const int64_t *)job->operands[SORTER].data + first : NULL;
        Tile values;
        int64_t places[TILE];
        cursor_read(&reader, &values, format.size, count);
        for (int64_t i = 0; i < count; i++) {
            const uint64_t key = key_at(&format, values.bytes + i * format.size, format.size);
            places[i] = params->passes_equals && key == format.highest
                            ? length
                            : WITH_CONSTANT_SIZE(format.size, count_below, &format, row, sorter,
                                                 length, key + params->passes_equals);
        }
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
