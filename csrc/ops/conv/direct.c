/* Convolutions that build no columns. What a box of positions covers is copied once, as floats with
 * its padding and with channels last, and the products read that patch through tables of offsets.
 * So the images may have any layout. */
#include "engine/cursor.h"
#include "engine/float_product.h"
#include "engine/stream.h"
#include "ops/conv/cut.h"
#include "ops/conv/depthwise.h"
#include "ops/conv/tiles.h"
#include "plan/elementwise.h"
#include "plan/slots.h"

enum { BIAS = WEIGHT + 1, SLOTS };
enum { AXES = 1 + WINDOW_RANK, LAST = AXES - 1 }; /* the batch comes first, as a window of one */
enum { PATCH, SUMS, TURNED, PACKED, ROW_AT, DEPTH_AT, ROOM_COUNT };
enum { MAX_PATCH = 3 << 14, MAX_DIRECT_SLOTS = 32 };

typedef struct {
    WindowAxis axes[AXES];
    Cut boxes[AXES];
    int64_t patch_steps[AXES]; /* in pixels */
    int64_t pixels;
    int64_t positions; /* of a whole box */
    int64_t box_count;
    int64_t taps;
    int64_t groups; /* 1 if depthwise */
    Cut channels[2];
    bool is_depthwise;
    bool is_planar; /* the wide side has its channels apart */
    bool streams;
    int64_t room_at[ROOM_COUNT]; /* in floats */
    Conversion round;
    const FloatKernels *floats;
    const DepthwiseKernel *depthwise;
} Program;

/* A box of positions, by a block of one group's narrow channels. */
typedef struct {
    const Program *program;
    const Tensor *operands; /* images are [N, D, H, W, C] */
    float *slot;
    Range box[AXES];
    int64_t positions;
    int64_t group;
    Range narrow;
} Unit;

static void *room(const Unit *unit, int which)
{
    return unit->slot + unit->program->room_at[which];
}

