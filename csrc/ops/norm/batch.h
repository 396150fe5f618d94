/* What the plan of a batch norm shares with its loops. */
#pragma once

#include "ops/norm/norm.h"

/* The places in Rows.constants. */
enum { BATCH_MOMENTUM = EPSILON + 1, BATCH_HAS_VARIANCE, BATCH_COUNT };
/* With BATCH_HAS_VARIANCE, the operand in the place RSTD is a variance, read or written. */

/* The places of a channel's values. Some are read as one thing and written as another. */
enum { WEIGHT = RSTD + 1, BIAS, RUNNING_MEAN, RUNNING_VARIANCE, COEFFICIENTS };
enum { SUM_DY = RUNNING_MEAN, SUM_DY_XMU, ELEMENT_COUNT = BIAS };
enum { PLAIN_SUM = COEFFICIENTS, PRODUCT_SUM, COEFFICIENT_COUNT = 5 };

/* Each operator sums over a channel, or maps its elements, or both. The rows in are x, or dy and
 * x. This is the loops' context. */
typedef struct {
    enum { SUMS_NOTHING, SUMS_MOMENTS, SUMS_GRADIENT } sums;
    enum { MAPS_NOTHING, MAPS_NORM, MAPS_SCALE, MAPS_SLOPE } maps;
} Passes;

typedef struct {
    RowKernel channels; /* a row is a channel of the whole batch */
    /* The same in three steps, for channels that lie side by side. */
    RowKernel pixel_sums; /* a row has one element of each channel; the weight is the origin */
    RowKernel settle;     /* a row is a channel's origin, and its sums come as values */
    RowKernel pixel_map;  /* the weight holds the coefficients, each for all channels */
    RowKernel gather;
} BatchKernels;
