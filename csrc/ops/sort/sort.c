/* Sorts and selections along one axis. */
#include <math.h>

#include "engine/cursor.h"
#include "ops/reduce/outputs.h"
#include "ops/sort/rank.h"
#include "plan/elementwise.h"
#include "plans/sort.h"

enum { SCRATCH, SELF, VALUES, POSITIONS };
enum { MAX_SLOTS = 32, SLOT_ELEMENTS = PARALLEL_GRAIN / 8 };

typedef enum { PICK_FIRST, PICK_LAST_OF_FIRST, PICK_MEDIAN, PICK_MEDIAN_OF_NUMBERS } Pick;

typedef struct {
    Pick pick;
    int64_t count; /* no rank reaches it */
    bool descends;
    Conversion store_positions;
} Ordering;

/* Any NaN is the median, unless only the numbers count. Of two middles it is the lower. */
static int64_t median_position(const Line *line, Pick pick, void *scratch)
{
    int64_t numbers = line->length;
    for (int64_t i = 0; line->format.kind == KIND_FLOAT && i < line->length; i++) {
        if (!key_is_nan(&line->format,
                        key_at(&line->format, line->first + i * line->step, line->format.size)))
            continue;
        if (pick == PICK_MEDIAN)
            return i;
        numbers--;
    }
    return rank_select(line, ((numbers > 0 ? numbers : line->length) - 1) / 2, scratch);
}

/* Values come from the input, and so keep the sign of a zero and the bits of a NaN. */
ALWAYS_INLINE void gather(char *to, int64_t step, const Line *line, const int64_t *positions,
                          int64_t count, int size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * step, line->first + positions[i] * line->step, (size_t)size);
}

/* The first element of each line. The operands have the ordered axis last. */
static void start_at_line(Walk *walk, const Tensor *tensor, int64_t line)
{
    Tensor heads = *tensor;
    tensor_keep_axes(&heads, 0, heads.shape.rank - 1);
    walk_start(walk, &heads, line);
}

static int64_t step_in_line(const Tensor *tensor)
{
    return tensor->strides[tensor->shape.rank - 1] * dtype_size(tensor->dtype);
}

/* Each slot has its own scratch and a fixed share of the lines. */
static void order_slots(const Job *job, int64_t begin, int64_t end)
{
    const Ordering *ordering = job->params;
    const Tensor *self = &job->operands[SELF];
    const Tensor *values = &job->operands[VALUES];
    const Tensor *slots = &job->operands[SCRATCH];
    void *scratch = (int64_t *)slots->data + begin * slots->strides[0];
    Line line = {NULL, step_in_line(self), self->shape.dims[self->shape.rank - 1],
                 key_format(self->dtype), ordering->descends};
    const int64_t lines = tensor_count(self) / line.length;
    const int64_t first = lines * begin / slots->shape.dims[0];
    const int64_t count = ordering->pick == PICK_FIRST ? ordering->count : 1;
    const bool has_values = tensor_count(values) > 0;
    const bool has_positions = tensor_count(&job->operands[POSITIONS]) > 0;

    Walk sources;
    Walk targets;
    Cursor writer;
    start_at_line(&sources, self, first);
    if (has_values)
        start_at_line(&targets, values, first);
    if (has_positions)
        cursor_start(&writer, &job->operands[POSITIONS], &ordering->store_positions, first * count);
    for (int64_t i = first; i < lines * end / slots->shape.dims[0]; i++) {
        line.first = walk_take(&sources, 1);
        int64_t picked = 0;
        const int64_t *positions = &picked;
        if (ordering->pick == PICK_FIRST)
            positions = rank_first(&line, count, scratch);
        else if (ordering->pick == PICK_LAST_OF_FIRST)
            picked = rank_select(&line, ordering->count - 1, scratch);
        else
            picked = median_position(&line, ordering->pick, scratch);
        if (has_values)
            WITH_CONSTANT_SIZE(line.format.size, gather, walk_take(&targets, 1),
                               step_in_line(values), &line, positions, count);
        if (has_positions)
            cursor_write(&writer, positions, sizeof *positions, count);
    }
}

static void order_lines(const Job *job)
{
    parallel_for(job, job->operands[SCRATCH].shape.dims[0], 1, order_slots);
}

