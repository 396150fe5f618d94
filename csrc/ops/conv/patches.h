/* Convolutions that build no columns. What a box of positions covers is copied once, as floats with
 * its padding and with channels last, and the products read that patch through tables of offsets.
 * So the images may have any layout. */
#pragma once

#include "engine/float_product.h"
#include "ops/conv/cut.h"
#include "ops/conv/depthwise.h"
#include "ops/conv/tiles.h"

enum { BIAS = WEIGHT + 1, SLOTS };
enum { AXES = 1 + WINDOW_RANK, LAST = AXES - 1 }; /* the batch comes first, as a window of one */
/* GRADIENTS is for the weights' gradient only. */
enum { PATCH, SUMS, GRADIENTS, TURNED, PACKED, ROW_AT, DEPTH_AT, ROOM_COUNT };
enum { MAX_PATCH = 3 << 14, MAX_DIRECT_SLOTS = 32 };

typedef struct {
    WindowAxis axes[AXES];
    Cut boxes[AXES];
    int64_t patch_steps[AXES]; /* in pixels */
    int64_t pixels;
    int64_t positions; /* of a whole box */
    int64_t box_count;
    int64_t taps;
    int64_t groups; /* 1 if depthwise */
    Cut channels[2];
    Cut shares; /* of the boxes, into partial sums of the weights' gradient */
    bool is_depthwise;
    bool is_planar; /* the wide side has its channels apart */
    bool streams;
    int64_t room_at[ROOM_COUNT]; /* in floats */
    Conversion round;
    const FloatKernels *floats;
    const DepthwiseKernel *depthwise;
} Program;

/* A box of positions, by a block of one group's narrow channels. */
typedef struct {
    const Program *program;
    const Tensor *operands; /* images are [N, D, H, W, C] */
    float *slot;
    Range box[AXES];
    int64_t positions;
    int64_t group;
    Range narrow;
} Unit;

static inline void *room(const Unit *unit, int which)
{
    return unit->slot + unit->program->room_at[which];
}

static inline int64_t first_narrow(const Unit *unit)
{
    return unit->group * unit->program->channels[NARROW].extent + unit->narrow.begin;
}

void start_program(Program *program, const Convolution *convolution);
/* Returns false if the patch would be too large, or mostly unused. */
bool choose_boxes(Program *program, int64_t positions);
/* Returns the floats of a slot, given those of each room. */
int64_t place_rooms(Program *program, const int64_t *counts);
Tensor channels_last(const Tensor *images);
/* The wide side as the patches read it. */
Tensor wide_view(const Convolution *convolution);
void move_to_box(Unit *unit, int64_t index);
/* In the order of the weights: for each channel, all its taps. */
void find_taps(const Unit *unit);
void find_positions(Unit *unit);
void read_patch(const Unit *unit, Range channels);
/* As FloatProduct wants it. */
int64_t patch_size(const Unit *unit);
/* The first rows that a unit reads for a block of channels, as runs of memory: for fetching only.
 */
Matrix rows_read(const Unit *unit, Range channels);
/* The unit's box and channels. */
Tensor narrow_part(const Unit *unit);
