/* One direction of one GRU layer, with time first. All operands are dense FLOAT. */
#pragma once

#include "plan/plan.h"

enum { GRU_GATE_COUNT = 3 };
enum { OF_INPUT, OF_STATE }; /* the two weights, biases and products */

typedef struct {
    Tensor input;        /* [T, B, N] */
    Tensor weights[2];   /* [N, 3 H] and [H, 3 H] */
    bool is_reset_first; /* or else the update gate is; the candidate is last */
    Tensor states;       /* [T + 1, B, H], from the initial one on */
    /* [T, B, 3 H]. After the forward steps, the first holds the activated gates. */
    Tensor sums[2];
} Gru;

typedef struct {
    Tensor update;
    Tensor reset;
    Tensor candidate;
} GruGates;

GruGates gru_gates(const Gru *gru, const Tensor *sums);

/* Needs the initial state, and fills in the others and `sums`. */
aclnnStatus plan_gru(Plan *plan, const Gru *gru, const Tensor *biases);

/* Needs the states, the activated gates and the state's share of the candidate. `of_states` comes
 * with the gradients from outside, and ends with the whole ones. `of_sums` is written. */
aclnnStatus plan_gru_backward(Plan *plan, const Gru *gru, const Tensor *of_states,
                              const Tensor *of_sums);
