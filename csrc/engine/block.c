#include "engine/block.h"

#include "engine/nontemporal.h"
#include "engine/transpose.h"

enum {
    FEWEST_ROWS = 4,
    STAGE_BYTES = 16384,
    STAGE_ROWS = 64,
    PADDING = 32, /* bytes after a staged row, which spread the rows over the cache's sets */
    CROWDED_PITCH = 2048, /* rows a multiple of this apart evict each other */
};

/* Rows of the view that lie side by side, and their dense copy. */
typedef struct {
    char *view;
    char *dense;
    int64_t rows;
    int dense_size;
    bool writes;
} Block;

static bool is_large(const Walk *walk)
{
    int64_t bytes = walk->size;
    for (int axis = 0; axis < walk->rank; axis++)
        bytes *= walk->dims[axis];
    return bytes >= NONTEMPORAL_SIZE;
}

static void transpose(const Walk *walk, const Block *block, char *view, char *dense, int64_t pitch,
                      int64_t length)
{
    if (!block->writes) {
        transpose_block(dense, pitch, view, walk->steps[0], length, block->rows, walk->size);
        return;
    }
    /* A few of the view's lines at a time, as they may all share one set of the cache. */
    const int64_t strip = max_i64(16 / walk->size, 4);
    const int64_t bytes = block->rows * walk->size;
    const bool is_nontemporal =
        (((uintptr_t)view | (uintptr_t)(walk->steps[0] | bytes)) % 64 == 0) && is_large(walk);
    _Alignas(64) char lines[STAGE_ROWS * 64];
    for (int64_t at = 0; at < length; at += strip) {
        const int64_t count = min_i64(strip, length - at);
        char *to = view + at * walk->steps[0];
        transpose_block(is_nontemporal ? lines : to, is_nontemporal ? bytes : walk->steps[0],
                        dense + at * walk->size, pitch, block->rows, count, walk->size);
        for (int64_t line = 0; is_nontemporal && line < count; line++)
            nontemporal_copy(to + line * walk->steps[0], lines + line * bytes, (size_t)bytes);
    }
}

static void convert(const Conversion *conversion, char *to, const char *from, int64_t count,
                    int size)
{
    if (conversion->count > 0)
        conversion_apply(conversion, to, from, count);
    else
        memcpy(to, from, (size_t)(count * size));
}

static void move_block(const Cursor *cursor, const Block *block)
{
    const Walk *walk = &cursor->walk;
    const int64_t pitch = walk->dims[0] * block->dense_size;
    if (cursor->conversion->count == 0 && pitch % CROWDED_PITCH != 0) {
        transpose(walk, block, block->view, block->dense, pitch, walk->dims[0]);
        return;
    }
    _Alignas(64) char stage[STAGE_BYTES + STAGE_ROWS * PADDING];
    const int64_t count = block->rows * walk->dims[0];
    if (cursor->conversion->count == 1 && count * walk->size <= STAGE_BYTES) {
        if (block->writes)
            conversion_apply(cursor->conversion, stage, block->dense, count);
        transpose(walk, block, block->view, stage, walk->dims[0] * walk->size, walk->dims[0]);
        if (!block->writes)
            conversion_apply(cursor->conversion, block->dense, stage, count);
        return;
    }
    const int64_t width = min_i64(STAGE_BYTES / (block->rows * walk->size) & -16, TILE);
    const int64_t stage_pitch = width * walk->size + PADDING;
    for (int64_t at = 0; at < walk->dims[0]; at += width) {
        const int64_t length = min_i64(width, walk->dims[0] - at);
        char *view = block->view + at * walk->steps[0];
        char *dense = block->dense + at * block->dense_size;
        if (!block->writes)
            transpose(walk, block, view, stage, stage_pitch, length);
        for (int64_t row = 0; row < block->rows; row++) {
            char *sides[] = {dense + row * pitch, stage + row * stage_pitch};
            convert(cursor->conversion, sides[block->writes], sides[!block->writes], length,
                    walk->size);
        }
        if (block->writes)
            transpose(walk, block, view, stage, stage_pitch, length);
    }
}

static void move(Cursor *cursor, Block block, int64_t count)
{
    Walk *walk = &cursor->walk;
    for (int64_t moved = 0; count > 0; count -= moved, block.dense += moved * block.dense_size) {
        block.rows = 0;
        moved = count;
        if (walk_is_transposed(walk)) {
            moved = min_i64(count, walk_left_in_row(walk));
            if (moved == walk->dims[0])
                block.rows =
                    min_i64(min_i64(count / moved, STAGE_ROWS), walk->dims[1] - walk->index[1]);
        }
        if (block.rows >= FEWEST_ROWS) {
            block.view = walk->at;
            move_block(cursor, &block);
            moved *= block.rows;
            walk->at += (block.rows - 1) * walk->steps[1];
            walk->index[1] += block.rows - 1;
            walk_next_row(walk);
        } else if (block.writes) {
            cursor_write(cursor, block.dense, block.dense_size, moved);
        } else {
            cursor_read(cursor, block.dense, block.dense_size, moved);
        }
    }
}

void block_read(Cursor *cursor, void *dense, int dense_size, int64_t count)
{
    move(cursor, (Block){.dense = dense, .dense_size = dense_size}, count);
}

void block_write(Cursor *cursor, const void *dense, int dense_size, int64_t count)
{
    move(cursor, (Block){.dense = (char *)dense, .dense_size = dense_size, .writes = true}, count);
}
