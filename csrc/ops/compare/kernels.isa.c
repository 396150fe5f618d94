#include <tgmath.h>

#include "engine/loop.h"

/* Left to itself, GCC spends three times the instructions on narrowing AVX2's lanes to bytes. */
#if defined(__AVX2__) && !defined(__AVX512F__)
ALWAYS_INLINE void store_bools(uint8_t *out, const int32_t masks[BLOCK])
{
    const __m256i *quarters = (const __m256i *)masks;
    const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(quarters[0], quarters[1]),
                                             _mm256_packs_epi32(quarters[2], quarters[3]));
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256((__m256i *)out, _mm256_abs_epi8(_mm256_permutevar8x32_epi32(bytes, order)));
}

#define FLOAT_PREDICATE(name, arity, expression)                                                   \
    ALWAYS_INLINE int32_t name##_mask(NAMES_##arity(float))                                        \
    {                                                                                              \
        return (expression) ? -1 : 0;                                                              \
    }                                                                                              \
    static void name(void *out, const void *const *inputs, int64_t count)                          \
    {                                                                                              \
        const void *in[MAX_MAP_INPUTS];                                                            \
        memcpy(in, inputs, sizeof in);                                                             \
        for (int64_t at = 0; at < count; at += BLOCK) {                                            \
            _Alignas(__m256i) int32_t masks[BLOCK];                                                \
            for (int64_t lane = 0, i = at; lane < BLOCK; lane++, i++)                              \
                masks[lane] = name##_mask(INPUTS_##arity(float));                                  \
            store_bools((uint8_t *)out + at, masks);                                               \
        }                                                                                          \
    }
#else
#define FLOAT_PREDICATE(name, arity, expression)                                                   \
    MAP_LOOP(name, arity, VECTOR, uint8_t, float, expression)
#endif

