/* The arithmetic of collectives, through the kernels of Add, Mul, Maximum and Minimum. */
#pragma once

#include "engine/map.h"
#include "ranks/collective.h"

/* Integers wrap. 16-bit floats are combined in float32, and rounded once. */
typedef struct {
    Combiner combiner;
    size_t element_size;
    Conversion widen;
    MapLoop *loop;
    Conversion narrow;
} RankReduction;

SHARED RankReduction shim_rank_reduction(HcclDataType type, HcclReduceOp operation);
