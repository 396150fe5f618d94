/* Means and maxima of windows, band by band. The gradient of a mean is a sum over windows too: for
 * each wide position, over the narrow ones that cover it. */
#include "ops/pool/pooling.h"
#include "ops/pool/sweep.h"
#include "plan/bands.h"
#include "plan/elementwise.h"

enum { SOURCE, VALUES, INDICES, COVERS, SLOTS };
enum { LINES = INDICES + 1, SPARE, BUFFERS };

typedef struct {
    Pooling pooling;
    bool is_backward;
    SweepLoop *loop;
    Banding banding;
    Staging stagings[INDICES + 1];
    int64_t offsets[BUFFERS]; /* in a slot */
} Program;

/* The wide positions from the first tap inside to the last. */
static Range taps_of(const Pooling *pooling, const WindowAxis *axis, int64_t position)
{
    if (pooling->is_adaptive)
        return (Range){(int64_t)((__int128)position * axis->input / axis->output),
                       (int64_t)(((__int128)(position + 1) * axis->input - 1) / axis->output) + 1};
    const int64_t start = position * axis->stride - axis->padding;
    const Range taps = range_inside(start, axis->dilation, axis->size, axis->input);
    if (taps.begin == taps.end)
        return (Range){0, 0};
    return (Range){start + taps.begin * axis->dilation,
                   start + (taps.end - 1) * axis->dilation + 1};
}

static double weight_of(const Pooling *pooling, int which, int64_t position, Range taps)
{
    const WindowAxis *axis = &pooling->window.axes[which];
    if (pooling->divisor != 0)
        return which == 0 ? 1 / (double)pooling->divisor : 1;
    if (!pooling->counts_padding)
        return 1 / (double)(taps.end - taps.begin);
    const int64_t span = axis->input + 2 * axis->padding - position * axis->stride;
    return 1 / (double)min_i64(axis->size, span);
}

static Range reach_of(const void *context, int which, Range rows)
{
    const Program *program = context;
    WindowAxis axis = program->pooling.window.axes[which];
    if (program->pooling.is_adaptive) { /* which is its own transpose */
        if (program->is_backward)
            axis = (WindowAxis){.input = axis.output, .output = axis.input};
        return (Range){taps_of(&program->pooling, &axis, rows.begin).begin,
                       taps_of(&program->pooling, &axis, rows.end - 1).end};
    }
    const int64_t last_tap = (axis.size - 1) * axis.dilation;
    if (program->is_backward) {
        const Range covering = range_inside(last_tap - axis.padding - rows.begin, axis.stride,
                                            axis.output, last_tap + rows.end - rows.begin);
        return covering.begin < covering.end ? covering : (Range){0, 0};
    }
    return (Range){max_i64(rows.begin * axis.stride - axis.padding, 0),
                   min_i64((rows.end - 1) * axis.stride - axis.padding + last_tap + 1, axis.input)};
}

/* The covers of each axis in turn. A gradient has those of the forward means after its own. */
static const Cover *covers_of(const Job *job, int axis, bool is_of_source)
{
    const Banding *banding = &((const Program *)job->params)->banding;
    const Cover *covers = (const Cover *)job->operands[COVERS].data;
    for (int i = 0; i < (is_of_source ? WINDOW_RANK : axis); i++)
        covers += banding->result[i];
    for (int i = 0; is_of_source && i < axis; i++)
        covers += banding->source[i];
    return covers;
}

static int64_t source_unit(const Banding *banding, int axis)
{
    return (axis < 1 ? banding->source[1] : 1) * (axis < 2 ? banding->source[2] : 1);
}

static void tabulate_covers(const Job *job)
{
    const Program *program = job->params;
    const Pooling *pooling = &program->pooling;
    for (int i = 0; i < WINDOW_RANK; i++) {
        const WindowAxis *axis = &pooling->window.axes[i];
        const int64_t unit = source_unit(&program->banding, i);
        Cover *covers = (Cover *)covers_of(job, i, program->is_backward);
        for (int64_t at = 0; at < axis->output; at++) {
            const Range taps = taps_of(pooling, axis, at);
            covers[at] =
                (Cover){taps.begin * unit, taps.end * unit, weight_of(pooling, i, at, taps)};
        }
        covers = (Cover *)covers_of(job, i, false);
        for (int64_t at = 0; program->is_backward && at < axis->input; at++) {
            const Range taps = reach_of(program, i, (Range){at, at + 1});
            covers[at] = (Cover){taps.begin * unit, taps.end * unit, 1};
        }
    }
}

/* The covers of a band's positions. */
typedef struct {
    const Cover *begins[WINDOW_RANK];
    const Cover *ends[WINDOW_RANK];
} Stretch;

