/* Takes one band at a time through all the passes, so that nothing in between leaves the cache. */
#include "ops/resample/passes.h"

#include "ops/resample/reals.h"
#include "plan/bands.h"
#include "plan/elementwise.h"

enum { SOURCE, RESULT, TABLES, SLOTS };
enum { FEWEST_LANES = 8, PIECE_ELEMENTS = 2048 };

/* Where the matrix of an axis lies in TABLES. */
typedef struct {
    int64_t spans;
    int64_t weights;
} Table;

typedef struct {
    Passes passes;
    int count;
    int order[WINDOW_RANK];
    Table forward[WINDOW_RANK];
    Table applied[WINDOW_RANK];
    PassLoop *loop;
    Banding banding;
    Staging load;
    Staging store;
    int64_t buffer_size; /* a slot has two buffers that take turns, and a spare */
} Program;

static Range reach_of(const void *context, int which, Range rows)
{
    const Passes *passes = context;
    const Resampling *axis = &passes->axes[which];
    if (resampling_is_identity(axis))
        return rows;
    return passes->is_gradient ? outputs_using(axis, rows) : inputs_used(axis, rows);
}

static Taps taps_at(const Job *job, Table table)
{
    char *data = job->operands[TABLES].data;
    return (Taps){(Span *)(data + table.spans), (double *)(data + table.weights)};
}

/* The pass along one axis of a band with these extents, which it changes. */
static Pass next_pass(const Job *job, const Band *band, int axis, int64_t *extents)
{
    const Program *program = job->params;
    const bool is_banded = axis == program->banding.axis;
    const Range results = is_banded ? band->result : (Range){0, program->banding.result[axis]};
    Pass pass = {.taps = taps_at(job, program->applied[axis]),
                 .first = is_banded ? band->source.begin : 0,
                 .outer = 1,
                 .inputs = extents[axis],
                 .outputs = results.end - results.begin,
                 .inner = band->lanes};
    pass.taps.spans += results.begin;
    for (int i = 0; i < WINDOW_RANK; i++) {
        pass.outer *= i < axis ? extents[i] : 1;
        pass.inner *= i > axis ? extents[i] : 1;
    }
    pass.pitch = pass.inner;
    extents[axis] = pass.outputs;
    return pass;
}

/* If the last pass makes the rows, a few at a time are written while they are still at hand. */
static void finish_band(const Job *job, const Band *band, Pass pass, const char *from, char *buffer,
                        char *spare)
{
    const Program *program = job->params;
    const Banding *banding = &program->banding;
    const bool makes_rows = program->order[program->count - 1] == banding->axis;
    const int64_t step = makes_rows ? ceil_div(PIECE_ELEMENTS, banding->result_row * band->lanes)
                                    : banding->result_rows;
    for (int64_t row = band->result.begin; row < band->result.end; row += step) {
        const Range rows = {row, min_i64(row + step, band->result.end)};
        const Patch out = band_patch(&job->operands[RESULT], band, rows, banding->result_row);
        const bool is_direct = program->store.conversion.count == 0 && patch_is_dense(&out);
        if (makes_rows)
            pass.outputs = rows.end - rows.begin;
        program->loop(&pass, is_direct ? out.data : buffer, from);
        pass.taps.spans += pass.outputs;
        if (!is_direct)
            patch_write(&out, &program->store, buffer, spare);
    }
}

static void resample_band(const Job *job, const Band *band, char *slot)
{
    const Program *program = job->params;
    const Banding *banding = &program->banding;
    char *buffers[] = {slot, slot + program->buffer_size, slot + 2 * program->buffer_size};
    int64_t extents[WINDOW_RANK];
    memcpy(extents, banding->source, sizeof extents);
    extents[banding->axis] = band->source.end - band->source.begin;
    Pass pass = next_pass(job, band, program->order[0], extents);

    const Patch in = band_patch(&job->operands[SOURCE], band, band->source, banding->source_row);
    const bool takes_positions = pass.inner == band->lanes && in.lane_step == in.size;
    const char *from = in.data;
    if (program->load.conversion.count > 0 || !(takes_positions || patch_is_dense(&in))) {
        patch_read(&in, &program->load, buffers[1], buffers[0]);
        from = buffers[1];
    } else if (takes_positions) {
        pass.pitch = in.position_step / in.size;
    }
    for (int turn = 0; turn < program->count - 1; turn++) {
        program->loop(&pass, buffers[turn % 2], from);
        from = buffers[turn % 2];
        pass = next_pass(job, band, program->order[turn + 1], extents);
    }
    finish_band(job, band, pass, from, buffers[(program->count - 1) % 2], buffers[2]);
}

static void resample_bands(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    for (int64_t unit = begin; unit < end; unit++) {
        const Band band =
            band_at(&program->banding, &program->passes, &job->operands[SOURCE], unit);
        resample_band(job, &band, slot);
    }
}

static void run_passes(const Job *job)
{
    const Program *program = job->params;
    for (int turn = 0; turn < program->count; turn++) {
        const int axis = program->order[turn];
        const Taps forward = taps_at(job, program->forward[axis]);
        tabulate_taps(&program->passes.axes[axis], forward);
        if (program->passes.is_gradient)
            transpose_taps(&program->passes.axes[axis], forward,
                           taps_at(job, program->applied[axis]));
    }
    parallel_slots(job, &job->operands[SLOTS], program->banding.units, resample_bands);
}

/* Axes that shrink go first, so nothing in between is larger than both ends. The last axis has the
 * shortest runs, and gets the smallest tensor. */
