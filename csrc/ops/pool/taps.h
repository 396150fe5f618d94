/* One tap of a window, at many positions along a row. */
#pragma once

#include "engine/isa.h"

typedef struct {
    double *wide; /* the plane */
    int64_t first;
    int64_t stride;
    double *narrow; /* these two start at the first position */
    int64_t *indices;
    int64_t count;
} TapRun;

typedef struct {
    void (*sum)(const TapRun *run);
    void (*spread)(const TapRun *run); /* adds narrow to wide */
    void (*maximum)(const TapRun *run);
} TapKernels;

ISA_DECLARE(TapKernels, tap_kernels);

enum { NO_INDEX = -1 };

/* The first of equal maxima wins, and the last NaN. Without a branch, which would be a guess. */
ALWAYS_INLINE void keep_maximum(double *best, int64_t *index, double value, int64_t at)
{
    const int64_t wins = -(int64_t)((value > *best) | (value != value) | (*index == NO_INDEX));
    int64_t bits[2];
    memcpy(&bits[0], best, sizeof value);
    memcpy(&bits[1], &value, sizeof value);
    bits[0] ^= (bits[0] ^ bits[1]) & wins;
    memcpy(best, &bits[0], sizeof value);
    *index ^= (*index ^ at) & wins;
}
