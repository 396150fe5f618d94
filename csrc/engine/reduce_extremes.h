/* The loops that find maxima and minima of floats, and their positions. Part of reduce.isa.c. */
#pragma once

#include "engine/reduce.h"
#include "engine/runs.h"

enum { LEADER_ROWS = 8 }; /* that `across` takes in one go */

/* They look for the largest of sign * x. NaN beats any number, and of equals the first. */
ALWAYS_INLINE bool beats(float value, float best)
{
    return !(value <= best) & !isnan(best);
}

/* Floats are compared as integers in the same order. Taking off the bits of a fraction wraps the
 * negative NaNs round to the top, where the positive ones are. `flip` is the sign bit, or 0. */
#define PEAK_KEYS(name, Key, Bits)                                                                 \
    ALWAYS_INLINE Key name##_key(Key bits, Key flip, Key fraction)                                 \
    {                                                                                              \
        const Key flipped = (Key)(bits ^ flip);                                                    \
        const Bits negation = (Bits)(flipped >> (8 * sizeof(Key) - 1)) >> 1;                       \
        return (Key)((Bits)((Bits)flipped ^ negation) - (Bits)fraction);                           \
    }                                                                                              \
    /* The bits of the flipped element. */                                                         \
    ALWAYS_INLINE Bits name##_bits(Key key, Key fraction)                                          \
    {                                                                                              \
        return (Bits)name##_key((Key)((Bits)key + (Bits)fraction), 0, 0);                          \
    }                                                                                              \
    ALWAYS_INLINE Bits name##_peak(const Key *x, int64_t count, Key flip, Key fraction)            \
    {                                                                                              \
        Key peak = name##_key(x[count - 1], flip, fraction);                                       \
        const Key *later = x + count / 2; /* two runs, for half as many steps in a row */          \
        UNROLL_VECTORS(2) for (int64_t i = 0; i < count / 2; i++)                                  \
        {                                                                                          \
            const Key one = name##_key(x[i], flip, fraction);                                      \
            const Key other = name##_key(later[i], flip, fraction);                                \
            const Key key = (Key)(one > other ? one : other);                                      \
            peak = (Key)(key > peak ? key : peak);                                                 \
        }                                                                                          \
        return name##_bits(peak, fraction);                                                        \
    }

PEAK_KEYS(single, int32_t, uint32_t)
PEAK_KEYS(halved, int16_t, uint16_t)

/* Both are constants. */
typedef struct {
    float sign;
    aclDataType dtype;
} Seeking;

ALWAYS_INLINE int16_t half_flip(Seeking seeking)
{
    return seeking.sign < 0 ? INT16_MIN : 0;
}

ALWAYS_INLINE int16_t half_fraction(Seeking seeking)
{
    return seeking.dtype == ACL_BF16 ? 0x7f : 0x3ff;
}

/* The largest of sign * x, or a NaN. */
ALWAYS_INLINE float row_peak(const void *x, int64_t count, Seeking seeking)
{
    if (seeking.dtype == ACL_FLOAT)
        return float_from_bits(single_peak(x, count, seeking.sign < 0 ? INT32_MIN : 0, 0x7fffff));
    const uint16_t bits = halved_peak(x, count, half_flip(seeking), half_fraction(seeking));
    return float_at(&bits, 0, seeking.dtype);
}

ALWAYS_INLINE float with_peak(float state, float peak, float sign)
{
    return beats(peak, sign * state) ? sign * peak : state;
}

ALWAYS_INLINE void extreme_along(float *states, const Fold *given, Seeking seeking)
{
    const Fold fold = *given;
    for (int64_t row = 0; row < fold.depth; row++)
        states[row] = with_peak(states[row], row_peak(fold_row(&fold, row), fold.count, seeking),
                                seeking.sign);
}

/* Takes FUSED_ROWS rows from `first` on, or the last one again. Inlined, it is not vectorised. */
__attribute__((noinline)) static void raise_peaks(int16_t *restrict peaks, const Fold *fold,
                                                  int64_t first, int16_t flip, int16_t fraction)
{
    const int64_t count = fold->count;
    const int16_t *rows[FUSED_ROWS];
    for (int row = 0; row < FUSED_ROWS; row++)
        rows[row] = fold_row(fold, min_i64(first + row, fold->depth - 1));
    for (int64_t i = 0; i < count; i++) {
        int16_t peak = peaks[i];
        for (int row = 0; row < FUSED_ROWS; row++) {
            const int16_t key = halved_key(rows[row][i], flip, fraction);
            peak = (int16_t)(key > peak ? key : peak);
        }
        peaks[i] = peak;
    }
}

