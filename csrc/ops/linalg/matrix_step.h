/* A step that hands LAPACK one matrix of a batch at a time. A worker copies it to its slot in
 * DOUBLE or COMPLEX128, works on it there, and rounds once on the way out. */
#pragma once

#include "engine/lapack.h"
#include "plan/plan.h"

enum { MAX_STEP_OPERANDS = 4, MAX_STEP_BUFFERS = 6 };

typedef struct {
    const Blas *blas;
    const bool *options;
    const Conversion *conversions;
    Matrix operands[MAX_STEP_OPERANDS]; /* the caller's; one that is null has no elements */
    Matrix buffers[MAX_STEP_BUFFERS];   /* stored by columns */
} MatrixWork;

typedef struct {
    int64_t rows;
    int64_t columns;
} Extents;

typedef struct {
    void (*method)(const MatrixWork *work);
    Extents buffers[MAX_STEP_BUFFERS];
    bool options[2];
} MatrixMethod;

/* The first `input_count` operands are read, and the others written. All have one batch shape. */
aclnnStatus plan_matrix_step(Plan *plan, const MatrixMethod *method, int input_count,
                             const Tensor *const operands[MAX_STEP_OPERANDS]);

/* Between an operand and a buffer of its extents. */
void load_operand(const MatrixWork *work, int operand, Matrix buffer);
void store_operand(const MatrixWork *work, int operand, Matrix buffer);
void set_identity(Matrix buffer);

static inline Shape batch_of(const Tensor *matrices)
{
    Shape batch = matrices->shape;
    batch.rank -= 2;
    return batch;
}

static inline Shape batch_with(const Shape *batch, int64_t rows, int64_t columns)
{
    Shape shape = *batch;
    shape.dims[shape.rank++] = rows;
    shape.dims[shape.rank++] = columns;
    return shape;
}

/* Adds last axes of extent 1 up to `rank`, which makes matrices of numbers or of vectors. */
const Tensor *as_matrices(const Tensor *tensor, int rank, Tensor *view);
