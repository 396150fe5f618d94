/* The loops of each reduction. Floats are summed in doubles, and doubles with compensation.
 *
 * These macros paste names together, so search for the stem alone.
 *   COMBINER(wide_sum, ...)   defines wide_sum_State, and wide_sum_start, _add, _join, _merge and
 *                             _collapse, which work on such states.
 *   WHOLE(max_int32, ...)     defines the Reducer max_int32, with max_int32_step (one term), _along
 *                             (a state for each row) and _across (a state for each column). So do
 *                             REDUCER, WHOLE and FIRST_MATCH.
 *   TUNED(sum_float, ...)     defines a Reducer whose _along and _across are written by hand, in
 *                             the reduce_*.h headers. So do LEADER and TERMS, and TUNED_ALONG
 *                             for _along.
 * The table at the end lists the Reducers by kind and compute type. */
#include "engine/reduce.h"
#include "engine/compensated.h"
#include "engine/float_math.h"
#include "engine/reduce_extremes.h"
#include "engine/reduce_half_sums.h"
#include "engine/reduce_ranges.h"
#include "engine/reduce_sums.h"
#include "engine/reduce_terms.h"

/* A way to combine terms: `state` is the result so far, and `term` the next one. */
#define COMBINER(name, Type, identity, expression)                                                 \
    typedef Type name##_State;                                                                     \
    ALWAYS_INLINE Type name##_add(Type state, Type term)                                           \
    {                                                                                              \
        return (Type)(expression);                                                                 \
    }                                                                                              \
    ALWAYS_INLINE Type name##_join(Type state, Type other)                                         \
    {                                                                                              \
        return name##_add(state, other);                                                           \
    }                                                                                              \
    STATE_LOOPS(name, identity)

#define STATE_LOOPS(name, identity)                                                                \
    static void name##_start(void *states, int64_t count)                                          \
    {                                                                                              \
        for (int64_t i = 0; i < count; i++)                                                        \
            ((name##_State *)states)[i] = identity;                                                \
    }                                                                                              \
    ALWAYS_INLINE void name##_merge_inline(name##_State *states, const name##_State *others,       \
                                           int64_t count)                                          \
    {                                                                                              \
        INDEPENDENT for (int64_t i = 0; i < count; i++) states[i] =                                \
            name##_join(states[i], others[i]);                                                     \
    }                                                                                              \
    static void name##_merge(void *states, const void *others, int64_t count)                      \
    {                                                                                              \
        name##_merge_inline(states, others, count);                                                \
    }                                                                                              \
    /* Joins BLOCK states pairwise, and adds them to one. */                                       \
    __attribute__((noinline, unused)) static void name##_collapse(name##_State *state,             \
                                                                  name##_State *ways)              \
    {                                                                                              \
        _Pragma("GCC unroll 5") for (int half = BLOCK / 2; half > 0; half /= 2)                    \
            name##_merge_inline(ways, ways + half, half);                                          \
        *state = name##_join(*state, ways[0]);                                                     \
    }

/* `term` may use the element x, its reference r, its position and the exponent. */
#define STEP(name, combiner, In, Reference, term)                                                  \
    ALWAYS_INLINE combiner##_State name##_step(combiner##_State state, In x, Reference r,          \
                                               int64_t position, double exponent)                  \
    {                                                                                              \
        (void)r, (void)position, (void)exponent;                                                   \
        return combiner##_add(state, term);                                                        \
    }

#define ALONG(name, combiner, In, Reference)                                                       \
    static void name##_along(void *states, const Fold *given)                                      \
    {                                                                                              \
        const Fold fold = *given;                                                                  \
        for (int64_t row = 0; row < fold.depth; row++) {                                           \
            const In *x = fold_row(&fold, row);                                                    \
            const Reference r = ((const Reference *)fold.references)[row];                         \
            combiner##_State ways[BLOCK];                                                          \
            memcpy(ways, fold.fresh, sizeof ways);                                                 \
            int64_t at = 0;                                                                        \
            for (; at + BLOCK <= fold.count; at += BLOCK) {                                        \
                UNROLL_VECTORS(4)                                                                  \
                for (int i = 0; i < BLOCK; i++)                                                    \
                    ways[i] =                                                                      \
                        name##_step(ways[i], x[at + i], r, fold.position + at + i, fold.exponent); \
            }                                                                                      \
            combiner##_State spilled[BLOCK]; /* so that the ways can stay in registers */          \
            memcpy(spilled, ways, sizeof ways);                                                    \
            for (int64_t i = 0; i < fold.count - at; i++)                                          \
                spilled[i] =                                                                       \
                    name##_step(spilled[i], x[at + i], r, fold.position + at + i, fold.exponent);  \
            combiner##_collapse((combiner##_State *)states + row, spilled);                        \
        }                                                                                          \
    }

