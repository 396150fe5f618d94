/* The tiled engine behind every elementwise operator and copy. */
#pragma once

#include "engine/map.h"

/* The params of map_run. Operand 0 is the output, and all operands have its shape. */
typedef struct {
    MapLoop *loop;         /* null for a plain conversion */
    const uint16_t *table; /* if set, every 16-bit input's result */
    /* The hardware loses them in some AVX-512 loops. With AVX2 it costs a fifth of the bandwidth.
     */
    bool fetches_long_rows;
    bool is_plain; /* it has a loop and no table, and its operands are dense and not converted */
    Filler *fill;  /* set if there is no loop */
    /* A bit for each input of which the loop reads just one element: a scalar, or one that is
     * constant along long rows of whole blocks. */
    unsigned single_inputs;
    int input_count;
    int compute_sizes[1 + MAX_MAP_INPUTS]; /* element sizes on the loop's side */
    Conversion conversions[1 + MAX_MAP_INPUTS];
} MapProgram;

void map_run(const Job *job);

/* Whether the output is too large to be found in the cache again, and is no input. */
bool map_is_nontemporal(const MapProgram *program, const Tensor *operands);
/* Computes the elements from `begin` up to `end`, in row-major order. */
void map_range(const MapProgram *program, const Tensor *operands, int64_t begin, int64_t end,
               bool is_nontemporal);
/* Whether an input lies across the output's rows, as a transposed one does. */
bool map_has_crossed_input(const Job *job);
/* Runs such a job, unless it is too small or too thin to gain. */
bool map_run_in_panels(const Job *job);

/* Finds the table of a program of one 16-bit input and output, building it for a large job.
 * Returns false when out of memory. */
bool map_use_table(MapProgram *program, aclDataType dtype, int64_t count);
