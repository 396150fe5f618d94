/* Distances from a few points to a block of others, in DOUBLE. The others are transposed, so that a
 * point meets them in dense loops. */
#pragma once

#include "engine/isa.h"
#include "engine/matrix.h"

enum { BLOCK_POINTS = 4, BLOCK_OTHERS = 512 };

typedef struct {
    Matrix points; /* a dense row for each */
    Matrix others; /* a dense row for each coordinate */
    double p;
} PointBlock;

/* A value for each pair of a block. Rows past the last point may be used as scratch. */
typedef struct {
    _Alignas(CACHE_LINE) double of[BLOCK_POINTS][BLOCK_OTHERS];
} PairValues;

typedef struct {
    void (*measure)(PairValues *distances, const PointBlock *block);
    /* Adds to `sums`, which is dense and shaped like the points. It spoils the gradients. */
    void (*differentiate)(double *sums, PairValues *gradients, const PairValues *distances,
                          const PointBlock *block);
} DistanceKernels;

ISA_DECLARE(DistanceKernels, distance_kernels);