/* For 16-bit floats. */
ALWAYS_INLINE void extreme_across(float *states, const Fold *given, Seeking seeking)
{
    const Fold fold = *given;
    _Alignas(CACHE_LINE) int16_t peaks[MAX_GROUPS];
    EACH(i, fold.count) peaks[i] = INT16_MIN;
    for (int64_t first = 0; first < fold.depth; first += FUSED_ROWS)
        raise_peaks(peaks, &fold, first, half_flip(seeking), half_fraction(seeking));
    EACH(i, fold.count)
    {
        const uint16_t bits = halved_bits(peaks[i], half_fraction(seeking));
        states[i] = with_peak(states[i], float_at(&bits, 0, seeking.dtype), seeking.sign);
    }
}

typedef struct {
    int64_t position;
    float best;
} Leader;

static void leaders_start(void *states, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ((Leader *)states)[i] = (Leader){0, -INFINITY};
}

static void leaders_merge(void *states, const void *others, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (beats(((const Leader *)others)[i].best, ((Leader *)states)[i].best))
            ((Leader *)states)[i] = ((const Leader *)others)[i];
}

static void leaders_settle(void *states, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)states)[i] = ((const Leader *)states)[i].position;
}

/* The run must hold the value. It tests many elements at a time, as the last branch is a guess. */
ALWAYS_INLINE int64_t position_of(const float *x, int64_t count, float value)
{
    enum { STEP = 32 };
    int64_t at = 0;
    if (isnan(value)) {
        while (!isnan(x[at]))
            at++;
        return at;
    }
    for (; at + STEP <= count; at += STEP) {
        fetch_ahead(x + count + at, STEP);
        unsigned found = 0;
        UNROLLED(i, STEP / WIDTH)
        found |= mask_bits(((const Floats *)(x + at))[i] == value) << i * WIDTH;
        if (found)
            return at + __builtin_ctz(found);
    }
    unsigned found = 0;
    for (int64_t i = at; i < count; i += WIDTH)
        found |= mask_bits(load_first(x + i, min_i64(count - i, WIDTH), NAN) == value) << (i - at);
    return at + __builtin_ctz(found);
}

ALWAYS_INLINE void leaders_along(Leader *leaders, const Fold *given, float sign)
{
    const Fold fold = *given;
    for (int64_t row = 0; row < fold.depth; row++) {
        const float *x = fold_row(&fold, row);
        const float peak = row_peak(x, fold.count, (Seeking){sign, ACL_FLOAT});
        if (beats(peak, leaders[row].best))
            leaders[row] = (Leader){fold.position + position_of(x, fold.count, sign * peak), peak};
    }
}

/* The first position of each row's reference. */
static void match_int32_along(void *states, const Fold *given)
{
    enum { STEP = 32 };
    const Fold fold = *given;
    int64_t *positions = states;
    for (int64_t row = 0; row < fold.depth; row++) {
        if (positions[row] != INT64_MAX)
            continue;
        const int32_t *x = fold_row(&fold, row);
        const int32_t value = ((const int32_t *)fold.references)[row];
        int64_t at = 0;
        for (; at + STEP <= fold.count; at += STEP) {
            unsigned found = 0;
            UNROLLED(i, STEP / WIDTH)
            found |= mask_bits(((const Mask *)(x + at))[i] == value) << i * WIDTH;
            if (found) {
                at += __builtin_ctz(found);
                break;
            }
        }
        while (at < fold.count && x[at] != value)
            at++;
        if (at < fold.count)
            positions[row] = fold.position + at;
    }
}

/* `count` columns from `at` on, and the rows from `first` on. */
ALWAYS_INLINE void lead_columns(Floats *bests, Mask *rows, const Fold *fold, int64_t first,
                                int64_t at, int64_t count, float sign)
{
    Floats best = *bests;
    Mask leader = *rows;
    UNROLLED(i, LEADER_ROWS)
    {
        const int64_t row =
            min_i64(first + i, fold->depth - 1); /* coming again, it beats nothing */
        const float *x = (const float *)fold_row(fold, row) + at;
        const Floats value = sign * load_some(x, count);
        const Mask stays = (value <= best) | nan_lanes(best);
        best = floats_where(stays, best, value);
        leader = (Mask)floats_where(stays, (Floats)leader, (Floats)((Mask){0} + (int32_t)row));
    }
    *bests = best;
    *rows = leader;
}

