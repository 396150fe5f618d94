/* The three products of a convolution, each computed tile by tile. Images are [N, C, ...]. The
 * window slides over the `wide` images, and has one position for each element of the `narrow`. */
#pragma once

#include "engine/window.h"
#include "plan/plan.h"

typedef struct {
    Window window;
    int64_t groups;
    const Tensor *wide;
    const Tensor *narrow;
    const Tensor *weight; /* [narrow channels, wide channels of a group, taps...] */
    const Tensor *bias;   /* null, or one value for each channel of the images that are written */
} Convolution;

enum { WIDE, NARROW, WEIGHT };

static inline bool covers_one_element(const Window *window)
{
    bool is_one = true;
    for (const WindowAxis *axis = window->axes; axis < window->axes + WINDOW_RANK; axis++)
        is_one &= axis->size == 1 && axis->stride == 1 && axis->padding == 0 &&
                  axis->input == axis->output;
    return is_one;
}

/* Faster ways to the narrow side, the wide side and the weight, for most convolutions whose
 * operands all have elements. */
bool suits_direct(const Convolution *convolution);
aclnnStatus plan_direct(Plan *plan, const Convolution *convolution);
bool suits_mirrored(const Convolution *convolution);
aclnnStatus plan_mirrored(Plan *plan, const Convolution *convolution);
bool suits_direct_weights(const Convolution *convolution);
aclnnStatus plan_direct_weights(Plan *plan, const Convolution *convolution);

/* Writes one of these three, the `target`, from the other two. All have one dtype. */
aclnnStatus plan_tiles(Plan *plan, const Convolution *convolution, int target);
