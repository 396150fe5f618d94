#include "ops/pool/planes.h"

#include <math.h>

#include "engine/cursor.h"
#include "ops/pool/taps.h"
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plan/slots.h"

enum { WIDE, NARROW, INDICES, ORIGINAL, SLOTS };
enum { MAX_POOL_SLOTS = 16, MAX_VECTOR_TAPS = 16 };

typedef struct {
    Pooling pooling;
    int64_t planes;
    const TapKernels *by_taps; /* if rows have many positions of a small window */
    Conversion conversions[SLOTS];
} Program;

/* What one position of the window covers of one axis. Offsets count through the plane. */
typedef struct {
    int64_t begin;
    int64_t end;
    double weight; /* its factor of an average's divisor */
} Span;

typedef struct {
    const Pooling *pooling;
    double *wide;
    double *narrow;
    int64_t *indices;
    const Span *spans[WINDOW_RANK];
    int64_t steps[WINDOW_RANK];
    const TapKernels *by_taps;
    Range tap_positions[MAX_VECTOR_TAPS]; /* at which each tap of a row is inside */
} Plane;

static Span span_at(const Pooling *pooling, const WindowAxis *axis, int64_t position, int64_t unit)
{
    if (pooling->is_adaptive) {
        const int64_t begin = (int64_t)((__int128)position * axis->input / axis->output);
        const int64_t end =
            (int64_t)(((__int128)(position + 1) * axis->input - 1) / axis->output) + 1;
        return (Span){begin * unit, end * unit, (double)(end - begin)};
    }
    const int64_t start = position * axis->stride - axis->padding;
    const Range taps = range_inside(start, axis->dilation, axis->size, axis->input);
    const int64_t count = taps.end - taps.begin;
    const int64_t padded = min_i64(axis->size, axis->input + axis->padding - start);
    const int64_t begin = count ? start + taps.begin * axis->dilation : 0;
    const int64_t end = count ? begin + (count - 1) * axis->dilation + 1 : 0;
    return (Span){begin * unit, end * unit, (double)(pooling->counts_padding ? padded : count)};
}

/* The slot holds a wide plane, a narrow one, its indices, and the spans of each axis. */
static Plane lay_out(const Program *program, double *slot)
{
    const Pooling *pooling = &program->pooling;
    const Window *window = &pooling->window;
    Plane plane = {
        .pooling = pooling, .wide = slot, .narrow = slot + WINDOW_PRODUCT(window, input)};
    plane.indices = (int64_t *)plane.narrow + WINDOW_PRODUCT(window, output);
    Span *next = (Span *)(plane.indices + WINDOW_PRODUCT(window, output));
    int64_t unit = 1;
    for (int i = WINDOW_RANK - 1; i >= 0; unit *= window->axes[i--].input) {
        const WindowAxis *axis = &window->axes[i];
        plane.spans[i] = next;
        plane.steps[i] = min_i64(axis->dilation, axis->input) * unit;
        for (int64_t position = 0; position < axis->output; position++)
            *next++ = span_at(pooling, axis, position, unit);
    }
    const WindowAxis *row = &window->axes[2];
    plane.by_taps = program->by_taps;
    for (int64_t tap = 0; plane.by_taps && tap < row->size; tap++)
        plane.tap_positions[tap] =
            range_inside(tap * row->dilation - row->padding, row->stride, row->output, row->input);
    return plane;
}

static int64_t slot_size(const Window *window)
{
    int64_t size = WINDOW_PRODUCT(window, input) + 2 * WINDOW_PRODUCT(window, output);
    for (int i = 0; i < WINDOW_RANK; i++)
        size += window->axes[i].output * (int64_t)(sizeof(Span) / sizeof(double));
    return size;
}

