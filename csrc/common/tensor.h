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
    aclFormat format; /* the caller's tag, which changes no address */
    Shape shape;
    int64_t strides[MAX_RANK]; /* in elements */

    const char *name; /* the argument, for messages */
    int64_t offset;   /* in bytes from the buffer's address */
    int buffer;
    bool is_output : 1; /* reading it sees earlier steps' writes; an input keeps its old values */
    bool is_scalar : 1; /* in promotion it counts as a Python number */
    /* The output of an operator that another one calls, and whether that lets it be cast. */
    bool is_callee_output : 1;
    bool is_castable : 1;
    /* INT4 comes as UINT8, two elements a byte, with this axis halved. The low nibble is first. */
    bool is_int4;
    int8_t packed_axis;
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

/* Whether phase 1 may read its value. */
static inline bool tensor_is_constant(const Tensor *tensor)
{
    return tensor->buffer == BUFFER_CONSTANT;
}

/* An argument that is updated in place, as the steps before have left it. */
static inline Tensor tensor_as_output(const Tensor *tensor)
{
    Tensor view = *tensor;
    view.is_output = true;
    return view;
}

static inline Text shape_text(const Shape *shape)
{
    return list_text(shape->dims, shape->rank);
}

bool shapes_equal(const Shape *a, const Shape *b);
/* Whether they are one view of one argument, or of one piece of scratch. */
bool tensors_coincide(const Tensor *a, const Tensor *b);
void tensor_make_dense(Tensor *tensor);
bool tensor_is_dense(const Tensor *tensor);

/* Each of these changes a view, and moves no data. */
/* The shape must be one that the tensor broadcasts to. */
void tensor_broadcast(Tensor *tensor, const Shape *shape);
void tensor_move_axis(Tensor *tensor, int from, int to);
/* Keeps the axes from `first` up to `end`. */
void tensor_keep_axes(Tensor *tensor, int first, int end);
/* Keeps `length` positions of an axis, `step` apart. The step may be negative. */
void tensor_slice(Tensor *tensor, int axis, int64_t first, int64_t length, int64_t step);
/* The shape must have as many elements. Returns false, and changes nothing, if only a copy could
 * have it. */
bool tensor_reshape(Tensor *tensor, const Shape *shape);
/* Gives a tensor of rank 0 the one axis that a `dim` argument may name. */
void tensor_ensure_axis(Tensor *tensor);