#define PREDICATE(name, arity, expression, ...)                                                    \
    FLOAT_PREDICATE(name##_float, arity, expression)                                               \
    MAP_LOOP(name##_double, arity, VECTOR, uint8_t, double, expression)                            \
    MAP_KERNEL(name, FLOAT_LOOPS(name), .bool_output = true, .is_exact = true, __VA_ARGS__)

/* 16-bit floats that are not NaN have the order of these integers. */
ALWAYS_INLINE int16_t rank_of(uint16_t bits)
{
    const int16_t size = (int16_t)(bits & 0x7fff);
    return (int16_t)((int16_t)bits < 0 ? -size : size);
}

ALWAYS_INLINE bool are_ordered(uint16_t a, uint16_t b, int16_t infinity)
{
    const int16_t first = (int16_t)(a & 0x7fff);
    const int16_t second = (int16_t)(b & 0x7fff);
    return (first > second ? first : second) <= infinity;
}

#define HALF_COMPARISON(name, relation, infinity, Out, one)                                        \
    LOOP2(name, VECTOR, Out, uint16_t,                                                             \
          (NAN relation NAN ? !are_ordered(a, b, infinity) | (rank_of(a) relation rank_of(b))      \
                            : are_ordered(a, b, infinity) & (rank_of(a) relation rank_of(b)))      \
              ? (one)                                                                              \
              : 0)

#define AS_NUMBERS(name, relation)                                                                 \
    FOR_FLOATS(name, 2, VECTOR, a relation b ? 1.0F : 0.0F)                                        \
    FOR_INTEGERS(name, 2, VECTOR, a relation b)                                                    \
    FOR_INTEGER_SCALARS(name, 2, 1)                                                                \
    LOOP_WITH_SCALARS(name##_scalar_float, 2, 1, float, name##_float_element)                      \
    HALF_COMPARISON(name##_f16, relation, F16_INFINITY, uint16_t, F16_ONE)                         \
    HALF_COMPARISON(name##_bf16, relation, BF16_INFINITY, uint16_t, BF16_ONE)                      \
    static const MapKernel name = {FLOAT_LOOPS(name),                                              \
                                   INTEGER_SCALAR_LOOPS(name),                                     \
                                   HALF_LOOPS(name##_f16, name##_bf16),                            \
                                   .loops_with_scalars[ACL_FLOAT] = name##_scalar_float,           \
                                   SCALARS_AFTER(2, 1),                                            \
                                   .is_exact = true};

#define COMPARISON(name, relation, ...)                                                            \
    AS_NUMBERS(name##_as_numbers, relation)                                                        \
    LOOP2(name##_int32, VECTOR, uint8_t, int32_t, a relation b)                                    \
    LOOP2(name##_int64, VECTOR, uint8_t, int64_t, a relation b)                                    \
    HALF_COMPARISON(name##_f16, relation, F16_INFINITY, uint8_t, 1)                                \
    HALF_COMPARISON(name##_bf16, relation, BF16_INFINITY, uint8_t, 1)                              \
    PREDICATE(name, 2, a relation b, INTEGER_LOOPS(name), HALF_LOOPS(name##_f16, name##_bf16),     \
              .as_numbers = &name##_as_numbers, __VA_ARGS__)
#define EQUALITY(name, relation)                                                                   \
    LOOP2(name##_complex, SCALAR, uint8_t, ComplexDouble, a relation b)                            \
    COMPARISON(name, relation, COMPLEX_LOOP(name))
#define ORDERING(name, relation)                                                                   \
    LOOP2(name##_uint64, VECTOR, uint8_t, uint64_t, a relation b)                                  \
    COMPARISON(name, relation, .loops[ACL_UINT64] = name##_uint64)

EQUALITY(eq, ==);
EQUALITY(ne, !=);
ORDERING(lt, <);
ORDERING(le, <=);
ORDERING(gt, >);
ORDERING(ge, >=);

/* `for_bits` gets the bits of a 16-bit float as a, and those of infinity as b. */
#define CLASSIFIER(name, expression, for_bits, for_integers, ...)                                  \
    ALWAYS_INLINE bool name##_bits(uint16_t a, __attribute__((unused)) uint16_t b)                 \
    {                                                                                              \
        return for_bits;                                                                           \
    }                                                                                              \
    LOOP1(name##_f16, VECTOR, uint8_t, uint16_t, name##_bits(a, F16_INFINITY))                     \
    LOOP1(name##_bf16, VECTOR, uint8_t, uint16_t, name##_bits(a, BF16_INFINITY))                   \
    LOOP1(name##_int32, VECTOR, uint8_t, int32_t, ((void)a, for_integers))                         \
    LOOP1(name##_int64, VECTOR, uint8_t, int64_t, ((void)a, for_integers))                         \
    PREDICATE(name, 1, expression, INTEGER_LOOPS(name), HALF_LOOPS(name##_f16, name##_bf16),       \
              __VA_ARGS__)

LOOP1(is_inf_complex, SCALAR, uint8_t, ComplexDouble, isinf(creal(a)) || isinf(cimag(a)))
CLASSIFIER(is_inf, fabs(a) == INFINITY, (a & 0x7fff) == b, false, COMPLEX_LOOP(is_inf));
CLASSIFIER(is_finite, fabs(a) < INFINITY, (a & 0x7fff) < b, true);
CLASSIFIER(is_pos_inf, a == INFINITY, a == b, false);
CLASSIFIER(is_neg_inf, a == -INFINITY, a == (b | 0x8000), false);
LOOP1(signbit_uint64, VECTOR, uint8_t, uint64_t, ((void)a, false))
CLASSIFIER(signbit, signbit(a) != 0, a >= 0x8000, a < 0, .loops[ACL_UINT64] = signbit_uint64);

/* The inputs are the two values, rtol, atol and equal_nan. */
MAP_LOOP(is_close, 5, VECTOR, uint8_t, double,
         (a == b) | ((e != 0) & (a != a) & (b != b)) |
             ((fabs(a - b) < INFINITY) & (fabs(a - b) <= d + c * fabs(b))))
MAP_KERNEL(is_close, .loops[ACL_DOUBLE] = is_close, .bool_output = true);

#define LOGICAL(name, arity, expression)                                                           \
    MAP_LOOP(name, arity, VECTOR, uint8_t, uint8_t, expression)                                    \
    MAP_KERNEL(name, .loops[ACL_BOOL] = (name), .bool_inputs = (1U << (arity)) - 1,                \
               .bool_output = true)

LOGICAL(logical_and, 2, (a != 0) & (b != 0));
LOGICAL(logical_or, 2, (a | b) != 0);
LOGICAL(logical_xor, 2, (a != 0) ^ (b != 0));
LOGICAL(logical_not, 1, a == 0);
