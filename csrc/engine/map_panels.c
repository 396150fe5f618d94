/* An input that lies across the output's rows would cost a cache line for each element. So the job
 * is cut into panels, and each panel of such an input is first turned the right way. */
#include "engine/map_program.h"
#include "engine/transpose.h"

enum { SMALLEST_JOB = 256, STAGING_SIZE = 80 << 10, RUN_SIZE = 256 };

/* The operands' last axis is the output's innermost, and the one before it the crossed inputs'. */
typedef struct {
    const MapProgram *program;
    unsigned crossed; /* a bit for each operand */
    bool is_nontemporal;
    int64_t rows; /* of a whole panel */
    int64_t columns;
    Tensor operands[1 + MAX_MAP_INPUTS];
} Panels;

static int innermost_axis(const Tensor *tensor)
{
    int axis = tensor->shape.rank - 1;
    while (tensor->shape.dims[axis] == 1)
        axis--;
    return axis;
}

/* The axis along which it is dense, if it is scattered along `inner`, or else -1. */
static int crossing_axis(const Tensor *tensor, int inner)
{
    for (int axis = inner - 1; imaxabs(tensor->strides[inner]) > 1 && axis >= 0; axis--)
        if (tensor->strides[axis] == 1 && tensor->shape.dims[axis] > 1)
            return axis;
    return -1;
}

/* Drops the axes of extent 1, and joins those that continue each other in every operand. */
static void merge_axes(Tensor *merged, const Tensor *operands, int count)
{
    int rank = 0;
    memcpy(merged, operands, (size_t)count * sizeof *merged);
    for (int axis = 0; axis < operands->shape.rank; axis++) {
        const int64_t extent = operands->shape.dims[axis];
        if (extent == 1)
            continue;
        bool continues = rank > 0;
        for (int i = 0; continues && i < count; i++)
            continues = merged[i].strides[rank - 1] == operands[i].strides[axis] * extent;
        rank += !continues;
        for (int i = 0; i < count; i++) {
            merged[i].shape.dims[rank - 1] =
                extent * (continues ? merged[i].shape.dims[rank - 1] : 1);
            merged[i].strides[rank - 1] = operands[i].strides[axis];
            merged[i].shape.rank = rank;
        }
    }
}

/* Replaces the view by a turned copy in `staging`. Returns the bytes taken. */
static int64_t stage(Tensor *view, char *staging)
{
    const int size = dtype_size(view->dtype);
    const int64_t rows = view->shape.dims[0];
    const int64_t columns = view->shape.dims[1];
    const int64_t pitch =
        columns * size + (columns * size % (4 * CACHE_LINE) == 0 ? CACHE_LINE : 0);
    transpose_block(staging, pitch, view->data, view->strides[1] * size, columns, rows, size);
    view->data = staging;
    view->strides[0] = pitch / size;
    view->strides[1] = 1;
    return (int64_t)round_up((size_t)(rows * pitch), CACHE_LINE);
}

static void run_panel(const Panels *panels, int64_t index)
{
    _Alignas(CACHE_LINE) char staging[STAGING_SIZE + MAX_MAP_INPUTS * CACHE_LINE];
    const Shape *shape = &panels->operands[0].shape;
    const int inner = shape->rank - 1;
    int64_t first[MAX_RANK];
    for (int axis = inner; axis >= 0; axis--) {
        const int64_t step = axis == inner ? panels->columns : axis == inner - 1 ? panels->rows : 1;
        const int64_t places = ceil_div(shape->dims[axis], step);
        first[axis] = index % places * step;
        index /= places;
    }
    const Shape panel = {2,
                         {min_i64(panels->rows, shape->dims[inner - 1] - first[inner - 1]),
                          min_i64(panels->columns, shape->dims[inner] - first[inner])}};
    Tensor views[1 + MAX_MAP_INPUTS];
    int64_t staged = 0;
    for (int i = 0; i <= panels->program->input_count; i++) {
        const Tensor *whole = &panels->operands[i];
        views[i] = (Tensor){.data = whole->data,
                            .dtype = whole->dtype,
                            .shape = panel,
                            .strides = {whole->strides[inner - 1], whole->strides[inner]}};
        for (int axis = 0; axis <= inner; axis++)
            views[i].data += first[axis] * whole->strides[axis] * dtype_size(whole->dtype);
        if (panels->crossed >> i & 1U)
            staged += stage(&views[i], staging + staged);
    }
    map_range(panels->program, views, 0, shape_count(&panel), panels->is_nontemporal);
}

static void run_panels(const Job *job, int64_t begin, int64_t end)
{
    for (int64_t index = begin; index < end; index++)
        run_panel(job->params, index);
}

/* Rows for a few lines of each input, and as many columns as then fit. A fifth is for padding. */
static void size_panels(Panels *panels, int64_t rows, int64_t columns)
{
    int64_t sizes = 0;
    for (int i = 1; i <= panels->program->input_count; i++)
        sizes += panels->crossed >> i & 1U ? dtype_size(panels->operands[i].dtype) : 0;
    const int64_t elements = STAGING_SIZE / 5 * 4 / max_i64(sizes, 1);
    const int64_t fewest_rows = min_i64(rows, (int64_t)round_up(RUN_SIZE / max_i64(sizes, 1), 16));
    panels->columns = min_i64(columns, elements / fewest_rows / BLOCK * BLOCK);
    panels->rows = max_i64(fewest_rows, elements / panels->columns / 16 * 16);
}

/* The first crossed input, or 0. */
static int find_leader(const Job *job)
{
    const MapProgram *program = job->params;
    const int inner = innermost_axis(job->operands);
    for (int i = 1; job->operands->strides[inner] == 1 && i <= program->input_count; i++)
        if (crossing_axis(&job->operands[i], inner) >= 0)
            return i;
    return 0;
}

bool map_has_crossed_input(const Job *job)
{
    return tensor_count(job->operands) >= SMALLEST_JOB && find_leader(job) > 0;
}

bool map_run_in_panels(const Job *job)
{
    const MapProgram *program = job->params;
    const int count = 1 + program->input_count;
    const int64_t elements = tensor_count(job->operands);
    Panels panels = {.program = program,
                     .is_nontemporal = map_is_nontemporal(program, job->operands)};
    merge_axes(panels.operands, job->operands, count);
    const int inner = panels.operands->shape.rank - 1;
    const int across = crossing_axis(&panels.operands[find_leader(job)], inner);
    if (across < 0)
        return false;
    for (int i = 0; i < count; i++) {
        Tensor *operand = &panels.operands[i];
        tensor_move_axis(operand, across, inner - 1);
        panels.crossed |= (unsigned)(crossing_axis(operand, inner) == inner - 1) << i;
    }
    const int64_t rows = panels.operands->shape.dims[inner - 1];
    const int64_t columns = panels.operands->shape.dims[inner];
    if (rows * columns < SMALLEST_JOB)
        return false;
    size_panels(&panels, rows, columns);
    const int64_t panel_count = elements / (rows * columns) * ceil_div(rows, panels.rows) *
                                ceil_div(columns, panels.columns);
    parallel_for(&(Job){.params = &panels, .threads = job->threads}, panel_count,
                 rows_per_piece(elements / panel_count), run_panels);
    return true;
}
