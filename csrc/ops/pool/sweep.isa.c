#include "ops/pool/sweep.h"

#include "engine/wide_sums.h"
#include "ops/pool/pooling.h"

/* Vectors that go through a window together, which shares the cost of its loops. */
enum { TOGETHER = WIDTH == 16 ? 2 : 4 };

typedef int32_t Ints __attribute__((vector_size(sizeof(Floats)), aligned(4)));
typedef int64_t Longs __attribute__((vector_size(sizeof(Floats)), aligned(8)));

#define FOR_VECTORS(i, count) UNROLL_FULLY(8) for (int64_t i = 0; (i) < (count); (i)++)

/* Means scale their terms down, exactly, so that a sum of BFLOAT16 cannot overflow. Many processors
 * also have a free unit for a multiply-add, where an addition would wait for the conversions. */
#define MEAN(name, Reals, Real, load, add_product, store)                                          \
    ALWAYS_INLINE void name(const Sweep *sweep, Cover cover, int64_t result, int vectors,          \
                            aclDataType dtype)                                                     \
    {                                                                                              \
        const int64_t width = sizeof(Reals) / sizeof(Real);                                        \
        const Reals scale = (Reals){0} + (Real)1 / MAX_SHORT_SUM;                                  \
        Reals sums[2 * TOGETHER];                                                                  \
        FOR_VECTORS (i, vectors)                                                                   \
            sums[i] = (Reals){0};                                                                  \
        for (int64_t line = 0; line < sweep->line_count; line++) {                                 \
            const char *tap = tap_at(sweep, sweep->lines[line] + cover.begin);                     \
            for (int64_t at = cover.begin; at < cover.end; at++, tap += sweep->pitch)              \
                FOR_VECTORS (i, vectors)                                                           \
                    sums[i] = add_product(load(tap, i * width, dtype), scale, sums[i]);            \
        }                                                                                          \
        const Real weight = (Real)(MAX_SHORT_SUM * sweep->weight * cover.weight);                  \
        FOR_VECTORS (i, vectors)                                                                   \
            store(sweep->values, result + i * width, sums[i] * weight, ACL_FLOAT);                 \
    }

ALWAYS_INLINE const char *tap_at(const Sweep *sweep, int64_t at)
{
    return sweep->source + (at - sweep->first) * sweep->pitch;
}

#define STORE_FLOATS(data, index, values, dtype) (*(Floats *)((float *)(data) + (index)) = (values))

MEAN(short_mean, Floats, float, floats_at, multiply_add, STORE_FLOATS)
MEAN(wide_mean, Doubles, double, load_doubles, doubles_multiply_add, store_doubles)

#define SELECT(mask, chosen, otherwise) (((mask) & (chosen)) | (~(mask) & (otherwise)))

/* The first of equal maxima wins, and the last NaN. */
#define MAXIMUM(name, Reals, Real, Masks, Index, load, has_indices)                                \
    ALWAYS_INLINE void name(const Sweep *sweep, Cover cover, int64_t result, int vectors,          \
                            aclDataType dtype)                                                     \
    {                                                                                              \
        const int64_t width = sizeof(Reals) / sizeof(Real);                                        \
        const bool is_empty = sweep->line_count == 0 || cover.begin == cover.end;                  \
        const int64_t first = is_empty ? NO_INDEX : sweep->lines[0] + cover.begin;                 \
        Reals best[TOGETHER];                                                                      \
        Masks indices[TOGETHER];                                                                   \
        FOR_VECTORS (i, vectors) {                                                                 \
            best[i] = (Reals){0} - (Real)INFINITY;                                                 \
            indices[i] = (Masks){0} + (Index)first;                                                \
        }                                                                                          \
        for (const int64_t *line = sweep->lines; line < sweep->lines + sweep->line_count; line++)  \
            for (int64_t at = *line + cover.begin; at < *line + cover.end; at += sweep->step)      \
                FOR_VECTORS (i, vectors) {                                                         \
                    const Reals value = load(tap_at(sweep, at), i * width, dtype);                 \
                    const Masks wins = (value > best[i]) | (value != value);                       \
                    best[i] = (Reals)SELECT(wins, (Masks)value, (Masks)best[i]);                   \
                    indices[i] = SELECT(wins, (Index)at, indices[i]);                              \
                }                                                                                  \
        FOR_VECTORS (i, vectors) {                                                                 \
            ((Reals *)((Real *)sweep->values + result))[i] = best[i];                              \
            if (has_indices)                                                                       \
                ((Masks *)((Index *)sweep->indices + result))[i] = indices[i];                     \
        }                                                                                          \
    }

