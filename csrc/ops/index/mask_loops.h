/* Loops over a dense mask, in which any byte but 0 is set. Masks are unpredictable, so none of them
 * branches on it. */
#pragma once

#include "engine/isa.h"

typedef struct {
    int64_t (*count)(const uint8_t *mask, int64_t count);
    /* Lists the elements that are set, and returns how many. `packed` has room for all, and may be
     * `values`. */
    int64_t (*compress)(char *packed, const char *values, const uint8_t *mask, int64_t count,
                        int size);
    /* The opposite. `packed` has room for all here too. */
    void (*expand)(char *values, const char *packed, const uint8_t *mask, int64_t count, int size);
} MaskLoops;

ISA_DECLARE(MaskLoops, mask_loops);