static void order_passes(Program *program)
{
    for (int turn = 0; turn < 2 * WINDOW_RANK; turn++) {
        const bool wants_growth = turn >= WINDOW_RANK;
        const int which = wants_growth ? 2 * WINDOW_RANK - 1 - turn : turn;
        const Resampling *axis = &program->passes.axes[which];
        const bool grows = (axis->output > axis->input) != program->passes.is_gradient;
        if (grows == wants_growth && !resampling_is_identity(axis))
            program->order[program->count++] = which;
    }
}

static aclnnStatus plan_tables(Plan *plan, Program *program, Tensor *tables)
{
    int64_t end = 0;
    for (int turn = 0; turn < program->count; turn++) {
        const int which = program->order[turn];
        const Resampling *axis = &program->passes.axes[which];
        const Shape all_taps = {2, {axis->output, resampling_taps(axis)}};
        TRY(check_size("The workspace", &all_taps));
        for (int side = 0; side <= program->passes.is_gradient; side++) {
            const int64_t rows = side == 0 ? axis->output : axis->input;
            program->applied[which] = (Table){end, end + rows * (int64_t)sizeof(Span)};
            if (side == 0)
                program->forward[which] = program->applied[which];
            end =
                program->applied[which].weights + shape_count(&all_taps) * (int64_t)sizeof(double);
        }
    }
    return plan_scratch(plan, &(Shape){1, {end / 8}}, ACL_INT64, tables);
}

/* The most positions that a band has at any stage. */
static int64_t largest_stage(const Program *program)
{
    const Banding *banding = &program->banding;
    Shape stage = {WINDOW_RANK, {banding->source[0], banding->source[1], banding->source[2]}};
    stage.dims[banding->axis] = banding->source_rows;
    int64_t largest = shape_count(&stage);
    for (int turn = 0; turn < program->count; turn++) {
        const int axis = program->order[turn];
        stage.dims[axis] = axis == banding->axis ? banding->result_rows : banding->result[axis];
        largest = max_i64(largest, shape_count(&stage));
    }
    return largest;
}

/* Planes that lie apart stay apart if they are few, or if most of their elements go unused. */
static int64_t choose_lanes(const Passes *passes, const Tensor *from, const Tensor *to)
{
    double used = (double)tensor_count(to);
    for (int axis = WINDOW_RANK - passes->rank; axis < WINDOW_RANK; axis++)
        used *= (double)resampling_taps(&passes->axes[axis]);
    const bool skips = !passes->is_gradient && 2 * used < (double)tensor_count(from);
    const int64_t *dims = from->shape.dims;
    return from->strides[1] != 1 && (skips || dims[0] * dims[1] < FEWEST_LANES) ? 1 : MAX_LANES;
}

/* Vectors can then run along the rows, and the larger tensor needs no transposing. */
static bool widens_long_rows(const Passes *passes, const Tensor *to)
{
    enum { SHORTEST_ROW = 16, FEWEST_ROWS = 16, SMALLEST_PLANE = 2048 };
    const Resampling *axes = passes->axes;
    const Resampling *last = &axes[WINDOW_RANK - 1];
    return to->strides[to->shape.rank - 1] == 1 && last->step < 0.8 && last->output > last->input &&
           last->output >= SHORTEST_ROW && axes[0].input * axes[1].input >= FEWEST_ROWS &&
           axes[0].output * axes[1].output * last->output >= SMALLEST_PLANE;
}

static PassLoop *choose_loop(const Program *program, aclDataType dtype)
{
    const PassLoops *loops = ISA_PICK(pass_loops);
    /* A pass in float32 costs up to 1.5 ULP, and the budget is 3. */
    const bool is_short = !program->passes.is_gradient &&
                          program->passes.axes[WINDOW_RANK - 1].filter <= FILTER_LINEAR &&
                          (program->count <= 2 || dtype_size(dtype) < 4);
    return dtype == ACL_DOUBLE ? loops->of_doubles : is_short ? loops->of_pairs : loops->of_floats;
}

aclnnStatus plan_passes(Plan *plan, const Passes *passes, const Tensor *from, const Tensor *to)
{
    const aclDataType compute_dtype = real_dtype(from->dtype);
    Program program = {*passes, .load = staging_from(from->dtype, compute_dtype),
                       .store = staging_to(to->dtype, compute_dtype)};
    order_passes(&program);
    if (tensor_count(to) == 0)
        return ACLNN_SUCCESS;
    if (program.count == 0)
        return plan_copy(plan, from, to);
    program.loop = choose_loop(&program, from->dtype);

    const bool is_by_rows =
        program.loop == ISA_PICK(pass_loops)->of_pairs && widens_long_rows(passes, to);
    Tensor source = *from;
    if (is_by_rows && from->strides[from->shape.rank - 1] != 1)
        TRY(plan_dense(plan, from, from->dtype, &source));

    Banding *banding = &program.banding;
    *banding =
        (Banding){.lanes = is_by_rows ? 1 : choose_lanes(passes, from, to), .reach = reach_of};
    for (int i = 0; i < WINDOW_RANK; i++) {
        const Resampling *axis = &passes->axes[i];
        banding->source[i] = passes->is_gradient ? axis->output : axis->input;
        banding->result[i] = passes->is_gradient ? axis->input : axis->output;
    }
    BandViews views = {.outs = {to}};
    Tensor tables;
    Tensor slots;
    TRY(plan_banding(plan, &source, passes->rank, passes, banding, &views));
    TRY(plan_tables(plan, &program, &tables));
    program.buffer_size = band_bytes(banding, largest_stage(&program), program.load.size);
    TRY(plan_band_slots(plan, banding, 3 * program.buffer_size, &slots));
    TRY(plan_step(plan, &(StepSpec){run_passes, PARAMS(program),
                                    USES(READS(&views.source), WRITES(&views.results[0]),
                                         WRITES(&tables), WRITES(&slots))}));
    return plan_band_results(plan, &views);
}
