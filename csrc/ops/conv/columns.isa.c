#include "ops/conv/columns.h"

#include <stdlib.h>

#include "common/walk.h"

typedef enum { IM2COL, STORE, ADD } Direction;

/* The same run of elements in each channel. Steps are in bytes, and the stride in elements. */
typedef struct {
    char *column;
    char *image;
    int64_t length;
    int64_t stride;
    int64_t channels;
    int64_t column_step;
    int64_t image_step;
} Runs;

typedef void Mover(const Runs *runs);

ALWAYS_INLINE void move_run(char *restrict column, char *restrict image, int64_t length,
                            int64_t stride, Direction direction, int size)
{
    for (int64_t i = 0; i < length; i++) {
        if (direction == IM2COL)
            memcpy(column + i * size, image + i * stride * size, (size_t)size);
        else if (direction == STORE)
            memcpy(image + i * stride * size, column + i * size, (size_t)size);
        else if (size == sizeof(float))
            ((float *)image)[i * stride] += ((float *)column)[i];
        else
            ((double *)image)[i * stride] += ((double *)column)[i];
    }
}

ALWAYS_INLINE void move_runs(Runs runs, int64_t stride, Direction direction, int size)
{
    for (int64_t channel = 0; channel < runs.channels; channel++)
        move_run(runs.column + channel * runs.column_step, runs.image + channel * runs.image_step,
                 runs.length, stride, direction, size);
}

/* The usual strides are constants, with which the loops vectorise. */
#define MOVER(name, direction, size)                                                               \
    static void name(const Runs *runs)                                                             \
    {                                                                                              \
        if (runs->stride == 1)                                                                     \
            move_runs(*runs, 1, direction, size);                                                  \
        else if (runs->stride == 2 && (direction) == IM2COL && (size) <= 4)                        \
            move_runs(*runs, 2, direction, size);                                                  \
        else                                                                                       \
            move_runs(*runs, runs->stride, direction, size);                                       \
    }

MOVER(im2col_2, IM2COL, 2)
MOVER(im2col_4, IM2COL, 4)
MOVER(im2col_8, IM2COL, 8)
MOVER(store_2, STORE, 2)
MOVER(store_4, STORE, 4)
MOVER(store_8, STORE, 8)
MOVER(add_4, ADD, 4)
MOVER(add_8, ADD, 8)

static Mover *mover(Direction direction, int size)
{
    static Mover *const movers[][3] = {[IM2COL] = {im2col_2, im2col_4, im2col_8},
                                       [STORE] = {store_2, store_4, store_8},
                                       [ADD] = {NULL, add_4, add_8}};
    return movers[direction][size / 4];
}

/* Where the first window puts a tap on one axis. */
static int64_t tap_start(const WindowAxis *axis, int64_t tap)
{
    return tap * axis->dilation - axis->padding;
}

/* One tap's row of the columns, which `runs` points at, an output row at a time. */
static void move_tap(Runs runs, const Patch *patch, int64_t tap, int size, Mover *move)
{
    const WindowAxis *axes = patch->window->axes;
    const int64_t z_start = tap_start(&axes[0], tap / axes[2].size / axes[1].size);
    const int64_t y_start = tap_start(&axes[1], tap / axes[2].size % axes[1].size);
    const int64_t x_start = tap_start(&axes[2], tap % axes[2].size);
    const int64_t width = axes[2].output;
    const Range inside = range_inside(x_start, axes[2].stride, width, axes[2].input);
    const Range wanted = patch->positions;
    char *const columns = runs.column;
    int64_t layer = wanted.begin / width / axes[1].output;
    int64_t row = wanted.begin / width % axes[1].output;
    for (int64_t start = wanted.begin / width * width; start < wanted.end; start += width) {
        const int64_t z = z_start + layer * axes[0].stride;
        const int64_t y = y_start + row * axes[1].stride;
        if (++row == axes[1].output) {
            row = 0;
            layer++;
        }
        const int64_t first = max_i64(inside.begin, wanted.begin - start);
        runs.length = min_i64(inside.end, wanted.end - start) - first;
        if (z < 0 || z >= axes[0].input || y < 0 || y >= axes[1].input || runs.length <= 0)
            continue;
        const int64_t at = (z * axes[1].input + y) * axes[2].input + x_start + first * runs.stride;
        for (int64_t image = 0; image < patch->images; image++) {
            const int64_t column =
                image * (wanted.end - wanted.begin) + start + first - wanted.begin;
            runs.column = columns + column * size;
            runs.image = patch->planes + (image * patch->image_step + at) * size;
            move(&runs);
        }
    }
}

