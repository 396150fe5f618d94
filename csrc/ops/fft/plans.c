/* Both operators transform the rows of a view. */
#include "plans/fft.h"

#include <math.h>

#include "engine/block.h"
#include "engine/nontemporal.h"
#include "engine/transpose.h"
#include "ops/fft/fourier.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/slots.h"

enum { MAX_LENGTH = 1 << 30 };
enum { SPECTRA, SIGNALS, WINDOW, TABLE, SLOTS };
enum {
    FEWEST_SIDE_BY_SIDE = 3,
    LONGEST_SIDE_BY_SIDE = 1 << 17, /* in elements of work, which is then 16 MiB */
};

typedef struct {
    Fourier fourier;
    int64_t bins;
    double factor;
    const FourierLoops *loops;
    int row_rank; /* the axes that count rows */
    Conversion widen;
    Conversion narrow;
    const FourierTable *table;
} Transform;

/* Rows that are transformed together: neighbours along the last axis that counts rows. */
typedef struct {
    int64_t first;
    int64_t count;
} Group;

static int64_t rows_in_line(const Transform *transform, const Tensor *signals)
{
    return signals->shape.dims[transform->row_rank - 1];
}

/* The group's part of an operand, with the rows as its second axis. */
static Tensor group_view(const Transform *transform, const Tensor *operand, Group group)
{
    Tensor heads = *operand;
    Tensor view = *operand;
    Walk walk;
    tensor_keep_axes(&heads, 0, transform->row_rank);
    walk_start(&walk, &heads, group.first);
    tensor_keep_axes(&view, transform->row_rank - 1, view.shape.rank);
    view.data = walk.at;
    view.shape.dims[0] = group.count;
    tensor_move_axis(&view, 0, 1);
    return view;
}

/* For real rows that are dense. Widened first, they are transposed in whole registers. */
static void read_dense_rows(const Transform *transform, const Tensor *view, char *work)
{
    enum { PIECE = 256, PITCH = PIECE + 8 };
    const int64_t side = transform->loops->signals;
    const int size = dtype_size(view->dtype);
    _Alignas(CACHE_LINE) double stage[MAX_SIGNALS][PITCH];
    memset(stage + view->shape.dims[1], 0, (size_t)(side - view->shape.dims[1]) * sizeof *stage);
    for (int64_t at = 0; at < view->shape.dims[0]; at += PIECE) {
        const int64_t count = min_i64(PIECE, view->shape.dims[0] - at);
        for (int64_t row = 0; row < view->shape.dims[1]; row++)
            conversion_apply(&transform->widen, stage[row],
                             view->data + (row * view->strides[1] + at) * size, count);
        transpose_block(work + at * side * 8, side * 8, (const char *)stage, sizeof *stage, side,
                        count, 8);
    }
}

static void read_group(const Transform *transform, const Tensor *signals, Group group, char *work)
{
    const int size = transform->fourier.is_packed ? sizeof(double) : sizeof(Complex);
    const int64_t pitch = (int64_t)transform->loops->signals * size;
    const int64_t given = signals->shape.dims[transform->row_rank];
    const int64_t filled = group.count * size;
    const int64_t samples = transform->fourier.length << transform->fourier.is_packed;
    memset(work + given * pitch, 0, (size_t)((samples - given) * pitch));
    if (given == 0)
        return;
    const Tensor view = group_view(transform, signals, group);
    if (transform->fourier.is_packed && view.strides[0] == 1 && transform->widen.count > 0 &&
        transform->loops->signals > 1) {
        read_dense_rows(transform, &view, work);
        return;
    }
    Cursor reader;
    cursor_start(&reader, &view, &transform->widen, 0);
    block_read(&reader, work, size, given * group.count);
    for (int64_t at = given - 1; filled < pitch && at >= 0; at--) {
        memmove(work + at * pitch, work + at * filled, (size_t)filled);
        memset(work + at * pitch + filled, 0, (size_t)(pitch - filled));
    }
}

/* Pairs of floats are moved as one element where they can be. */
static Tensor as_complex(Tensor view)
{
    if (view.dtype == ACL_FLOAT && view.strides[2] == 1 &&
        (view.strides[0] | view.strides[1]) % 2 == 0) {
        view.dtype = ACL_COMPLEX64;
        view.shape.rank = 2;
        view.strides[0] /= 2;
        view.strides[1] /= 2;
    }
    return view;
}

