/* The loops of products of vectors. */
#pragma once

#include "engine/isa.h"
#include "engine/map.h"

/* Of dense vectors. The sum is a double, or for INT32 an int64_t whose low half is right. */
typedef void DotLoop(void *sum, const void *a, const void *b, int64_t count);

/* out = a addend + b c row, with the scalars a, b and c in `factors`. A null addend is left out.
 * All have one dtype, and are dense. */
typedef void OuterLoop(void *out, const void *addend, const void *const *factors, const void *row,
                       int64_t count);

typedef struct {
    OuterLoop *outer_rows[COMPUTE_DTYPE_LIMIT];
    MapKernel scaled_outer_sum; /* a b + c d e */
    MapKernel minor;            /* a b - c d */
    DotLoop *dots[COMPUTE_DTYPE_LIMIT];
} VectorKernels;

ISA_DECLARE(VectorKernels, vector_kernels);