/* States the outputs, of which one may be null, and adds the step. */
static aclnnStatus plan_ordering(Plan *plan, Ordering ordering, const Tensor *self, int axis,
                                 const Shape *shape, Tensor *values, Tensor *positions)
{
    const int64_t length = reduced_count(&self->shape, AXIS(axis));
    if (values)
        TRY(plan_output(plan, values, shape, self->dtype));
    if (positions) {
        TRY(plan_positions_output(plan, positions, shape, length));
        conversion_append(&ordering.store_positions, ACL_INT64, positions->dtype);
    }
    if (shape_count(shape) == 0)
        return ACLNN_SUCCESS;

    const Tensor absent = {.shape = {1, {0}}, .buffer = BUFFER_CONSTANT};
    Tensor operands[] = {absent, *self, values ? *values : absent, positions ? *positions : absent};
    tensor_ensure_axis(&operands[SELF]);
    Shape with_axis = operands[SELF].shape;
    with_axis.dims[axis] = ordering.pick == PICK_FIRST ? ordering.count : 1;
    for (int i = SELF; i <= POSITIONS; i++) {
        if (tensor_count(&operands[i]) == 0)
            continue;
        if (i != SELF)
            (void)tensor_reshape(&operands[i], &with_axis);
        tensor_move_axis(&operands[i], axis, with_axis.rank - 1);
    }
    const int64_t total = tensor_count(self);
    const int64_t slots =
        min_i64(min_i64(total / length, MAX_SLOTS), ceil_div(total, SLOT_ELEMENTS));
    const int64_t words = rank_scratch_words(dtype_size(self->dtype), length, ordering.count);
    TRY(plan_scratch(plan, &(Shape){2, {slots, words}}, ACL_INT64, &operands[SCRATCH]));
    return plan_step(plan,
                     &(StepSpec){order_lines, PARAMS(ordering),
                                 USES(WRITES(&operands[SCRATCH]), READS(&operands[SELF]),
                                      WRITES(&operands[VALUES]), WRITES(&operands[POSITIONS]))});
}

aclnnStatus plan_sort(Plan *plan, const SortArgs *args)
{
    const Tensor *self = args->self;
    int axis = 0;
    TRY(check_dim(self, args->dim, &axis));
    const Ordering ordering = {PICK_FIRST, reduced_count(&self->shape, AXIS(axis)),
                               .descends = args->descending};
    return plan_ordering(plan, ordering, self, axis, &self->shape, args->valuesOut,
                         args->indicesOut);
}

static aclnnStatus check_k(const Tensor *self, int axis, int64_t k, int lowest)
{
    const int64_t length = reduced_count(&self->shape, AXIS(axis));
    if (k < lowest || k > length)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "k is %" PRId64 ", expected %d to %" PRId64 " for axis %d of shape %s.", k,
                         lowest, length, axis, shape_text(&self->shape).chars);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_topk(Plan *plan, const TopkArgs *args)
{
    int axis = 0;
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(check_k(args->self, axis, args->k, args->self->shape.rank == 0));
    Shape shape = args->self->shape;
    shape.dims[axis] = args->k;
    return plan_ordering(plan, (Ordering){PICK_FIRST, args->k, .descends = args->largest},
                         args->self, axis, &shape, args->valuesOut, args->indicesOut);
}

aclnnStatus plan_kthvalue(Plan *plan, const KthvalueArgs *args)
{
    int axis = 0;
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(check_groups_filled(args->self, AXIS(axis)));
    TRY(check_k(args->self, axis, args->k, 1));
    const Shape shape = reduced_shape(&args->self->shape, AXIS(axis), args->keepdim);
    return plan_ordering(plan, (Ordering){PICK_LAST_OF_FIRST, .count = args->k}, args->self, axis,
                         &shape, args->valuesOut, args->indicesOut);
}

aclnnStatus plan_median_dim(Plan *plan, const MedianDimArgs *args)
{
    int axis = 0;
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(check_groups_filled(args->self, AXIS(axis)));
    const Shape shape = reduced_shape(&args->self->shape, AXIS(axis), args->keepDim);
    const Ordering ordering = {args->skips_nan ? PICK_MEDIAN_OF_NUMBERS : PICK_MEDIAN,
                               .count = reduced_count(&args->self->shape, AXIS(axis))};
    return plan_ordering(plan, ordering, args->self, axis, &shape, args->valuesOut,
                         args->indicesOut);
}

aclnnStatus plan_median(Plan *plan, const MedianArgs *args)
{
    const Shape flat = {1, {tensor_count(args->self)}};
    Tensor line = *args->self;
    if (flat.dims[0] == 0 && dtype_kind(line.dtype) == KIND_FLOAT) {
        TRY(plan_output(plan, args->valuesOut, &(Shape){0}, line.dtype));
        TRY(plan_scalar(plan, "median", ACL_DOUBLE, &(double){NAN}, &line));
        return plan_copy(plan, &line, args->valuesOut);
    }
    TRY(check_groups_filled(&line, ALL_AXES));
    if (!tensor_reshape(&line, &flat)) {
        TRY(plan_dense(plan, args->self, line.dtype, &line));
        (void)tensor_reshape(&line, &flat);
    }
    return plan_median_dim(plan, &(MedianDimArgs){.self = &line,
                                                  .valuesOut = args->valuesOut,
                                                  .skips_nan = args->skips_nan});
}