static Stretch stretch_of(const Job *job, bool is_of_source, Range rows)
{
    const Banding *banding = &((const Program *)job->params)->banding;
    const int64_t *extents = is_of_source ? banding->source : banding->result;
    Stretch stretch;
    for (int i = 0; i < WINDOW_RANK; i++) {
        const Cover *covers = covers_of(job, i, is_of_source);
        stretch.begins[i] = covers + (i == banding->axis ? rows.begin : 0);
        stretch.ends[i] = covers + (i == banding->axis ? rows.end : extents[i]);
    }
    return stretch;
}

/* Gives each term of a gradient the weight that its mean had. */
static void weigh_terms(const Job *job, const Band *band, double *terms)
{
    const Stretch stretch = stretch_of(job, true, band->source);
    const int64_t lanes = band->lanes;
    for (const Cover *z = stretch.begins[0]; z < stretch.ends[0]; z++)
        for (const Cover *y = stretch.begins[1]; y < stretch.ends[1]; y++)
            for (const Cover *x = stretch.begins[2]; x < stretch.ends[2]; x++, terms += lanes) {
                const double weight = z->weight * y->weight * x->weight;
                for (int64_t lane = 0; lane < lanes; lane++)
                    terms[lane] *= weight;
            }
}

/* Channels-last input is read where it lies, if no vector would leave it. */
static void load_band(const Job *job, const Band *band, char *slot, Sweep *sweep)
{
    const Program *program = job->params;
    const Staging *staging = &program->stagings[SOURCE];
    const int64_t row = program->banding.source_row;
    const Patch patch = band_patch(&job->operands[SOURCE], band, band->source, row);
    const bool is_direct = staging->conversion.count == 0 && !program->is_backward &&
                           patch.lane_step == patch.size && band->lanes % BAND_SLACK == 0;
    sweep->first = band->source.begin * row;
    sweep->source = is_direct ? patch.data : slot;
    sweep->pitch = is_direct ? patch.position_step : band->lanes * staging->size;
    if (!is_direct)
        patch_read(&patch, staging, slot, slot + program->offsets[SPARE]);
    if (program->is_backward)
        weigh_terms(job, band, (double *)slot);
}

static int64_t tap_step(const Program *program, int axis)
{
    const Banding *banding = &program->banding;
    return min_i64(program->pooling.window.axes[axis].dilation, banding->source[axis]) *
           source_unit(banding, axis);
}

static void sweep_band(const Job *job, const Band *band, char *slot)
{
    const Program *program = job->params;
    const Stretch stretch = stretch_of(job, false, band->result);
    const int64_t steps[] = {tap_step(program, 0), tap_step(program, 1)};
    int64_t *lines = (int64_t *)(slot + program->offsets[LINES]);
    Sweep sweep = {.lanes = band->lanes,
                   .lines = lines,
                   .covers = stretch.begins[2],
                   .count = stretch.ends[2] - stretch.begins[2],
                   .step = tap_step(program, 2),
                   .values = slot + program->offsets[VALUES],
                   .indices = slot + program->offsets[INDICES]};
    load_band(job, band, slot, &sweep);
    for (const Cover *z = stretch.begins[0]; z < stretch.ends[0]; z++)
        for (const Cover *y = stretch.begins[1]; y < stretch.ends[1]; y++) {
            int64_t count = 0;
            for (int64_t layer = z->begin; layer < z->end; layer += steps[0])
                for (int64_t line = y->begin; line < y->end; line += steps[1])
                    lines[count++] = layer + line;
            sweep.line_count = count;
            sweep.weight = z->weight * y->weight;
            program->loop(&sweep);
            sweep.values += sweep.count * sweep.lanes * program->stagings[VALUES].size;
            sweep.indices += sweep.count * sweep.lanes * program->stagings[INDICES].size;
        }
}

static void pool_bands(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const Banding *banding = &program->banding;
    char *buffers = slot;
    for (int64_t unit = begin; unit < end; unit++) {
        const Band band = band_at(banding, program, &job->operands[SOURCE], unit);
        sweep_band(job, &band, buffers);
        for (int i = VALUES; i <= INDICES; i++) {
            if (tensor_count(&job->operands[i]) == 0)
                continue;
            const Patch patch =
                band_patch(&job->operands[i], &band, band.result, banding->result_row);
            patch_write(&patch, &program->stagings[i], buffers + program->offsets[i],
                        buffers + program->offsets[SPARE]);
        }
    }
}

static void run_pooling(const Job *job)
{
    tabulate_covers(job);
    parallel_slots(job, &job->operands[SLOTS], ((const Program *)job->params)->banding.units,
                   pool_bands);
}

