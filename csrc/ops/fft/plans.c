/* Both operators transform the rows of a view. */
#include "plans/fft.h"

#include <math.h>

#include "engine/cursor.h"
#include "ops/fft/fourier.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/slots.h"

enum { MAX_LENGTH = 1 << 30 };
enum { SPECTRA, SIGNALS, WINDOW, TABLE, SLOTS };

typedef struct {
    Fourier fourier;
    int64_t rows;
    int64_t bins;
    double factor;
    Conversion widen;
    Conversion narrow;
} Transform;

static void transform_rows(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Transform *transform = job->params;
    const Tensor *signals = &job->operands[SIGNALS];
    const Tensor *spectra = &job->operands[SPECTRA];
    const Complex *window = (const Complex *)job->operands[WINDOW].data;
    const int64_t window_length = tensor_count(&job->operands[WINDOW]);
    const int64_t length = transform->fourier.length;
    const int64_t given = signals->shape.dims[signals->shape.rank - 1];
    const int parts = dtype_kind(spectra->dtype) == KIND_COMPLEX ? 1 : 2;
    Complex *work = slot;
    Cursor from;
    Cursor to;
    if (given > 0)
        cursor_start(&from, signals, &transform->widen, begin * given);
    cursor_start(&to, spectra, &transform->narrow, begin * transform->bins * parts);
    for (int64_t row = begin; row < end; row++) {
        if (given > 0)
            cursor_read(&from, work, sizeof *work, given);
        memset(work + given, 0, (size_t)(length - given) * sizeof *work);
        for (int64_t i = 0; i < window_length; i++)
            work[i] = complex_product(work[i], window[i]);
        Complex *spectrum =
            fourier_transform(transform->fourier, (const Complex *)job->operands[TABLE].data, work);
        for (int64_t i = 0; i < transform->bins; i++) {
            spectrum[i].re *= transform->factor;
            spectrum[i].im *= transform->factor;
            /* These bins of a real signal are real, and noise would give them a phase. */
            if ((i == 0 || 2 * i == length) && dtype_kind(signals->dtype) != KIND_COMPLEX)
                spectrum[i].im = 0;
        }
        cursor_write(&to, spectrum, (int)sizeof *spectrum / parts, transform->bins * parts);
    }
}

static void run_transform(const Job *job)
{
    const Transform *transform = job->params;
    fourier_tabulate(transform->fourier, (Complex *)job->operands[TABLE].data,
                     (Complex *)job->operands[SLOTS].data);
    parallel_slots(job, &job->operands[SLOTS], transform->rows, transform_rows);
}

/* A short row is padded with zeros. `spectra` ends in the bins, or if real in [bins, 2]. */
static aclnnStatus plan_transform(Plan *plan, Transform transform, const Tensor *signals,
                                  const Tensor *window, const Tensor *spectra)
{
    const bool is_complex = dtype_kind(spectra->dtype) == KIND_COMPLEX;
    const int64_t work_size = fourier_work_size(transform.fourier);
    Tensor table;
    Tensor slots;
    transform.rows = tensor_count(spectra) / transform.bins / (is_complex ? 1 : 2);
    if (transform.rows == 0)
        return ACLNN_SUCCESS;
    transform.widen = conversion_between(signals->dtype, ACL_COMPLEX128);
    transform.narrow = conversion_between(is_complex ? ACL_COMPLEX128 : ACL_DOUBLE, spectra->dtype);
    TRY(plan_scratch(plan, &(Shape){1, {fourier_table_size(transform.fourier)}}, ACL_COMPLEX128,
                     &table));
    /* Long rows get few slots, since each is several times the size of a row. */
    const int64_t count = min_i64(slot_count(transform.rows, 4 * work_size),
                                  max_i64((INT64_C(1) << 23) / work_size, 2));
    TRY(plan_slots(plan, count, work_size, ACL_COMPLEX128, &slots));
    return plan_step(plan, &(StepSpec){run_transform, PARAMS(transform),
                                       USES(WRITES(spectra), READS(signals), READS(window),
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
    const Transform transform = {fourier_of(args->n), .bins = args->n / 2 + 1,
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
    return plan_transform(plan, transform, &signals, NULL, &spectra);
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

    const Transform transform = {fourier_of(args->nFft),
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
    return plan_transform(plan, transform, &frames, &window, &spectra);
}
