#include "engine/walk.h"
#include "plan/elementwise.h"
#include "plans/index.h"

enum { OUT, SELF, INDEX };

/* An index is checked before anything is written, but a racing caller could still change it. */
static int64_t held_index(int64_t index, int64_t extent)
{
    return (uint64_t)index < (uint64_t)extent ? index : 0;
}

ALWAYS_INLINE void gather(char *to, int64_t to_step, const char *from, int64_t from_step,
                          int64_t extent, const int64_t *indices, int64_t count, int size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + held_index(indices[i], extent) * from_step, (size_t)size);
}

static void start_axes(Walk *walk, const Tensor *tensor, int first, int end, int64_t position)
{
    Tensor part = *tensor;
    tensor_keep_axes(&part, first, end);
    walk_start(walk, &part, position);
}

static int64_t slice_length(const Tensor *out, int axis)
{
    Tensor slice = *out;
    tensor_keep_axes(&slice, axis + 1, out->shape.rank);
    return tensor_count(&slice);
}

/* A unit of work is one index at one position of the axes before `axis`. */
static void select_range(const Job *job, int64_t begin, int64_t end)
{
    const int axis = *(const int *)job->params;
    const Tensor *out = &job->operands[OUT];
    const Tensor *self = &job->operands[SELF];
    const int64_t picks = out->shape.dims[axis];
    const int64_t extent = self->shape.dims[axis];
    const int64_t length = slice_length(out, axis);
    Walk out_outer, self_outer, out_slice, self_slice;
    start_axes(&out_outer, out, 0, axis, begin / picks);
    start_axes(&self_outer, self, 0, axis, begin / picks);
    start_axes(&out_slice, out, axis + 1, out->shape.rank, 0);
    start_axes(&self_slice, self, axis + 1, self->shape.rank, 0);
    const int size = out_slice.size;
    const int64_t to_step = out->strides[axis] * size;
    const int64_t from_step = self->strides[axis] * size;

    for (int64_t first = begin % picks, count = 0; begin < end; begin += count, first = 0) {
        count = min_i64(picks - first, end - begin);
        char *to = walk_take(&out_outer, 1) + first * to_step;
        char *from = walk_take(&self_outer, 1);
        const int64_t *indices = (const int64_t *)job->operands[INDEX].data + first;
        if (length == 1) {
            WITH_CONSTANT_SIZE(size, gather, to, to_step, from, from_step, extent, indices, count);
            continue;
        }
        for (int64_t i = 0; i < count; i++) { /* a finished walk is back at its start */
            out_slice.at = to + i * to_step;
            self_slice.at = from + held_index(indices[i], extent) * from_step;
            walk_copy(&out_slice, &self_slice, length);
        }
    }
}

static void index_select(const Job *job)
{
    const int axis = *(const int *)job->params;
    const int64_t *indices = (const int64_t *)job->operands[INDEX].data;
    const int64_t extent = job->operands[SELF].shape.dims[axis];
    for (int64_t i = 0; i < job->operands[OUT].shape.dims[axis]; i++) {
        if (indices[i] < 0 || indices[i] >= extent) {
            job->fault->rule = RULE_INDEX_RANGE;
            text_add(&job->fault->message,
                     "Index %" PRId64 " out of range[0 %" PRId64 ")! It is index[%" PRId64
                     "], for axis %d of self.",
                     indices[i], extent, i, axis);
            return;
        }
    }
    const int64_t length = slice_length(&job->operands[OUT], axis);
    parallel_for(job, tensor_count(&job->operands[OUT]) / length, rows_per_piece(length),
                 select_range);
}

aclnnStatus plan_index_select(Plan *plan, const IndexSelectArgs *args)
{
    int axis = 0;
    TRY(check_rank(args->index, 0, 1));
    TRY(check_dim(args->self, args->dim, &axis));
    const int64_t picks = tensor_count(args->index);
    Shape shape = args->self->shape;
    if (shape.rank == 0 && picks != 1)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "index has %" PRId64 " elements, and self of rank 0 takes one.", picks);
    if (shape.rank > 0 && shape.dims[axis] == 0 && picks > 0)
        return shim_fail(RULE_EMPTY_AXIS, "self has shape %s, so no index can fit axis %d.",
                         shape_text(&shape).chars, axis);
    shape.dims[axis] = picks;
    TRY(plan_output(plan, args->out, &shape, args->self->dtype));
    if (tensor_count(args->out) == 0)
        return ACLNN_SUCCESS;

    Tensor out = *args->out;
    Tensor self = *args->self;
    Tensor index;
    tensor_ensure_axis(&out);
    tensor_ensure_axis(&self);
    TRY(plan_dense(plan, args->index, ACL_INT64, &index));
    return plan_step(plan, &(StepSpec){index_select, PARAMS(axis),
                                       USES(WRITES(&out), READS(&self), READS(&index))});
}
