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

#define COMPARISON(name, expression, ...)                                                          \
    LOOP2(name##_int32, VECTOR, uint8_t, int32_t, expression)                                      \
    LOOP2(name##_int64, VECTOR, uint8_t, int64_t, expression)                                      \
    PREDICATE(name, 2, expression, INTEGER_LOOPS(name), __VA_ARGS__)
#define EQUALITY(name, expression)                                                                 \
    LOOP2(name##_complex, SCALAR, uint8_t, ComplexDouble, expression)                              \
    COMPARISON(name, expression, COMPLEX_LOOP(name))
#define ORDERING(name, expression)                                                                 \
    LOOP2(name##_uint64, VECTOR, uint8_t, uint64_t, expression)                                    \
    COMPARISON(name, expression, .loops[ACL_UINT64] = name##_uint64)

EQUALITY(eq, a == b);
EQUALITY(ne, a != b);
ORDERING(lt, a < b);
ORDERING(le, a <= b);
ORDERING(gt, a > b);
ORDERING(ge, a >= b);

LOOP1(is_inf_f16, VECTOR, uint8_t, uint16_t, (a & 0x7fffU) == 0x7c00U)
LOOP1(is_inf_bf16, VECTOR, uint8_t, uint16_t, (a & 0x7fffU) == 0x7f80U)
LOOP1(is_inf_complex, SCALAR, uint8_t, ComplexDouble, isinf(creal(a)) || isinf(cimag(a)))
PREDICATE(is_inf, 1, fabs(a) == INFINITY, COMPLEX_LOOP(is_inf),
          HALF_LOOPS(is_inf_f16, is_inf_bf16));
PREDICATE(is_finite, 1, fabs(a) < INFINITY);
PREDICATE(is_pos_inf, 1, a == INFINITY);
PREDICATE(is_neg_inf, 1, a == -INFINITY);
PREDICATE(signbit, 1, signbit(a) != 0);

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
