/* Visits a view's elements in row-major order, in runs as long as its layout allows. */
#pragma once

#include "common/tensor.h"

/* Axis 0 is the innermost, and axes that continue each other are merged. */
typedef struct {
    char *at;
    int size; /* of an element */
    int rank; /* 1 or more */
    int64_t dims[MAX_RANK];
    int64_t steps[MAX_RANK]; /* in bytes */
    int64_t index[MAX_RANK];
} Walk;

/* The tensor must have elements. `position` counts them. */
void walk_start(Walk *walk, const Tensor *tensor, int64_t position);
void walk_next_row(Walk *walk);

static inline int64_t walk_left_in_row(const Walk *walk)
{
    return walk->dims[0] - walk->index[0];
}

/* How many elements from here on lie side by side. */
static inline int64_t walk_dense_run(const Walk *walk)
{
    return walk->steps[0] == walk->size ? walk_left_in_row(walk) : 0;
}

/* Moves on by at most the rest of the row, and returns where it was. It wraps at the end. */
static inline char *walk_take(Walk *walk, int64_t count)
{
    char *first = walk->at;
    walk->index[0] += count;
    if (walk->index[0] < walk->dims[0])
        walk->at += count * walk->steps[0];
    else {
        walk->at -= (walk->dims[0] - count) * walk->steps[0];
        walk_next_row(walk);
    }
    return first;
}

/* These move bytes: they convert nothing, and need no alignment. */
void walk_read(Walk *walk, void *dense, int64_t count);
void walk_write(Walk *walk, const void *dense, int64_t count);
void walk_copy(Walk *to, Walk *from, int64_t count);
void copy_run(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
              int size);

/* Calls an ALWAYS_INLINE function with the element size as a constant last argument. */
#define WITH_CONSTANT_SIZE(size, function, ...)                                                    \
    ((size) == 4   ? function(__VA_ARGS__, 4)                                                      \
     : (size) == 2 ? function(__VA_ARGS__, 2)                                                      \
     : (size) == 1 ? function(__VA_ARGS__, 1)                                                      \
     : (size) == 8 ? function(__VA_ARGS__, 8)                                                      \
                   : function(__VA_ARGS__, 16))
