/* Steps that update several tensors in place, in one pass. */
#pragma once

#include "engine/isa.h"
#include "plan/plan.h"

enum { ADAM_VAR, ADAM_MEAN, ADAM_SQUARE, ADAM_PEAK, ADAM_GRAD, ADAM_STEP, ADAM_OPERANDS };
enum { SGD_PARAMETER, SGD_VELOCITY, SGD_GRAD, SGD_SCALE };
enum { UNSCALE_GRAD, UNSCALE_FOUND, UNSCALE_FACTOR };
enum { MAX_UPDATE_OPERANDS = ADAM_OPERANDS };

typedef struct {
    double rate;
    double beta1;
    double beta2;
    double decay;
    double epsilon;
    bool maximizes;
} AdamW;

typedef struct {
    double rate;
    double momentum;
    double dampening;
    double decay;
    bool is_nesterov;
    bool maximizes;
    bool is_first;
} Sgd;

typedef union {
    AdamW adam;
    Sgd sgd;
} UpdateSettings;

/* The operands are dense, or null if absent. */
typedef void UpdateLoop(const UpdateSettings *settings, void *const *operands, int64_t count);

typedef struct {
    UpdateLoop *adam_w;
    UpdateLoop *sgd_half; /* on floats, for results of 16 bits */
    UpdateLoop *sgd_float;
    UpdateLoop *sgd_double;
    UpdateLoop *unscale;
} OptimizerLoops;
ISA_DECLARE(OptimizerLoops, optimizer_loops);

typedef struct {
    UpdateLoop *loop;
    UpdateSettings settings;
    aclDataType dtype; /* of the loop's operands */
    int arrays;        /* so many operands have one shape, and the rest one element each */
} Update;

aclnnStatus plan_update(Plan *plan, const Update *update, const Use *uses, int count);
