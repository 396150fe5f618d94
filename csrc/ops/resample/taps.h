/* One axis of a resampling, as a banded matrix: each result is a weighted range of the source. */
#pragma once

#include "engine/job.h"

/* The specs name these by number. */
typedef enum {
    FILTER_NEAREST,
    FILTER_NEAREST_EXACT,
    FILTER_LINEAR,
    FILTER_CUBIC,
    FILTER_LINEAR_ANTIALIASED,
    FILTER_CUBIC_ANTIALIASED,
} Filter;

typedef struct {
    Filter filter;
    int64_t input;
    int64_t output;
    bool aligns_corners;
    double step; /* inputs from one output to the next */
} Resampling;

/* A row of the matrix. */
typedef struct {
    int64_t first;
    int64_t count;
    int64_t weights_at;
} Span;

enum { SPAN_FIELDS = sizeof(Span) / sizeof(int64_t) };

/* A `scale` that is not positive is taken from the extents. */
Resampling resampling_of(Filter filter, int64_t input, int64_t output, bool aligns_corners,
                         double scale);
bool resampling_is_identity(const Resampling *axis);
/* A bound on the count of a span. */
int64_t resampling_taps(const Resampling *axis);

/* Both take a Resampling. The first writes spans and weights. The second reads them, and writes
 * those of the transpose. */
Kernel tabulate_taps, transpose_taps;

/* Operands: a dense [outer, extent, inner] source, spans, weights, and a result like the source. */
typedef struct {
    RangeWork *in_float;
    RangeWork *in_double;
} TapLoops;
