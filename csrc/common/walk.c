#include "common/walk.h"

#include "common/bytes.h"

void walk_start(Walk *walk, const Tensor *tensor, int64_t position)
{
    walk->at = tensor->data;
    walk->size = dtype_size(tensor->dtype);
    walk->dims[0] = 1;
    walk->steps[0] = walk->size;
    int rank = 0;
    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        const int64_t extent = tensor->shape.dims[axis];
        if (extent == 1)
            continue;
        const int64_t step = tensor->strides[axis] * walk->size;
        if (rank > 0 && step == walk->steps[rank - 1] * walk->dims[rank - 1]) {
            walk->dims[rank - 1] *= extent;
        } else {
            walk->dims[rank] = extent;
            walk->steps[rank++] = step;
        }
    }
    walk->rank = rank > 0 ? rank : 1;
    for (int axis = 0; axis < walk->rank; axis++) {
        walk->index[axis] = 0;
        if (position == 0)
            continue;
        walk->index[axis] = position % walk->dims[axis];
        walk->at += walk->index[axis] * walk->steps[axis];
        position /= walk->dims[axis];
    }
}

void walk_next_row(Walk *walk)
{
    walk->index[0] = 0;
    for (int axis = 1; axis < walk->rank; axis++) {
        if (++walk->index[axis] < walk->dims[axis]) {
            walk->at += walk->steps[axis];
            return;
        }
        walk->at -= (walk->dims[axis] - 1) * walk->steps[axis];
        walk->index[axis] = 0;
    }
}

ALWAYS_INLINE void copy_sized(char *to, int64_t to_step, const char *from, int64_t from_step,
                              int64_t count, int size)
{
    if (from_step == 0 && to_step == size && count > 0) {
        char value[16];
        memcpy(value, from, (size_t)size);
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * size, value, (size_t)size);
        return;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memmove(to + i * to_step, from + i * from_step, (size_t)size);
}

void copy_run(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
              int size)
{
    if (to_step == size && from_step == size)
        memmove(to, from, (size_t)(count * size));
    else
        WITH_CONSTANT_SIZE(size, copy_sized, to, to_step, from, from_step, count);
}

/* Runs of one length that follow each other evenly. */
typedef struct {
    int64_t count;
    int64_t pitch;
} Runs;

static inline bool runs_are_rows(const Walk *walk, int64_t length)
{
    return walk->rank > 1 && walk->dims[0] == length;
}

/* The length must fit the rest of the row. */
static inline Runs runs_ahead(const Walk *walk, int64_t length)
{
    if (runs_are_rows(walk, length))
        return (Runs){walk->dims[1] - walk->index[1], walk->steps[1]};
    return (Runs){walk_left_in_row(walk) / length, length * walk->steps[0]};
}

static inline char *take_runs(Walk *walk, int64_t length, int64_t count)
{
    if (!runs_are_rows(walk, length))
        return walk_take(walk, length * count);
    char *first = walk->at;
    walk->at += (count - 1) * walk->steps[1];
    walk->index[1] += count - 1;
    walk_next_row(walk);
    return first;
}

/* Copies as many runs as both walks have ahead, up to `most`, and returns their number. */
static int64_t copy_runs(Walk *to, Walk *from, int64_t length, int64_t most)
{
    const Runs targets = runs_ahead(to, length);
    const Runs sources = runs_ahead(from, length);
    const int64_t count = min_i64(most, min_i64(targets.count, sources.count));
    const int size = to->size;
    const int64_t to_step = to->steps[0];
    const int64_t from_step = from->steps[0];
    char *target = take_runs(to, length, count);
    const char *source = take_runs(from, length, count);
    if (to_step == size && from_step == size)
        for (int64_t i = 0; i < count; i++)
            move_bytes(target + i * targets.pitch, source + i * sources.pitch, length * size);
    else
        for (int64_t i = 0; i < count; i++)
            copy_run(target + i * targets.pitch, to_step, source + i * sources.pitch, from_step,
                     length, size);
    return count;
}

void walk_copy(Walk *to, Walk *from, int64_t count)
{
    for (int64_t run = 0; count > 0; count -= run) {
        run = min_i64(count, min_i64(walk_left_in_row(to), walk_left_in_row(from)));
        if (count >= 4 * run)
            run *= copy_runs(to, from, run, count / run);
        else
            copy_run(walk_take(to, run), to->steps[0], walk_take(from, run), from->steps[0], run,
                     to->size);
    }
}

static inline void start_dense(Walk *walk, const void *dense, int64_t count, int size)
{
    walk->at = (char *)dense;
    walk->size = size;
    walk->rank = 1;
    walk->dims[0] = count;
    walk->steps[0] = size;
    walk->index[0] = 0;
}

void walk_read(Walk *walk, void *dense, int64_t count)
{
    if (count <= walk_left_in_row(walk)) {
        copy_run(dense, walk->size, walk_take(walk, count), walk->steps[0], count, walk->size);
        return;
    }
    Walk to;
    start_dense(&to, dense, count, walk->size);
    walk_copy(&to, walk, count);
}

void walk_write(Walk *walk, const void *dense, int64_t count)
{
    if (count <= walk_left_in_row(walk)) {
        copy_run(walk_take(walk, count), walk->steps[0], dense, walk->size, count, walk->size);
        return;
    }
    Walk from;
    start_dense(&from, dense, count, walk->size);
    walk_copy(walk, &from, count);
}
