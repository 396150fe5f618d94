/* Applies the matrix of one axis. */
#include "ops/resample/taps.h"

#include "engine/wide_sums.h"
#include "plan/bands.h"

/* A span, with its source. */
typedef struct {
    const char *from;
    const double *weights;
    int64_t taps;
    int64_t length; /* of each tap's run */
    int64_t pitch;
} Mix;

ALWAYS_INLINE void mix_vectors(void *to, Mix mix, int64_t at, int vectors, aclDataType dtype)
{
    Doubles sums[4] = {{0}};
    for (int64_t tap = 0; tap < mix.taps; tap++)
        for (int64_t i = 0; i < vectors; i++)
            sums[i] +=
                mix.weights[tap] * load_doubles(mix.from, tap * mix.pitch + at + i * LANES, dtype);
    for (int64_t i = 0; i < vectors; i++)
        store_doubles(to, at + i * LANES, sums[i], dtype);
}

/* Sums are in float64, since a span may be of any length. */
ALWAYS_INLINE void mix_runs(void *to, Mix mix, aclDataType dtype)
{
    const int64_t four = 4 * (int64_t)LANES;
    int64_t at = 0;
    for (; at + four <= mix.length; at += four)
        mix_vectors(to, mix, at, 4, dtype);
    for (; at + LANES <= mix.length; at += LANES)
        mix_vectors(to, mix, at, 1, dtype);
    for (; at < mix.length; at++) {
        double sum = 0;
        for (int64_t tap = 0, i = at; tap < mix.taps; tap++, i += mix.pitch)
            sum += mix.weights[tap] * (dtype == ACL_FLOAT ? ((const float *)mix.from)[i]
                                                          : ((const double *)mix.from)[i]);
        if (dtype == ACL_FLOAT)
            ((float *)to)[at] = (float)sum;
        else
            ((double *)to)[at] = sum;
    }
}

ALWAYS_INLINE void mix_pair(float *to, Mix mix)
{
    const float *a = (const float *)mix.from;
    const float *b = a + mix.pitch;
    const float of_a = (float)mix.weights[0];
    const float of_b = (float)mix.weights[1];
    int64_t at = 0;
#pragma GCC unroll 2
    for (; at + WIDTH <= mix.length; at += WIDTH)
        *(Floats *)(to + at) = of_a * *(const Floats *)(a + at) + of_b * *(const Floats *)(b + at);
    for (int i = 0; i < WIDTH - 1 && at < mix.length; i++, at++)
        to[at] = of_a * a[at] + of_b * b[at];
}

/* Most runs are too short for a call of memcpy. */
ALWAYS_INLINE void copy_bytes(char *to, const char *from, int64_t count)
{
    int64_t at = 0;
    for (; at + (int64_t)sizeof(Floats) <= count; at += sizeof(Floats))
        *(Floats *)(to + at) = *(const Floats *)(from + at);
    for (int i = 0; i < WIDTH - 1 && at < count; i++, at += 4)
        memcpy(to + at, from + at, 4);
}

ALWAYS_INLINE void apply_to_runs(Pass pass, char *to, const char *from, int64_t length,
                                 aclDataType dtype, bool has_pairs)
{
    const int64_t size = dtype == ACL_FLOAT ? 4 : 8;
    const int64_t run = length * size;
    for (int64_t outer = 0; outer < pass.outer; outer++, from += pass.inputs * pass.pitch * size)
        for (int64_t i = 0; i < pass.outputs; i++, to += run) {
            const Span span = pass.taps.spans[i];
            const Mix mix = {from + (span.first - pass.first) * pass.pitch * size,
                             pass.taps.weights + span.weights_at, span.count, length, pass.pitch};
            if (mix.taps == 1 && (has_pairs || mix.weights[0] == 1))
                copy_bytes(to, mix.from, run);
            else if (has_pairs)
                mix_pair((float *)to, mix);
            else
                mix_runs(to, mix, dtype);
        }
}

#define PASS_LOOP(name, dtype, has_pairs)                                                          \
    static void name(const Pass *pass, char *to, const char *from)                                 \
    {                                                                                              \
        if (pass->inner == 1)                                                                      \
            apply_to_runs(*pass, to, from, 1, dtype, has_pairs);                                   \
        else if (pass->inner == MAX_LANES)                                                         \
            apply_to_runs(*pass, to, from, MAX_LANES, dtype, has_pairs);                           \
        else                                                                                       \
            apply_to_runs(*pass, to, from, pass->inner, dtype, has_pairs);                         \
    }

PASS_LOOP(of_pairs, ACL_FLOAT, true)
PASS_LOOP(of_floats, ACL_FLOAT, false)
PASS_LOOP(of_doubles, ACL_DOUBLE, false)

const PassLoops ISA_SYMBOL(pass_loops) = {of_pairs, of_floats, of_doubles};
