/* Finds the element of one rank by partitioning, without a branch on data. It gives the same
 * position as rank_select. */
#pragma once

#include "engine/isa.h"
#include "ops/sort/rank.h"

/* Both return -1 for a line that they cannot take. */
typedef struct {
    /* The scratch is as rank_select's. It also gives up before bad pivots cost more than linear
     * time. */
    int64_t (*position)(const Line *line, int64_t rank, void *scratch);
    int64_t (*count_nans)(const Line *line);
} Quickselect;

ISA_DECLARE(Quickselect, quickselect);
