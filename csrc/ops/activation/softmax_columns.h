#pragma once

#include "common/support.h"

enum { MAX_COLUMNS = 256 };

/* `count` lines that lie side by side. Their `length` elements are a step apart. */
typedef struct {
    int64_t count;
    int64_t length;
    const float *inputs[2];
    int64_t input_steps[2];
    float *out;
    int64_t out_step;
} Columns;

typedef void ColumnLoop(const Columns *columns, bool is_log);

typedef struct {
    ColumnLoop *forward;
    ColumnLoop *backward;
} ColumnLoops;
