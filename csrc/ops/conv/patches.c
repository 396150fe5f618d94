#include "ops/conv/patches.h"

#include "common/walk.h"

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

static int64_t pixel_size(const Program *program)
{
    return program->plane_step ? 1 : program->channels[INPUT].size;
}

void find_taps(const Unit *unit)
{
    const Program *program = unit->program;
    const int64_t pitch = pixel_size(program);
    int64_t counts[AXES] = {program->is_depthwise ? 1 : pitch};
    int64_t steps[AXES] = {1};
    for (int axis = 1; axis < AXES; axis++) {
        counts[axis] = program->axes[axis].size;
        steps[axis] = program->axes[axis].dilation * program->patch_steps[axis] * pitch;
    }
    fill_grid(buffer(unit, DEPTH_AT), counts, steps, AXES);
}

void find_positions(Unit *unit)
{
    const Program *program = unit->program;
    int64_t counts[AXES];
    int64_t steps[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        counts[axis] = length_of(unit->tile[axis]);
        steps[axis] = program->axes[axis].stride * program->patch_steps[axis] * pixel_size(program);
    }
    unit->positions = fill_grid(buffer(unit, ROW_AT), counts, steps, AXES);
}

/* Fills the patch from one axis on. */
static void fill_patch(const Unit *unit, int axis, float *to, const char *from, int64_t channels)
{
    const Program *program = unit->program;
    const Tensor *input = &unit->operands[INPUT];
    const WindowAxis *own = &program->axes[axis];
    const int64_t step = program->patch_steps[axis] * pixel_size(program);
    const int64_t start = unit->tile[axis].begin * own->stride - own->padding;
    const int64_t count = covered(own, length_of(unit->tile[axis]));
    const int64_t begin = min_i64(max_i64(-start, 0), count);
    const int64_t end = max_i64(min_i64(own->input - start, count), begin);
    const int64_t from_step = input->strides[axis] * dtype_size(input->dtype);
    if (!program->plane_step) {
        memset(to, 0, (size_t)(begin * step) * sizeof(float));
        memset(to + end * step, 0, (size_t)((count - end) * step) * sizeof(float));
    }
    for (int64_t i = begin; axis < LAST && i < end; i++)
        fill_patch(unit, axis + 1, to + i * step, from + (start + i) * from_step, channels);
    if (axis < LAST || begin == end)
        return;
    const Matrix pixels = {(char *)from + (start + begin) * from_step,
                           input->dtype,
                           end - begin,
                           channels,
                           input->strides[LAST],
                           input->strides[AXES]};
    const Matrix planes = matrix_transposed(pixels);
    program->floats->widen(to + begin * step, program->plane_step ? program->plane_step : step,
                           program->plane_step ? &planes : &pixels);
}

int64_t patch_size(const Unit *unit)
{
    const Program *program = unit->program;
    const bool may_pair = unit->operands[INPUT].dtype == ACL_BF16 && !program->is_depthwise;
    return may_pair ? program->pixels * program->channels[INPUT].size : 0;
}

void read_patch(const Unit *unit, Range channels)
{
    const Tensor *input = &unit->operands[INPUT];
    const int64_t first = unit->group * unit->program->channels[INPUT].extent + channels.begin;
    fill_patch(unit, 0, buffer(unit, PATCH),
               input->data + first * input->strides[AXES] * dtype_size(input->dtype),
               length_of(channels));
}

Matrix rows_read(const Unit *unit, Range channels)
{
    const Program *program = unit->program;
    Tensor part = unit->operands[INPUT];
    for (int axis = 0; axis < AXES; axis++) {
        const WindowAxis *own = &program->axes[axis];
        const int64_t start = unit->tile[axis].begin * own->stride - own->padding;
        const int64_t end = min_i64(start + covered(own, length_of(unit->tile[axis])), own->input);
        if (end <= max_i64(start, 0))
            return (Matrix){0};
        tensor_slice(&part, axis, max_i64(start, 0), end - max_i64(start, 0), 1);
    }
    tensor_slice(&part, AXES, unit->group * program->channels[INPUT].extent + channels.begin,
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

bool choose_tiles(Program *program, int64_t positions)
{
    enum { WIDEST = 128 }; /* windows overlap, so a tile wants several rows */
    const bool has_rows = program->axes[LAST - 1].size > 1;
    program->pixels = program->positions = program->tile_count = 1;
    for (int axis = LAST; axis >= 0; axis--) {
        const int64_t limit = positions / program->positions;
        const Blocking tile = even_blocks(
            program->axes[axis].output, axis == LAST && has_rows ? min_i64(limit, WIDEST) : limit);
        const int64_t extent = covered(&program->axes[axis], tile.size);
        if (extent > MAX_PATCH / CHANNEL_SLACK / program->pixels)
            return false;
        program->tiles[axis] = tile;
        program->patch_steps[axis] = program->pixels;
        program->pixels *= extent;
        program->positions *= tile.size;
        program->tile_count *= tile.count;
    }
    return program->pixels <= 4 * program->positions * program->taps;
}

/* Such an axis is read through a view with its stride. */
static bool skips_inputs(const WindowAxis *axis)
{
    return axis->size == 1 && axis->padding == 0;
}

void start_program(Program *program, const Convolution *convolution)
{
    const Tensor *weight = convolution->weight;
    const int64_t images = convolution->input->shape.dims[0];
    const int64_t filters = weight->shape.dims[0] / convolution->groups;
    *program = (Program){.axes = {{images, images, 1, 1, 1, 0}},
                         .taps = WINDOW_PRODUCT(&convolution->window, size),
                         .is_planar = convolution->input->strides[1] != 1,
                         .is_depthwise = filters == 1 && weight->shape.dims[1] == 1};
    memcpy(program->axes + 1, convolution->window.axes, sizeof convolution->window.axes);
    for (WindowAxis *axis = program->axes; axis < program->axes + AXES; axis++)
        if (skips_inputs(axis))
            *axis = (WindowAxis){axis->output, axis->output, 1, 1, 1, 0};
    program->groups = program->is_depthwise ? 1 : convolution->groups;
}

Tensor channels_last(const Tensor *images)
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

Tensor input_view(const Convolution *convolution)
{
    Tensor input = channels_last(convolution->input);
    for (int i = 0; i < WINDOW_RANK; i++) {
        const WindowAxis *axis = &convolution->window.axes[i];
        if (skips_inputs(axis))
            tensor_slice(&input, 1 + i, 0, axis->output, axis->stride);
    }
    return input;
}

int64_t lay_out_buffers(Program *program, const int64_t *counts)
{
    int64_t size = 0;
    for (int which = 0; which < BUFFER_COUNT; which++) {
        program->buffer_at[which] = size;
        size += (int64_t)round_up((size_t)counts[which], CHANNEL_SLACK) + CHANNEL_SLACK;
    }
    return size;
}

void move_to_tile(Unit *unit, int64_t index)
{
    const Blocking *tiles = unit->program->tiles;
    for (int axis = LAST; axis >= 0; index /= tiles[axis--].count)
        unit->tile[axis] = block_of(tiles[axis], index % tiles[axis].count);
}

Tensor output_part(const Unit *unit)
{
    Tensor part = unit->operands[OUTPUT];
    for (int axis = 0; axis < AXES; axis++)
        tensor_slice(&part, axis, unit->tile[axis].begin, length_of(unit->tile[axis]), 1);
    tensor_slice(&part, AXES, first_output_channel(unit), length_of(unit->output), 1);
    return part;
}
