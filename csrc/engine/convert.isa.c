/* Six wide dtypes convert to every other, and the rest go through one of those. */
#include "engine/floats.h"
#include "engine/loop.h"

#define CONVERTER(name, To, From, expression)                                                      \
    static void name(void *to, const void *from, int64_t count)                                    \
    {                                                                                              \
        INDEPENDENT for (int64_t i = 0; i < count; i++)                                            \
        {                                                                                          \
            const From x = ((const From *)from)[i];                                                \
            ((To *)to)[i] = (To)(expression);                                                      \
        }                                                                                          \
    }

/* In C a float outside the integer's range is undefined, so it never reaches the cast. */
#define SATURATING(name, Integer, Real, lowest, highest, above_highest)                            \
    ALWAYS_INLINE Integer name(Real x)                                                             \
    {                                                                                              \
        const Real low = x > (Real)(lowest) ? x : (Real)(lowest);                                  \
        const Integer inside = (Integer)(x < (Real)(above_highest) ? low : 0);                     \
        return x >= (Real)(above_highest) ? (highest) : inside;                                    \
    }

SATURATING(f32_as_i32, int32_t, float, INT32_MIN, INT32_MAX, 0x1p31)
SATURATING(f64_as_i32, int32_t, double, INT32_MIN, INT32_MAX, 0x1p31)
SATURATING(f64_as_i64, int64_t, double, INT64_MIN, INT64_MAX, 0x1p63)
SATURATING(f64_as_positive_u64, uint64_t, double, 0, UINT64_MAX, 0x1p64)

ALWAYS_INLINE uint64_t f64_as_u64(double x)
{
    return x < 0 ? (uint64_t)f64_as_i64(x) : f64_as_positive_u64(x);
}

/* The bits that a double cannot hold are folded into one, to be rounded to odd in turn. */
ALWAYS_INLINE float u64_to_odd(uint64_t x)
{
    const uint64_t folded = (x & ~UINT64_C(0x7ff)) | (x & 0x7ffU ? 0x800U : 0U);
    return float_to_odd((double)(x >> 53 ? folded : x));
}

ALWAYS_INLINE float i64_to_odd(int64_t x)
{
    return x < 0 ? -u64_to_odd(-(uint64_t)x) : u64_to_odd((uint64_t)x);
}

