/* Pooling works on one plane at a time, in doubles: the last 2 or 3 axes of each operand. */
#pragma once

#include "engine/window.h"
#include "plan/plan.h"

typedef enum {
    POOL_AVERAGE,
    POOL_AVERAGE_BACKWARD,
    POOL_MAX,          /* it also writes the indices, if there are any */
    POOL_MAX_BACKWARD, /* it reads them, or else finds them again in the `original` */
    POOL_SCATTER,
    POOL_GATHER,
} PoolKind;

typedef struct {
    PoolKind kind;
    Window window;
    bool is_adaptive; /* only the window's extents count */
    bool counts_padding;
    int64_t divisor; /* unless 0 */
} Pooling;

/* `wide` has the window's input extents, and `narrow` and `indices` its output's. An index counts
 * through a wide plane. The caller has checked the shapes. */
typedef struct {
    const Tensor *wide;
    const Tensor *narrow;
    const Tensor *indices;
    const Tensor *original;
} PoolOperands;

aclnnStatus plan_planes(Plan *plan, const Pooling *pooling, PoolOperands operands);