MAXIMUM(maximum, Floats, float, Ints, int32_t, floats_at, false)
MAXIMUM(indexed_maximum, Floats, float, Ints, int32_t, floats_at, true)
MAXIMUM(wide_maximum, Doubles, double, Longs, int64_t, load_doubles, true)

/* An idle lane writes into the next position, so the last lanes go first. */
#define SWEEP(name, window, dtype, width, together)                                                \
    static void name(const Sweep *given)                                                           \
    {                                                                                              \
        Sweep sweep = *given;                                                                      \
        for (int64_t left = ceil_div(sweep.lanes, width); left > 0;) {                             \
            const bool is_full = left >= (int64_t)(together);                                      \
            left -= is_full ? (together) : 1;                                                      \
            const int64_t lane = left * (width);                                                   \
            sweep.source = given->source + lane * dtype_size(dtype);                               \
            for (int64_t x = 0; is_full && x < sweep.count; x++)                                   \
                window(&sweep, sweep.covers[x], lane + x * sweep.lanes, together, dtype);          \
            for (int64_t x = 0; !is_full && x < sweep.count; x++)                                  \
                window(&sweep, sweep.covers[x], lane + x * sweep.lanes, 1, dtype);                 \
        }                                                                                          \
    }

/* Without F16C a conversion is long, and is not worth repeating in the code. */
#if defined(__x86_64__) && !defined(__F16C__)
enum { HALVES_TOGETHER = 1 };
#else
enum { HALVES_TOGETHER = TOGETHER };
#endif

SWEEP(means_f16, short_mean, ACL_FLOAT16, WIDTH, HALVES_TOGETHER)
SWEEP(means_bf16, short_mean, ACL_BF16, WIDTH, HALVES_TOGETHER)
SWEEP(means_f32, wide_mean, ACL_FLOAT, LANES, 2 * TOGETHER)
SWEEP(means_f64, wide_mean, ACL_DOUBLE, LANES, 2 * TOGETHER)
SWEEP(maxima_f16, maximum, ACL_FLOAT16, WIDTH, HALVES_TOGETHER)
SWEEP(maxima_bf16, maximum, ACL_BF16, WIDTH, HALVES_TOGETHER)
SWEEP(maxima_f32, maximum, ACL_FLOAT, WIDTH, TOGETHER)
SWEEP(indexed_maxima_f16, indexed_maximum, ACL_FLOAT16, WIDTH, HALVES_TOGETHER)
SWEEP(indexed_maxima_bf16, indexed_maximum, ACL_BF16, WIDTH, HALVES_TOGETHER)
SWEEP(indexed_maxima_f32, indexed_maximum, ACL_FLOAT, WIDTH, TOGETHER)
SWEEP(indexed_maxima_f64, wide_maximum, ACL_DOUBLE, LANES, TOGETHER)

const SweepLoops ISA_SYMBOL(sweep_loops) = {
    .means = {[ACL_FLOAT16] = means_f16,
              [ACL_BF16] = means_bf16,
              [ACL_FLOAT] = means_f32,
              [ACL_DOUBLE] = means_f64},
    .maxima = {[ACL_FLOAT16] = maxima_f16, [ACL_BF16] = maxima_bf16, [ACL_FLOAT] = maxima_f32},
    .indexed_maxima = {[ACL_FLOAT16] = indexed_maxima_f16,
                       [ACL_BF16] = indexed_maxima_bf16,
                       [ACL_FLOAT] = indexed_maxima_f32,
                       [ACL_DOUBLE] = indexed_maxima_f64},
};
