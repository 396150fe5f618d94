/* The arithmetic on one row of a block of scores. */
#pragma once

#include "common/support.h"

/* A row is padded to a multiple of this, with a bias that hides the padding. */
enum { SCORE_LANES = 16 };

/* The softmax of a row so far: its weights are exp(score - peak), and they add up to total. */
typedef struct {
    float peak;
    float total;
} Softmax;

/* In both, `bias` is added to the scores, and -inf in it hides any score, even NaN. */
typedef struct {
    /* Turns more scores into weights. Returns the factor that earlier weights must take. */
    float (*extend)(Softmax *softmax, float *scores, const float *bias, int64_t count);
    /* Turns scores into their shares of a finished softmax. */
    void (*share)(Softmax softmax, float *scores, const float *bias, int64_t count);
} ScoreKernels;
