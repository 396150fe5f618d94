#include "ops/reduce/scan_loops.h"

#include "engine/runs.h"

/* `next` is the state after the element x, and `result` is made of that. */
#define TOTAL(name, Element, State, identity, next, result)                                        \
    ALWAYS_INLINE State name##_step(State state, Element x, Element *out)                          \
    {                                                                                              \
        state = (next);                                                                            \
        *out = (Element)(result);                                                                  \
        return state;                                                                              \
    }                                                                                              \
    static void name##_across(Scan *scan)                                                          \
    {                                                                                              \
        State *states = (State *)scan->states;                                                     \
        const Element *in = scan->in[0];                                                           \
        Element *out = scan->out[0];                                                               \
        const int64_t count = scan->count;                                                         \
        for (int64_t i = 0; scan->position == 0 && i < count; i++)                                 \
            states[i] = (identity);                                                                \
        EACH(i, count) states[i] = name##_step(states[i], in[i], &out[i]);                         \
    }                                                                                              \
    ALWAYS_INLINE void name##_lines(Scan *scan, int ways)                                          \
    {                                                                                              \
        State states[SCAN_WAYS];                                                                   \
        const Element *in[SCAN_WAYS];                                                              \
        Element *out[SCAN_WAYS];                                                                   \
        UNROLLED(way, ways)                                                                        \
        {                                                                                          \
            states[way] = scan->position == 0 ? (identity) : *(State *)&scan->states[way];         \
            in[way] = scan->in[way];                                                               \
            out[way] = scan->out[way];                                                             \
        }                                                                                          \
        const int64_t count = scan->count;                                                         \
        _Pragma("GCC unroll 2") for (int64_t i = 0; i < count; i++)                                \
        {                                                                                          \
            Element x[SCAN_WAYS];                                                                  \
            UNROLLED(way, ways) x[way] = in[way][i];                                               \
            UNROLLED(way, ways) states[way] = name##_step(states[way], x[way], &out[way][i]);      \
        }                                                                                          \
        UNROLLED(way, ways) * (State *)&scan->states[way] = states[way];                           \
    }                                                                                              \
    static void name##_along(Scan *scan)                                                           \
    {                                                                                              \
        name##_lines(scan, 1);                                                                     \
    }                                                                                              \
    __attribute__((unused)) static void name##_along_several(Scan *scan)                           \
    {                                                                                              \
        name##_lines(scan, SCAN_WAYS);                                                             \
    }

enum { QUIET_RUN = 16 }; /* elements that are tested at once, as few hold a new extreme */

/* As in PyTorch, the later of two equal elements wins, and so does the later NaN. */
#define EXTREME(name, Element, identity, wins)                                                     \
    ALWAYS_INLINE bool name##_wins(Element x, Element best)                                        \
    {                                                                                              \
        return wins;                                                                               \
    }                                                                                              \
    static void name##_across(Scan *scan)                                                          \
    {                                                                                              \
        Element *bests = (Element *)scan->states;                                                  \
        int64_t *leaders = scan->leaders;                                                          \
        const Element *in = scan->in[0];                                                           \
        Element *out = scan->out[0];                                                               \
        int64_t *found = scan->found;                                                              \
        const int64_t count = scan->count;                                                         \
        const int64_t position = scan->position;                                                   \
        for (int64_t i = 0; position == 0 && i < count; i++) {                                     \
            bests[i] = (identity);                                                                 \
            leaders[i] = 0;                                                                        \
        }                                                                                          \
        EACH(i, count)                                                                             \
        {                                                                                          \
            const Element x = in[i];                                                               \
            const Element best = bests[i];                                                         \
            const int64_t leader = leaders[i];                                                     \
            const bool is_new = name##_wins(x, best);                                              \
            found[i] = leaders[i] = is_new ? position : leader;                                    \
            out[i] = bests[i] = is_new ? x : best;                                                 \
        }                                                                                          \
    }                                                                                              \
    static void name##_along(Scan *scan)                                                           \
    {                                                                                              \
        const Element *in = scan->in[0];                                                           \
        Element *out = scan->out[0];                                                               \
        int64_t *found = scan->found;                                                              \
        const int64_t count = scan->count;                                                         \
        const int64_t position = scan->position;                                                   \
        Element best = position == 0 ? (identity) : *(Element *)scan->states;                      \
        int64_t leader = position == 0 ? 0 : scan->leaders[0];                                     \
        for (int64_t at = 0; at < count; at += QUIET_RUN) {                                        \
            int winners = count - at < QUIET_RUN;                                                  \
            if (!winners)                                                                          \
                _Pragma("GCC unroll 1") for (int i = 0; i < QUIET_RUN; i++) winners |=             \
                    name##_wins(in[at + i], best);                                                 \
            if (!winners) {                                                                        \
                for (int i = 0; i < QUIET_RUN; i++)                                                \
                    out[at + i] = best;                                                            \
                for (int i = 0; i < QUIET_RUN; i++)                                                \
                    found[at + i] = leader;                                                        \
                continue;                                                                          \
            }                                                                                      \
            for (int64_t i = at; i < min_i64(at + QUIET_RUN, count); i++) {                        \
                if (name##_wins(in[i], best)) {                                                    \
                    best = in[i];                                                                  \
                    leader = position + i;                                                         \
                }                                                                                  \
                out[i] = best;                                                                     \
                found[i] = leader;                                                                 \
            }                                                                                      \
        }                                                                                          \
        *(Element *)scan->states = best;                                                           \
        scan->leaders[0] = leader;                                                                 \
    }

