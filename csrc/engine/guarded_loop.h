/* float32 loops for functions whose rare inputs would take most of the instructions. */
#pragma once

#include "engine/loop.h"

enum { GUARDED_RUN = 8 * BLOCK };

/* A run of inputs that all pass `is_usual` gets the `quick` expression, and any other run the
 * `general` one. For a usual input they must give the same bits, as threads cut runs anywhere. The
 * inputs after the first `tensors` are scalars. The quick loop also judges the next run, so that
 * memory is read while it computes. */
#define GUARDED_LOOP(name, arity, tensors, is_usual, quick, general)                               \
    GUARDED_PART(name##_is_usual, arity, int32_t, (is_usual) ? 1 : 0)                              \
    GUARDED_PART(name##_quick, arity, float, quick)                                                \
    GUARDED_PART(name##_general, arity, float, general)                                            \
    /* By itself, it keeps its constants in registers. */                                          \
    __attribute__((noinline)) static bool name##_quick_run(                                        \
        float *results, const void *const *inputs, int64_t length, int64_t lead)                   \
    {                                                                                              \
        TAKE_INPUTS(float, arity, tensors);                                                        \
        int32_t usual = 0;                                                                         \
        INDEPENDENT for (int64_t i = 0; i < VECTOR(length); i++)                                   \
        {                                                                                          \
            usual += name##_is_usual(MIXED_INPUTS_##arity(tensors, LEADING_INPUT));                \
            results[i] = name##_quick(MIXED_INPUTS_##arity(tensors, AS_STORED));                   \
        }                                                                                          \
        return usual == length;                                                                    \
    }                                                                                              \
    static void name(void *out, const void *const *inputs, int64_t count)                          \
    {                                                                                              \
        TAKE_INPUTS(float, arity, tensors);                                                        \
        bool are_usual = false;                                                                    \
        for (int64_t at = 0; at < count; at += GUARDED_RUN) {                                      \
            const int64_t length = VECTOR(min_i64(count - at, GUARDED_RUN));                       \
            const int64_t lead = min_i64(VECTOR(count) - at - length, GUARDED_RUN);                \
            float *results = (float *)out + at;                                                    \
            if (!are_usual) {                                                                      \
                int32_t usual = 0;                                                                 \
                for (int64_t i = 0; i < length; i++)                                               \
                    usual += name##_is_usual(MIXED_INPUTS_##arity(tensors, AS_STORED));            \
                are_usual = usual == length;                                                       \
            }                                                                                      \
            if (are_usual) {                                                                       \
                are_usual = name##_quick_run(results, in, length, lead);                           \
            } else {                                                                               \
                INDEPENDENT for (int64_t i = 0; i < length; i++) results[i] =                      \
                    name##_general(MIXED_INPUTS_##arity(tensors, AS_STORED));                      \
            }                                                                                      \
            for (int input = 0; input < (tensors); input++)                                        \
                in[input] = (const float *)in[input] + length;                                     \
        }                                                                                          \
    }
#define LEADING_INPUT(index) (((const float *)in[index])[i + lead])
#define GUARDED_PART(name, arity, Out, expression)                                                 \
    ALWAYS_INLINE Out name(NAMES_##arity(__attribute__((unused)) float))                           \
    {                                                                                              \
        return (Out)(expression);                                                                  \
    }

/* The same, where `rare` need only hold for the inputs that are not usual. */
#define SPLIT_LOOP(name, arity, tensors, is_usual, quick, rare)                                    \
    GUARDED_LOOP(name, arity, tensors, is_usual, quick, (is_usual) ? (float)(quick) : (float)(rare))

/* A whole kernel, of the loop NAME_float and an expression for float64. */
#define WITH_DOUBLES(name, arity, in_double, ...)                                                  \
    MAP_LOOP(name##_double, arity, SCALAR, double, double, in_double)                              \
    MAP_KERNEL(name, FLOAT_LOOPS(name), .tabulates = (arity) == 1, __VA_ARGS__)
