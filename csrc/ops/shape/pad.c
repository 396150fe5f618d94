/* Padding with a constant or from the edges, and the gradients of the latter. */
#include "common/walk.h"
#include "engine/nontemporal.h"
#include "ops/shape/padding.h"
#include "plan/attributes.h"
#include "plan/views.h"
#include "plans/shape.h"

enum { OUT, SELF };

/* Some rows of one plane, which is the last two axes. Steps are in bytes. */
typedef struct {
    char *to;         /* the first of these rows */
    const char *from; /* the plane */
    int64_t to_row;
    int64_t to_step;
    int64_t from_row;
    int64_t from_step;
    int64_t first;
    int64_t count;
} PaddedRows;

ALWAYS_INLINE void pad_sized_rows(const Padding *padding, PaddedRows rows, int size)
{
    const int last = padding->padded.rank - 1;
    const PadMode mode = padding->mode;
    const int64_t top = padding->before[last - 1];
    const int64_t left = padding->before[last];
    const int64_t height = padding->middle.dims[last - 1];
    const int64_t width = padding->middle.dims[last];
    const int64_t right = padding->padded.dims[last] - width - left;
    const int64_t edge_step = mode * rows.from_step;
    const int64_t left_edge = source_of(-1, width, mode) * rows.from_step;
    const int64_t right_edge = source_of(width, width, mode) * rows.from_step;

    for (int64_t row = 0; row < rows.count; row++) {
        char *middle = rows.to + row * rows.to_row + left * rows.to_step;
        const char *source =
            rows.from + source_of(rows.first + row - top, height, mode) * rows.from_row;
        for (int64_t i = 0; i < left; i++)
            memcpy(middle - (i + 1) * rows.to_step, source + left_edge + i * edge_step,
                   (size_t)size);
        if (middle != source && rows.to_step == size && rows.from_step == size)
            memcpy(middle, source, (size_t)(width * size));
        else if (middle != source)
            copy_run(middle, rows.to_step, source, rows.from_step, width, size);
        for (int64_t i = 0; i < right; i++)
            memcpy(middle + (width + i) * rows.to_step, source + right_edge - i * edge_step,
                   (size_t)size);
    }
}

static void pad_rows(const Padding *padding, const PaddedRows *rows, int size)
{
    WITH_CONSTANT_SIZE(size, pad_sized_rows, padding, *rows);
}

/* Rows rarely end with a cache line, so they are put together before a non-temporal store. */
static void pad_rows_nontemporal(const Padding *padding, const PaddedRows *rows, int size)
{
    Tile staged;
    PaddedRows some = *rows;
    some.to = staged.bytes;
    for (int64_t done = 0; done < rows->count; done += some.count) {
        some.first = rows->first + done;
        some.count =
            min_i64(rows->count - done, max_i64(SHORTEST_NONTEMPORAL_RUN / rows->to_row, 1));
        const char *later = rows->from + (some.first + some.count) * rows->from_row;
        for (int64_t at = 0; at < some.count * rows->to_row; at += CACHE_LINE)
            __builtin_prefetch(later + at);
        pad_rows(padding, &some, size);
        nontemporal_copy(rows->to + done * rows->to_row, &staged,
                         (size_t)(some.count * rows->to_row));
    }
}

