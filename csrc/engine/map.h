/* An elementwise function, as the tiled engine takes it. */
#pragma once

#include "engine/convert.h"
#include "executor/job.h"

enum { MAX_MAP_INPUTS = 6 };

/* Its operands are dense, and may be read and written up to the next multiple of BLOCK. */
typedef void MapLoop(void *out, const void *const *inputs, int64_t count);

/* One function, in the dtypes that it has loops for. Others are widened until one fits. */
typedef struct {
    MapLoop *loops[COMPUTE_DTYPE_LIMIT];
    /* For FLOAT16 and BFLOAT16, if exactly the `scalar_inputs` are scalars. They come as FLOAT. */
    MapLoop *loops_with_scalars[2];
    unsigned scalar_inputs;
    unsigned bool_inputs; /* a bit for each input that its loops take as bool */
    bool bool_output;
    bool is_exact;  /* it compares or picks, so even a scalar is rounded to a 16-bit dtype first */
    bool tabulates; /* it has one input, and 16-bit results are rounded once from float64 */
} MapKernel;
