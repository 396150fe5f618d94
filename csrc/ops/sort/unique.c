/* Distinct elements, or distinct slices along an axis. A flat input has slices of one element. */
#include "common/walk.h"
#include "ops/sort/rank.h"
#include "plan/elementwise.h"
#include "plan/outputs.h"
#include "plans/sort.h"

/* SLICES is dense, with the axis first. ORDER and RANKS are empty if nothing is sorted. */
enum { VALUES, COUNTS, INVERSE, SLICES, GROUPS, ORDER, RANKS };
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

/* Numbers the runs of equal slices, and returns how many there are. `order` may be null. */
static int64_t number_groups(const Job *job, const int64_t *order, int64_t count, int64_t bytes)
{
    const Tensor *slices = &job->operands[SLICES];
    const KeyFormat format = key_format(slices->dtype == ACL_COMPLEX64    ? ACL_FLOAT
                                        : slices->dtype == ACL_COMPLEX128 ? ACL_DOUBLE
                                                                          : slices->dtype);
    int64_t *groups = (int64_t *)job->operands[GROUPS].data;
    int64_t found = 0;
    const char *previous = NULL;
    for (int64_t i = 0; i < count; i++) {
        const int64_t at = order ? order[i] : i;
        const char *slice = slices->data + at * bytes;
        found += !previous || !slices_equal(&format, previous, slice, bytes);
        groups[at] = found - 1;
        previous = slice;
    }
    return found;
}

static void unique(const Job *job)
{
    const UniqueParams *params = job->params;
    const int64_t count = params->shape.dims[params->axis];
    const int64_t bytes = params->width * dtype_size(job->operands[SLICES].dtype);
    const int64_t *groups = (const int64_t *)job->operands[GROUPS].data;
    const bool has_counts = tensor_count(&job->operands[COUNTS]) > 0;
    const int64_t *order = NULL;
    if (tensor_count(&job->operands[ORDER]) > 0) {
        sort_slices(job, count, params->width);
        order = (const int64_t *)job->operands[ORDER].data;
    }
    Shape shape = params->shape;
    const int64_t found = shape.dims[params->axis] = number_groups(job, order, count, bytes);
    Tensor values = job_trim(job, VALUES, &shape);
    const Tensor counts = has_counts ? job_trim(job, COUNTS, &(Shape){1, {found}}) : values;
    if (count == 0)
        return;

    Walk walk;
    tensor_move_axis(&values, params->axis, 0);
    walk_start(&walk, &values, 0);
    for (int64_t i = 0, group = 0; i < count; group++) {
        const int64_t start = i;
        walk_write(&walk, job->operands[SLICES].data + (order ? order[i] : i) * bytes,
                   params->width);
        while (i < count && groups[order ? order[i] : i] == group)
            i++;
        if (has_counts)
            ((int64_t *)counts.data)[group * counts.strides[0]] = i - start;
    }
    if (tensor_count(&job->operands[INVERSE]) > 0) {
        walk_start(&walk, &job->operands[INVERSE], 0);
        walk_write(&walk, groups, count);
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
    Tensor order;
    Tensor ranks;
    TRY(plan_dense(plan, &self, self.dtype, &slices));
    TRY(plan_scratch(plan, &each, ACL_INT64, &groups));
    TRY(plan_scratch(plan, &(Shape){1, {sorted}}, ACL_INT64, &order));
    TRY(plan_scratch(plan, &(Shape){1, {words}}, ACL_INT64, &ranks));
    return plan_step(
        plan, &(StepSpec){unique, PARAMS(params),
                          USES(WRITES(request->values),
                               WRITES(request->gives_counts ? request->counts : NULL),
                               WRITES(request->gives_inverse ? request->inverse : NULL),
                               READS(&slices), WRITES(&groups), WRITES(&order), WRITES(&ranks))});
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