/* These two bring one row of the wide plane, from `start` on, into a row of the narrow one. */
ALWAYS_INLINE void visit_positions(const Plane *plane, int64_t start, int64_t row, PoolKind kind)
{
    const int64_t step = plane->steps[2];
    double *wide = plane->wide;
    for (int64_t x = 0; x < plane->pooling->window.axes[2].output; x++) {
        const Span span = plane->spans[2][x];
        double value = plane->narrow[row + x];
        int64_t index = plane->indices[row + x];
        for (int64_t at = start + span.begin; at < start + span.end; at += step) {
            if (kind == POOL_AVERAGE)
                value += wide[at];
            else if (kind == POOL_AVERAGE_BACKWARD)
                wide[at] += value;
            else
                keep_maximum(&value, &index, wide[at], at);
        }
        plane->narrow[row + x] = value;
        plane->indices[row + x] = index;
    }
}

ALWAYS_INLINE void visit_taps(const Plane *plane, int64_t start, int64_t row, PoolKind kind)
{
    const WindowAxis *axis = &plane->pooling->window.axes[2];
    const TapKernels *kernels = plane->by_taps;
    for (int64_t tap = 0; tap < axis->size; tap++) {
        const Range inside = plane->tap_positions[tap];
        if (inside.begin == inside.end)
            continue;
        const TapRun run = {plane->wide,
                            start + inside.begin * axis->stride + tap * axis->dilation -
                                axis->padding,
                            axis->stride,
                            plane->narrow + row + inside.begin,
                            plane->indices + row + inside.begin,
                            inside.end - inside.begin};
        (kind == POOL_MAX       ? kernels->maximum
         : kind == POOL_AVERAGE ? kernels->sum
                                : kernels->spread)(&run);
    }
}

static void divide_row(const Plane *plane, int64_t row, double outer_weight)
{
    const double fixed = (double)plane->pooling->divisor;
    for (int64_t x = 0; x < plane->pooling->window.axes[2].output; x++)
        plane->narrow[row + x] /= fixed != 0 ? fixed : outer_weight * plane->spans[2][x].weight;
}

ALWAYS_INLINE void slide(const Plane *plane, PoolKind kind)
{
    const WindowAxis *axes = plane->pooling->window.axes;
    int64_t row = 0;
    for (const Span *z = plane->spans[0]; z < plane->spans[0] + axes[0].output; z++)
        for (const Span *y = plane->spans[1]; y < plane->spans[1] + axes[1].output; y++) {
            for (int64_t x = 0; x < axes[2].output && kind != POOL_AVERAGE_BACKWARD; x++) {
                plane->narrow[row + x] = kind == POOL_MAX ? -INFINITY : 0;
                plane->indices[row + x] = NO_INDEX;
            }
            if (kind == POOL_AVERAGE_BACKWARD)
                divide_row(plane, row, z->weight * y->weight);
            for (int64_t layer = z->begin; layer < z->end; layer += plane->steps[0])
                for (int64_t line = y->begin; line < y->end; line += plane->steps[1])
                    if (plane->by_taps)
                        visit_taps(plane, layer + line, row, kind);
                    else
                        visit_positions(plane, layer + line, row, kind);
            if (kind == POOL_AVERAGE)
                divide_row(plane, row, z->weight * y->weight);
            row += axes[2].output;
        }
}

static void find_maxima(const Plane *plane)
{
    slide(plane, POOL_MAX);
}

static bool writes_narrow(PoolKind kind)
{
    return kind == POOL_AVERAGE || kind == POOL_MAX || kind == POOL_GATHER;
}

static void pool_plane(const Plane *plane)
{
    const PoolKind kind = plane->pooling->kind;
    const int64_t count = WINDOW_PRODUCT(&plane->pooling->window, output);
    const int64_t *indices = plane->indices;
    if (kind == POOL_AVERAGE)
        slide(plane, POOL_AVERAGE);
    else if (kind == POOL_AVERAGE_BACKWARD)
        slide(plane, POOL_AVERAGE_BACKWARD);
    else if (kind == POOL_MAX)
        find_maxima(plane);
    else
        for (int64_t i = 0; i < count; i++) {
            if (kind == POOL_GATHER)
                plane->narrow[i] = plane->wide[indices[i]];
            else if (kind == POOL_SCATTER)
                plane->wide[indices[i]] = plane->narrow[i];
            else if (indices[i] != NO_INDEX)
                plane->wide[indices[i]] += plane->narrow[i];
        }
}