/* From one real type, given how it becomes an int32, an int64, a uint64 and a float to narrow. */
#define CONVERTERS_FROM(name, From, as_i32, as_i64, as_u64, as_odd)                                \
    CONVERTER(name##_bool, uint8_t, From, x != 0)                                                  \
    CONVERTER(name##_8, uint8_t, From, as_i32)                                                     \
    CONVERTER(name##_16, uint16_t, From, as_i32)                                                   \
    CONVERTER(name##_i32, int32_t, From, as_i32)                                                   \
    CONVERTER(name##_u32, uint32_t, From, as_i64)                                                  \
    CONVERTER(name##_i64, int64_t, From, as_i64)                                                   \
    CONVERTER(name##_u64, uint64_t, From, as_u64)                                                  \
    CONVERTER(name##_f16, uint16_t, From, f16_from_float(as_odd))                                  \
    CONVERTER(name##_bf16, uint16_t, From, bf16_from_float(as_odd))                                \
    CONVERTER(name##_f32, float, From, x)                                                          \
    CONVERTER(name##_f64, double, From, x)                                                         \
    CONVERTER(name##_c64, ComplexFloat, From, x)                                                   \
    CONVERTER(name##_c128, ComplexDouble, From, x)

CONVERTERS_FROM(i32, int32_t, x, x, x, float_to_odd(x))
CONVERTERS_FROM(i64, int64_t, x, x, x, i64_to_odd(x))
CONVERTERS_FROM(u64, uint64_t, x, x, x, u64_to_odd(x))
CONVERTERS_FROM(f32, float, f32_as_i32(x), f64_as_i64(x), f64_as_u64(x), x)
CONVERTERS_FROM(f64, double, f64_as_i32(x), f64_as_i64(x), f64_as_u64(x), float_to_odd(x))
CONVERTERS_FROM(c128, ComplexDouble, f64_as_i32(creal(x)), f64_as_i64(creal(x)),
                f64_as_u64(creal(x)), float_to_odd(creal(x)))

CONVERTER(bool_i32, int32_t, uint8_t, x != 0)
CONVERTER(bool_i64, int64_t, uint8_t, x != 0)
CONVERTER(bool_f32, float, uint8_t, x != 0)
CONVERTER(bool_f16, uint16_t, uint8_t, x != 0 ? F16_ONE : 0)
CONVERTER(bool_bf16, uint16_t, uint8_t, x != 0 ? BF16_ONE : 0)
CONVERTER(half_bool, uint8_t, uint16_t, (uint16_t)(x << 1) != 0)
CONVERTER(i8_i32, int32_t, int8_t, x)
CONVERTER(u8_i32, int32_t, uint8_t, x)
CONVERTER(u8_f32, float, uint8_t, x)
CONVERTER(i8_f32, float, int8_t, x)
CONVERTER(i16_i32, int32_t, int16_t, x)
CONVERTER(u16_i32, int32_t, uint16_t, x)
CONVERTER(u32_i64, int64_t, uint32_t, x)
CONVERTER(f16_f32, float, uint16_t, f16_to_float(x))
CONVERTER(bf16_f32, float, uint16_t, bf16_to_float(x))
CONVERTER(c64_c128, ComplexDouble, ComplexFloat, x)

ALWAYS_INLINE void widen_bf16_block(float *to, const uint16_t *from)
{
#ifdef INTRINSIC
    UNROLL_FULLY(16)
    for (int at = 0; at < BLOCK; at += WIDTH)
        *(Floats *)(to + at) = floats_at(from, at, ACL_BF16);
#else
    bf16_f32(to, from, BLOCK);
#endif
}

/* With AVX2, the upper and the lower halves are first sorted apart, and 16 are rounded at once. */
ALWAYS_INLINE void narrow_bf16_block(uint16_t *to, const float *from)
{
#if defined(__AVX2__) && !defined(__AVX512F__)
    const Floats *floats = (const Floats *)from;
    if (!_mm256_movemask_ps(_mm256_or_ps(_mm256_cmp_ps(floats[0], floats[1], _CMP_UNORD_Q),
                                         _mm256_cmp_ps(floats[2], floats[3], _CMP_UNORD_Q)))) {
        const __m256i apart = _mm256_broadcastsi128_si256(
            _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
        for (int64_t half = 0; half < 2; half++) {
            const __m256i a = _mm256_shuffle_epi8((__m256i)floats[2 * half], apart);
            const __m256i b = _mm256_shuffle_epi8((__m256i)floats[2 * half + 1], apart);
            const __m256i upper = _mm256_unpackhi_epi64(a, b);
            /* An odd upper half tips a tie. */
            const __m256i lower = _mm256_unpacklo_epi64(a, b) | (upper & _mm256_set1_epi16(1));
            const __m256i rounds_up =
                _mm256_cmpgt_epi16(lower ^ _mm256_set1_epi16(INT16_MIN), _mm256_setzero_si256());
            _mm256_storeu_si256((__m256i *)to + half,
                                _mm256_permute4x64_epi64(_mm256_sub_epi16(upper, rounds_up), 0xd8));
        }
        return;
    }
#endif
    f32_bf16(to, from, BLOCK);
}

/* Whole blocks in full registers. The 16-bit side is mostly the caller's memory, met in bursts that
 * are too short for the hardware to fetch ahead. */
#define HALF_CONVERTER(name, To, From, halves, convert_block)                                      \
    static void name##_fast(void *target, const void *source, int64_t count)                       \
    {                                                                                              \
        To *to = target;                                                                           \
        const From *from = source;                                                                 \
        for (; count >= BLOCK; count -= BLOCK, to += BLOCK, from += BLOCK) {                       \
            __builtin_prefetch((halves) + 4 * TILE);                                               \
            convert_block;                                                                         \
        }                                                                                          \
        name(to, from, count);                                                                     \
    }
#if defined(__F16C__) || defined(__aarch64__)
#define F16_BLOCK(step, plain)                                                                     \
    _Pragma("GCC unroll 4") for (int at = 0; at < BLOCK; at += F16_STEP) step(to + at, from + at)
#else
#define F16_BLOCK(step, plain) plain(to, from, BLOCK) /* it vectorises better than steps of 8 */
#endif
HALF_CONVERTER(f16_f32, float, uint16_t, from, F16_BLOCK(f16_widen, f16_f32))
HALF_CONVERTER(f32_f16, uint16_t, float, to, F16_BLOCK(f16_narrow, f32_f16))
HALF_CONVERTER(bf16_f32, float, uint16_t, from, widen_bf16_block(to, from))
HALF_CONVERTER(f32_bf16, uint16_t, float, to, narrow_bf16_block(to, from))

static void fill(void *to, const void *pattern, int64_t size)
{
    enum { LEAD = 1024 };
    typedef char Register __attribute__((vector_size(sizeof(Floats)), aligned(1)));
    const Register values = *(const Register *)pattern;
    char *line = to;
    for (; size >= CACHE_LINE; size -= CACHE_LINE, line += CACHE_LINE) {
        __builtin_prefetch(line + LEAD, 1);
        for (size_t at = 0; at < CACHE_LINE; at += sizeof values)
            *(Register *)(line + at) = values;
    }
    memcpy(line, pattern, (size_t)size);
}

#define ROW(name, speed)                                                                           \
    {                                                                                              \
        [ACL_BOOL] = name##_bool,        [ACL_INT8] = name##_8,                                    \
        [ACL_UINT8] = name##_8,          [ACL_INT16] = name##_16,                                  \
        [ACL_UINT16] = name##_16,        [ACL_INT32] = name##_i32,                                 \
        [ACL_UINT32] = name##_u32,       [ACL_INT64] = name##_i64,                                 \
        [ACL_UINT64] = name##_u64,       [ACL_FLOAT16] = name##_f16##speed,                        \
        [ACL_BF16] = name##_bf16##speed, [ACL_FLOAT] = name##_f32,                                 \
        [ACL_DOUBLE] = name##_f64,       [ACL_COMPLEX64] = name##_c64,                             \
        [ACL_COMPLEX128] = name##_c128,                                                            \
    }

const ConverterTable ISA_SYMBOL(converters) = {
    .direct[ACL_INT32] = ROW(i32, ),
    .direct[ACL_INT64] = ROW(i64, ),
    .direct[ACL_UINT64] = ROW(u64, ),
    .direct[ACL_FLOAT] = ROW(f32, _fast),
    .direct[ACL_DOUBLE] = ROW(f64, ),
    .direct[ACL_COMPLEX128] = ROW(c128, ),
    .direct[ACL_BOOL][ACL_INT64] = bool_i64,
    .direct[ACL_BOOL][ACL_FLOAT] = bool_f32,
    .direct[ACL_BOOL][ACL_FLOAT16] = bool_f16,
    .direct[ACL_BOOL][ACL_BF16] = bool_bf16,
    .direct[ACL_FLOAT16][ACL_BOOL] = half_bool,
    .direct[ACL_BF16][ACL_BOOL] = half_bool,
    .direct[ACL_UINT8][ACL_FLOAT] = u8_f32,
    .direct[ACL_INT8][ACL_FLOAT] = i8_f32,
    .fill = fill,
#define WIDEN(from, to, converter) .direct[from][to] = (converter), .wider[from] = (to)
    WIDEN(ACL_BOOL, ACL_INT32, bool_i32),
    WIDEN(ACL_INT8, ACL_INT32, i8_i32),
    WIDEN(ACL_UINT8, ACL_INT32, u8_i32),
    WIDEN(ACL_INT16, ACL_INT32, i16_i32),
    WIDEN(ACL_UINT16, ACL_INT32, u16_i32),
    WIDEN(ACL_UINT32, ACL_INT64, u32_i64),
    WIDEN(ACL_FLOAT16, ACL_FLOAT, f16_f32_fast),
    WIDEN(ACL_BF16, ACL_FLOAT, bf16_f32_fast),
    WIDEN(ACL_COMPLEX64, ACL_COMPLEX128, c64_c128),
};
