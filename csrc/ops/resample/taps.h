/* One axis of a resampling, as a banded matrix: each result is a weighted range of the source. */
#pragma once

#include "engine/isa.h"
#include "engine/window.h"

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

typedef struct {
    Span *spans;
    double *weights;
} Taps;

/* A `scale` that is not positive is taken from the extents. */
Resampling resampling_of(Filter filter, int64_t input, int64_t output, bool aligns_corners,
                         double scale);
bool resampling_is_identity(const Resampling *axis);
/* A bound on the count of a span. */
int64_t resampling_taps(const Resampling *axis);

/* Both take a range that is not empty. */
Range inputs_used(const Resampling *axis, Range outputs);
Range outputs_using(const Resampling *axis, Range inputs);

void tabulate_taps(const Resampling *axis, Taps taps);
void transpose_taps(const Resampling *axis, Taps rows, Taps columns);

/* From an [outer, inputs, inner] to a dense [outer, outputs, inner]. */
typedef struct {
    Taps taps;     /* of those outputs */
    int64_t first; /* the input that the source starts at */
    int64_t outer;
    int64_t inputs;
    int64_t outputs;
    int64_t inner;
    int64_t pitch; /* elements from each input to the next */
} Pass;

typedef void PassLoop(const Pass *pass, char *to, const char *from);

typedef struct {
    PassLoop *of_pairs; /* floats, with spans of one or two that it sums in float32 */
    PassLoop *of_floats;
    PassLoop *of_doubles;
} PassLoops;

ISA_DECLARE(PassLoops, pass_loops);
