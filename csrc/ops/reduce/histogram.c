/* Counts into bins. They are kept in the workspace, so bad data leaves the output as it was. */
#include "engine/compensated.h"
#include "engine/cursor.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/outputs.h"
#include "plans/reduce.h"

enum { BINS, SELF, WEIGHTS, LOWEST = WEIGHTS, HIGHEST };

typedef struct {
    Conversion self;
    Conversion weights;
} BincountParams;

/* Without weights the bins are INT64. With them they are Compensated, and it leaves the totals at
 * the front. */
static void bincount(const Job *job)
{
    const BincountParams *params = job->params;
    const bool has_weights = job->operands[BINS].dtype == ACL_DOUBLE;
    const int64_t bin_count = tensor_count(&job->operands[BINS]) / (1 + has_weights);
    const int64_t total = tensor_count(&job->operands[SELF]);
    Compensated *sums = (Compensated *)job->operands[BINS].data;
    int64_t *counts = (int64_t *)job->operands[BINS].data;
    memset(counts, 0, (size_t)tensor_count(&job->operands[BINS]) * sizeof *counts);
    for (int64_t done = 0; done < total; done += TILE) {
        const int64_t count = min_i64(TILE, total - done);
        _Alignas(CACHE_LINE) int64_t indices[TILE];
        _Alignas(CACHE_LINE) double weights[TILE];
        Cursor cursor;
        cursor_start(&cursor, &job->operands[SELF], &params->self, done);
        cursor_read(&cursor, indices, sizeof *indices, count);
        int64_t i = 0;
        if (has_weights) {
            cursor_start(&cursor, &job->operands[WEIGHTS], &params->weights, done);
            cursor_read(&cursor, weights, sizeof *weights, count);
            for (; i < count && (uint64_t)indices[i] < (uint64_t)bin_count; i++)
                sums[indices[i]] = compensated_add(sums[indices[i]], weights[i]);
        } else {
#pragma GCC unroll 4
            for (; i < count; i++) {
                if ((uint64_t)indices[i] >= (uint64_t)bin_count)
                    break;
                counts[indices[i]]++;
            }
        }
        if (i < count) {
            job->fault->rule = RULE_INDEX_RANGE;
            text_add(&job->fault->message,
                     "self[%" PRId64 "] is %" PRId64 ", and out has %" PRId64 " bins.", done + i,
                     indices[i], bin_count);
            return;
        }
    }
    for (int64_t i = 0; has_weights && i < bin_count; i++)
        ((double *)sums)[i] = compensated_value(sums[i]);
}

aclnnStatus plan_bincount(Plan *plan, const BincountArgs *args)
{
    const Tensor *self = args->self;
    Tensor *out = args->out;
    TRY(check_rank(self, 1, 1));
    if (args->weights)
        TRY(check_same_shape(args->weights, &self->shape));
    TRY(check_range("minlength", args->minlength, 0, MAX_ELEMENTS));
    /* Any element needs a bin. How many more the data needs is for the caller to know. */
    const int64_t least = max_i64(args->minlength, tensor_count(self) > 0);
    const int64_t length = max_i64(least, out->shape.rank == 1 ? out->shape.dims[0] : 0);
    const aclDataType weighted =
        args->weights && args->weights->dtype == ACL_FLOAT ? ACL_FLOAT : ACL_DOUBLE;
    TRY(plan_output(plan, out, &(Shape){1, {length}},
                    dtype_or(out, args->weights ? weighted : ACL_INT64)));

    const Tensor *weights = args->weights;
    Tensor bins;
    TRY(plan_scratch(plan, &(Shape){1, {weights ? 2 * length : length}},
                     weights ? ACL_DOUBLE : ACL_INT64, &bins));
    const BincountParams params = {
        conversion_between(self->dtype, ACL_INT64),
        conversion_between(weights ? weights->dtype : ACL_DOUBLE, ACL_DOUBLE)};
    TRY(plan_step(plan, &(StepSpec){bincount, PARAMS(params),
                                    USES(WRITES(&bins), READS(self), READS(weights))}));
    tensor_slice(&bins, 0, 0, length, 1);
    return plan_copy(plan, &bins, out);
}

