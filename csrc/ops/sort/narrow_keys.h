/* Reads the keys of dense elements of 2 or 4 bytes. For *.isa.c files. */
#pragma once

#include "engine/runs.h"
#include "ops/sort/rank.h"

static inline bool has_narrow_keys(const Line *line)
{
    return (line->format.size == 2 || line->format.size == 4) && line->step == line->format.size;
}

/* As key_at, in lanes of 32 bits. */
ALWAYS_INLINE void read_sized(uint32_t *keys, const Line *line, int64_t at, int64_t count, int size)
{
    const char *first = line->first + at * size;
    const uint32_t sign = (uint32_t)line->format.sign;
    const uint32_t highest = (uint32_t)line->format.highest;
    const int32_t infinity = (int32_t)line->format.infinity;
    const uint32_t flip = line->descends ? highest : 0;
    const bool is_float = line->format.kind == KIND_FLOAT;
    EACH(i, count)
    {
        const uint32_t bits =
            size == 2 ? ((const uint16_t *)first)[i] : ((const uint32_t *)first)[i];
        const uint32_t magnitude = bits & ~sign;
        const uint32_t negation = -(bits >> (8 * size - 1));
        const uint32_t of_float =
            (int32_t)magnitude > infinity ? highest : sign + ((magnitude ^ negation) - negation);
        keys[i] = (is_float ? of_float : bits ^ sign) ^ flip;
    }
}

static void read_keys(uint32_t *keys, const Line *line, int64_t at, int64_t count)
{
    if (line->format.size == 2)
        read_sized(keys, line, at, count, 2);
    else
        read_sized(keys, line, at, count, 4);
}
