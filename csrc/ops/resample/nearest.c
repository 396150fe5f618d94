#include "ops/resample/nearest.h"

#include "plan/elementwise.h"

enum { SOURCE, RESULT, SPANS, SHUFFLES };
enum { DEPTH, HEIGHT, ROW }; /* the axes */

typedef struct {
    Resampling axes[WINDOW_RANK];
    const NearestKernel *kernel;
} Enlarging;

/* Those of each axis in turn. */
static Span *spans_of(const Job *job, int axis)
{
    Span *spans = (Span *)job->operands[SPANS].data;
    for (int i = 0; i < axis; i++)
        spans += ((const Enlarging *)job->params)->axes[i].output;
    return spans;
}

/* The last piece overlaps the one before, and no source passes the end of its row. */
static void tabulate_shuffles(const Job *job)
{
    const Resampling *axis = &((const Enlarging *)job->params)->axes[ROW];
    const Span *spans = spans_of(job, ROW);
    const int size = dtype_size(job->operands[SOURCE].dtype);
    const int together = SHUFFLE_BYTES / size;
    Shuffle *shuffle = (Shuffle *)job->operands[SHUFFLES].data;
    for (int64_t next = 0; next < axis->output; next += together, shuffle++) {
        const int64_t to = min_i64(next, axis->output - together);
        const int64_t from = min_i64(spans[to].first, axis->input - together);
        shuffle->to = (int32_t)(to * size);
        shuffle->from = (int32_t)(from * size);
        for (int i = 0; i < together; i++)
            for (int byte = 0; byte < size; byte++)
                shuffle->picks[i * size + byte] =
                    (uint8_t)((spans[to + i].first - from) * size + byte);
    }
}

static void enlarge_rows(const Job *job, int64_t begin, int64_t end)
{
    const Enlarging *enlarging = job->params;
    const Resampling *axes = enlarging->axes;
    const int64_t size = dtype_size(job->operands[SOURCE].dtype);
    NearestRows rows = {.to_bytes = axes[ROW].output * size,
                        .from_bytes = axes[ROW].input * size,
                        .shuffles = (const Shuffle *)job->operands[SHUFFLES].data};
    for (; begin < end; begin += rows.rows) {
        const int64_t layer = begin / axes[HEIGHT].output;
        const int64_t first = begin % axes[HEIGHT].output;
        const int64_t source_layer = layer / axes[DEPTH].output * axes[DEPTH].input +
                                     spans_of(job, DEPTH)[layer % axes[DEPTH].output].first;
        rows.to = job->operands[RESULT].data + begin * rows.to_bytes;
        rows.from =
            job->operands[SOURCE].data + source_layer * axes[HEIGHT].input * rows.from_bytes;
        rows.spans = spans_of(job, HEIGHT) + first;
        rows.rows = min_i64(axes[HEIGHT].output - first, end - begin);
        enlarging->kernel->enlarge(&rows);
    }
}

static void run_enlarging(const Job *job)
{
    const Resampling *axes = ((const Enlarging *)job->params)->axes;
    for (int axis = 0; axis < WINDOW_RANK; axis++) {
        Span *spans = spans_of(job, axis);
        const bool stays = resampling_is_identity(&axes[axis]);
        for (int64_t at = 0; at < axes[axis].output; at++)
            spans[at].first = stays ? at : inputs_used(&axes[axis], (Range){at, at + 1}).begin;
    }
    tabulate_shuffles(job);
    parallel_for(job, tensor_count(&job->operands[RESULT]) / axes[ROW].output,
                 rows_per_piece(axes[ROW].output), enlarge_rows);
}

/* The sources of a piece then lie within a piece, however float32 rounds their positions. */
bool suits_nearest_rows(const Passes *passes, const Tensor *from, const Tensor *to)
{
    const Resampling *axis = &passes->axes[ROW];
    const int size = dtype_size(from->dtype);
    return !passes->is_gradient && axis->filter <= FILTER_NEAREST_EXACT && size >= 2 &&
           axis->step < 0.8 && axis->input < axis->output && axis->output < 1 << 19 &&
           axis->input * size >= SHUFFLE_BYTES && tensor_count(from) < tensor_count(to) &&
           tensor_is_dense(to);
}

aclnnStatus plan_nearest_rows(Plan *plan, const Passes *passes, const Tensor *from,
                              const Tensor *to)
{
    const Resampling *axes = passes->axes;
    const Enlarging enlarging = {{axes[DEPTH], axes[HEIGHT], axes[ROW]}, ISA_PICK(nearest_kernel)};
    const int64_t positions = axes[DEPTH].output + axes[HEIGHT].output + axes[ROW].output;
    const int64_t pieces = ceil_div(axes[ROW].output * dtype_size(to->dtype), SHUFFLE_BYTES);
    Tensor source;
    Tensor spans;
    Tensor shuffles;
    TRY(plan_dense(plan, from, from->dtype, &source));
    TRY(plan_scratch(plan, &(Shape){2, {positions, sizeof(Span) / 8}}, ACL_INT64, &spans));
    TRY(plan_scratch(plan, &(Shape){2, {pieces, sizeof(Shuffle) / 8}}, ACL_INT64, &shuffles));
    return plan_step(
        plan, &(StepSpec){run_enlarging, PARAMS(enlarging),
                          USES(READS(&source), WRITES(to), WRITES(&spans), WRITES(&shuffles))});
}
