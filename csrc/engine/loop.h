/* Turns a scalar function into a loop over dense operands. For *.isa.c files.
 *
 * These macros paste names together, so search for the stem alone. FLOAT_KERNEL(add, ...) defines:
 *   add_float, add_double    loops, one for each compute dtype. Other macros here end theirs in
 *                            _int32, _int64, _complex, _f16 and _bf16.
 *   add_float_element        the expression as a function of one element, with inputs a, b, c...
 *   add_kernel               the MapKernel, with the ISA's suffix: `kernel = "add"` in a spec.
 * Read from the bottom up: a *_KERNEL is made of MAP_LOOPs, and each of those of a LOOP_OVER. The
 * INPUT macros use its locals `in` and `i`, and `scalars` from TAKE_INPUTS. */
#pragma once

#include <complex.h>

#include "common/half.h"
#include "engine/isa.h"
#include "engine/map.h"

#ifdef __F16C__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

typedef float complex ComplexFloat;
typedef double complex ComplexDouble;

enum { F16_ONE = 0x3c00, F16_INFINITY = 0x7c00, BF16_ONE = 0x3f80, BF16_INFINITY = 0x7f80 };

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
        const void *in[MAX_MAP_INPUTS];                                                            \
        memcpy(in, inputs, sizeof in);                                                             \
        const int64_t end = width(count);                                                          \
        INDEPENDENT for (int64_t i = 0; i < end; i++)((Out *)out)[i] = (Out)(element);             \
    }
#define INPUT(Type, index) (((const Type *)in[index])[i])

#define NAMES_1(In) In a
#define NAMES_2(In) NAMES_1(In), In b
#define NAMES_3(In) NAMES_2(In), In c
#define NAMES_4(In) NAMES_3(In), In d
#define NAMES_5(In) NAMES_4(In), In e
#define NAMES_6(In) NAMES_5(In), In f
#define INPUTS_1(In) INPUT(In, 0)
#define INPUTS_2(In) INPUTS_1(In), INPUT(In, 1)
#define INPUTS_3(In) INPUTS_2(In), INPUT(In, 2)
#define INPUTS_4(In) INPUTS_3(In), INPUT(In, 3)
#define INPUTS_5(In) INPUTS_4(In), INPUT(In, 4)
#define INPUTS_6(In) INPUTS_5(In), INPUT(In, 5)

/* The expression names its inputs a, b, c and so on. */
#define MAP_LOOP(name, arity, width, Out, In, expression)                                          \
    ALWAYS_INLINE Out name##_element(NAMES_##arity(In))                                            \
    {                                                                                              \
        return (Out)(expression);                                                                  \
    }                                                                                              \
    LOOP_OVER(name, width, Out, name##_element(INPUTS_##arity(In)))

#define LOOP1(name, width, Out, In, expression) MAP_LOOP(name, 1, width, Out, In, expression)
#define LOOP2(name, width, Out, In, expression) MAP_LOOP(name, 2, width, Out, In, expression)

/* Its first input may have a type of its own. */
#define LOOP3(name, width, Out, First, In, expression)                                             \
    ALWAYS_INLINE Out name##_element(First a, In b, In c)                                          \
    {                                                                                              \
        return (Out)(expression);                                                                  \
    }                                                                                              \
    LOOP_OVER(name, width, Out, name##_element(INPUT(First, 0), INPUT(In, 1), INPUT(In, 2)))

#ifdef __AVX512F__
enum { F16_STEP = 16 };
#else
enum { F16_STEP = 8 };
#endif

/* Compilers do not find the float16 instructions by themselves. Both move F16_STEP elements. */
ALWAYS_INLINE void f16_widen(float *to, const uint16_t *from)
{
#ifdef __AVX512F__
    _mm512_storeu_ps(to, _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from)));
#elif defined(__F16C__)
    _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from)));
