/* An elementwise function, as the tiled engine takes it. */
#pragma once

#include "engine/convert.h"
#include "executor/job.h"

enum { MAX_MAP_INPUTS = 6 };

/* Its operands are dense, and may be read and written up to the next multiple of BLOCK. */
typedef void MapLoop(void *out, const void *const *inputs, int64_t count);

/* One function, in the dtypes that it has loops for. Others are widened until one fits. */
typedef struct MapKernel {
    MapLoop *loops[COMPUTE_DTYPE_LIMIT];
    /* Used if exactly the `scalar_inputs` are scalars. Each comes as one element, which is FLOAT
     * for a 16-bit loop. */
    MapLoop *loops_with_scalars[COMPUTE_DTYPE_LIMIT];
    /* For a comparison whose output has its inputs' dtype: loops that give 0 or 1 in that dtype. */
    const struct MapKernel *as_numbers;
    unsigned scalar_inputs;
    unsigned bool_inputs; /* a bit for each input that its loops take as bool */
    bool bool_output;
    bool complex_output; /* its FLOAT and DOUBLE loops write two parts for each element */
    bool keeps_integers; /* for them, the result is the first input */
    bool is_exact;  /* it compares or picks, so even a scalar is rounded to a 16-bit dtype first */
    bool tabulates; /* it has one input, and 16-bit results are rounded once from float64 */
} MapKernel;