typedef struct {
    double lowest;
    double highest;
    int64_t bin_count;
    bool in_floats;
} Range;

/* PyTorch computes in the input's precision, which decides the bin of an element at an edge. */
static int64_t bin_of(const Range *range, double x)
{
    const double span = range->highest - range->lowest;
    double place = range->in_floats
                       ? (float)(x - range->lowest) * (float)range->bin_count / (float)span
                       : (x - range->lowest) * (double)range->bin_count / span;
    if (!isfinite(place) || isinf(range->in_floats ? (float)span : span))
        place = (x / 2 - range->lowest / 2) / (range->highest / 2 - range->lowest / 2) *
                (double)range->bin_count;
    /* A range too narrow for its dtype gives NaN, and has its one value in the middle. */
    return isnan(place) ? range->bin_count / 2 : min_i64((int64_t)place, range->bin_count - 1);
}

static void histc(const Job *job)
{
    const Tensor *self = &job->operands[SELF];
    Range range = {*(const double *)job->operands[LOWEST].data,
                   *(const double *)job->operands[HIGHEST].data, tensor_count(&job->operands[BINS]),
                   self->dtype == ACL_FLOAT || dtype_is_half(self->dtype)};
    if (!isfinite(range.lowest) || !isfinite(range.highest)) {
        job->fault->rule = RULE_HISTOGRAM_RANGE;
        text_add(&job->fault->message, "self runs from %g to %g.", range.lowest, range.highest);
        return;
    }
    if (range.lowest == range.highest) {
        range.lowest -= 1;
        range.highest += 1;
    }
    if (range.in_floats && isfinite((float)range.lowest) && isfinite((float)range.highest)) {
        range.lowest = (float)range.lowest;
        range.highest = (float)range.highest;
    }
    int64_t *bins = (int64_t *)job->operands[BINS].data;
    memset(bins, 0, (size_t)range.bin_count * sizeof *bins);
    const int64_t total = tensor_count(self);
    for (int64_t done = 0; done < total; done += TILE) {
        const int64_t count = min_i64(TILE, total - done);
        double values[TILE];
        Cursor cursor;
        cursor_start(&cursor, self, job->params, done);
        cursor_read(&cursor, values, sizeof *values, count);
        for (int64_t i = 0; i < count; i++)
            if (values[i] >= range.lowest && values[i] <= range.highest)
                bins[bin_of(&range, values[i])]++;
    }
}

static aclnnStatus plan_edge(Plan *plan, const Tensor *self, ReduceKind kind, const double *given,
                             Tensor *edge)
{
    if (given)
        return plan_scalar(plan, "edge", ACL_DOUBLE, given, edge);
    TRY(plan_scratch(plan, &(Shape){0}, ACL_DOUBLE, edge));
    return plan_reduce(plan, kind, self, ALL_AXES, edge);
}

aclnnStatus plan_histc(Plan *plan, const HistcArgs *args)
{
    const Tensor *self = args->self;
    const double min = creal(scalar_value(args->min));
    const double max = creal(scalar_value(args->max));
    const bool is_given = min != max || tensor_count(self) == 0;
    TRY(check_range("bins", args->bins, 1, MAX_ELEMENTS));
    if (is_given && (!isfinite(min) || !isfinite(max) || min > max))
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "min is %g and max is %g, expected finite values in that order.", min,
                         max);
    TRY(plan_output(plan, args->out, &(Shape){1, {args->bins}}, dtype_or(args->out, self->dtype)));

    Tensor lowest;
    Tensor highest;
    Tensor bins;
    TRY(plan_edge(plan, self, REDUCE_MIN, is_given ? &min : NULL, &lowest));
    TRY(plan_edge(plan, self, REDUCE_MAX, is_given ? &max : NULL, &highest));
    TRY(plan_scratch(plan, &args->out->shape, ACL_INT64, &bins));
    const Conversion load = conversion_between(self->dtype, ACL_DOUBLE);
    TRY(plan_step(plan,
                  &(StepSpec){histc, PARAMS(load),
                              USES(WRITES(&bins), READS(self), READS(&lowest), READS(&highest))}));
    return plan_copy(plan, &bins, args->out);
}
