/* The sums of a convolution in which each channel has its own window of weights. */
#pragma once

#include "engine/isa.h"
#include "engine/lookahead.h"

enum { CHANNEL_SLACK = 16 }; /* floats past the end of each array that may be read or written */

/* All four arrays have channels last. */
typedef struct {
    float *sums;          /* [positions, channels] */
    const float *patch;   /* an element is at row_at[position] + tap_at[tap] + channel */
    const float *weights; /* [taps, channels] */
    const float *bias;
    const int32_t *row_at;
    const int32_t *tap_at;
    int64_t positions;
    int64_t taps;
    int64_t channels;
    Matrix wanted; /* it is fetched into the cache meanwhile */
} DepthwiseSums;

/* One channel, in pieces of CHANNEL_SLACK positions that lie side by side in a row. */
typedef struct {
    float *sums;        /* [positions] */
    const float *patch; /* an element is at row_at[position] + tap_at[tap] */
    const float *weights;
    float bias;
    const int32_t *row_at;
    const int32_t *tap_at;
    const int32_t *starts; /* the first position of each piece */
    int64_t pieces;
    int64_t taps;
    Lookahead *wanted;
} PlaneSums;

typedef struct {
    void (*run)(const DepthwiseSums *sums);
    void (*run_plane)(const PlaneSums *sums);
} DepthwiseKernel;

ISA_DECLARE(DepthwiseKernel, depthwise_kernel);
