/* Finds the distinct values of a line with a hash table, which beats sorting if they are few. */
#pragma once

#include "ops/sort/rank.h"

typedef struct {
    uint64_t key;
    int64_t first; /* the position */
    int64_t count;
} Tally;

typedef struct {
    const Tally *values; /* in the order of their first elements */
    int64_t count;       /* an eighth of the length at most */
} Census;

/* Gives each element the number of its value. It gives up, with a count of 0, at a NaN, and before
 * many values or collisions can cost more than linear time. The scratch has a word for each
 * element, and holds the result. */
Census take_census(const Line *line, int64_t *numbers, void *scratch);
