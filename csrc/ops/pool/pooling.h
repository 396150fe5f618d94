/* The steps of pooling. A plane is the last `rank` axes of an operand: a wide one has the window's
 * input extents, and a narrow one its output's. An index counts through a wide plane. The caller
 * has checked the shapes. */
#pragma once

#include "engine/window.h"
#include "plan/plan.h"

typedef struct {
    Window window;
    int rank;
    bool is_adaptive; /* only the window's extents count */
    bool counts_padding;
    int64_t divisor; /* unless 0 */
} Pooling;

enum { NO_INDEX = -1 }; /* of a window that covers nothing */

aclnnStatus plan_window_means(Plan *plan, const Pooling *pooling, const Tensor *wide,
                              const Tensor *narrow);
aclnnStatus plan_window_means_backward(Plan *plan, const Pooling *pooling, const Tensor *narrow,
                                       const Tensor *wide);
/* One of `narrow` and `indices` may be null. */
aclnnStatus plan_window_maxima(Plan *plan, const Pooling *pooling, const Tensor *wide,
                               const Tensor *narrow, const Tensor *indices);

typedef enum {
    INDEXED_ADD, /* to a wide plane of zeros, skipping NO_INDEX */
    INDEXED_SCATTER,
    INDEXED_GATHER,
} IndexedMove;

/* Moves each narrow element to the place in its wide plane that its index names, or from there. */
aclnnStatus plan_indexed_move(Plan *plan, IndexedMove move, const Window *window,
                              const Tensor *from, const Tensor *indices, const Tensor *to);
