/* Looks up rows of a table, and pools them in runs. */
#include "engine/cursor.h"
#include "ops/index/wide_add.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plans/index.h"

typedef enum { BAG_SUM, BAG_MEAN, BAG_MAX } BagMode;

typedef struct {
    BagMode mode;
    WideAdd *add;
    Conversion widen;
    Conversion narrow;
} Bags;

enum { SIZES, OFFSETS, POSITIONS, OWNERS };
enum { OUTPUT = OWNERS, WEIGHT, FACTORS, WINNERS };

static int64_t bag_end(const Job *job, int64_t bag)
{
    const Tensor *offsets = &job->operands[OFFSETS];
    return bag + 1 < offsets->shape.dims[0] ? ((const int64_t *)offsets->data)[bag + 1]
                                            : job->operands[POSITIONS].shape.dims[0];
}

/* Checks the offsets, and gives each of them its size and each index its bag. */
static void measure_bags(const Job *job)
{
    const int64_t *offsets = (const int64_t *)job->operands[OFFSETS].data;
    const int64_t *positions = (const int64_t *)job->operands[POSITIONS].data;
    int64_t *sizes = (int64_t *)job->operands[SIZES].data;
    int64_t *owners = (int64_t *)job->operands[OWNERS].data;
    for (int64_t bag = 0; bag < job->operands[OFFSETS].shape.dims[0]; bag++) {
        const int64_t end = bag_end(job, bag);
        if (offsets[0] != 0 || end < offsets[bag]) {
            job->fault->rule = RULE_BAG_OFFSETS;
            text_add(&job->fault->message,
                     "Bag %" PRId64 " runs from %" PRId64 " to %" PRId64
                     ", but offsets must start at 0 and never fall.",
                     bag, offsets[bag], end);
            return;
        }
        sizes[bag] = 0;
        for (int64_t at = offsets[bag]; at < end; at++) {
            owners[at] = bag;
            sizes[bag] += positions[at] >= 0;
        }
    }
}

static void keep_largest(double *totals, int64_t *winners, const double *values, int64_t count,
                         int64_t row, bool is_first)
{
    for (int64_t i = 0; i < count; i++) {
        const int64_t wins = -(int64_t)(is_first | (values[i] > totals[i]));
        totals[i] = values[i] > totals[i] ? values[i] : totals[i];
        winners[i] = (winners[i] & ~wins) | (row & wins);
    }
    if (is_first)
        memcpy(totals, values, (size_t)count * sizeof *totals);
}

/* Pools `count` columns of one bag, from `first` on. */
static void pool_columns(const Job *job, int64_t bag, int64_t first, int64_t count, double *totals)
{
    const Bags *bags = job->params;
    const Tensor *weight = &job->operands[WEIGHT];
    const int element_size = dtype_size(weight->dtype);
    const int64_t *positions = (const int64_t *)job->operands[POSITIONS].data;
    const bool has_factors = tensor_count(&job->operands[FACTORS]) > 0;
    int64_t *winners = NULL;
    if (bags->mode == BAG_MAX) {
        winners = (int64_t *)job->operands[WINNERS].data + bag * weight->shape.dims[1] + first;
        memset(winners, 0, (size_t)count * sizeof *winners);
    }
    int64_t size = 0;
    memset(totals, 0, (size_t)count * sizeof *totals);
    const int64_t end = bag_end(job, bag);
    for (int64_t at = ((const int64_t *)job->operands[OFFSETS].data)[bag]; at < end; at++) {
        if (positions[at] < 0)
            continue;
        const char *row =
            weight->data +
            (positions[at] * weight->strides[0] + first * weight->strides[1]) * element_size;
        Tile gathered;
        Tile widened;
        if (weight->strides[1] != 1) {
            copy_run(gathered.bytes, element_size, row, weight->strides[1] * element_size, count,
                     element_size);
            row = gathered.bytes;
        }
        if (winners && bags->widen.count > 0) {
            conversion_apply(&bags->widen, &widened, row, count);
            row = widened.bytes;
        }
        if (winners)
            keep_largest(totals, winners, (const double *)row, count, positions[at], size == 0);
        else
            bags->add(totals, row,
                      has_factors ? ((const double *)job->operands[FACTORS].data)[at] : 1, count);
        size++;
    }
    for (int64_t i = 0; bags->mode == BAG_MEAN && size > 0 && i < count; i++)
        totals[i] /= (double)size;
}

static void pool_range(const Job *job, int64_t begin, int64_t end)
{
    const int64_t width = job->operands[OUTPUT].shape.dims[1];
    Cursor out;
    cursor_start(&out, &job->operands[OUTPUT], &((const Bags *)job->params)->narrow, begin * width);
    for (int64_t bag = begin; bag < end; bag++) {
        for (int64_t first = 0; first < width; first += TILE) {
            const int64_t count = min_i64(TILE, width - first);
            _Alignas(CACHE_LINE) double totals[TILE];
            pool_columns(job, bag, first, count, totals);
            cursor_write(&out, totals, sizeof *totals, count);
        }
    }
}

