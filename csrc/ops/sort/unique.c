/* Distinct elements, or distinct slices along an axis. A flat input has slices of one element. */
#include "engine/cursor.h"
#include "ops/sort/census.h"
#include "plan/elementwise.h"
#include "plan/outputs.h"
#include "plans/sort.h"

/* SLICES is dense, with the axis first. ORDER and RANKS are empty if nothing is sorted.
 * STARTS has the place in that order where each group of equal slices begins, and then their count.
 */
enum { VALUES, COUNTS, INVERSE, SLICES, GROUPS, STARTS, ORDER, RANKS };
enum { NO_DIM = 1000 }; /* what torch_npu passes for None */

typedef struct {
    int axis;
    Shape shape; /* of the values, if all are distinct */
    int64_t width;
} UniqueParams;

/* Stable sorts by each column, from the last to the first, leave the slices in order. */
static void sort_slices(const Job *job, int64_t count, int64_t width)
{
    const Tensor *slices = &job->operands[SLICES];
    const int size = dtype_size(slices->dtype);
    int64_t *order = (int64_t *)job->operands[ORDER].data;
    int64_t *spare = (int64_t *)job->operands[GROUPS].data; /* not yet in use */
    Line line = {slices->data + (width - 1) * size, width * size, count, key_format(slices->dtype),
                 false};
    memcpy(order, rank_first(&line, count, job->operands[RANKS].data),
           (size_t)count * sizeof *order);
    line.first = (const char *)spare;
    line.step = size;
    for (int64_t column = width - 2; column >= 0; column--) {
        for (int64_t i = 0; i < count; i++)
            memcpy((char *)spare + i * size, slices->data + (order[i] * width + column) * size,
                   (size_t)size);
        const int64_t *ranked = rank_first(&line, count, job->operands[RANKS].data);
        for (int64_t i = 0; i < count; i++)
            spare[i] = order[ranked[i]];
        memcpy(order, spare, (size_t)count * sizeof *order);
    }
}

/* NaN differs from everything. */
static bool slices_equal(const KeyFormat *format, const char *a, const char *b, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += format->size) {
        const uint64_t key = key_at(format, a + at, format->size);
        if (key != key_at(format, b + at, format->size) || key_is_nan(format, key))
            return false;
    }
    return true;
}

ALWAYS_INLINE int64_t number_elements(const Job *job, KeyFormat format, const int64_t *order,
                                      int64_t count, int size)
{
    const char *elements = job->operands[SLICES].data;
    const bool has_inverse = tensor_count(&job->operands[INVERSE]) > 0;
    int64_t *groups = (int64_t *)job->operands[GROUPS].data;
    int64_t *starts = (int64_t *)job->operands[STARTS].data;
    int64_t found = 0;
    uint64_t previous = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t at = order ? order[i] : i;
        const uint64_t key = key_at(&format, elements + at * size, size);
        starts[found] = i; /* without a branch: the next one overwrites it */
        found += (i == 0) | (key != previous) | key_is_nan(&format, key);
        if (has_inverse)
            groups[at] = found - 1;
        previous = key;
    }
    return found;
}

/* Numbers the runs of equal slices, and returns how many there are. `order` may be null. */
static int64_t number_groups(const Job *job, const int64_t *order, int64_t count, int64_t bytes)
{
    const Tensor *slices = &job->operands[SLICES];
    const KeyFormat format = key_format(slices->dtype == ACL_COMPLEX64    ? ACL_FLOAT
                                        : slices->dtype == ACL_COMPLEX128 ? ACL_DOUBLE
                                                                          : slices->dtype);
    if (bytes == format.size)
        return WITH_CONSTANT_SIZE(format.size, number_elements, job, format, order, count);
    int64_t *groups = (int64_t *)job->operands[GROUPS].data;
    int64_t *starts = (int64_t *)job->operands[STARTS].data;
    int64_t found = 0;
    const char *previous = NULL;
    for (int64_t i = 0; i < count; i++) {
        const int64_t at = order ? order[i] : i;
        const char *slice = slices->data + at * bytes;
        starts[found] = i;
        found += !previous || !slices_equal(&format, previous, slice, bytes);
        groups[at] = found - 1;
        previous = slice;
    }
    return found;
}

