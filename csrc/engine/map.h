/* The tiled engine behind every elementwise operator. */
#pragma once

#include "engine/convert.h"
#include "engine/job.h"

enum { MAX_MAP_INPUTS = 6 };

/* Its operands are dense, and may be read and written up to the next multiple of BLOCK. */
typedef void MapLoop(void *out, const void *const *inputs, int64_t count);

/* One function, in the dtypes that it has loops for. Others are widened until one fits. */
typedef struct {
    MapLoop *loops[COMPUTE_DTYPE_LIMIT];
    unsigned bool_inputs; /* a bit for each input that its loops take as bool */
    bool bool_output;
    bool is_exact;  /* it compares or picks, so even a scalar is rounded to a 16-bit dtype first */
    bool tabulates; /* it has one input, and 16-bit results are rounded once from float64 */
} MapKernel;

/* The params of map_run. Operand 0 is the output, and all operands have its shape. */
typedef struct {
    MapLoop *loop;         /* null for a plain conversion */
    const uint16_t *table; /* if set, every 16-bit input's result */
    int input_count;
    int lane_sizes[1 + MAX_MAP_INPUTS]; /* element sizes on the loop's side */
    Conversion conversions[1 + MAX_MAP_INPUTS];
} MapProgram;

void map_run(const Job *job);

/* Finds the table of a program of one 16-bit input and output, building it for a large job.
 * Returns false when out of memory. */
bool map_use_table(MapProgram *program, aclDataType dtype, int64_t count);
