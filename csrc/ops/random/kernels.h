/* The hot loops of the random operators. */
#pragma once

#include "engine/convert.h"
#include "ops/random/philox.h"

/* Writes variates `first` and on, where `first` is a multiple of BLOCK. It rounds the count, which
 * is TILE at most, up to one too. */
typedef void Variates(PhiloxState rng, int64_t first, int64_t count, double *out);

/* Multiplies whole blocks of elements by `scale` or by 0, as the mask's bits say. */
typedef void MaskLoop(void *out, const void *in, const uint8_t *mask, int64_t count, double scale);

/* Where uniform variates go. `highest` is below the end, even after rounding. */
typedef struct {
    double start;
    double width;
    double highest;
} Spread;

ALWAYS_INLINE double spread_at(Spread spread, double unit)
{
    const double value = spread.start + spread.width * unit;
    return value < spread.highest ? value : spread.highest;
}

/* In each pair the second is for float64: the variates then take two words each, and not one. */
typedef struct {
    Variates *uniform[2]; /* on (0, 1) */
    Variates *normal[2];
    MaskLoop *apply_mask[2];
    /* The first `uniform`, spread out. To odd, a second rounding equals a single one. */
    void (*uniform_floats)(PhiloxState rng, int64_t first, int64_t count, Spread spread,
                           bool rounds_to_odd, float *out);
    void (*words)(PhiloxState rng, int64_t first, int64_t count, uint32_t *words);
    /* The mask of elements `first` and on, under the rules of Variates. */
    void (*mask)(PhiloxState rng, int64_t first, int64_t count, uint32_t threshold, void *mask);
    bool (*are_within)(const double *values, int64_t count, double lowest, double highest);
} RandomKernels;
