/* The arithmetic of an LSTM's cells, on a run of one row. */
#pragma once

#include "engine/isa.h"
#include "engine/map.h"

typedef struct {
    float *gates;
    int64_t gate_step; /* from each of the four to the next */
    const float *old_cell;
    float *cell;
    float *hidden;
    float *cell_gradient;
    int64_t count;
} CellRun;

/* As plan_cell_step, plan_cell_step_backward and plan_sum_of describe them. */
typedef struct {
    void (*advance)(CellRun run);
    void (*retreat)(CellRun run);
    MapKernel sum_of_two;
    MapKernel sum_of_four;
} LstmKernels;

ISA_DECLARE(LstmKernels, lstm_kernels);