static int64_t covered(const WindowAxis *axis, int64_t positions)
{
    return (positions - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

/* The offsets of a grid's points, in row-major order. Returns their count. */
static int64_t fill_grid(int32_t *offsets, const int64_t *counts, const int64_t *steps, int rank)
{
    int64_t filled = 1;
    offsets[0] = 0;
    for (int axis = rank - 1; axis >= 0; filled *= counts[axis--])
        for (int64_t i = filled; i < filled * counts[axis]; i++)
            offsets[i] = offsets[i - filled] + (int32_t)steps[axis];
    return filled;
}

/* In the order of the weights: for each channel, all its taps. */
static void find_taps(const Unit *unit)
{
    const Program *program = unit->program;
    const int64_t pitch = program->channels[WIDE].size;
    int64_t counts[AXES] = {program->is_depthwise ? 1 : pitch};
    int64_t steps[AXES] = {1};
    for (int axis = 1; axis < AXES; axis++) {
        counts[axis] = program->axes[axis].size;
        steps[axis] = program->axes[axis].dilation * program->patch_steps[axis] * pitch;
    }
    fill_grid(room(unit, DEPTH_AT), counts, steps, AXES);
}

/* Neighbours read neighbouring memory. */
static void move_to(Unit *unit, int64_t index)
{
    const Program *program = unit->program;
    const Cut narrow = program->channels[NARROW];
    const int64_t per_image = program->box_count / program->boxes[0].count;
    const int64_t inner = program->is_depthwise && program->is_planar ? per_image : 1;
    unit->narrow = block_of(narrow, index / inner % narrow.count);
    index = index / inner / narrow.count * inner + index % inner;
    for (int axis = LAST; axis >= 0; index /= program->boxes[axis--].count)
        unit->box[axis] = block_of(program->boxes[axis], index % program->boxes[axis].count);
    unit->group = index;
}

static void find_positions(Unit *unit)
{
    const Program *program = unit->program;
    int64_t counts[AXES];
    int64_t steps[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        counts[axis] = length_of(unit->box[axis]);
        steps[axis] =
            program->axes[axis].stride * program->patch_steps[axis] * program->channels[WIDE].size;
    }
    unit->positions = fill_grid(room(unit, ROW_AT), counts, steps, AXES);
}

/* Fills the patch from one axis on. */
static void fill_patch(const Unit *unit, int axis, float *to, const char *from, int64_t channels)
{
    const Program *program = unit->program;
    const Tensor *wide = &unit->operands[WIDE];
    const WindowAxis *own = &program->axes[axis];
    const int64_t step = program->patch_steps[axis] * program->channels[WIDE].size;
    const int64_t start = unit->box[axis].begin * own->stride - own->padding;
    const int64_t count = covered(own, length_of(unit->box[axis]));
    const int64_t begin = min_i64(max_i64(-start, 0), count);
    const int64_t end = max_i64(min_i64(own->input - start, count), begin);
    const int64_t from_step = wide->strides[axis] * dtype_size(wide->dtype);
    memset(to, 0, (size_t)(begin * step) * sizeof(float));
    memset(to + end * step, 0, (size_t)((count - end) * step) * sizeof(float));
    if (axis < LAST)
        for (int64_t i = begin; i < end; i++)
            fill_patch(unit, axis + 1, to + i * step, from + (start + i) * from_step, channels);
    else if (begin < end)
        program->floats->widen(to + begin * step, step,
                               &(Matrix){(char *)from + (start + begin) * from_step, wide->dtype,
                                         end - begin, channels, wide->strides[LAST],
                                         wide->strides[AXES]});
}

static void read_patch(const Unit *unit, Range channels)
{
    const Tensor *wide = &unit->operands[WIDE];
    const int64_t first = unit->group * unit->program->channels[WIDE].extent + channels.begin;
    fill_patch(unit, 0, room(unit, PATCH),
               wide->data + first * wide->strides[AXES] * dtype_size(wide->dtype),
               length_of(channels));
}

/* The first rows that a unit reads for a block of channels, as runs of memory: for fetching only.
 */
static Matrix rows_read(const Unit *unit, Range channels)
{
    const Program *program = unit->program;
    Tensor part = unit->operands[WIDE];
    for (int axis = 0; axis < AXES; axis++) {
        const WindowAxis *own = &program->axes[axis];
        const int64_t start = unit->box[axis].begin * own->stride - own->padding;
        const int64_t end = min_i64(start + covered(own, length_of(unit->box[axis])), own->input);
        if (end <= max_i64(start, 0))
            return (Matrix){0};
        tensor_slice(&part, axis, max_i64(start, 0), end - max_i64(start, 0), 1);
    }
    tensor_slice(&part, AXES, unit->group * program->channels[WIDE].extent + channels.begin,
                 length_of(channels), 1);
    if (program->is_planar)
        tensor_move_axis(&part, AXES, 0);
    Walk walk;
    walk_start(&walk, &part, 0);
    return (Matrix){walk.at,
                    part.dtype,
                    walk.rank > 1 ? walk.dims[1] : 1,
                    walk_dense_run(&walk),
                    walk.rank > 1 ? walk.steps[1] / walk.size : 0,
                    1};
}

static int64_t first_narrow(const Unit *unit)
{
    return unit->group * unit->program->channels[NARROW].extent + unit->narrow.begin;
}

/* The unit's filters, one in each column. */
static Matrix filters_of(const Unit *unit)
{
    const Tensor *weight = &unit->operands[WEIGHT];
    const int64_t count = weight->shape.dims[0];
    const Matrix all =
        matrix_dense(weight->data, weight->dtype, count, tensor_count(weight) / count);
    return matrix_transposed(matrix_rows(all, first_narrow(unit), length_of(unit->narrow)));
}

static const float *bias_of(const Unit *unit)
{
    const Tensor *bias = &unit->operands[BIAS];
    return tensor_count(bias) > 0 ? (const float *)bias->data + first_narrow(unit) : NULL;
}

static void sum_products(const Unit *unit, const Unit *next, Matrix sums)
{
    const Program *program = unit->program;
    const float *bias = bias_of(unit);
    for (int64_t block = 0; block < program->channels[WIDE].count; block++) {
        const Range wide = block_of(program->channels[WIDE], block);
        const int64_t depth = length_of(wide) * program->taps;
        const int64_t later = (block + 1) % program->channels[WIDE].count;
        read_patch(unit, wide);
        program->floats->multiply(&(FloatProduct){
            sums, matrix_dense(room(unit, PATCH), ACL_FLOAT, sums.rows, depth),
            matrix_rows(filters_of(unit), wide.begin * program->taps, depth), 1, bias || block > 0,
            room(unit, PACKED), .addend = block == 0 ? bias : NULL, .addend_step = 0,
            .row_at = room(unit, ROW_AT), .depth_at = room(unit, DEPTH_AT),
            .wanted = rows_read(later ? unit : next, block_of(program->channels[WIDE], later))});
    }
}

static void sum_depthwise(const Unit *unit, const Unit *next, Matrix sums)
{
    const Program *program = unit->program;
    const Matrix filters = filters_of(unit);
    float *weights = room(unit, PACKED);
    float *bias = weights + program->taps * sums.columns;
    program->floats->widen(weights, sums.columns, &filters);
    memset(bias, 0, (size_t)(sums.columns + CHANNEL_SLACK) * sizeof(float));
    if (bias_of(unit))
        memcpy(bias, bias_of(unit), (size_t)sums.columns * sizeof(float));
    read_patch(unit, unit->narrow);
    program->depthwise->run(&(DepthwiseSums){(float *)sums.data, room(unit, PATCH), weights, bias,
                                             room(unit, ROW_AT), room(unit, DEPTH_AT), sums.rows,
                                             program->taps, sums.columns,
                                             rows_read(next, next->narrow)});
}

static void write_run(const Program *program, Cursor *cursor, const float *sums, int64_t count)
{
    for (int64_t run = 0; count > 0; sums += run, count -= run) {
        run = min_i64(min_i64(walk_dense_run(&cursor->walk), count), TILE);
        if (!program->streams || run < BLOCK) {
            run = program->streams ? min_i64(count, TILE) : count;
            cursor_write(cursor, sums, sizeof(float), run);
            continue;
        }
        Tile rounded;
        if (program->round.count > 0)
            conversion_apply(&program->round, &rounded, sums, run);
        stream_bytes(walk_take(&cursor->walk, run),
                     program->round.count > 0 ? (const void *)&rounded : sums,
                     (size_t)(run * cursor->walk.size));
    }
}

static void write_sums(const Unit *unit, Matrix sums)
{
    const Program *program = unit->program;
    Tensor out = unit->operands[NARROW];
    for (int axis = 0; axis < AXES; axis++)
        tensor_slice(&out, axis, unit->box[axis].begin, length_of(unit->box[axis]), 1);
    tensor_slice(&out, AXES, first_narrow(unit), sums.columns, 1);
    const bool turns = out.strides[AXES] != 1;
    if (turns)
        tensor_move_axis(&out, AXES, 0);
    Cursor cursor;
    cursor_start(&cursor, &out, &program->round, 0);
    if (!turns)
        write_run(program, &cursor, (const float *)sums.data, sums.rows * sums.columns);
    float *turned = room(unit, TURNED);
    const int64_t step = sums.rows + (sums.rows % 128 == 0 ? CHANNEL_SLACK : 0); /* cache sets */
    for (int64_t channel = 0; turns && channel < sums.columns; channel += CHANNEL_SLACK) {
        const Matrix planes = matrix_rows(matrix_transposed(sums), channel, CHANNEL_SLACK);
        program->floats->widen(turned, step, &planes);
        for (int64_t i = 0; i < planes.rows; i++)
            write_run(program, &cursor, turned + i * step, sums.rows);
    }
}

static void compute_units(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    Unit unit = {.program = program, .operands = job->operands, .slot = slot};
    find_taps(&unit);
    /* Spare lanes read what no channel has filled, and subnormals there would slow them down. */
    if (program->is_depthwise && program->channels[WIDE].extent % CHANNEL_SLACK != 0)
        memset(room(&unit, PATCH), 0, (size_t)program->room_at[PATCH + 1] * sizeof(float));
    for (int64_t index = begin; index < end; index++) {
        Unit next = unit;
        move_to(&next, min_i64(index + 1, end - 1));
        move_to(&unit, index);
        find_positions(&unit);
        const Matrix sums =
            matrix_dense(room(&unit, SUMS), ACL_FLOAT, unit.positions, length_of(unit.narrow));
        if (program->is_depthwise)
            sum_depthwise(&unit, &next, sums);
        else
            sum_products(&unit, &next, sums);
        write_sums(&unit, sums);
    }
    if (program->streams)
        stream_end();
}

static int64_t unit_count(const Program *program)
{
    return program->groups * program->box_count * program->channels[NARROW].count;
}

static void run_direct(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], unit_count(job->params), compute_units);
}

