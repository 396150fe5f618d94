/* A strided view. Plans derive views without addresses; a launch fills in `data`. */
#pragma once

#include "common/dtype.h"
#include "common/text.h"

typedef struct {
    int rank;
    int64_t dims[MAX_RANK];
} Shape;

/* Where a tensor lives, if not in one of the executor's bindings (0 and up). */
enum { BUFFER_WORKSPACE = -1, BUFFER_CONSTANT = -2 };

typedef struct {
    char *data; /* the first element */
    aclDataType dtype;
    Shape shape;
    int64_t strides[MAX_RANK]; /* in elements */

    const char *name; /* the argument, for messages */
    int buffer;
    int64_t offset; /* in bytes from the buffer's address */
    bool is_output; /* reading it sees earlier steps' writes; an input keeps its old values */
} Tensor;

static inline int64_t shape_count(const Shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->dims[axis];
    return count;
}

static inline int64_t tensor_count(const Tensor *tensor)
{
    return shape_count(&tensor->shape);
}

static inline bool tensor_is_scalar(const Tensor *tensor)
{
    return tensor->buffer == BUFFER_CONSTANT;
}

static inline Text shape_text(const Shape *shape)
{
    return list_text(shape->dims, shape->rank);
}

bool shapes_equal(const Shape *a, const Shape *b);
void tensor_make_dense(Tensor *tensor);
bool tensor_is_dense(const Tensor *tensor);

/* Each of these changes a view, and moves no data. */
/* The shape must be one that the tensor broadcasts to. */
void tensor_broadcast(Tensor *tensor, const Shape *shape);
void tensor_move_axis(Tensor *tensor, int from, int to);
/* Keeps the axes from `first` up to `end`. */
void tensor_keep_axes(Tensor *tensor, int first, int end);
/* Gives a tensor of rank 0 the one axis that a `dim` argument may name. */
void tensor_ensure_axis(Tensor *tensor);
