/* Checks for convolution and pooling, whose windows slide over the last `rank` axes of a tensor. */
#pragma once

#include "engine/window.h"
#include "plan/plan.h"

/* Each has 1 value, or one for each axis. */
typedef struct {
    IntArray size;
    IntArray stride;
    IntArray padding;
    IntArray dilation;
} WindowArrays;

/* A window of one element, with these extents for both its input and its output. */
Window window_over(const Shape *shape, int rank);
/* Sets all but the extents. */
aclnnStatus check_window(WindowArrays arrays, int rank, Window *window);
/* Sets the output extents. With `rounds_up`, the last window may overhang the padding. */
aclnnStatus check_window_fits(Window *window, bool rounds_up);
/* The shape, with its last axes replaced. */
Shape shape_of_inputs(const Window *window, Shape shape, int rank);
Shape shape_of_outputs(const Window *window, Shape shape, int rank);

/* Four paddings may come in several orders, so they must be equal. Makes one value of them. */
aclnnStatus check_four_paddings(const char *name, IntArray *padding);
/* Refuses a tag that puts channels last. With `needs_tag`, also ND on a tensor of rank 4. */
aclnnStatus check_channels_first(const Tensor *tensor, bool needs_tag);
