#pragma once

#include "engine/convert.h"

enum { MAX_COLUMNS = 256 };

/* `count` lines that lie side by side. Their `length` elements are a step of bytes apart. */
typedef struct {
    int64_t count;
    int64_t length;
    const char *inputs[2];
    int64_t input_steps[2];
    char *out;
    int64_t out_step;
    Converter *widen; /* these two are for 16-bit floats, which only the gradient takes */
    Converter *narrow;
} Columns;

typedef void ColumnLoop(const Columns *columns, bool is_log);

typedef struct {
    ColumnLoop *forward;
    ColumnLoop *backward;
} ColumnLoops;
