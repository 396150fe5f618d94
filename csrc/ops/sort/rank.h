/* The engine behind the sorts and selections. It orders the positions of a line's elements, keeps
 * equal elements in their order, and takes linear time on any data. */
#pragma once

#include "ops/sort/key.h"

typedef struct {
    const char *first;
    int64_t step; /* in bytes */
    int64_t length;
    KeyFormat format;
    bool descends;
} Line;

/* The scratch, in 8-byte words, for ranks below `count`. It must be aligned to 16 bytes. */
int64_t rank_scratch_words(int element_size, int64_t length, int64_t count);

/* The positions of the first `count` elements in order, 1 or more. They lie in the scratch. */
const int64_t *rank_first(const Line *line, int64_t count, void *scratch);
/* The position of the element that has `rank` others before it. */
int64_t rank_select(const Line *line, int64_t rank, void *scratch);
