/* Moves many rows of a view at once. Where its rows lie side by side and their elements far apart,
 * that is a transposition, which uses every byte of the cache lines that it touches. */
#pragma once

#include "engine/cursor.h"

static inline bool walk_is_transposed(const Walk *walk)
{
    return walk->rank > 1 && walk->steps[0] != walk->size && walk->steps[0] != 0 &&
           walk->steps[1] == walk->size;
}

/* They do what cursor_read and cursor_write do. A thread calls nontemporal_fence after its last
 * write. */
void block_read(Cursor *cursor, void *dense, int dense_size, int64_t count);
void block_write(Cursor *cursor, const void *dense, int dense_size, int64_t count);
