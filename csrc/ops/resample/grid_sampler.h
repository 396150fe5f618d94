/* What the plans of a grid sampler share with their loops. */
#pragma once

#include "engine/isa.h"
#include "executor/job.h"

typedef enum { PAD_ZEROS, PAD_BORDER, PAD_REFLECTION } Padding;

typedef struct {
    bool is_nearest;
    Padding padding;
    bool aligns_corners;
    int rank;
    int64_t extents[3]; /* in the grid's order: width first */
    int64_t channels;
    int64_t plane;          /* elements of the input in one channel */
    int64_t points;         /* of the grid, for one member of the batch */
    bool has_channels_last; /* INPUT and VALUES do; they are dense either way */
    RangeWork *work;
} Sampling;

/* The operands. VALUES has one element for each point and channel. */
enum { INPUT, GRID, VALUES, GRID_GRADIENT };
enum { CHANNELS_AT_ONCE = 64 };

/* The params are a Sampling. */
typedef struct {
    /* These two count the points of the whole batch. */
    RangeWork *sample;
    RangeWork *differentiate;
    /* It counts each image's blocks of CHANNELS_AT_ONCE, so that each sum has one order. Here INPUT
     * is its gradient, in DOUBLE. */
    RangeWork *spread;
} SamplingLoops;

ISA_DECLARE(SamplingLoops, sampling_loops);
