/* Sorts and selections along one axis. */
#include <math.h>

#include "engine/cursor.h"
#include "ops/sort/network.h"
#include "ops/sort/quickselect.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/outputs.h"
#include "plan/slots.h"
#include "plans/sort.h"

ISA_DECLARE(Network, network);

enum { SCRATCH, SELF, VALUES, POSITIONS };
enum {
    ORDERING_COST = 4,        /* for an element, in elements of cheap work */
    SHORTEST_COPIED_LINE = 8, /* of those whose elements lie apart */
};

typedef enum { PICK_FIRST, PICK_LAST_OF_FIRST, PICK_MEDIAN, PICK_MEDIAN_OF_NUMBERS } Pick;

typedef struct {
    Pick pick;
    int64_t count; /* no rank reaches it */
    bool descends;
    Conversion store_positions;
    const Network *network;
    const Quickselect *quickselect;
} Ordering;

static const int64_t *first_positions(const Ordering *ordering, const Line *line, void *scratch)
{
    const int64_t *positions = ordering->network->first(line, ordering->count, scratch);
    return positions ? positions : rank_first(line, ordering->count, scratch);
}

static int64_t position_of_rank(const Ordering *ordering, const Line *line, int64_t rank,
                                void *scratch)
{
    const int64_t position = ordering->quickselect->position(line, rank, scratch);
    if (position >= 0)
        return position;
    const int64_t *positions = ordering->network->first(line, rank + 1, scratch);
    return positions ? positions[rank] : rank_select(line, rank, scratch);
}

/* Any NaN is the median, unless only the numbers count. Of two middles it is the lower. */
static int64_t median_position(const Ordering *ordering, const Line *line, void *scratch)
{
    int64_t numbers = line->length;
    const bool may_have_nan =
        line->format.kind == KIND_FLOAT && ordering->quickselect->count_nans(line) != 0;
    for (int64_t i = 0; may_have_nan && i < line->length; i++) {
        if (!key_is_nan(&line->format,
                        key_at(&line->format, line->first + i * line->step, line->format.size)))
            continue;
        if (ordering->pick == PICK_MEDIAN)
            return i;
        numbers--;
    }
    return position_of_rank(ordering, line, ((numbers > 0 ? numbers : line->length) - 1) / 2,
                            scratch);
}

/* Values come from the input, and so keep the sign of a zero and the bits of a NaN. */
ALWAYS_INLINE void gather(char *to, int64_t step, const Line *line, const int64_t *positions,
                          int64_t count, int size)
{
    const Line from = *line;
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * step, from.first + positions[i] * from.step, (size_t)size);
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

static void order_share(const Job *job, void *scratch, int64_t begin, int64_t end)
{
    const Ordering *ordering = job->params;
    const Tensor *self = &job->operands[SELF];
    const Tensor *values = &job->operands[VALUES];
    Line line = {NULL, step_in_line(self), self->shape.dims[self->shape.rank - 1],
                 key_format(self->dtype), ordering->descends};
    const int64_t count = ordering->pick == PICK_FIRST ? ordering->count : 1;
    const bool has_values = tensor_count(values) > 0;
    const bool has_positions = tensor_count(&job->operands[POSITIONS]) > 0;

    Walk sources;
    Walk targets;
    Cursor writer;
    start_at_line(&sources, self, begin);
    if (has_values)
        start_at_line(&targets, values, begin);
    if (has_positions)
        cursor_start(&writer, &job->operands[POSITIONS], &ordering->store_positions, begin * count);
    for (int64_t i = begin; i < end; i++) {
        line.first = walk_take(&sources, 1);
        int64_t picked = 0;
        const int64_t *positions = &picked;
        if (ordering->pick == PICK_FIRST)
            positions = first_positions(ordering, &line, scratch);
        else if (ordering->pick == PICK_LAST_OF_FIRST)
            picked = position_of_rank(ordering, &line, ordering->count - 1, scratch);
        else
            picked = median_position(ordering, &line, scratch);
        if (has_values)
            WITH_CONSTANT_SIZE(line.format.size, gather, walk_take(&targets, 1),
                               step_in_line(values), &line, positions, count);
        if (has_positions)
            cursor_write(&writer, positions, sizeof *positions, count);
    }
}

static void order_lines(const Job *job)
{
    const Shape *shape = &job->operands[SELF].shape;
    parallel_slots(job, &job->operands[SCRATCH], shape_count(shape) / shape->dims[shape->rank - 1],
                   order_share);
}

/* A view of the output with the ordered axis last, or null for none. */
static const Tensor *as_lines(const Tensor *out, const Shape *with_axis, int axis, Tensor *view)
{
    if (!out)
        return NULL;
    *view = *out;
    (void)tensor_reshape(view, with_axis);
    tensor_move_axis(view, axis, with_axis->rank - 1);
    return view;
}

/* States the outputs, of which one may be null, and adds the step. */
static aclnnStatus plan_ordering(Plan *plan, Ordering ordering, const Tensor *self, int axis,
                                 const Shape *shape, Tensor *values, Tensor *positions)
{
    const int64_t length = reduced_count(&self->shape, AXIS(axis));
    view_single_result(values, shape);
    TRY(plan_output(plan, values, shape, self->dtype));
    TRY(plan_positions_output(plan, positions, shape, length));
    if (shape_count(shape) == 0)
        return ACLNN_SUCCESS;
    if (positions)
        conversion_append(&ordering.store_positions, ACL_INT64, positions->dtype);

    Tensor lines = *self;
    tensor_ensure_axis(&lines);
    Shape picked = lines.shape;
    picked.dims[axis] = ordering.pick == PICK_FIRST ? ordering.count : 1;
    tensor_move_axis(&lines, axis, picked.rank - 1);
    if (imaxabs(lines.strides[picked.rank - 1]) > 1 && length >= SHORTEST_COPIED_LINE) {
        const Tensor strided = lines;
        TRY(plan_dense(plan, &strided, strided.dtype, &lines));
    }
    ordering.network = ISA_PICK(network);
    ordering.quickselect = ISA_PICK(quickselect);
    Tensor views[2];
    Tensor scratch;
    TRY(plan_slots(plan, slot_count(tensor_count(self) / length, length * ORDERING_COST),
                   rank_scratch_words(dtype_size(self->dtype), length, ordering.count), ACL_INT64,
                   &scratch));
    return plan_step(plan,
                     &(StepSpec){order_lines, PARAMS(ordering),
                                 USES(WRITES(&scratch), READS(&lines),
                                      WRITES(as_lines(values, &picked, axis, &views[0])),
                                      WRITES(as_lines(positions, &picked, axis, &views[1])))});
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
    return check_range("k", k, lowest, reduced_count(&self->shape, AXIS(axis)));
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
        TRY(plan_reduced_output(plan, args->valuesOut, &line, ALL_AXES, false, line.dtype));
        return plan_fill(plan, NAN, args->valuesOut);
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
