#include "engine/walk.h"
#include "plan/plan.h"
#include "plans/shape.h"

enum { OUT, SELF };

typedef struct {
    int64_t before[MAX_RANK]; /* for every axis */
} Padding;

static inline int64_t reflect(int64_t position, int64_t extent)
{
    return position < 0 ? -position : position < extent ? position : 2 * (extent - 1) - position;
}

/* Pads the rows of one plane, which is the last two axes. */
ALWAYS_INLINE void pad_rows(const Job *job, char *to, const char *from, int64_t first, int64_t end,
                            int size)
{
    const Tensor *out = &job->operands[OUT];
    const Tensor *self = &job->operands[SELF];
    const int last = out->shape.rank - 1;
    const int64_t top = ((const Padding *)job->params)->before[last - 1];
    const int64_t left = ((const Padding *)job->params)->before[last];
    const int64_t height = self->shape.dims[last - 1];
    const int64_t width = self->shape.dims[last];
    const int64_t right = out->shape.dims[last] - width - left;
    const int64_t to_row = out->strides[last - 1] * size;
    const int64_t from_row = self->strides[last - 1] * size;
    const int64_t to_step = out->strides[last] * size;
    const int64_t from_step = self->strides[last] * size;

    for (int64_t row = first; row < end; row++) {
        char *middle = to + row * to_row + left * to_step;
        const char *source = from + reflect(row - top, height) * from_row;
        for (int64_t i = 1; i <= left; i++)
            memcpy(middle - i * to_step, source + i * from_step, (size_t)size);
        if (to_step == size && from_step == size)
            memcpy(middle, source, (size_t)(width * size));
        else
            copy_run(middle, to_step, source, from_step, width, size);
        for (int64_t i = 1; i <= right; i++)
            memcpy(middle + (width - 1 + i) * to_step, source + (width - 1 - i) * from_step,
                   (size_t)size);
    }
}

static void pad_range(const Job *job, int64_t begin, int64_t end)
{
    const Padding *padding = job->params;
    const Tensor *out = &job->operands[OUT];
    const Tensor *self = &job->operands[SELF];
    const int size = dtype_size(out->dtype);
    const int64_t rows = out->shape.dims[out->shape.rank - 2];
    for (int64_t count = 0; begin < end; begin += count) {
        char *to = out->data;
        const char *from = self->data;
        int64_t plane = begin / rows;
        for (int axis = out->shape.rank - 3; axis >= 0; axis--) {
            const int64_t position = plane % out->shape.dims[axis];
            plane /= out->shape.dims[axis];
            to += position * out->strides[axis] * size;
            from += reflect(position - padding->before[axis], self->shape.dims[axis]) *
                    self->strides[axis] * size;
        }
        const int64_t first = begin % rows;
        count = min_i64(rows - first, end - begin);
        WITH_CONSTANT_SIZE(size, pad_rows, job, to, from, first, first + count);
    }
}

static void reflection_pad(const Job *job)
{
    const Tensor *out = &job->operands[OUT];
    const int64_t width = out->shape.dims[out->shape.rank - 1];
    parallel_for(job, tensor_count(out) / width, rows_per_piece(width), pad_range);
}

aclnnStatus plan_reflection_pad(Plan *plan, const ReflectionPadArgs *args)
{
    const Tensor *self = args->self;
    const int64_t *values = args->padding.values;
    const int axes = (int)args->axes;
    TRY(check_rank(self, axes + 1, axes + 2));
    if (args->padding.length != 2 * args->axes)
        return shim_fail(RULE_ARRAY_LENGTH, "padding has %" PRId64 " values, expected %d.",
                         args->padding.length, 2 * axes);
    for (int i = 0; i < 2 * axes; i++)
        if (values[i] < 0)
            return shim_fail(RULE_PADDING_NEGATIVE, "padding is %s, and none may be negative.",
                             list_text(values, args->padding.length).chars);

    Shape shape = self->shape;
    Padding padding = {{0}};
    for (int i = 0; i < 2 * axes; i++) {
        const int axis = shape.rank - 1 - i / 2;
        if (values[i] >= self->shape.dims[axis])
            return shim_fail(RULE_PADDING_RANGE,
                             "padding[%d] is %" PRId64 ", expected less than %" PRId64
                             ", the extent of axis %d of self.",
                             i, values[i], self->shape.dims[axis], axis);
        shape.dims[axis] += values[i];
        padding.before[axis] += i % 2 == 0 ? values[i] : 0;
    }
    TRY(plan_output(plan, args->out, &shape, self->dtype));
    return plan_step(
        plan, &(StepSpec){reflection_pad, PARAMS(padding), USES(WRITES(args->out), READS(self))});
}
