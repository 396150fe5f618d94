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

void find_taps(const Unit *unit)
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

void find_positions(Unit *unit)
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

int64_t patch_size(const Unit *unit)
{
    const Program *program = unit->program;
    const bool may_pair = unit->operands[WIDE].dtype == ACL_BF16 && !program->is_depthwise;
    return may_pair ? program->pixels * program->channels[WIDE].size : 0;
}

void read_patch(const Unit *unit, Range channels)
{
    const Tensor *wide = &unit->operands[WIDE];
    const int64_t first = unit->group * unit->program->channels[WIDE].extent + channels.begin;
    fill_patch(unit, 0, room(unit, PATCH),
               wide->data + first * wide->strides[AXES] * dtype_size(wide->dtype),
               length_of(channels));
}

Matrix rows_read(const Unit *unit, Range channels)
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

bool choose_boxes(Program *program, int64_t positions)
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

/* Such an axis is read through a view with its stride. */
static bool skips_inputs(const WindowAxis *axis)
{
    return axis->size == 1 && axis->padding == 0;
}

void start_program(Program *program, const Convolution *convolution)
{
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

Tensor wide_view(const Convolution *convolution)
{
    Tensor wide = channels_last(convolution->wide);
    for (int i = 0; i < WINDOW_RANK; i++) {
        const WindowAxis *axis = &convolution->window.axes[i];
        if (skips_inputs(axis))
            tensor_slice(&wide, 1 + i, 0, axis->output, axis->stride);
    }
    return wide;
}

int64_t place_rooms(Program *program, const int64_t *counts)
{
    int64_t size = 0;
    for (int which = 0; which < ROOM_COUNT; which++) {
        program->room_at[which] = size;
        size += (int64_t)round_up((size_t)counts[which], CHANNEL_SLACK) + CHANNEL_SLACK;
    }
    return size;
}

void move_to_box(Unit *unit, int64_t index)
{
    const Cut *boxes = unit->program->boxes;
    for (int axis = LAST; axis >= 0; index /= boxes[axis--].count)
        unit->box[axis] = block_of(boxes[axis], index % boxes[axis].count);
}

Tensor narrow_part(const Unit *unit)
{
    Tensor part = unit->operands[NARROW];
    for (int axis = 0; axis < AXES; axis++)
        tensor_slice(&part, axis, unit->box[axis].begin, length_of(unit->box[axis]), 1);
    tensor_slice(&part, AXES, first_narrow(unit), length_of(unit->narrow), 1);
    return part;
}