static void leaders_across(Leader *leaders, const Fold *given, float sign)
{
    const Fold fold = *given;
    const int64_t whole = fold.count / WIDTH;
    Floats bests[MAX_GROUPS / WIDTH];
    Mask rows[MAX_GROUPS / WIDTH];
    for (int64_t i = 0; i < ceil_div(fold.count, WIDTH); i++) {
        bests[i] = floats_of(-INFINITY);
        rows[i] = (Mask){0};
    }
    for (int64_t first = 0; first < fold.depth; first += LEADER_ROWS) {
        for (int64_t i = 0; i < whole; i++)
            lead_columns(&bests[i], &rows[i], &fold, first, i * WIDTH, WIDTH, sign);
        if (fold.count % WIDTH != 0)
            lead_columns(&bests[whole], &rows[whole], &fold, first, whole * WIDTH,
                         fold.count % WIDTH, sign);
    }
    for (int64_t i = 0; i < fold.count; i++)
        if (beats(((float *)bests)[i], leaders[i].best))
            leaders[i] = (Leader){fold.position + ((int32_t *)rows)[i], ((float *)bests)[i]};
}

/* 16-bit floats are compared as integers in the same order, with NaN on top. `flip` is the sign bit
 * to look for the least, or 0. */
ALWAYS_INLINE int16_t half_key(int16_t bits, int16_t flip, int16_t infinity)
{
    const int16_t magnitude = (int16_t)(bits & INT16_MAX);
    const int16_t key = (int16_t)((int16_t)(bits ^ flip) < 0 ? -magnitude : magnitude);
    return (int16_t)(magnitude > infinity ? INT16_MAX : key);
}

typedef struct {
    int16_t flip;
    int16_t infinity;
} HalfOrder;

/* The keys must hold the value. `next` is what will be read afterwards. */
ALWAYS_INLINE int64_t position_of_key(const int16_t *keys, int64_t count, int16_t value,
                                      const int16_t *next)
{
    typedef int16_t Keys __attribute__((vector_size(sizeof(Floats))));
    int64_t at = 0;
    for (; at + 2 * WIDTH <= count; at += 2 * WIDTH) {
        __builtin_prefetch(next + at);
        const Mask pairs = (Mask)(*(const Keys *)(keys + at) == value);
        const unsigned found = mask_bits(pairs != 0);
        if (found) {
            at += 2 * (int64_t)__builtin_ctz(found);
            return at + (keys[at] != value);
        }
    }
    while (keys[at] != value)
        at++;
    return at;
}

static void half_leaders_along(Leader *leaders, const Fold *given, HalfOrder order)
{
    const Fold fold = *given;
    const int64_t count = fold.count;
    _Alignas(64) int16_t keys[MAX_ALONG_BYTES / sizeof(int16_t)];
    for (int64_t row = 0; row < fold.depth; row++) {
        const int16_t *x = fold_row(&fold, row);
        int16_t peak = INT16_MIN;
        EACH(i, count) keys[i] = half_key(x[i], order.flip, order.infinity);
        for (int64_t i = 0; i < count; i++)
            peak = (int16_t)(keys[i] > peak ? keys[i] : peak);
        if ((float)peak <= leaders[row].best)
            continue;
        leaders[row] =
            (Leader){fold.position + position_of_key(keys, count, peak, x + count), peak};
    }
}

static void half_leaders_across(Leader *leaders, const Fold *given, HalfOrder order)
{
    const Fold fold = *given;
    int16_t bests[MAX_GROUPS];
    int16_t rows[MAX_GROUPS];
    EACH(i, fold.count) bests[i] = rows[i] = INT16_MIN;
    for (int64_t row = 0; row < fold.depth; row++) {
        const int16_t *x = fold_row(&fold, row);
        for (int64_t at = 0; at < fold.count; at += 32)
            __builtin_prefetch((const int16_t *)fold_row(&fold, row + LEADER_ROWS) + at);
        EACH(i, fold.count)
        {
            const int16_t key = half_key(x[i], order.flip, order.infinity);
            const int16_t best = bests[i];
            const int16_t latest = (int16_t)((int16_t)row | -(key <= best));
            rows[i] = (int16_t)(latest > rows[i] ? latest : rows[i]);
            bests[i] = (int16_t)(key > best ? key : best);
        }
    }
    for (int64_t i = 0; i < fold.count; i++)
        if ((float)bests[i] > leaders[i].best)
            leaders[i] = (Leader){fold.position + rows[i], bests[i]};
}
