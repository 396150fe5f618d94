/* The loops of scan.c. */
#pragma once

#include "engine/compensated.h"
#include "engine/convert.h"
#include "engine/isa.h"
#include "ops/reduce/scan.h"

enum { SCAN_WAYS = 3 }; /* lines that a product needs to hide the time of each multiplication */

/* Dense elements, and where their results go, which may be the same place. */
typedef struct {
    _Alignas(CACHE_LINE) CompensatedComplex states[TILE]; /* or any smaller type */
    int64_t leaders[TILE];                                /* where each line's extreme was */
    int64_t count;
    int64_t position; /* of the first in its line; at 0 the states start afresh */
    const void *in[SCAN_WAYS];
    void *out[SCAN_WAYS];
    int64_t *found; /* where the positions of extremes go */
} Scan;

typedef void ScanLoop(Scan *scan);

typedef struct {
    ScanLoop *across;        /* up to TILE lines side by side, at one position */
    ScanLoop *along;         /* part of one line */
    ScanLoop *along_several; /* of SCAN_WAYS lines; may be null */
} Scanner;

typedef struct {
    /* By the elements' dtype. Those of FLOAT16 take floats, and round their results to odd. */
    Scanner of[SCAN_MIN + 1][COMPUTE_DTYPE_LIMIT];
} Scanners;

ISA_DECLARE(Scanners, scanners);