#elif defined(__aarch64__)
    const float16x8_t halves = vreinterpretq_f16_u16(vld1q_u16(from));
    vst1q_f32(to, vcvt_f32_f16(vget_low_f16(halves)));
    vst1q_f32(to + 4, vcvt_high_f32_f16(halves));
#else
    for (int i = 0; i < F16_STEP; i++)
        to[i] = f16_to_float(from[i]);
#endif
}

ALWAYS_INLINE void f16_narrow(uint16_t *to, const float *from)
{
#ifdef __AVX512F__
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtps_ph(_mm512_loadu_ps(from), 0));
#elif defined(__F16C__)
    _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph(_mm256_loadu_ps(from), 0));
#elif defined(__aarch64__)
    const float16x4_t low = vcvt_f16_f32(vld1q_f32(from));
    vst1q_u16(to, vreinterpretq_u16_f16(vcvt_high_f16_f32(low, vld1q_f32(from + 4))));
#else
    for (int i = 0; i < F16_STEP; i++)
        to[i] = f16_from_float(from[i]);
#endif
}

/* Unrolled, a loop over whole cache lines was no longer followed by Zen 5's prefetcher. */
#ifdef __AVX512F__
#define F16_LOOP _Pragma("GCC unroll 1") for
#else
#define F16_LOOP _Pragma("GCC unroll 2") for
#endif

/* Input `index` of a loop whose inputs from `tensors` on are scalars. */
#define MIXED_INPUT(index, tensors, value) ((index) < (tensors) ? (value) : scalars[index])
#define MIXED_INPUTS_1(tensors, get) MIXED_INPUT(0, tensors, get(0))
#define MIXED_INPUTS_2(tensors, get) MIXED_INPUTS_1(tensors, get), MIXED_INPUT(1, tensors, get(1))
#define MIXED_INPUTS_3(tensors, get) MIXED_INPUTS_2(tensors, get), MIXED_INPUT(2, tensors, get(2))
#define MIXED_INPUTS_4(tensors, get) MIXED_INPUTS_3(tensors, get), MIXED_INPUT(3, tensors, get(3))
#define MIXED_INPUTS_5(tensors, get) MIXED_INPUTS_4(tensors, get), MIXED_INPUT(4, tensors, get(4))
#define MIXED_INPUTS_6(tensors, get) MIXED_INPUTS_5(tensors, get), MIXED_INPUT(5, tensors, get(5))
#define AS_STORED(index) INPUT(Scalar, index)
#define WIDENED(index) widened[index][i]
#define LOWER_BF16(index) float_from_bits(INPUT(PairOfHalves, index) << 16)
#define UPPER_BF16(index) float_from_bits(INPUT(PairOfHalves, index) & 0xffff0000U)
#define TAKE_INPUTS(Type, arity, tensors)                                                          \
    typedef Type Scalar;                                                                           \
    const void *in[MAX_MAP_INPUTS];                                                                \
    Scalar scalars[arity] = {0};                                                                   \
    memcpy(in, inputs, sizeof in);                                                                 \
    for (int input = (tensors); input < (arity); input++)                                          \
    scalars[input] = *(const Scalar *)in[input]