/* Places the buffers, and returns the size of a slot. */
static int64_t lay_out_slot(Program *program, int source_size)
{
    const Banding *banding = &program->banding;
    const int64_t source = banding->source_rows * banding->source_row;
    const int64_t result = banding->result_rows * banding->result_row;
    int64_t end = 0;
    for (int i = SOURCE; i <= INDICES; i++) {
        program->offsets[i] = end;
        end += band_bytes(banding, i == SOURCE ? source : result, program->stagings[i].size);
    }
    program->offsets[LINES] = end;
    end += (int64_t)round_up((size_t)(source / banding->source[2] + 1) * sizeof(int64_t), 64);
    program->offsets[SPARE] = end;
    if (program->stagings[SOURCE].conversion.count == 0)
        source_size = 0;
    return end + max_i64(band_bytes(banding, source, source_size),
                         band_bytes(banding, result, sizeof(int64_t)));
}

/* `dtypes` are those of the loop's source, values and indices. */
static aclnnStatus plan_sweeps(Plan *plan, Program *program, const aclDataType dtypes[3],
                               const Tensor *source, const Tensor *values, const Tensor *indices)
{
    if (tensor_count(source) == 0 || tensor_count(values ? values : indices) == 0)
        return plan_fill(plan, 0, values);
    Banding *banding = &program->banding;
    *banding = (Banding){.lanes = MAX_LANES, .reach = reach_of};
    int64_t cover_count = 0;
    for (int i = 0; i < WINDOW_RANK; i++) {
        const WindowAxis *axis = &program->pooling.window.axes[i];
        banding->source[i] = program->is_backward ? axis->output : axis->input;
        banding->result[i] = program->is_backward ? axis->input : axis->output;
        cover_count += axis->output + (program->is_backward ? axis->input : 0);
    }
    BandViews views = {.outs = {values, indices}};
    TRY(plan_banding(plan, source, program->pooling.rank, program, banding, &views));
    program->stagings[SOURCE] = staging_from(source->dtype, dtypes[SOURCE]);
    for (int i = VALUES; i <= INDICES; i++) {
        const Tensor *out = views.outs[i - VALUES];
        program->stagings[i] = staging_to(out ? out->dtype : dtypes[i], dtypes[i]);
    }
    Tensor covers;
    Tensor slots;
    TRY(plan_scratch(plan, &(Shape){2, {cover_count, sizeof(Cover) / 8}}, ACL_INT64, &covers));
    TRY(plan_band_slots(plan, banding, lay_out_slot(program, dtype_size(source->dtype)), &slots));
    TRY(plan_step(plan,
                  &(StepSpec){run_pooling, PARAMS(*program),
                              USES(READS(&views.source), WRITES(values ? &views.results[0] : NULL),
                                   WRITES(indices ? &views.results[1] : NULL), WRITES(&covers),
                                   WRITES(&slots))}));
    return plan_band_results(plan, &views);
}

static bool has_short_sums(const Pooling *pooling)
{
    double taps = 1;
    for (int i = 0; i < WINDOW_RANK; i++) {
        const WindowAxis *axis = &pooling->window.axes[i];
        const int64_t size =
            pooling->is_adaptive ? axis->input / max_i64(axis->output, 1) + 2 : axis->size;
        taps *= (double)min_i64(size, axis->input);
    }
    return taps <= MAX_SHORT_SUM;
}

aclnnStatus plan_window_means(Plan *plan, const Pooling *pooling, const Tensor *wide,
                              const Tensor *narrow)
{
    const aclDataType dtype = has_short_sums(pooling) ? wide->dtype : ACL_FLOAT;
    Program program = {*pooling, .loop = ISA_PICK(sweep_loops)->means[dtype]};
    return plan_sweeps(plan, &program, (aclDataType[]){dtype, ACL_FLOAT, ACL_INT32}, wide, narrow,
                       NULL);
}

aclnnStatus plan_window_means_backward(Plan *plan, const Pooling *pooling, const Tensor *narrow,
                                       const Tensor *wide)
{
    Program program = {*pooling, true, .loop = ISA_PICK(sweep_loops)->means[ACL_DOUBLE]};
    return plan_sweeps(plan, &program, (aclDataType[]){ACL_DOUBLE, ACL_FLOAT, ACL_INT32}, narrow,
                       wide, NULL);
}

aclnnStatus plan_window_maxima(Plan *plan, const Pooling *pooling, const Tensor *wide,
                               const Tensor *narrow, const Tensor *indices)
{
    const SweepLoops *loops = ISA_PICK(sweep_loops);
    Program program = {*pooling, .loop = loops->indexed_maxima[ACL_DOUBLE]};
    if (wide->dtype == ACL_DOUBLE ||
        (indices && WINDOW_PRODUCT(&pooling->window, input) > INT32_MAX))
        return plan_sweeps(plan, &program, (aclDataType[]){ACL_DOUBLE, ACL_DOUBLE, ACL_INT64}, wide,
                           narrow, indices);
    const aclDataType dtype = wide->dtype;
    program.loop = indices ? loops->indexed_maxima[dtype] : loops->maxima[dtype];
    return plan_sweeps(plan, &program, (aclDataType[]){dtype, ACL_FLOAT, ACL_INT32}, wide, narrow,
                       indices);
}