TOTAL(sum_int32, uint32_t, uint32_t, 0, state + x, state)
TOTAL(sum_int64, uint64_t, uint64_t, 0, state + x, state)
TOTAL(sum_half, float, double, 0, state + x, float_to_odd(state))
TOTAL(sum_float, float, double, 0, state + x, state)
TOTAL(sum_double, double, Compensated, (Compensated){0}, compensated_add(state, x),
      compensated_value(state))
TOTAL(sum_complex, ComplexDouble, CompensatedComplex, (CompensatedComplex){0},
      compensated_complex_add(state, x),
      __builtin_complex(compensated_value(state.real), compensated_value(state.imaginary)))
TOTAL(product_int32, uint32_t, uint32_t, 1, (state * x), state)
TOTAL(product_int64, uint64_t, uint64_t, 1, (state * x), state)
TOTAL(product_float, float, double, 1, (state * x), state)
TOTAL(product_double, double, double, 1, (state * x), state)
TOTAL(product_complex, ComplexDouble, ComplexDouble, 1, (state * x), state)
EXTREME(max_int32, int32_t, INT32_MIN, x >= best)
EXTREME(max_int64, int64_t, INT64_MIN, x >= best)
EXTREME(max_float, float, -INFINITY, (x >= best) | (isnan(x) != 0))
EXTREME(max_double, double, -INFINITY, (x >= best) | (isnan(x) != 0))
EXTREME(min_int32, int32_t, INT32_MAX, x <= best)
EXTREME(min_int64, int64_t, INT64_MAX, x <= best)
EXTREME(min_float, float, INFINITY, (x <= best) | (isnan(x) != 0))
EXTREME(min_double, double, INFINITY, (x <= best) | (isnan(x) != 0))

#define SINGLY(name) {name##_across, name##_along, NULL}
#define SEVERAL(name) {name##_across, name##_along, name##_along_several}
#define REALS(name, form)                                                                          \
    [ACL_INT32] = form(name##_int32), [ACL_INT64] = form(name##_int64),                            \
    [ACL_FLOAT] = form(name##_float), [ACL_DOUBLE] = form(name##_double)

const Scanners ISA_SYMBOL(scanners) = {{
    [SCAN_SUM] = {REALS(sum, SINGLY), [ACL_FLOAT16] = SINGLY(sum_half),
                  [ACL_COMPLEX128] = SINGLY(sum_complex)},
    [SCAN_PRODUCT] = {REALS(product, SEVERAL), [ACL_COMPLEX128] = SINGLY(product_complex)},
    [SCAN_MAX] = {REALS(max, SINGLY)},
    [SCAN_MIN] = {REALS(min, SINGLY)},
}};
