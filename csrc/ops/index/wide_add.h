#pragma once

#include "engine/convert.h"
#include "engine/isa.h"

/* Adds `factor` times each of `count` dense terms to its total. */
typedef void WideAdd(double *totals, const void *terms, double factor, int64_t count);

typedef struct {
    WideAdd *of[COMPUTE_DTYPE_LIMIT]; /* by the terms' dtype; null unless that is a real float */
} WideAdders;

ISA_DECLARE(WideAdders, wide_adders);
