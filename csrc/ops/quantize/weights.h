/* Lines of quantised weights, whose values are (code + offset) * scale. */
#pragma once

#include "engine/matrix.h"

enum { CODE_RUN = 32 }; /* every group is a multiple of this */

typedef struct {
    const int8_t *bytes;
    int64_t count;
    int64_t length;    /* in codes */
    int64_t step;      /* from one byte to the next */
    int64_t line_step; /* in bytes */
    bool is_int4;
    /* A line is a column of weights, with a factor for each group. Or it is a row, with a factor
     * for each code, which it shares with the other lines of its group. */
    bool are_columns;
    const uint8_t *groups; /* of each CODE_RUN rows of weights */
    const float *scales;
    const float *offsets; /* or null */
    int64_t factor_step;  /* from one line's factors, or one group's, to the next */
    Matrix wanted; /* the next panel's scales, which may be fetched into the cache meanwhile */
} CodeLines;

typedef struct {
    /* Into dense lines. */
    void (*restore)(float *to, const CodeLines *lines);
    /* Adds the product of x and the lines, which are dense columns of whole runs. The matrices
     * have dense rows of floats. */
    void (*add_product)(Matrix sums, Matrix x, const CodeLines *lines);
} WeightKernel;
