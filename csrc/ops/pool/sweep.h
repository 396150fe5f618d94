/* Takes a window along one row of a band. See plan/bands.h. */
#pragma once

#include "common/dtype.h"
#include "engine/isa.h"
#include "engine/window.h"

/* What one position of the window covers of one axis. Offsets count through the plane. */
typedef struct {
    int64_t begin;
    int64_t end;
    double weight; /* its factor of a mean: one over its share of the divisor */
} Cover;

/* A loop reads and writes whole vectors, and so up to BAND_SLACK elements past the last lane. */
typedef struct {
    const char *source;
    int64_t first; /* the offset of the source's first position */
    int64_t pitch; /* bytes from each of its positions to the next */
    int64_t lanes;
    const int64_t *lines; /* the offsets of the source rows that the window covers */
    int64_t line_count;
    double weight; /* their factor of a mean */
    const Cover *covers;
    int64_t count;
    int64_t step; /* from tap to tap */
    char *values; /* dense */
    char *indices;
} Sweep;

typedef void SweepLoop(const Sweep *sweep);

/* The most taps that a 16-bit mean may have. It sums in float32, and the others in float64. */
enum { MAX_SHORT_SUM = 64 };

/* By the source's dtype. Values are FLOAT and indices INT32, but the maxima of DOUBLE have 64 bits
 * for both. */
typedef struct {
    SweepLoop *means[ACL_BF16 + 1];
    SweepLoop *maxima[ACL_BF16 + 1];
    SweepLoop *indexed_maxima[ACL_BF16 + 1];
} SweepLoops;

ISA_DECLARE(SweepLoops, sweep_loops);
