/* Convolutions that build no columns. What a tile of positions covers is copied once, as floats
 * with its padding and with channels last, and the products read that patch through tables of
 * offsets. So the images may have any layout. Only a depthwise one may keep its channels apart. */
#pragma once

#include "engine/float_product.h"
#include "ops/conv/algorithms.h"
#include "ops/conv/blocking.h"
#include "ops/conv/depthwise.h"

enum { BIAS = WEIGHT + 1, SLOTS };
enum { AXES = 1 + WINDOW_RANK, LAST = AXES - 1 }; /* the batch comes first, as a window of one */
/* GRADIENTS is for the weights' gradient only. */
enum { PATCH, SUMS, GRADIENTS, TRANSPOSED, PACKED, ROW_AT, DEPTH_AT, BUFFER_COUNT };
enum { MAX_PATCH = 3 << 14, MAX_DIRECT_SLOTS = 32 };

typedef struct {
    WindowAxis axes[AXES];
    Blocking tiles[AXES];
    int64_t patch_steps[AXES]; /* in pixels */
    int64_t pixels;
    int64_t positions; /* of a whole tile */
    int64_t tile_count;
    int64_t taps;
    int64_t groups; /* 1 if depthwise */
    Blocking channels[2];
    Blocking splits; /* of the tiles, into partial sums of the weights' gradient */
    bool is_depthwise;
    bool is_planar;     /* the input has its channels apart */
    int64_t plane_step; /* if not 0, the patch has them apart too, by so many floats */
    bool is_nontemporal;
    int64_t buffer_at[BUFFER_COUNT]; /* in floats */
    Conversion round;
    const FloatKernels *floats;
    const DepthwiseKernel *depthwise;
} Program;

/* A tile of positions, by a block of one group's output channels. */
typedef struct {
    const Program *program;
    const Tensor *operands; /* images are [N, D, H, W, C] */
    float *slot;
    Range tile[AXES];
    int64_t positions;
    int64_t group;
    Range output;
} Unit;

static inline void *buffer(const Unit *unit, int which)
{
    return unit->slot + unit->program->buffer_at[which];
}

static inline int64_t first_output_channel(const Unit *unit)
{
    return unit->group * unit->program->channels[OUTPUT].extent + unit->output.begin;
}

void start_program(Program *program, const Convolution *convolution);
/* Returns false if the patch would be too large, or mostly unused. */
bool choose_tiles(Program *program, int64_t positions);
/* Returns the floats of a slot, given those of each buffer. */
int64_t lay_out_buffers(Program *program, const int64_t *counts);
Tensor channels_last(const Tensor *images);
/* The input as the patches read it. */
Tensor input_view(const Convolution *convolution);
void move_to_tile(Unit *unit, int64_t index);
/* In the order of the weights: for each channel, all its taps. */
void find_taps(const Unit *unit);
void find_positions(Unit *unit);
/* A patch of planes must have zeros where its padding is. */
void read_patch(const Unit *unit, Range channels);
/* As FloatProduct wants it. */
int64_t patch_size(const Unit *unit);
/* The first rows that a unit reads for a block of channels, as runs of memory: for fetching only.
 */
Matrix rows_read(const Unit *unit, Range channels);
/* The unit's tile and channels. */
Tensor output_part(const Unit *unit);
