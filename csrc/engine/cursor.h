/* Reads or writes a view of any layout and dtype as a sequence of dense elements of another. */
#pragma once

#include "common/walk.h"
#include "engine/convert.h"

typedef struct {
    Walk walk;
    const Conversion *conversion;
} Cursor;

static inline void cursor_start(Cursor *cursor, const Tensor *tensor, const Conversion *conversion,
                                int64_t position)
{
    walk_start(&cursor->walk, tensor, position);
    cursor->conversion = conversion;
}

/* How many elements from here on can be used where they lie. */
static inline int64_t cursor_direct_run(const Cursor *cursor)
{
    return cursor->conversion->count == 0 ? walk_dense_run(&cursor->walk) : 0;
}

/* Both take any count. */
void cursor_read(Cursor *cursor, void *dense, int dense_size, int64_t count);
void cursor_write(Cursor *cursor, const void *dense, int dense_size, int64_t count);
