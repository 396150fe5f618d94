/* Loops over probabilities that are held as their logarithms. */
#pragma once

#include "engine/isa.h"

enum { LOG_RUN = 128 };

/* Loops take whole vectors, and so may change terms past their count. */
typedef struct {
    _Alignas(CACHE_LINE) double terms[3][LOG_RUN];
} LogTerms;

typedef struct {
    /* Both leave their results in the first row. */
    void (*add)(LogTerms *run, int64_t count);
    void (*exponentiate)(LogTerms *run, int64_t count); /* the first row alone */
} LogSpaceLoops;

ISA_DECLARE(LogSpaceLoops, log_space_loops);
