/* Steps that update dense FLOAT tensors in place. */
#pragma once

#include "engine/isa.h"
#include "executor/job.h"

enum { ADAM_VAR, ADAM_MEAN, ADAM_SQUARE, ADAM_PEAK, ADAM_GRAD, ADAM_STEP, ADAM_OPERANDS };
enum { UNSCALE_GRAD, UNSCALE_FOUND, UNSCALE_FACTOR };

typedef struct {
    double rate;
    double beta1;
    double beta2;
    double decay;
    double epsilon;
    bool maximizes;
} AdamW;

typedef struct {
    RangeWork *adam_w;
    RangeWork *unscale;
} OptimizerLoops;