/* Returns false if the patch would be too large, or mostly unused. */
static bool choose_boxes(Program *program, int64_t positions)
{
    enum { WIDEST = 128 }; /* windows overlap, so a box wants several rows */
    const bool has_rows = program->axes[LAST - 1].size > 1;
    program->pixels = program->positions = program->box_count = 1;
    for (int axis = LAST; axis >= 0; axis--) {
        const int64_t limit = positions / program->positions;
        const Cut box = cut(program->axes[axis].output,
                            axis == LAST && has_rows ? min_i64(limit, WIDEST) : limit);
        const int64_t extent = covered(&program->axes[axis], box.size);
        if (extent > MAX_PATCH / CHANNEL_SLACK / program->pixels)
            return false;
        program->boxes[axis] = box;
        program->patch_steps[axis] = program->pixels;
        program->pixels *= extent;
        program->positions *= box.size;
        program->box_count *= box.count;
    }
    return program->pixels <= 4 * program->positions * program->taps;
}

/* A large box outweighs its pass over the weights. */
static bool choose_blocks(Program *program, const Convolution *convolution)
{
    enum { MOST_POSITIONS = 512, FEWEST_POSITIONS = 128, WANTED_UNITS = 2 };
    const int64_t narrow = convolution->narrow->shape.dims[1] / program->groups;
    const int64_t wide = convolution->wide->shape.dims[1] / program->groups;
    program->channels[NARROW] = cut_vectors(narrow, 2 * PACKED_COLUMNS);
    int64_t positions = MOST_POSITIONS;
    while (!choose_boxes(program, positions) ||
           (unit_count(program) < WANTED_UNITS && program->positions >= 2 * FEWEST_POSITIONS)) {
        positions /= 2;
        if (positions < FEWEST_POSITIONS / 4)
            return false;
    }
    const int64_t most = min_i64(MAX_PATCH / program->pixels, 256);
    program->channels[WIDE] = cut_vectors(
        wide,
        program->is_depthwise ? min_i64(most, program->is_planar ? CHANNEL_SLACK : 64) : most);
    if (program->is_depthwise)
        program->channels[NARROW] = program->channels[WIDE];
    return true;
}