static int64_t row_bytes(const Patch *patch, int size)
{
    return patch->images * (patch->positions.end - patch->positions.begin) * size;
}

/* Whether a tap's row of the columns is the plane itself, shifted, but for its borders. */
static bool is_shift(const Window *window)
{
    const WindowAxis *axes = window->axes;
    return axes[0].input == 1 && axes[0].padding == 0 && axes[1].stride == 1 &&
           axes[2].stride == 1 && axes[2].input == axes[2].output;
}

/* Clears what a shift has wrapped around the ends of the rows, in `positions` of one row. */
ALWAYS_INLINE void clear_borders(char *row, Range positions, int64_t width, int64_t x_start,
                                 int size)
{
    const int64_t count = positions.end - positions.begin;
    const int64_t border = min_i64(llabs(x_start), width);
    const int64_t first_x = (x_start < 0 ? 0 : width - border) - positions.begin % width;
    for (int64_t x = first_x; x < first_x + border; x++)
        for (int64_t at = x < 0 ? x + width : x; at < count; at += width)
            memset(row + at * size, 0, (size_t)size);
}

/* One long run in place of many short ones. */
static void shift_tap(Runs runs, const Patch *patch, int64_t tap, int size, Direction direction)
{
    const WindowAxis *axes = patch->window->axes;
    const int64_t width = axes[2].input;
    const int64_t x_start = tap_start(&axes[2], tap % axes[2].size);
    const int64_t y_start = tap_start(&axes[1], tap / axes[2].size);
    const int64_t shift =
        max_i64(min_i64(y_start, axes[1].input), -axes[1].output) * width + x_start;
    const Range wanted = patch->positions;
    const int64_t count = wanted.end - wanted.begin;
    const int64_t head = min_i64(max_i64(-shift - wanted.begin, 0), count);
    runs.length = max_i64(min_i64(count, axes[1].input * width - shift - wanted.begin) - head, 0);
    char *row = runs.column;
    for (int64_t image = 0; image < patch->images; image++, row += count * size) {
        runs.column = row + head * size;
        runs.image =
            patch->planes +
            (image * patch->image_step + (runs.length ? wanted.begin + head + shift : 0)) * size;
        if (direction != ADD)
            mover(direction, size)(&runs);
        for (int64_t channel = 0; channel < runs.channels && direction != STORE; channel++) {
            char *own = row + channel * runs.column_step;
            if (head > 0)
                memset(own, 0, (size_t)(head * size));
            if (head + runs.length < count)
                memset(own + (head + runs.length) * size, 0,
                       (size_t)((count - head - runs.length) * size));
            if (x_start != 0)
                WITH_CONSTANT_SIZE(size, clear_borders, own, wanted, width, x_start);
        }
        if (direction == ADD)
            mover(direction, size)(&runs);
    }
}

/* A few channels at a time, so that their planes and rows stay in the nearest cache. */
static void move_taps(char *columns, const Patch *patch, int size, Direction direction)
{
    enum { CHANNELS = 4 };
    const int64_t taps = WINDOW_PRODUCT(patch->window, size);
    Runs runs = {.stride = patch->window->axes[2].stride,
                 .column_step = taps * row_bytes(patch, size),
                 .image_step = WINDOW_PRODUCT(patch->window, input) * size};
    Patch part = *patch;
    for (int64_t channel = 0; channel < patch->channels; channel += CHANNELS) {
        part.planes = patch->planes + channel * runs.image_step;
        runs.channels = min_i64(CHANNELS, patch->channels - channel);
        for (int64_t tap = 0; tap < taps; tap++) {
            runs.column = columns + (channel * taps + tap) * row_bytes(patch, size);
            if (is_shift(patch->window))
                shift_tap(runs, &part, tap, size, direction);
            else
                move_tap(runs, &part, tap, size, mover(direction, size));
        }
    }
}

static void im2col(void *columns, const Patch *patch, int size)
{
    const WindowAxis *axes = patch->window->axes;
    const int64_t rows = patch->channels * WINDOW_PRODUCT(patch->window, size);
    if (!is_shift(patch->window) && (axes[0].padding || axes[1].padding || axes[2].padding))
        memset(columns, 0, (size_t)(rows * row_bytes(patch, size)));
    move_taps(columns, patch, size, IM2COL);
}

static void store(void *columns, const Patch *patch, int size)
{
    move_taps(columns, patch, size, STORE);
}

static void col2im(void *columns, const Patch *patch, int size)
{
    move_taps(columns, patch, size, ADD);
}

const ColumnKernels ISA_SYMBOL(column_kernels) = {im2col, store, col2im};
