#include "engine/walk.h"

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
    if (from_step == 0 && to_step == size) {
        char value[16];
        memcpy(value, from, (size_t)size);
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * size, value, (size_t)size);
        return;
    }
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

void walk_read(Walk *walk, void *dense, int64_t count)
{
    for (int64_t done = 0, run = 0; done < count; done += run) {
        run = min_i64(count - done, walk_left_in_row(walk));
        copy_run((char *)dense + done * walk->size, walk->size, walk_take(walk, run),
                 walk->steps[0], run, walk->size);
    }
}

void walk_write(Walk *walk, const void *dense, int64_t count)
{
    for (int64_t done = 0, run = 0; done < count; done += run) {
        run = min_i64(count - done, walk_left_in_row(walk));
        copy_run(walk_take(walk, run), walk->steps[0], (const char *)dense + done * walk->size,
                 walk->size, run, walk->size);
    }
}

void walk_copy(Walk *to, Walk *from, int64_t count)
{
    for (int64_t run = 0; count > 0; count -= run) {
        run = min_i64(count, min_i64(walk_left_in_row(to), walk_left_in_row(from)));
        copy_run(walk_take(to, run), to->steps[0], walk_take(from, run), from->steps[0], run,
                 to->size);
    }
}