static void pool_planes(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const PoolKind kind = program->pooling.kind;
    const Plane plane = lay_out(program, slot);
    Cursor cursors[SLOTS];
    int64_t counts[SLOTS];
    for (int i = 0; i < SLOTS; i++) {
        counts[i] = tensor_count(&job->operands[i]) / program->planes;
        if (counts[i] > 0)
            cursor_start(&cursors[i], &job->operands[i], &program->conversions[i],
                         begin * counts[i]);
    }
    const int source = writes_narrow(kind) ? WIDE : NARROW;
    const int target = writes_narrow(kind) ? NARROW : WIDE;
    double *values[] = {plane.wide, plane.narrow};
    for (int64_t at = begin; at < end; at++) {
        if (counts[ORIGINAL] > 0) {
            cursor_read(&cursors[ORIGINAL], plane.wide, sizeof(double), counts[ORIGINAL]);
            find_maxima(&plane);
        }
        if (counts[INDICES] > 0 && kind != POOL_MAX)
            cursor_read(&cursors[INDICES], plane.indices, sizeof(int64_t), counts[INDICES]);
        cursor_read(&cursors[source], values[source], sizeof(double), counts[source]);
        if (target == WIDE)
            memset(plane.wide, 0, (size_t)counts[WIDE] * sizeof(double));
        pool_plane(&plane);
        cursor_write(&cursors[target], values[target], sizeof(double), counts[target]);
        if (counts[INDICES] > 0 && kind == POOL_MAX)
            cursor_write(&cursors[INDICES], plane.indices, sizeof(int64_t), counts[INDICES]);
    }
}

static void run_pooling(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], ((const Program *)job->params)->planes, pool_planes);
}

static Conversion conversion_for(Use use, aclDataType lane)
{
    if (!use.tensor)
        return (Conversion){0};
    return use.mode == ACCESS_READ ? conversion_between(use.tensor->dtype, lane)
                                   : conversion_between(lane, use.tensor->dtype);
}

aclnnStatus plan_planes(Plan *plan, const Pooling *pooling, PoolOperands operands)
{
    const Window *window = &pooling->window;
    const PoolKind kind = pooling->kind;
    const bool is_forward = writes_narrow(kind);
    Tensor indices;
    Tensor slots;
    if (operands.indices && kind != POOL_MAX) {
        const IndexRange range = {.extent = WINDOW_PRODUCT(window, input),
                                  .has_ignored = kind == POOL_MAX_BACKWARD,
                                  .ignored = NO_INDEX};
        TRY(plan_indices(plan, operands.indices, range, &indices));
        operands.indices = &indices;
    }
    if (tensor_count(operands.wide) == 0 || tensor_count(operands.narrow) == 0)
        return plan_fill(plan, 0, is_forward ? operands.narrow : operands.wide);

    const Use uses[] = {{operands.wide, is_forward ? ACCESS_READ : ACCESS_WRITE},
                        {operands.narrow, is_forward ? ACCESS_WRITE : ACCESS_READ},
                        {operands.indices, kind == POOL_MAX ? ACCESS_WRITE : ACCESS_READ},
                        READS(operands.original),
                        WRITES(&slots)};
    Program program = {*pooling,
                       .planes = tensor_count(operands.wide) / WINDOW_PRODUCT(window, input)};
    const WindowAxis *row = &window->axes[2];
    if (!pooling->is_adaptive && row->size <= MAX_VECTOR_TAPS && row->output >= 6)
        program.by_taps = ISA_PICK(tap_kernels);
    for (int i = 0; i < SLOTS; i++)
        program.conversions[i] = conversion_for(uses[i], i == INDICES ? ACL_INT64 : ACL_DOUBLE);
    const int64_t size = slot_size(window);
    TRY(plan_slots(plan, min_i64(slot_count(program.planes, size), MAX_POOL_SLOTS), size,
                   ACL_DOUBLE, &slots));
    return plan_step(
        plan, &(StepSpec){run_pooling, PARAMS(program), .uses = uses, .use_count = COUNT_OF(uses)});
}
