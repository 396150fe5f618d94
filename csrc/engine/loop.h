/* Turns a scalar function into a loop over dense operands. For *.isa.c files. */
#pragma once

#include <complex.h>

#include "common/half.h"
#include "engine/isa.h"
#include "engine/map.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

typedef float complex ComplexFloat;
typedef double complex ComplexDouble;

/* An output is one of the inputs exactly, or apart from all: the launch sees to that. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* VECTOR loops run whole blocks and have no tail, so an element gets the same instructions
 * wherever it lies. SCALAR is for calls into libm, where padding would only cost time. */
#define VECTOR(count) (((count) + BLOCK - 1) & -(int64_t)BLOCK)
#define SCALAR(count) (count)

#define LOOP_OVER(name, width, Out, element)                                                       \
    static void name(void *out, const void *const *inputs, int64_t count)                          \
    {                                                                                              \
        const void *const in[] = {inputs[0], inputs[1], inputs[2], inputs[3]};                     \
        const int64_t end = width(count);                                                          \
        INDEPENDENT for (int64_t i = 0; i < end; i++)((Out *)out)[i] = (Out)(element);             \
    }
#define INPUT(Type, index) (((const Type *)in[index])[i])

/* The expression names its inputs a, b and c. */
#define LOOP1(name, width, Out, In, expression)                                                    \
    ALWAYS_INLINE Out name##_element(In a)                                                         \
    {                                                                                              \
        return (Out)(expression);                                                                  \
    }                                                                                              \
    LOOP_OVER(name, width, Out, name##_element(INPUT(In, 0)))

#define LOOP2(name, width, Out, In, expression)                                                    \
    ALWAYS_INLINE Out name##_element(In a, In b)                                                   \
    {                                                                                              \
        return (Out)(expression);                                                                  \
    }                                                                                              \
    LOOP_OVER(name, width, Out, name##_element(INPUT(In, 0), INPUT(In, 1)))

#define LOOP3(name, width, Out, First, In, expression)                                             \
    ALWAYS_INLINE Out name##_element(First a, In b, In c)                                          \
    {                                                                                              \
        return (Out)(expression);                                                                  \
    }                                                                                              \
    LOOP_OVER(name, width, Out, name##_element(INPUT(First, 0), INPUT(In, 1), INPUT(In, 2)))

/* Compilers do not find the float16 instructions by themselves. Both move 8 elements. */
ALWAYS_INLINE void f16_widen8(float *to, const uint16_t *from)
{
#ifdef __F16C__
    _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from)));
#else
    for (int i = 0; i < 8; i++)
        to[i] = f16_to_float(from[i]);
#endif
}

ALWAYS_INLINE void f16_narrow8(uint16_t *to, const float *from)
{
#ifdef __F16C__
    _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph(_mm256_loadu_ps(from), 0));
#else
    for (int i = 0; i < 8; i++)
        to[i] = f16_from_float(from[i]);
#endif
}

/* For arithmetic so cheap that converting whole tiles would take most of the time. `element`
 * is the function of two floats that LOOP2 defined. */
#define LOOP2_IN_HALVES(f16_name, bf16_name, element)                                              \
    static void f16_name(void *out, const void *const *inputs, int64_t count)                      \
    {                                                                                              \
        const uint16_t *const in[] = {inputs[0], inputs[1]};                                       \
        for (int64_t at = 0; at < count; at += 8) {                                                \
            float a[8];                                                                            \
            float b[8];                                                                            \
            f16_widen8(a, in[0] + at);                                                             \
            f16_widen8(b, in[1] + at);                                                             \
            _Pragma("GCC unroll 1") for (int i = 0; i < 8; i++) a[i] = element(a[i], b[i]);        \
            f16_narrow8((uint16_t *)out + at, a);                                                  \
        }                                                                                          \
    }                                                                                              \
    ALWAYS_INLINE uint32_t bf16_name##_upper(uint32_t a, uint32_t b)                               \
    {                                                                                              \
        return bf16_round_bits(element(float_from_bits(a), float_from_bits(b)));                   \
    }                                                                                              \
    /* Two elements in each 32-bit lane, which saves widening and packing. */                      \
    LOOP2(bf16_name, BF16_PAIRS, PairOfHalves, PairOfHalves,                                       \
          bf16_name##_upper(a << 16, b << 16) >> 16 |                                              \
              (bf16_name##_upper(a & 0xffff0000U, b & 0xffff0000U) & 0xffff0000U))
#define BF16_PAIRS(count) (VECTOR(count) / 2)
typedef uint32_t PairOfHalves __attribute__((aligned(2)));

/* Entries of a MapKernel, for loops named NAME_float, NAME_int32 and so on. */
#define FLOAT_LOOPS(name) .loops[ACL_FLOAT] = name##_float, .loops[ACL_DOUBLE] = name##_double
#define INTEGER_LOOPS(name) .loops[ACL_INT32] = name##_int32, .loops[ACL_INT64] = name##_int64
#define COMPLEX_LOOP(name) .loops[ACL_COMPLEX128] = name##_complex
#define HALF_LOOPS(f16, bf16) .loops[ACL_FLOAT16] = (f16), .loops[ACL_BF16] = (bf16)