static void write_group(const Job *job, Group group, const void *work)
{
    const Transform *transform = job->params;
    const Tensor view = as_complex(group_view(transform, &job->operands[SPECTRA], group));
    if (view.dtype == ACL_COMPLEX64) {
        const int64_t pair = sizeof(float[2]);
        transform->loops->list_bins(
            transform->table, work, 0, transform->bins, transform->factor,
            (Spectra){view.data, view.strides[0] * pair, view.strides[1] * pair, group.count});
        return;
    }
    const int64_t side = transform->loops->signals;
    const int size = view.shape.rank == 2 ? sizeof(Complex) : sizeof(double);
    Cursor writer;
    cursor_start(&writer, &view, &transform->narrow, 0);
    _Alignas(CACHE_LINE) Complex bins[TILE];
    for (int64_t first = 0; first < transform->bins; first += TILE / side) {
        const int64_t count = min_i64(TILE / side, transform->bins - first);
        transform->loops->list_bins(
            transform->table, work, first, count, transform->factor,
            (Spectra){(char *)bins, .bin_step = side * (int64_t)sizeof *bins});
        for (int64_t at = 1; group.count < side && at < count; at++)
            memmove(bins + at * group.count, bins + at * side, (size_t)group.count * sizeof *bins);
        block_write(&writer, bins, size, count * group.count * ((int)sizeof *bins / size));
    }
}

static void transform_groups(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Transform *transform = job->params;
    const Tensor *window = &job->operands[WINDOW];
    const int64_t side = transform->loops->signals;
    const int64_t line = rows_in_line(transform, &job->operands[SIGNALS]);
    const int64_t per_line = ceil_div(line, side);
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t in_line = unit % per_line * side;
        const Group group = {unit / per_line * line + in_line, min_i64(side, line - in_line)};
        read_group(transform, &job->operands[SIGNALS], group, slot);
        transform->loops->transform(transform->table,
                                    tensor_count(window) > 0 ? (const Complex *)window->data : NULL,
                                    slot);
        write_group(job, group, slot);
    }
    nontemporal_fence();
}

static int64_t group_count(const Transform *transform, const Tensor *signals, int64_t side)
{
    Shape groups = signals->shape;
    groups.rank = transform->row_rank;
    groups.dims[groups.rank - 1] = ceil_div(groups.dims[groups.rank - 1], side);
    return shape_count(&groups);
}

static void run_transform(const Job *job)
{
    Transform transform = *(const Transform *)job->params;
    const FourierTable table =
        fourier_tabulate(transform.fourier, (Complex *)job->operands[TABLE].data,
                         (Complex *)job->operands[SLOTS].data);
    Job inner = *job;
    transform.table = &table;
    inner.params = &transform;
    parallel_slots(&inner, &job->operands[SLOTS],
                   group_count(&transform, &job->operands[SIGNALS], transform.loops->signals),
                   transform_groups);
}

/* Ends the axes that count rows with one that is long enough to fill the groups, if there is any.
 */
static void arrange_rows(Tensor *signals, Tensor *spectra)
{
    if (signals->shape.rank == 1) {
        Tensor *both[] = {signals, spectra};
        for (int i = 0; i < 2; i++) {
            both[i]->shape.dims[both[i]->shape.rank] = 1;
            both[i]->strides[both[i]->shape.rank++] = 0;
            tensor_move_axis(both[i], both[i]->shape.rank - 1, 0);
        }
    }
    const int last = signals->shape.rank - 2;
    const int64_t *dims = signals->shape.dims;
    int best = last;
    for (int axis = last - 1; axis >= 0; axis--)
        best = dims[best] < MAX_SIGNALS && dims[axis] > dims[best] ? axis : best;
    tensor_move_axis(signals, best, last);
    tensor_move_axis(spectra, best, last);
}

/* A short row is padded with zeros. `spectra` ends in the bins, or if real in [bins, 2]. */
static aclnnStatus plan_transform(Plan *plan, Transform transform, Tensor signals,
                                  const Tensor *window, Tensor spectra)
{
    if (tensor_count(&spectra) == 0)
        return ACLNN_SUCCESS;
    arrange_rows(&signals, &spectra);
    transform.row_rank = signals.shape.rank - 1;
    const bool is_complex = dtype_kind(spectra.dtype) == KIND_COMPLEX;
    int64_t work_size = fourier_work_size(transform.fourier);
    const bool goes_together = rows_in_line(&transform, &signals) >= FEWEST_SIDE_BY_SIDE &&
                               work_size <= LONGEST_SIDE_BY_SIDE;
    const int64_t side = goes_together ? MAX_SIGNALS : 1; /* one workspace for every ISA */
    work_size *= side;
    transform.loops = goes_together ? ISA_PICK(fourier_loops) : &single_fourier_loops;
    transform.widen = conversion_between(signals.dtype,
                                         transform.fourier.is_packed ? ACL_DOUBLE : ACL_COMPLEX128);
    transform.narrow = conversion_between(is_complex ? ACL_COMPLEX128 : ACL_DOUBLE, spectra.dtype);
    Tensor table;
    Tensor slots;
    TRY(plan_scratch(plan, &(Shape){1, {fourier_table_size(transform.fourier)}}, ACL_COMPLEX128,
                     &table));
    /* Long rows get few slots, since each is several times the size of a row. */
    const int64_t count =
        min_i64(slot_count(group_count(&transform, &signals, side), 4 * work_size),
                max_i64((INT64_C(1) << 22) / work_size, 2));
    TRY(plan_slots(plan, count, work_size, ACL_COMPLEX128, &slots));
    return plan_step(plan, &(StepSpec){run_transform, PARAMS(transform),
                                       USES(WRITES(&spectra), READS(&signals), READS(window),
                                            WRITES(&table), WRITES(&slots))});
}

