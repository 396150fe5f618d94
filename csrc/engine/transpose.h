#pragma once

#include "engine/isa.h"

/* Row r of `from`, with `columns` elements of `size` bytes side by side, becomes column r of `to`.
 * Pitches are in bytes. It reads `from` in order; `to` should be a buffer that fits the cache, with
 * a pitch that is no multiple of 256. */
typedef struct {
    void (*run)(char *to, int64_t to_pitch, const char *from, int64_t from_pitch, int64_t rows,
                int64_t columns, int size);
} Transposer;

ISA_DECLARE(Transposer, transposer);

/* Every ISA gives the same bytes, so this one can be picked late. */
#define transpose_block(...) ISA_PICK(transposer)->run(__VA_ARGS__)
