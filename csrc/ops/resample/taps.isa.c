/* Applies the matrix of one axis. */
#include "ops/resample/taps.h"

#include "engine/float_math.h"
#include "engine/runs.h"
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

ALWAYS_INLINE void mix_register(float *to, const float *a, float of_a, const float *b, float of_b)
{
    *(Floats *)to = multiply_add(floats_of(of_a), *(const Floats *)a, of_b * *(const Floats *)b);
}

ALWAYS_INLINE void mix_pair(float *to, Mix mix)
{
    enum { LEAD = 512 }; /* the results are mostly new to the cache */
    const float *a = (const float *)mix.from;
    const float *b = a + mix.pitch;
    const float of_a = (float)mix.weights[0];
    const float of_b = (float)mix.weights[1];
    int64_t at = 0;
    for (; at + 2 * WIDTH <= mix.length; at += 2 * WIDTH) {
        fetch_ahead(to + at + LEAD, 2 * WIDTH);
        mix_register(to + at, a + at, of_a, b + at, of_b);
        mix_register(to + at + WIDTH, a + at + WIDTH, of_a, b + at + WIDTH, of_b);
    }
    if (at + WIDTH <= mix.length) {
        mix_register(to + at, a + at, of_a, b + at, of_b);
        at += WIDTH;
    }
    for (int i = 0; i < WIDTH - 1 && at < mix.length; i++, at++)
        to[at] = mul_add(of_a, a[at], of_b * b[at]);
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

ALWAYS_INLINE Floats lanes_at(Floats floats, Mask places)
{
#ifdef __AVX512F__
    return _mm512_permutexvar_ps((__m512i)places, floats);
#elif defined(__AVX2__)
    return _mm256_permutevar8x32_ps(floats, (__m256i)places);
#else
    return (Floats){floats[places[0]], floats[places[1]], floats[places[2]], floats[places[3]]};
#endif
}

/* Up to a register of outputs along dense rows, whose spans of one or two lie within a register of
 * inputs. */
static void mix_lanes(const Pass *pass, float *to, const float *from, const Span *spans,
                      int64_t count, int64_t reach)
{
    Mask places = {0};
    Mask is_pair = {0};
    Floats of_a = {0};
    Floats of_b = {0};
    for (int i = 0; i < count; i++) {
        const double *weights = pass->taps.weights + spans[i].weights_at;
        places[i] = (int32_t)(spans[i].first - spans->first);
        is_pair[i] = spans[i].count == 2 ? -1 : 0;
        of_a[i] = (float)weights[0];
        of_b[i] = (float)weights[spans[i].count - 1];
    }
    const int64_t inputs = pass->inputs;
    const int64_t outputs = pass->outputs;
    const int64_t band = pass->outer * inputs;
    const Mask next = places - is_pair;
    int64_t left = pass->outer;
    for (; count == WIDTH && inputs >= WIDTH && left > 1; left--, from += inputs, to += outputs) {
        const Floats near = *(const Floats *)from;
        const Floats a = lanes_at(near, places);
        __builtin_prefetch(from + band); /* likely to be in the next */
        *(Floats *)to =
            floats_where(is_pair, multiply_add(of_a, a, of_b * lanes_at(near, next)), a);
    }
    for (; left > 0; left--, from += inputs, to += outputs) {
        const Floats near =
            left > 1 && inputs >= WIDTH ? *(const Floats *)from : load_first(from, reach, 0);
        const Floats a = lanes_at(near, places);
        store_some(to, count,
                   floats_where(is_pair, multiply_add(of_a, a, of_b * lanes_at(near, next)), a));
    }
}

/* Returns false, with some of it undone, if the outputs lie too far apart. */
static bool apply_along_rows(const Pass *pass, float *to, const float *from)
{
    for (int64_t first = 0; first < pass->outputs; first += WIDTH) {
        const int64_t count = min_i64(WIDTH, pass->outputs - first);
        const Span *spans = pass->taps.spans + first;
        const int64_t reach = spans[count - 1].first + spans[count - 1].count - spans->first;
        if (reach > WIDTH)
            return false;
        mix_lanes(pass, to + first, from + (spans->first - pass->first), spans, count, reach);
    }
    return true;
}

#define PASS_LOOP(name, dtype, has_pairs)                                                          \
    static void name(const Pass *pass, char *to, const char *from)                                 \
    {                                                                                              \
        if ((has_pairs) && pass->inner == 1 && pass->pitch == 1 &&                                 \
            apply_along_rows(pass, (float *)to, (const float *)from))                              \
            return;                                                                                \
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
