/* Turns a line of quantised weights into floats: (code + offset) * scale. */
#pragma once

#include "common/support.h"

enum { CODE_RUN = 32 }; /* every group is a multiple of this */

typedef struct {
    const int8_t *bytes;
    int64_t step; /* from one byte to the next */
    bool is_int4;
    bool is_by_run; /* a scale and an offset stand for CODE_RUN codes, and not for one */
    const float *scales;
    const float *offsets;
} CodeLine;

typedef struct {
    void (*restore)(float *to, const CodeLine *line, int64_t count);
    /* The product with x of a dense line of whole runs, which is never stored. It may be null. */
    float (*dot)(const float *x, const CodeLine *line, int64_t count);
} WeightKernel;