static void pool_bags(const Job *job)
{
    const int64_t *dims = job->operands[OUTPUT].shape.dims;
    if (dims[0] == 0 || dims[1] == 0)
        return;
    const int64_t typical_size = job->operands[POSITIONS].shape.dims[0] / dims[0] + 1;
    parallel_for(job, dims[0], ceil_div(rows_per_piece(dims[1]), typical_size), pool_range);
}

static aclnnStatus check_bag_inputs(const EmbeddingBagArgs *args)
{
    TRY(check_same_dtype(args->perSampleWeights, args->weight));
    TRY(check_rank(args->weight, 2, 2));
    TRY(check_rank(args->indices, 1, 1));
    TRY(check_rank(args->offsets, 1, 1));
    TRY(check_range("mode", args->mode, BAG_SUM, args->perSampleWeights ? BAG_SUM : BAG_MAX));
    TRY(check_range("paddingIdx", args->paddingIdx, INT64_MIN, args->weight->shape.dims[0] - 1));
    if (args->perSampleWeights)
        TRY(check_same_shape(args->perSampleWeights, &args->indices->shape));
    if (tensor_count(args->offsets) == 0 && args->includeLastOffset)
        return shim_fail(RULE_SHAPE_MISMATCH, "offsets is empty, and includeLastOffset is set.");
    return ACLNN_SUCCESS;
}

/* An output for the gradient. torch_npu's choice between two shapes depends on the SoC. */
static aclnnStatus plan_record(Plan *plan, const EmbeddingBagArgs *args, Tensor *out,
                               const Shape *usual, int64_t other_length)
{
    const bool is_long = args->indices->dtype == ACL_INT64 || args->offsets->dtype == ACL_INT64;
    const Shape other = {1, {other_length}};
    return plan_output(plan, out, shapes_equal(&out->shape, &other) ? &other : usual,
                       is_long ? ACL_INT64 : ACL_INT32);
}

static aclnnStatus plan_leading_copy(Plan *plan, Tensor from, const Tensor *to)
{
    from.shape = to->shape;
    return plan_copy(plan, &from, to);
}

aclnnStatus plan_embedding_bag(Plan *plan, const EmbeddingBagArgs *args)
{
    TRY(check_bag_inputs(args));
    const Tensor *weight = args->weight;
    const int64_t count = tensor_count(args->indices);
    const int64_t offset_count = tensor_count(args->offsets);
    const Shape each_bag = {1, {offset_count - args->includeLastOffset}};
    const Shape pooled = {2, {each_bag.dims[0], weight->shape.dims[1]}};
    const bool is_max = args->mode == BAG_MAX;
    TRY(plan_output(plan, args->output, &pooled, weight->dtype));
    TRY(plan_record(plan, args, args->offset2bag, &args->indices->shape,
                    args->mode == BAG_SUM ? 0 : count));
    TRY(plan_record(plan, args, args->bagSize, &each_bag, offset_count));
    TRY(plan_record(plan, args, args->maxIndices, is_max ? &pooled : &each_bag, is_max ? -1 : 0));

    const IndexRange rows = {.extent = weight->shape.dims[0],
                             .has_ignored = args->paddingIdx >= 0,
                             .ignored = args->paddingIdx};
    Tensor positions, offsets, sizes, owners, factors, winners;
    TRY(plan_indices(plan, args->indices, rows, &positions));
    TRY(plan_indices(plan, args->offsets, (IndexRange){.extent = count + 1}, &offsets));
    TRY(plan_scratch(plan, &offsets.shape, ACL_INT64, &sizes));
    TRY(plan_scratch(plan, &positions.shape, ACL_INT64, &owners));
    TRY(plan_scratch(plan, &args->maxIndices->shape, ACL_INT64, &winners));
    TRY(plan_fill(plan, 0, offset_count == 0 ? &owners : NULL));
    TRY(plan_fill(plan, 0, is_max ? NULL : &winners));
    if (args->perSampleWeights)
        TRY(plan_dense(plan, args->perSampleWeights, ACL_DOUBLE, &factors));
    TRY(plan_step(plan, &(StepSpec){measure_bags, USES(WRITES(&sizes), READS(&offsets),
                                                       READS(&positions), WRITES(&owners))}));
    const Bags bags = {(BagMode)args->mode, ISA_PICK(wide_adders)->of[weight->dtype],
                       conversion_between(weight->dtype, ACL_DOUBLE),
                       conversion_between(ACL_DOUBLE, weight->dtype)};
    TRY(plan_step(plan, &(StepSpec){pool_bags, PARAMS(bags),
                                    USES(READS(&sizes), READS(&offsets), READS(&positions),
                                         WRITES(args->output), READS(weight),
                                         READS(args->perSampleWeights ? &factors : NULL),
                                         WRITES(&winners))}));
    TRY(plan_leading_copy(plan, owners, args->offset2bag));
    TRY(plan_leading_copy(plan, sizes, args->bagSize));
    return plan_copy(plan, &winners, args->maxIndices);
}