/* For integers, whose steps a compiler may put in any order. Two runs make half as many in a row.
 */
#define ALONG_IN_ANY_ORDER(name, combiner, In)                                                     \
    static void name##_along(void *states, const Fold *given)                                      \
    {                                                                                              \
        const Fold fold = *given;                                                                  \
        const int64_t half = fold.count / 2;                                                       \
        for (int64_t row = 0; row < fold.depth; row++) {                                           \
            const In *x = fold_row(&fold, row);                                                    \
            combiner##_State early = ((combiner##_State *)states)[row];                            \
            combiner##_State late = *(const combiner##_State *)fold.fresh;                         \
            UNROLL_VECTORS(2) for (int64_t i = 0; i < half; i++)                                   \
            {                                                                                      \
                early = name##_step(early, x[i], 0, 0, 0);                                         \
                late = name##_step(late, x[half + i], 0, 0, 0);                                    \
            }                                                                                      \
            if (fold.count % 2)                                                                    \
                late = name##_step(late, x[fold.count - 1], 0, 0, 0);                              \
            ((combiner##_State *)states)[row] = combiner##_join(early, late);                      \
        }                                                                                          \
    }

#define ACROSS(name, combiner, In, Reference)                                                      \
    static void name##_across(void *data, const Fold *given)                                       \
    {                                                                                              \
        const Fold fold = *given;                                                                  \
        const Reference *r = fold.references;                                                      \
        combiner##_State *states = data;                                                           \
        for (int64_t first = 0; first < fold.depth; first += FUSED_ROWS) {                         \
            const int64_t end = min_i64(first + FUSED_ROWS, fold.depth);                           \
            const int64_t fused = end - first == FUSED_ROWS ? fold.count & -(int64_t)BLOCK : 0;    \
            EACH(i, fused)                                                                         \
            {                                                                                      \
                combiner##_State state = states[i];                                                \
                for (int row = 0; row < FUSED_ROWS; row++)                                         \
                    state = name##_step(state, ((const In *)fold_row(&fold, first + row))[i],      \
                                        r[i], fold.position + first + row, fold.exponent);         \
                states[i] = state;                                                                 \
            }                                                                                      \
            for (int64_t row = first; row < end; row++) {                                          \
                const In *x = fold_row(&fold, row);                                                \
                INDEPENDENT for (int64_t i = fused; i < fold.count; i++) states[i] =               \
                    name##_step(states[i], x[i], r[i], fold.position + row, fold.exponent);        \
            }                                                                                      \
        }                                                                                          \
    }

#define MEMBERS(name, combiner, result_dtype, reference_dtype)                                     \
    combiner##_start, name##_along, name##_across, combiner##_merge, sizeof(combiner##_State),     \
        result_dtype, .reference = (reference_dtype)

#define REDUCER(name, combiner, In, Reference, term, result_dtype, reference_dtype)                \
    STEP(name, combiner, In, Reference, term)                                                      \
    ALONG(name, combiner, In, Reference)                                                           \
    ACROSS(name, combiner, In, Reference)                                                          \
    static const Reducer name = {MEMBERS(name, combiner, result_dtype, reference_dtype)};

typedef Compensated compensated_State;
STATE_LOOPS(compensated, (Compensated){0})

typedef CompensatedComplex compensated_complex_State;
STATE_LOOPS(compensated_complex, (CompensatedComplex){0})

COMBINER(wide_sum, double, 0, state + term)
COMBINER(wrapping_sum, uint64_t, 0, state + term)
COMBINER(narrow_sum, uint32_t, 0, state + term)
COMBINER(narrow_product, uint32_t, 1, (state * term))
COMBINER(wide_product, double, 1, (state * term))
COMBINER(wrapping_product, uint64_t, 1, (state * term))
COMBINER(complex_product, ComplexDouble, 1, (state * term))
COMBINER(either, uint8_t, 0, state | term)
COMBINER(both, uint8_t, 1, state &term)
COMBINER(highest_int32, int32_t, INT32_MIN, term > state ? term : state)
COMBINER(highest_int64, int64_t, INT64_MIN, term > state ? term : state)
COMBINER(highest_float, float, -INFINITY, term > state || isnan(term) ? term : state)
COMBINER(highest_double, double, -INFINITY, term > state || isnan(term) ? term : state)
COMBINER(lowest_int32, int32_t, INT32_MAX, term < state ? term : state)
COMBINER(lowest_int64, int64_t, INT64_MAX, term < state ? term : state)
COMBINER(lowest_float, float, INFINITY, term < state || isnan(term) ? term : state)
COMBINER(lowest_double, double, INFINITY, term < state || isnan(term) ? term : state)

#define PLAIN(name, combiner, In, term, result)                                                    \
    REDUCER(name, combiner, In, double, term, result, ACL_DOUBLE)
#define WHOLE(name, combiner, In, term, result)                                                    \
    STEP(name, combiner, In, double, term)                                                         \
    ALONG_IN_ANY_ORDER(name, combiner, In)                                                         \
    ACROSS(name, combiner, In, double)                                                             \
    static const Reducer name = {MEMBERS(name, combiner, result, ACL_DOUBLE)};
#define FIRST_MATCH(name, In, dtype, matches)                                                      \
    REDUCER(name, lowest_int64, In, In, (matches) ? position : INT64_MAX, ACL_INT64, dtype)

/* For hand-written loops that take one more argument. */
#define WITH_ARGUMENT(name, loop, argument)                                                        \
    static void name(void *states, const Fold *fold)                                               \
    {                                                                                              \
        loop(states, fold, argument);                                                              \
    }
#define BOTH_WITH_ARGUMENT(name, loops, argument)                                                  \
    WITH_ARGUMENT(name##_along, loops##_along, argument)                                           \
    WITH_ARGUMENT(name##_across, loops##_across, argument)

#define TUNED(name, combiner, result)                                                              \
    static const Reducer name = {MEMBERS(name, combiner, result, ACL_DOUBLE),                      \
                                 .takes_short_rows = true};
#define TUNED_ALONG(name, combiner, term, result)                                                  \
    STEP(name, combiner, float, double, term)                                                      \
    ACROSS(name, combiner, float, double)                                                          \
    TUNED(name, combiner, result)
#define LEADER(name, loops, argument)                                                              \
    BOTH_WITH_ARGUMENT(name, loops, argument)                                                      \
    static const Reducer name = {MEMBERS(name, leaders, ACL_INT64, ACL_DOUBLE),                    \
                                 .settle = leaders_settle};

#define TERMS_OF(name, combiner, kind, dtype)                                                      \
    BOTH_WITH_ARGUMENT(name, terms, ((Terms){kind, dtype}))                                        \
    TUNED(name, combiner, ACL_DOUBLE)
#define TERMS(name, combiner, kind)                                                                \
    TERMS_OF(name##_float, combiner, kind, ACL_FLOAT)                                              \
    TERMS_OF(name##_f16, combiner, kind, ACL_FLOAT16)                                              \
    TERMS_OF(name##_bf16, combiner, kind, ACL_BF16)
#define EXTREMES(name, combiner, sign)                                                             \
    WITH_ARGUMENT(name##_float_along, extreme_along, ((Seeking){sign, ACL_FLOAT}))                 \
    BOTH_WITH_ARGUMENT(name##_f16, extreme, ((Seeking){sign, ACL_FLOAT16}))                        \
    BOTH_WITH_ARGUMENT(name##_bf16, extreme, ((Seeking){sign, ACL_BF16}))                          \
    TUNED_ALONG(name##_float, combiner, x, ACL_FLOAT)                                              \
    TUNED(name##_f16, combiner, ACL_FLOAT)                                                         \
    TUNED(name##_bf16, combiner, ACL_FLOAT)

typedef Leader leaders_State;

BOTH_WITH_ARGUMENT(sum_f16, sum_halves, ACL_FLOAT16)
BOTH_WITH_ARGUMENT(sum_bf16, sum_halves, ACL_BF16)
STEP(exp_sum_float, wide_sum, float, double, exp_nonpositive_f32(x - (float)r))
ALONG(exp_sum_float, wide_sum, float, double)
static const Reducer exp_sum_float = {MEMBERS(exp_sum_float, wide_sum, ACL_DOUBLE, ACL_DOUBLE)};

TUNED(sum_float, wide_sum, ACL_DOUBLE)
TUNED(sum_f16, wide_sum, ACL_DOUBLE)
TUNED(sum_bf16, wide_sum, ACL_DOUBLE)
TUNED(sum_double, compensated, ACL_DOUBLE)
TERMS(product, wide_product, TERM_FACTOR)
TERMS(nansum, wide_sum, TERM_NUMBER)
TERMS(abs_sum, wide_sum, TERM_SIZE)
TERMS(square_sum, wide_sum, TERM_SQUARE)
EXTREMES(max, highest_float, 1)
EXTREMES(min, lowest_float, -1)
WHOLE(sum_wrapped, narrow_sum, uint32_t, x, ACL_INT32)
WHOLE(sum_int32, wrapping_sum, int32_t, (uint64_t)x, ACL_INT64)
WHOLE(product_wrapped, narrow_product, uint32_t, x, ACL_INT32)
LEADER(argmax_float, leaders, 1)
LEADER(argmax_f16, half_leaders, ((HalfOrder){0, 0x7c00}))
LEADER(argmax_bf16, half_leaders, ((HalfOrder){0, 0x7f80}))
LEADER(argmin_float, leaders, -1)
LEADER(argmin_f16, half_leaders, ((HalfOrder){INT16_MIN, 0x7c00}))
LEADER(argmin_bf16, half_leaders, ((HalfOrder){INT16_MIN, 0x7f80}))
WHOLE(sum_int64, wrapping_sum, uint64_t, x, ACL_INT64)
PLAIN(sum_complex, compensated_complex, ComplexDouble, x, ACL_COMPLEX128)
PLAIN(product_int64, wrapping_product, uint64_t, x, ACL_INT64)
PLAIN(product_double, wide_product, double, x, ACL_DOUBLE)
PLAIN(product_complex, complex_product, ComplexDouble, x, ACL_COMPLEX128)
WHOLE(max_int32, highest_int32, int32_t, x, ACL_INT32)
WHOLE(max_int64, highest_int64, int64_t, x, ACL_INT64)
PLAIN(max_double, highest_double, double, x, ACL_DOUBLE)
WHOLE(min_int32, lowest_int32, int32_t, x, ACL_INT32)
WHOLE(min_int64, lowest_int64, int64_t, x, ACL_INT64)
PLAIN(min_double, lowest_double, double, x, ACL_DOUBLE)
PLAIN(any_bool, either, uint8_t, x != 0, ACL_BOOL)
PLAIN(all_bool, both, uint8_t, x != 0, ACL_BOOL)
STEP(match_int32, lowest_int64, int32_t, int32_t, x == r ? position : INT64_MAX)
ACROSS(match_int32, lowest_int64, int32_t, int32_t)
static const Reducer match_int32 = {MEMBERS(match_int32, lowest_int64, ACL_INT64, ACL_INT32)};
FIRST_MATCH(match_int64, int64_t, ACL_INT64, x == r)
FIRST_MATCH(match_double, double, ACL_DOUBLE, (x == r) | isnan(x))
PLAIN(nansum_double, compensated, double, isnan(x) ? 0 : x, ACL_DOUBLE)
PLAIN(nonzero_double, wide_sum, double, x != 0 ? 1.0 : 0.0, ACL_DOUBLE)
PLAIN(abs_sum_double, compensated, double, fabs(x), ACL_DOUBLE)
PLAIN(abs_max_double, highest_double, double, fabs(x), ACL_DOUBLE)
PLAIN(abs_min_double, lowest_double, double, fabs(x), ACL_DOUBLE)
PLAIN(square_sum_double, compensated, double, (x - r) * (x - r), ACL_DOUBLE)
PLAIN(power_sum_double, compensated, double, pow(fabs(x) / r, exponent), ACL_DOUBLE)
PLAIN(exp_sum_double, compensated, double, exp(x - r), ACL_DOUBLE)

#define RANGE(type, combiner)                                                                      \
    static void range_##type##_across(void *states, const Fold *fold)                              \
    {                                                                                              \
        range_across(states, fold, &min_##type, &max_##type);                                      \
    }                                                                                              \
    TUNED(range_##type, combiner, ACL_INT64)

STATE_LOOPS(whole_range, ((whole_range_State){INT32_MAX, INT32_MIN}))
STATE_LOOPS(real_range, ((real_range_State){INFINITY, -INFINITY}))
WITH_ARGUMENT(range_float_along, real_range_along, ACL_FLOAT)
WITH_ARGUMENT(range_f16_along, real_range_along, ACL_FLOAT16)
WITH_ARGUMENT(range_bf16_along, real_range_along, ACL_BF16)
RANGE(int32, whole_range)
RANGE(float, real_range)
RANGE(f16, real_range)
RANGE(bf16, real_range)

#define HALF_TYPES(name) [COMPUTE_FLOAT16] = &name##_f16, [COMPUTE_BF16] = &name##_bf16
#define REAL_TYPES(name) [COMPUTE_FLOAT] = &name##_float, [COMPUTE_DOUBLE] = &name##_double

const ReducerTable ISA_SYMBOL(reducers) = {{
    [REDUCE_SUM] = {[COMPUTE_WRAPPED] = &sum_wrapped,
                    [COMPUTE_INT32] = &sum_int32,
                    [COMPUTE_INT64] = &sum_int64,
                    REAL_TYPES(sum),
                    [COMPUTE_COMPLEX] = &sum_complex,
                    HALF_TYPES(sum)},
    [REDUCE_PRODUCT] = {[COMPUTE_WRAPPED] = &product_wrapped,
                        [COMPUTE_INT64] = &product_int64,
                        REAL_TYPES(product),
                        HALF_TYPES(product),
                        [COMPUTE_COMPLEX] = &product_complex},
    [REDUCE_MAX] =
        {[COMPUTE_BOOL] = &any_bool, &max_int32, &max_int64, REAL_TYPES(max), HALF_TYPES(max)},
    [REDUCE_MIN] =
        {[COMPUTE_BOOL] = &all_bool, &min_int32, &min_int64, REAL_TYPES(min), HALF_TYPES(min)},
    [REDUCE_RANGE] = {[COMPUTE_INT32] = &range_int32,
                      [COMPUTE_FLOAT] = &range_float,
                      HALF_TYPES(range)},
    [REDUCE_ANY] = {[COMPUTE_BOOL] = &any_bool},
    [REDUCE_ALL] = {[COMPUTE_BOOL] = &all_bool},
    [REDUCE_FIRST_MATCH] = {[COMPUTE_INT32] = &match_int32,
                            [COMPUTE_INT64] = &match_int64,
                            [COMPUTE_DOUBLE] = &match_double},
    [REDUCE_ARGMAX] = {[COMPUTE_FLOAT] = &argmax_float, HALF_TYPES(argmax)},
    [REDUCE_ARGMIN] = {[COMPUTE_FLOAT] = &argmin_float, HALF_TYPES(argmin)},
    [REDUCE_NANSUM] = {REAL_TYPES(nansum), HALF_TYPES(nansum)},
    [REDUCE_NONZERO_COUNT] = {[COMPUTE_DOUBLE] = &nonzero_double},
    [REDUCE_ABS_SUM] = {REAL_TYPES(abs_sum), HALF_TYPES(abs_sum)},
    [REDUCE_ABS_MAX] = {[COMPUTE_DOUBLE] = &abs_max_double},
    [REDUCE_ABS_MIN] = {[COMPUTE_DOUBLE] = &abs_min_double},
    [REDUCE_SQUARE_SUM] = {REAL_TYPES(square_sum), HALF_TYPES(square_sum)},
    [REDUCE_POWER_SUM] = {[COMPUTE_DOUBLE] = &power_sum_double},
    [REDUCE_EXP_SUM] = {REAL_TYPES(exp_sum)},
}};
