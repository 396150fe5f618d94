/* Orders short lines, and finds the first few of long ones, with a sorting network. It has no
 * branch on data and works on whole registers. It gives the same order as rank.h. */
#pragma once

#include "ops/sort/rank.h"

typedef struct {
    /* As rank_first, or null for a line that it cannot take. */
    const int64_t *(*first)(const Line *line, int64_t count, void *scratch);
} Network;
