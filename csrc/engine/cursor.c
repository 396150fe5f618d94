#include "engine/cursor.h"

/* One stage over a dense run needs no tile, so it can take the whole run. */
static int64_t next_run(const Cursor *cursor, int64_t left, bool *is_dense)
{
    const int64_t dense = min_i64(walk_dense_run(&cursor->walk), left);
    *is_dense = dense >= min_i64(left, BLOCK);
    if (!*is_dense)
        return min_i64(left, TILE);
    return cursor->conversion->count == 1 ? dense : min_i64(dense, TILE);
}

void cursor_read(Cursor *cursor, void *dense, int dense_size, int64_t count)
{
    if (cursor->conversion->count == 0) {
        walk_read(&cursor->walk, dense, count);
        return;
    }
    for (int64_t done = 0, run = 0; done < count; done += run) {
        Tile gathered;
        bool is_dense = false;
        run = next_run(cursor, count - done, &is_dense);
        if (!is_dense)
            walk_read(&cursor->walk, &gathered, run);
        conversion_apply(cursor->conversion, (char *)dense + done * dense_size,
                         is_dense ? walk_take(&cursor->walk, run) : gathered.bytes, run);
    }
}

void cursor_write(Cursor *cursor, const void *dense, int dense_size, int64_t count)
{
    if (cursor->conversion->count == 0) {
        walk_write(&cursor->walk, dense, count);
        return;
    }
    for (int64_t done = 0, run = 0; done < count; done += run) {
        Tile converted;
        bool is_dense = false;
        run = next_run(cursor, count - done, &is_dense);
        conversion_apply(cursor->conversion,
                         is_dense ? walk_take(&cursor->walk, run) : converted.bytes,
                         (const char *)dense + done * dense_size, run);
        if (!is_dense)
            walk_write(&cursor->walk, &converted, run);
    }
}
