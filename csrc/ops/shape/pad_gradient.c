/* Folds the padding of a gradient back in. The padded axes make a volume, and a few volumes at a
 * time are summed in doubles. A complex element is two of them. */
#include "engine/compensated.h"
#include "engine/cursor.h"
#include "ops/shape/padding.h"
#include "plan/picks.h"
#include "plan/slots.h"

enum { MIDDLE, PADDED, SLOTS };
enum { BATCH_ELEMENTS = 2048 };

typedef struct {
    Padding padding; /* of one batch: axis 0 counts its volumes */
    aclDataType wide_dtype;
    Conversion widen;
    Conversion narrow;
} Folding;

/* `count` lines of an axis, `pitch` doubles apart. Each position holds `inner` doubles. */
typedef struct {
    double *first;
    int64_t count;
    int64_t pitch;
    int64_t inner;
} Lines;

static void add_position(Lines lines, int64_t to, int64_t from)
{
    double *restrict target = lines.first + to * lines.inner;
    const double *restrict terms = lines.first + from * lines.inner;
    if (lines.inner == 1) {
        for (int64_t at = 0; at < lines.count * lines.pitch; at += lines.pitch)
            target[at] += terms[at];
        return;
    }
    for (int64_t at = 0; at < lines.count * lines.pitch; at += lines.pitch)
        for (int64_t i = 0; i < lines.inner; i++)
            target[at + i] += terms[at + i];
}

/* For a replication, whose sums are as long as the padding. */
static void add_positions_exactly(Lines lines, int64_t to, int64_t first, int64_t end)
{
    for (int64_t line = 0; line < lines.count; line++)
        for (int64_t i = 0; i < lines.inner; i++) {
            double *values = lines.first + line * lines.pitch + i;
            Compensated sum = {values[to * lines.inner], 0};
            for (int64_t from = first; from < end; from++)
                sum = compensated_add(sum, values[from * lines.inner]);
            values[to * lines.inner] = compensated_value(sum);
        }
}

static void fold_side(Lines lines, const Padding *padding, int axis, int64_t first, int64_t end,
                      bool compensates)
{
    const int64_t before = padding->before[axis];
    const int64_t extent = padding->middle.dims[axis];
    if (compensates && padding->mode == PAD_REPLICATE && first < end) {
        add_positions_exactly(lines, before + source_of(first - before, extent, PAD_REPLICATE),
                              first, end);
        return;
    }
    for (int64_t from = first; from < end; from++)
        add_position(lines, before + source_of(from - before, extent, padding->mode), from);
}

static void fold_axes(const Tensor *sums, const Padding *padding, bool compensates)
{
    const int64_t parts = dtype_size(sums->dtype) / (int)sizeof(double);
    Lines lines = {(double *)sums->data, .count = 1};
    for (int axis = 1; axis < sums->shape.rank; axis++) {
        lines.count *= sums->shape.dims[axis - 1];
        lines.inner = sums->strides[axis] * parts;
        lines.pitch = sums->shape.dims[axis] * lines.inner;
        fold_side(lines, padding, axis, 0, padding->before[axis], compensates);
        fold_side(lines, padding, axis, padding->before[axis] + padding->middle.dims[axis],
                  sums->shape.dims[axis], compensates);
    }
}

static void fold_volumes(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Folding *folding = job->params;
    const int size = dtype_size(folding->wide_dtype);
    Padding padding = folding->padding;
    const int64_t most = padding.padded.dims[0];
    Cursor reader;
    Cursor writer;
    cursor_start(&reader, &job->operands[PADDED], &folding->widen,
                 begin * (shape_count(&padding.padded) / most));
    cursor_start(&writer, &job->operands[MIDDLE], &folding->narrow,
                 begin * (shape_count(&padding.middle) / most));
    for (; begin < end; begin += most) {
        padding.padded.dims[0] = padding.middle.dims[0] = min_i64(most, end - begin);
        Tensor sums = {slot, folding->wide_dtype, .shape = padding.padded};
        tensor_make_dense(&sums);
        cursor_read(&reader, slot, size, tensor_count(&sums));
        fold_axes(&sums, &padding, folding->widen.count == 0);
        const Tensor middle = middle_of(sums, &padding);
        Walk rows;
        walk_start(&rows, &middle, 0);
        for (int64_t left = tensor_count(&middle), count = 0; left > 0; left -= count) {
            Tile gathered;
            const char *values = gathered.bytes;
            count = walk_dense_run(&rows);
            if (count >= 2 * BLOCK)
                values = walk_take(&rows, count);
            else
                walk_read(&rows, &gathered, count = min_i64(left, TILE));
            cursor_write(&writer, values, size, count);
        }
    }
}

static void fold_padding(const Job *job)
{
    const Shape *batch = &((const Folding *)job->params)->padding.padded;
    parallel_slots(job, &job->operands[SLOTS],
                   tensor_count(&job->operands[PADDED]) / (shape_count(batch) / batch->dims[0]),
                   fold_volumes);
}

aclnnStatus plan_fold_padding(Plan *plan, const Padding *padding, int axes, const Tensor *padded,
                              const Tensor *middle)
{
    if (tensor_count(middle) == 0)
        return ACLNN_SUCCESS;
    const aclDataType wide_dtype = combining_dtype(middle->dtype);
    Folding folding = {{padding->mode, .padded = {axes + 1, {1}}, .middle = {axes + 1, {1}}},
                       wide_dtype,
                       conversion_between(padded->dtype, wide_dtype),
                       conversion_between(wide_dtype, middle->dtype)};
    Padding *batch = &folding.padding;
    for (int axis = 1, given = middle->shape.rank - axes; axis <= axes; axis++, given++) {
        batch->before[axis] = padding->before[given];
        batch->padded.dims[axis] = padding->padded.dims[given];
        batch->middle.dims[axis] = padding->middle.dims[given];
    }
    const int64_t volume = shape_count(&batch->padded);
    const int64_t volumes = tensor_count(padded) / volume;
    batch->padded.dims[0] = batch->middle.dims[0] =
        min_i64(max_i64(BATCH_ELEMENTS / volume, 1), volumes);
    Tensor slots;
    TRY(plan_slots(plan, slot_count(volumes, volume), shape_count(&batch->padded), wide_dtype,
                   &slots));
    return plan_step(plan, &(StepSpec){fold_padding, PARAMS(folding),
                                       USES(WRITES(middle), READS(padded), WRITES(&slots))});
}