/* Such an axis is read through a view with its stride. */
static bool skips_inputs(const WindowAxis *axis)
{
    return axis->size == 1 && axis->padding == 0;
}

static bool choose_program(Program *program, const Convolution *convolution)
{
    enum { FEWEST_FILTERS = 8, FEWEST_DEPTHWISE = 4 }; /* vectors run along these */
    const Tensor *weight = convolution->weight;
    const int64_t images = convolution->wide->shape.dims[0];
    const int64_t filters = weight->shape.dims[0] / convolution->groups;
    *program = (Program){.axes = {{images, images, 1, 1, 1, 0}},
                         .taps = WINDOW_PRODUCT(&convolution->window, size),
                         .is_planar = convolution->wide->strides[1] != 1,
                         .is_depthwise = filters == 1 && weight->shape.dims[1] == 1};
    memcpy(program->axes + 1, convolution->window.axes, sizeof convolution->window.axes);
    for (WindowAxis *axis = program->axes; axis < program->axes + AXES; axis++)
        if (skips_inputs(axis))
            *axis = (WindowAxis){axis->output, axis->output, 1, 1, 1, 0};
    program->groups = program->is_depthwise ? 1 : convolution->groups;
    if (!is_float_factor(weight->dtype) ||
        (program->is_depthwise ? convolution->groups < FEWEST_DEPTHWISE : filters < FEWEST_FILTERS))
        return false;
    /* Such planes are their own columns. */
    if (covers_one_element(&convolution->window) && !program->is_depthwise &&
        tensor_is_dense(convolution->wide))
        return false;
    return choose_blocks(program, convolution);
}

