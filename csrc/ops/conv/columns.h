/* Im2col and col2im. A column holds what one position of a window covers: for each
 * channel, all its taps. */
#pragma once

#include "engine/isa.h"
#include "engine/window.h"

/* Some positions of some images, over some channels. Each plane of an image is dense. */
typedef struct {
    const Window *window;
    char *planes;       /* the first channel of the first image */
    int64_t image_step; /* in elements */
    int64_t images;
    int64_t channels;
    Range positions;
} Patch;

/* The columns are a dense matrix [channels * taps, images * positions] of `size`-byte elements. */
typedef struct {
    void (*im2col)(void *columns, const Patch *patch, int size);
    /* The reverse. `store` is for a window of one element. `col2im` takes floats or doubles, sums
     * where windows overlap, and may spoil the columns. */
    void (*store)(void *columns, const Patch *patch, int size);
    void (*col2im)(void *columns, const Patch *patch, int size);
} ColumnKernels;

ISA_DECLARE(ColumnKernels, column_kernels);