/* `element` is a function that MAP_LOOP defined. The scalars stay in registers. */
#define LOOP_WITH_SCALARS(name, arity, tensors, Type, element)                                     \
    static void name(void *out, const void *const *inputs, int64_t count)                          \
    {                                                                                              \
        TAKE_INPUTS(Type, arity, tensors);                                                         \
        INDEPENDENT for (int64_t i = 0; i < VECTOR(count); i++)((Scalar *)out)[i] =                \
            element(MIXED_INPUTS_##arity(tensors, AS_STORED));                                     \
    }

/* bf16_round_bits without its care for NaN. Arithmetic hands on the payload of an operand, so a NaN
 * has no low bits that could carry. */
ALWAYS_INLINE uint32_t bf16_round_result(float value)
{
    const uint32_t bits = float_bits(value);
    return bits + 0x7fffU + ((bits >> 16) & 1U);
}

/* bfloat16 goes two to a 32-bit lane, which saves widening and packing. */
#define HALF_LOOP_PAIR(name, arity, tensors, element, bf16_bits)                                   \
    static void name##_f16(void *out, const void *const *inputs, int64_t count)                    \
    {                                                                                              \
        TAKE_INPUTS(float, arity, tensors);                                                        \
        F16_LOOP(int64_t at = 0; at < VECTOR(count); at += F16_STEP)                               \
        {                                                                                          \
            float widened[arity][F16_STEP];                                                        \
            float results[F16_STEP];                                                               \
            for (int input = 0; input < (tensors); input++)                                        \
                f16_widen(widened[input], (const uint16_t *)in[input] + at);                       \
            _Pragma("GCC unroll 1") for (int i = 0; i < F16_STEP; i++) results[i] =                \
                element(MIXED_INPUTS_##arity(tensors, WIDENED));                                   \
            f16_narrow((uint16_t *)out + at, results);                                             \
        }                                                                                          \
    }                                                                                              \
    static void name##_bf16(void *out, const void *const *inputs, int64_t count)                   \
    {                                                                                              \
        TAKE_INPUTS(float, arity, tensors);                                                        \
        for (int input = (tensors); input < (arity); input++)                                      \
            scalars[input] = isnan(scalars[input]) ? NAN : scalars[input];                         \
        INDEPENDENT for (int64_t i = 0; i < VECTOR(count) / 2; i++)((PairOfHalves *)out)[i] =      \
            bf16_bits(element(MIXED_INPUTS_##arity(tensors, LOWER_BF16))) >> 16 |                  \
            (bf16_bits(element(MIXED_INPUTS_##arity(tensors, UPPER_BF16))) & 0xffff0000U);         \
    }
typedef uint32_t PairOfHalves __attribute__((aligned(2)));

/* Defines NAME_f16 and NAME_bf16, for arithmetic so cheap that converting whole tiles would take
 * most of the time. `element` is the function of floats that MAP_LOOP defined. */
#define LOOPS_IN_HALVES(name, arity, tensors, element)                                             \
    HALF_LOOP_PAIR(name, arity, tensors, element, bf16_round_result)
/* The same, for results that need no rounding. */
#define EXACT_LOOPS_IN_HALVES(name, arity, tensors, element)                                       \
    HALF_LOOP_PAIR(name, arity, tensors, element, float_bits)

/* Entries of a MapKernel, for loops named NAME_float, NAME_int32 and so on. */
#define FLOAT_LOOPS(name) .loops[ACL_FLOAT] = name##_float, .loops[ACL_DOUBLE] = name##_double
#define INTEGER_LOOPS(name) .loops[ACL_INT32] = name##_int32, .loops[ACL_INT64] = name##_int64
#define COMPLEX_LOOP(name) .loops[ACL_COMPLEX128] = name##_complex
#define HALF_LOOPS(f16, bf16) .loops[ACL_FLOAT16] = (f16), .loops[ACL_BF16] = (bf16)
#define SCALARS_AFTER(arity, tensors) .scalar_inputs = (1U << (arity)) - (1U << (tensors))
#define HALF_LOOPS_WITH_SCALARS(name, arity, tensors)                                              \
    .loops_with_scalars[ACL_FLOAT16] = name##_f16, .loops_with_scalars[ACL_BF16] = name##_bf16,    \
    SCALARS_AFTER(arity, tensors)
#define SCALAR_LOOPS(name, arity, tensors)                                                         \
    .loops_with_scalars[ACL_FLOAT] = name##_scalar_float,                                          \
    HALF_LOOPS_WITH_SCALARS(name##_scalar, arity, tensors)
#define INTEGER_SCALAR_LOOPS(name)                                                                 \
    INTEGER_LOOPS(name), .loops_with_scalars[ACL_INT32] = name##_scalar_int32

/* One expression as the loops that those entries name. Integers that may overflow are computed as
 * unsigned, which wraps where signed arithmetic would be undefined. */
#define FOR_FLOATS(name, arity, width, expression)                                                 \
    MAP_LOOP(name##_float, arity, width, float, float, expression)                                 \
    MAP_LOOP(name##_double, arity, width, double, double, expression)
#define FOR_INTEGERS(name, arity, width, expression)                                               \
    MAP_LOOP(name##_int32, arity, width, int32_t, int32_t, expression)                             \
    MAP_LOOP(name##_int64, arity, width, int64_t, int64_t, expression)
#define FOR_WRAPPING_INTEGERS(name, arity, width, expression)                                      \
    MAP_LOOP(name##_int32, arity, width, uint32_t, uint32_t, expression)                           \
    MAP_LOOP(name##_int64, arity, width, uint64_t, uint64_t, expression)
#define FOR_COMPLEX(name, arity, expression)                                                       \
    MAP_LOOP(name##_complex, arity, SCALAR, ComplexDouble, ComplexDouble, expression)
/* These two follow FOR_FLOATS and FOR_INTEGERS. `in_halves` is one of the LOOPS_IN_HALVES. */
#define FOR_SCALARS(name, arity, tensors, in_halves)                                               \
    LOOP_WITH_SCALARS(name##_scalar_float, arity, tensors, float, name##_float_element)            \
    in_halves(name##_scalar, arity, tensors, name##_float_element)
#define FOR_INTEGER_SCALARS(name, arity, tensors)                                                  \
    LOOP_WITH_SCALARS(name##_scalar_int32, arity, tensors, int32_t, name##_int32_element)

/* Defines what `kernel = "name"` in a spec refers to. */
#define MAP_KERNEL(name, ...) const MapKernel ISA_SYMBOL(name##_kernel) = {__VA_ARGS__}

/* Whole kernels of real floats. More entries may follow the expressions. */
/* For arithmetic that vectorises as it stands. */
#define FLOAT_KERNEL(name, arity, expression, ...)                                                 \
    FOR_FLOATS(name, arity, VECTOR, expression)                                                    \
    MAP_KERNEL(name, FLOAT_LOOPS(name), __VA_ARGS__)
/* The same, for a few instructions. The inputs after the first `tensors` tend to be scalars. */
#define CHEAP_KERNEL(name, arity, tensors, expression, ...)                                        \
    FOR_FLOATS(name, arity, VECTOR, expression)                                                    \
    FOR_SCALARS(name, arity, tensors, LOOPS_IN_HALVES)                                             \
    MAP_KERNEL(name, FLOAT_LOOPS(name), SCALAR_LOOPS(name, arity, tensors), __VA_ARGS__)
/* The same, for results that the inputs' dtype holds exactly. */
#define EXACT_KERNEL(name, arity, tensors, expression, ...)                                        \
    FOR_FLOATS(name, arity, VECTOR, expression)                                                    \
    FOR_SCALARS(name, arity, tensors, EXACT_LOOPS_IN_HALVES)                                       \
    MAP_KERNEL(name, FLOAT_LOOPS(name), SCALAR_LOOPS(name, arity, tensors), .is_exact = true,      \
               __VA_ARGS__)
/* For a function with a float32 form from float_math.h, and a float64 one from libm. */
#define TUNED_KERNEL(name, arity, in_float, in_double, ...)                                        \
    MAP_LOOP(name##_float, arity, VECTOR, float, float, in_float)                                  \
    MAP_LOOP(name##_double, arity, SCALAR, double, double, in_double)                              \
    MAP_KERNEL(name, FLOAT_LOOPS(name), .tabulates = (arity) == 1, __VA_ARGS__)
/* For a function that computes every dtype in float64. */
#define DOUBLE_KERNEL(name, arity, expression, ...)                                                \
    MAP_LOOP(name##_double, arity, SCALAR, double, double, expression)                             \
    MAP_KERNEL(name, .loops[ACL_DOUBLE] = name##_double, .tabulates = (arity) == 1, __VA_ARGS__)