/* Without a `self`, the output holds it already. */
static void pad_range(const Job *job, int64_t begin, int64_t end)
{
    const Padding *padding = job->params;
    const Tensor *out = &job->operands[OUT];
    const bool has_self = tensor_count(&job->operands[SELF]) > 0;
    const Tensor self = has_self ? job->operands[SELF] : middle_of(*out, padding);
    const int size = dtype_size(out->dtype);
    const int last = out->shape.rank - 1;
    const int64_t height = out->shape.dims[last - 1];
    PaddedRows rows = {.to_row = out->strides[last - 1] * size,
                       .to_step = out->strides[last] * size,
                       .from_row = self.strides[last - 1] * size,
                       .from_step = self.strides[last] * size};
    const bool is_nontemporal =
        has_self && tensor_count(out) * size >= NONTEMPORAL_SIZE && rows.to_step == size &&
        rows.to_row == out->shape.dims[last] * size && rows.to_row <= (int64_t)sizeof(Tile) &&
        height * rows.to_row >= SHORTEST_NONTEMPORAL_RUN;
    for (; begin < end; begin += rows.count) {
        rows.first = begin % height;
        rows.count = min_i64(height - rows.first, end - begin);
        rows.to = out->data + rows.first * rows.to_row;
        rows.from = self.data;
        int64_t plane = begin / height;
        for (int axis = last - 2; axis >= 0; axis--) {
            const int64_t position = plane % out->shape.dims[axis];
            plane /= out->shape.dims[axis];
            rows.to += position * out->strides[axis] * size;
            rows.from +=
                source_of(position - padding->before[axis], self.shape.dims[axis], padding->mode) *
                self.strides[axis] * size;
        }
        (is_nontemporal ? pad_rows_nontemporal : pad_rows)(padding, &rows, size);
    }
    if (is_nontemporal)
        nontemporal_fence();
}

static void pad_edges(const Job *job)
{
    const Tensor *out = &job->operands[OUT];
    const int64_t width = out->shape.dims[out->shape.rank - 1];
    parallel_for(job, tensor_count(out) / width, rows_per_piece(width), pad_range);
}

/* Takes negative values off `view`, and notes what the others add. */
static aclnnStatus crop_and_measure(Tensor *view, IntArray values, Padding *padding)
{
    padding->padded = view->shape;
    for (int i = 0; i < values.length; i++) {
        const int axis = view->shape.rank - 1 - i / 2;
        const int64_t value = values.values[i];
        const int64_t extent = view->shape.dims[axis];
        if (value < -extent || value > MAX_ELEMENTS)
            return shim_fail(RULE_PADDING_RANGE,
                             "Value %d of the padding is %" PRId64 ", expected %" PRId64
                             " to 2^48.",
                             i, value, -extent);
        if (value < 0)
            tensor_slice(view, axis, i % 2 == 0 ? -value : 0, extent + value, 1);
        else if (i % 2 == 0)
            padding->before[axis] = value;
        padding->padded.dims[axis] += value;
    }
    padding->middle = view->shape;
    return check_size("The result", &padding->padded);
}

aclnnStatus plan_constant_pad_nd(Plan *plan, const ConstantPadNdArgs *args)
{
    Tensor self = *args->self;
    TRY(check_not_complex(args->value, self.dtype));
    if (args->pad.length % 2 != 0 || args->pad.length / 2 > self.shape.rank)
        return shim_fail(RULE_ARRAY_LENGTH, "pad has %" PRId64 " values, expected up to %d pairs.",
                         args->pad.length, self.shape.rank);
    Padding padding = {0};
    TRY(crop_and_measure(&self, args->pad, &padding));
    TRY(plan_output(plan, args->out, &padding.padded, self.dtype));
    /* torch_npu pads the still empty outputs of an all_gather. */
    plan->only_moves = plan->call_depth == 0;
    Tensor middle = *args->out;
    for (int axis = 0; axis < self.shape.rank; axis++) {
        const int64_t end = padding.before[axis] + self.shape.dims[axis];
        Tensor head = middle;
        Tensor tail = middle;
        tensor_slice(&head, axis, 0, padding.before[axis], 1);
        tensor_slice(&tail, axis, end, middle.shape.dims[axis] - end, 1);
        tensor_slice(&middle, axis, padding.before[axis], self.shape.dims[axis], 1);
        TRY(plan_copy(plan, args->value, &head));
        TRY(plan_copy(plan, args->value, &tail));
    }
    return plan_copy(plan, &self, &middle);
}

/* Copies the values of one axis. Where a replication crops it all, the element that it copies
 * stays, in the place of one copy. */