/* Does the work of sort_slices and number_groups for elements with few values, or returns 0. Of the
 * order, it gives only the start of each group. */
static int64_t number_few_values(const Job *job, int64_t count)
{
    const Tensor *slices = &job->operands[SLICES];
    const int size = dtype_size(slices->dtype);
    int64_t *groups = (int64_t *)job->operands[GROUPS].data;
    int64_t *starts = (int64_t *)job->operands[STARTS].data;
    int64_t *order = (int64_t *)job->operands[ORDER].data;
    int64_t *scratch = (int64_t *)job->operands[RANKS].data; /* 2 * count words or more */
    const Line elements = {slices->data, size, count, key_format(slices->dtype), false};
    const Census census = take_census(&elements, groups, scratch + count);
    if (census.count == 0)
        return 0;
    for (int64_t i = 0; i < census.count; i++)
        memcpy((char *)starts + i * size, slices->data + census.values[i].first * size,
               (size_t)size);
    const Line values = {(const char *)starts, size, census.count, elements.format, false};
    const int64_t *ranked = rank_first(&values, census.count, scratch);
    int64_t *ranks = scratch + count - census.count;
    for (int64_t rank = 0, start = 0; rank < census.count; rank++) {
        const Tally *value = &census.values[ranked[rank]];
        ranks[ranked[rank]] = rank;
        starts[rank] = start;
        order[start] = value->first;
        start += value->count;
    }
    if (tensor_count(&job->operands[INVERSE]) > 0)
        for (int64_t i = 0; i < count; i++)
            groups[i] = ranks[groups[i]];
    return census.count;
}

ALWAYS_INLINE void write_elements(Walk *walk, const char *elements, const int64_t *order,
                                  const int64_t *starts, int64_t found, int size)
{
    for (int64_t done = 0; done < found; done += TILE) {
        const int64_t count = min_i64(TILE, found - done);
        Tile tile;
        for (int64_t i = done; i < done + count; i++)
            memcpy(tile.bytes + (i - done) * size,
                   elements + (order ? order[starts[i]] : starts[i]) * size, (size_t)size);
        walk_write(walk, &tile, count);
    }
}

static void unique(const Job *job)
{
    const UniqueParams *params = job->params;
    const char *slices = job->operands[SLICES].data;
    const int64_t count = params->shape.dims[params->axis];
    const int64_t bytes = params->width * dtype_size(job->operands[SLICES].dtype);
    int64_t *starts = (int64_t *)job->operands[STARTS].data;
    const bool has_counts = tensor_count(&job->operands[COUNTS]) > 0;
    const int64_t *order =
        tensor_count(&job->operands[ORDER]) > 0 ? (const int64_t *)job->operands[ORDER].data : NULL;
    int64_t found = order && params->width == 1 ? number_few_values(job, count) : 0;
    if (found == 0) {
        if (order)
            sort_slices(job, count, params->width);
        found = number_groups(job, order, count, bytes);
    }
    starts[found] = count;
    Shape shape = params->shape;
    shape.dims[params->axis] = found;
    Tensor values = job_trim(job, VALUES, &shape);
    const Tensor counts = has_counts ? job_trim(job, COUNTS, &(Shape){1, {found}}) : values;
    if (count == 0)
        return;

    Walk walk;
    tensor_move_axis(&values, params->axis, 0);
    walk_start(&walk, &values, 0);
    if (params->width == 1)
        WITH_CONSTANT_SIZE(walk.size, write_elements, &walk, slices, order, starts, found);
    for (int64_t group = 0; params->width > 1 && group < found; group++)
        walk_write(&walk, slices + (order ? order[starts[group]] : starts[group]) * bytes,
                   params->width);
    for (int64_t group = 0; has_counts && group < found; group++)
        ((int64_t *)counts.data)[group * counts.strides[0]] = starts[group + 1] - starts[group];
    if (tensor_count(&job->operands[INVERSE]) > 0) {
        walk_start(&walk, &job->operands[INVERSE], 0);
        walk_write(&walk, job->operands[GROUPS].data, count);
    }
}