bool suits_direct(const Convolution *convolution)
{
    Program program;
    return choose_program(&program, convolution);
}

static Tensor channels_last(const Tensor *images)
{
    Tensor view = *images;
    while (view.shape.rank <= AXES) {
        view.shape.dims[view.shape.rank] = 1;
        view.strides[view.shape.rank++] = 0;
        tensor_move_axis(&view, view.shape.rank - 1, 2);
    }
    tensor_move_axis(&view, 1, AXES);
    return view;
}

static aclnnStatus plan_rooms(Plan *plan, Program *program, Tensor *slots)
{
    const int64_t wide = program->channels[WIDE].size;
    const int64_t narrow = program->channels[NARROW].size;
    const int64_t depth = program->taps * (program->is_depthwise ? 1 : wide);
    const int64_t counts[] = {[PATCH] = program->pixels * wide,
                              [SUMS] = program->positions * narrow,
                              [TURNED] = (program->positions + CHANNEL_SLACK) * CHANNEL_SLACK,
                              [PACKED] = program->is_depthwise ? (depth + 1) * narrow
                                                               : float_product_room(depth, narrow),
                              [ROW_AT] = program->positions,
                              [DEPTH_AT] = depth};
    int64_t size = 0;
    for (int which = 0; which < ROOM_COUNT; which++) {
        program->room_at[which] = size;
        size += (int64_t)round_up((size_t)counts[which], CHANNEL_SLACK) + CHANNEL_SLACK;
    }
    const int64_t count = slot_count(unit_count(program), counts[SUMS] * (1 + depth / 16));
    return plan_slots(plan, min_i64(count, MAX_DIRECT_SLOTS), size, ACL_FLOAT, slots);
}

aclnnStatus plan_direct(Plan *plan, const Convolution *convolution)
{
    Tensor wide = channels_last(convolution->wide);
    const Tensor narrow = channels_last(convolution->narrow);
    const bool has_bias = convolution->bias != NULL;
    Program program;
    Tensor weight;
    Tensor bias;
    Tensor slots;
    choose_program(&program, convolution);
    for (int i = 0; i < WINDOW_RANK; i++) {
        const WindowAxis *axis = &convolution->window.axes[i];
        if (skips_inputs(axis))
            tensor_slice(&wide, 1 + i, 0, axis->output, axis->stride);
    }
    program.round = conversion_between(ACL_FLOAT, narrow.dtype);
    program.streams = tensor_count(&narrow) * dtype_size(narrow.dtype) >= STREAMING_SIZE;
    program.floats = ISA_PICK(float_kernels);
    program.depthwise = ISA_PICK(depthwise_kernel);
    TRY(plan_dense(plan, convolution->weight, convolution->weight->dtype, &weight));
    if (has_bias)
        TRY(plan_dense(plan, convolution->bias, ACL_FLOAT, &bias));
    TRY(plan_rooms(plan, &program, &slots));
    return plan_step(plan, &(StepSpec){run_direct, PARAMS(program),
                                       USES(READS(&wide), WRITES(&narrow), READS(&weight),
                                            READS(has_bias ? &bias : NULL), WRITES(&slots))});
}
