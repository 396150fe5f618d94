/* The three passes of a convolution, and the algorithms for them. A pass computes one of the input,
 * the output and the weight from the other two: the forward pass the output, and the backward
 * passes the other two's gradients. Those names are always the plain convolution's, whose window
 * slides over the input. Images are [N, C, ...]. */
#pragma once

#include "engine/window.h"
#include "plan/plan.h"

typedef struct {
    Window window;
    int64_t groups;
    const Tensor *input;
    const Tensor *output;
    const Tensor *weight; /* [output channels, input channels of a group, taps...] */
    const Tensor *bias;   /* null, or one value for each channel of the images that are written */
} Convolution;

enum { INPUT, OUTPUT, WEIGHT };

static inline bool is_pointwise(const Window *window)
{
    bool is_one = true;
    for (const WindowAxis *axis = window->axes; axis < window->axes + WINDOW_RANK; axis++)
        is_one &= axis->size == 1 && axis->stride == 1 && axis->padding == 0 &&
                  axis->input == axis->output;
    return is_one;
}

/* Direct algorithms for the output, the input and the weight, for most convolutions whose
 * operands all have elements. */
bool suits_direct(const Convolution *convolution);
aclnnStatus plan_direct(Plan *plan, const Convolution *convolution);
bool suits_flipped(const Convolution *convolution);
aclnnStatus plan_flipped(Plan *plan, const Convolution *convolution);
bool suits_direct_weights(const Convolution *convolution);
aclnnStatus plan_direct_weights(Plan *plan, const Convolution *convolution);

aclnnStatus plan_im2col_gemm(Plan *plan, const Convolution *convolution, int target);

/* Chooses an algorithm. Writes one of these three, the `target`, from the other two. All have one
 * dtype. */
aclnnStatus plan_convolution_pass(Plan *plan, const Convolution *convolution, int target);
