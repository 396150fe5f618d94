/* Evenly spaced numbers, `count` of them. */
#pragma once

#include "engine/isa.h"

typedef struct {
    void (*wholes)(uint64_t *to, uint64_t first, uint64_t step, int count);
    /* origin + (position + i) * step */
    void (*reals)(double *to, double origin, double position, double step, int count);
} Progression;

ISA_DECLARE(Progression, progression);
