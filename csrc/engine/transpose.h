#pragma once

#include "common/support.h"

/* Row r of `from`, with `columns` elements of `size` bytes side by side, becomes column r of `to`.
 * Pitches are in bytes. It reads `from` in order; `to` should be a buffer that fits the cache, with
 * a pitch that is no multiple of 256. */
void transpose_block(char *to, int64_t to_pitch, const char *from, int64_t from_pitch, int64_t rows,
                     int64_t columns, int size);