typedef struct {
    const Tensor *self;
    const int64_t *dim; /* null to flatten */
    bool sorts;
    bool gives_inverse;
    bool gives_counts;
    Tensor *values;
    Tensor *inverse;
    Tensor *counts;
} Uniqueness;

/* An output that is not asked for may have any shape, and is left alone. */
static aclnnStatus plan_extra_output(Plan *plan, Tensor *out, bool is_wanted, const Shape *shape)
{
    if (is_wanted)
        return plan_output(plan, out, shape, ACL_INT64);
    if (out && out->dtype == ACL_DT_UNDEFINED)
        return plan_output(plan, out, &(Shape){1, {0}}, ACL_INT64);
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_uniqueness(Plan *plan, const Uniqueness *request)
{
    Tensor self = *request->self;
    UniqueParams params = {0, {1, {tensor_count(&self)}}, 1};
    if (request->dim) {
        TRY(check_rank(&self, 1, MAX_RANK));
        TRY(check_dim(&self, *request->dim, &params.axis));
        params.shape = self.shape;
        params.width = reduced_count(&self.shape, ~AXIS(params.axis));
        if (params.width == 0)
            return shim_fail(RULE_EMPTY_AXIS,
                             "self has shape %s, so its slices along axis %d are empty.",
                             shape_text(&self.shape).chars, params.axis);
        tensor_move_axis(&self, params.axis, 0);
    }
    const int64_t count = params.shape.dims[params.axis];
    const Shape each = {1, {count}};
    TRY(plan_output(plan, request->values, &params.shape, self.dtype));
    TRY(plan_extra_output(plan, request->inverse, request->gives_inverse,
                          request->dim ? &each : &self.shape));
    TRY(plan_extra_output(plan, request->counts, request->gives_counts, &each));

    const int64_t sorted = request->sorts ? count : 0;
    const int64_t words = rank_scratch_words(dtype_size(self.dtype), sorted, sorted);
    Tensor slices;
    Tensor groups;
    Tensor starts;
    Tensor order;
    Tensor ranks;
    TRY(plan_dense(plan, &self, self.dtype, &slices));
    TRY(plan_scratch(plan, &each, ACL_INT64, &groups));
    TRY(plan_scratch(plan, &(Shape){1, {count + 1}}, ACL_INT64, &starts));
    TRY(plan_scratch(plan, &(Shape){1, {sorted}}, ACL_INT64, &order));
    TRY(plan_scratch(plan, &(Shape){1, {words}}, ACL_INT64, &ranks));
    return plan_step(
        plan,
        &(StepSpec){unique, PARAMS(params),
                    USES(WRITES(request->values),
                         WRITES(request->gives_counts ? request->counts : NULL),
                         WRITES(request->gives_inverse ? request->inverse : NULL), READS(&slices),
                         WRITES(&groups), WRITES(&starts), WRITES(&order), WRITES(&ranks))});
}

aclnnStatus plan_unique2(Plan *plan, const Unique2Args *args)
{
    return plan_uniqueness(plan, &(Uniqueness){args->self, NULL, true, args->returnInverse,
                                               args->returnCounts, args->valueOut, args->inverseOut,
                                               args->countsOut});
}

aclnnStatus plan_unique_dim(Plan *plan, const UniqueDimArgs *args)
{
    return plan_uniqueness(plan,
                           &(Uniqueness){args->self, &args->dim, true, args->returnInverse, true,
                                         args->valueOut, args->inverseOut, args->countsOut});
}

aclnnStatus plan_unique_consecutive(Plan *plan, const UniqueConsecutiveArgs *args)
{
    return plan_uniqueness(plan, &(Uniqueness){args->self, args->dim == NO_DIM ? NULL : &args->dim,
                                               false, args->returnInverse, args->returnCounts,
                                               args->valueOut, args->inverseOut, args->countsOut});
}