aclnnStatus plan_rfft(Plan *plan, const RfftArgs *args)
{
    Tensor signals = *args->self;
    const int last = signals.shape.rank - 1;
    int axis;
    TRY(check_rank(&signals, 1, MAX_RANK - 1));
    TRY(check_dim(&signals, args->dim, &axis));
    TRY(check_range("n", args->n, 1, MAX_LENGTH));
    TRY(check_range("norm", args->norm, 1, 3));
    const double divisors[] = {1, (double)args->n, sqrt((double)args->n)};
    const Transform transform = {fourier_of(args->n, true), .bins = args->n / 2 + 1,
                                 .factor = 1 / divisors[args->norm - 1]};
    Shape shape = signals.shape;
    shape.dims[axis] = transform.bins;
    shape.dims[shape.rank++] = 2;
    TRY(check_size("The spectrum", &shape));
    TRY(plan_output(plan, args->out, &shape, signals.dtype));
    Tensor spectra = *args->out;
    tensor_slice(&signals, axis, 0, min_i64(signals.shape.dims[axis], args->n), 1);
    tensor_move_axis(&signals, axis, last);
    tensor_move_axis(&spectra, axis, last);
    return plan_transform(plan, transform, signals, NULL, spectra);
}

/* The window, or ones, in the middle of nFft zeros. */
static aclnnStatus plan_window(Plan *plan, const StftArgs *args, Tensor *window)
{
    TRY(plan_scratch(plan, &(Shape){1, {args->nFft}}, ACL_COMPLEX128, window));
    TRY(plan_fill(plan, 0, window));
    Tensor middle = *window;
    tensor_slice(&middle, 0, (args->nFft - args->winLength) / 2, args->winLength, 1);
    return args->windowOptional ? plan_copy(plan, args->windowOptional, &middle)
                                : plan_fill(plan, 1, &middle);
}

static aclnnStatus check_frames(const StftArgs *args)
{
    const Tensor *self = args->self;
    TRY(check_rank(self, 1, 2));
    TRY(check_range("nFft", args->nFft, 1,
                    min_i64(self->shape.dims[self->shape.rank - 1], MAX_LENGTH)));
    TRY(check_range("hopLength", args->hopLength, 1, INT64_MAX));
    TRY(check_range("winLength", args->winLength, 1, args->nFft));
    TRY(check_same_dtype(args->windowOptional, self));
    if (args->windowOptional)
        TRY(check_same_shape(args->windowOptional, &(Shape){1, {args->winLength}}));
    if (args->onesided && dtype_kind(self->dtype) == KIND_COMPLEX)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "onesided is true, and self is complex.");
    return ACLNN_SUCCESS;
}

aclnnStatus plan_stft(Plan *plan, const StftArgs *args)
{
    TRY(check_frames(args));
    Tensor frames = *args->self;
    const int time = frames.shape.rank++ - 1;
    const int64_t count = 1 + (frames.shape.dims[time] - args->nFft) / args->hopLength;
    frames.shape.dims[time] = count;
    frames.shape.dims[time + 1] = args->nFft;
    frames.strides[time + 1] = frames.strides[time];
    frames.strides[time] *= count > 1 ? args->hopLength : 1;
    TRY(check_size("The frames", &frames.shape));

    const Transform transform = {fourier_of(args->nFft, dtype_kind(frames.dtype) != KIND_COMPLEX),
                                 .bins = args->onesided ? args->nFft / 2 + 1 : args->nFft,
                                 .factor = args->normalized ? 1 / sqrt((double)args->nFft) : 1};
    const bool is_wide = frames.dtype == ACL_DOUBLE || frames.dtype == ACL_COMPLEX128;
    const aclDataType dtypes[2][2] = {{ACL_FLOAT, ACL_DOUBLE}, {ACL_COMPLEX64, ACL_COMPLEX128}};
    Shape shape = frames.shape;
    shape.dims[time] = transform.bins;
    shape.dims[time + 1] = count;
    if (!args->returnComplex)
        shape.dims[shape.rank++] = 2;
    TRY(plan_output(plan, args->out, &shape, dtypes[args->returnComplex][is_wide]));
    Tensor spectra = *args->out;
    Tensor window;
    tensor_move_axis(&spectra, time, time + 1);
    TRY(plan_window(plan, args, &window));
    return plan_transform(plan, transform, frames, &window, spectra);
}
