/* The hot loops of the random operators. */
#pragma once

#include "engine/convert.h"
#include "ops/random/philox.h"

/* Writes variates `first` and on, where `first` is a multiple of BLOCK. It rounds the count, which
 * is TILE at most, up to one too. */
typedef void Variates(RandomStream stream, int64_t first, int64_t count, double *out);

/* Multiplies whole blocks of elements by `scale` or by 0, as the mask's bits say. */
typedef void MaskLoop(void *out, const void *in, const uint8_t *mask, int64_t count, double scale);

/* In each pair the second is for float64: the variates then take two words each, and not one. */
typedef struct {
    Variates *uniform[2]; /* on (0, 1) */
    Variates *normal[2];
    MaskLoop *apply_mask[2];
    void (*words)(RandomStream stream, int64_t first, int64_t count, uint32_t *words);
    /* The mask of elements `first` and on, under the rules of Variates. */
    void (*mask)(RandomStream stream, int64_t first, int64_t count, uint32_t threshold, void *mask);
} RandomKernels;
