/* `gemm` for INT64. It wraps. */
#pragma once

#include "engine/isa.h"
#include "engine/matrix.h"

typedef struct {
    void (*multiply)(Matrix c, Matrix a, Matrix b, int64_t alpha, int64_t beta);
} IntegerKernel;

ISA_DECLARE(IntegerKernel, integer_kernel);