static aclnnStatus settle_pair(const int64_t *given, int64_t extent, PadMode mode, int64_t *pair)
{
    for (int side = 0; side < 2; side++)
        pair[side] = min_i64(max_i64(given[side], -2 * MAX_ELEMENTS), 2 * MAX_ELEMENTS);
    for (int side = 0; mode == PAD_REPLICATE && side < 2; side++) {
        const int64_t excess = max_i64(1 - extent - pair[side], 0);
        pair[side] += excess;
        pair[!side] -= excess;
    }
    const int64_t kept = extent + min_i64(pair[0], 0) + min_i64(pair[1], 0);
    if (kept > 0 && (mode == PAD_REPLICATE || max_i64(pair[0], pair[1]) < kept))
        return ACLNN_SUCCESS;
    return shim_fail(
        RULE_PADDING_RANGE, "padding has %s for an axis of %" PRId64 " elements, and must %s.",
        list_text(given, 2).chars, extent,
        kept > 0 || pair[0] + pair[1] > 0 ? "be smaller than the axis" : "leave an element");
}

/* Crops `view`, which has the shape of self. */
static aclnnStatus check_edge_padding(Tensor *view, IntArray values, int64_t axes, Padding *padding)
{
    TRY(check_rank(view, (int)axes + 1, (int)axes + 2));
    TRY(check_array_length("padding", values.length, 2 * axes, 2 * axes));
    for (int i = 0; padding->mode == PAD_REFLECT && i < values.length; i++)
        if (values.values[i] < 0)
            return shim_observed(shim_fail(RULE_PADDING_NEGATIVE,
                                           "padding is %s, and none may be negative.",
                                           list_text(values.values, values.length).chars),
                                 "a public report from a 910B2, whose phase 2 returned 561103");
    int64_t settled[2 * MAX_RANK] = {0};
    for (int64_t pair = 0; pair < axes; pair++)
        TRY(settle_pair(&values.values[2 * pair], view->shape.dims[view->shape.rank - 1 - pair],
                        padding->mode, &settled[2 * pair]));
    return crop_and_measure(view, (IntArray){settled, 2 * axes}, padding);
}

aclnnStatus plan_edge_pad(Plan *plan, const EdgePadArgs *args)
{
    Tensor self = *args->self;
    Padding padding = {.mode = (PadMode)args->mode};
    TRY(check_edge_padding(&self, args->padding, args->axes, &padding));
    TRY(plan_output(plan, args->out, &padding.padded, self.dtype));
    if (!has_scattered_rows(&self))
        return plan_step(
            plan, &(StepSpec){pad_edges, PARAMS(padding), USES(WRITES(args->out), READS(&self))});
    const Tensor middle = middle_of(*args->out, &padding);
    TRY(plan_copy(plan, &self, &middle));
    return plan_step(
        plan, &(StepSpec){pad_edges, PARAMS(padding), USES(UPDATES(args->out), READS(NULL))});
}

/* A root of its own, for its quirk. */
aclnnStatus plan_reflection_pad(Plan *plan, const ReflectionPadArgs *args)
{
    return plan_edge_pad(
        plan, &(EdgePadArgs){args->self, args->padding, args->out, args->axes, args->mode});
}

aclnnStatus plan_edge_pad_backward(Plan *plan, const EdgePadBackwardArgs *args)
{
    Tensor kept = *args->self;
    Padding padding = {.mode = (PadMode)args->mode};
    TRY(check_same_dtype(args->self, args->gradOutput));
    TRY(check_edge_padding(&kept, args->padding, args->axes, &padding));
    TRY(check_same_shape(args->gradOutput, &padding.padded));
    TRY(plan_output(plan, args->gradInput, &args->self->shape, kept.dtype));

    kept = *args->gradInput;
    TRY(check_edge_padding(&kept, args->padding, args->axes, &padding));
    if (!shapes_equal(&kept.shape, &args->self->shape))
        TRY(plan_fill(plan, 0, args->gradInput));
    return plan_fold_padding(plan, &padding, (int)args->axes, args->gradOutput, &kept);
}
