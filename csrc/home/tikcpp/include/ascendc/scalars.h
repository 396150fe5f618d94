/* What the scalar unit computes, and the sizes that kernels name. */
#pragma once

/* Not math.h or limits.h: kernels use names such as hypot and INT_MAX for their own. */
#include <limits>

#include "ascendc/vector.h"

template <typename A, typename B> constexpr auto min(A a, B b)
{
    return b < a ? b : a;
}

template <typename A, typename B> constexpr auto max(A a, B b)
{
    return a < b ? b : a;
}

template <typename T> constexpr std::enable_if_t<!std::is_class_v<T>, T> abs(T value)
{
    return value <= 0 ? 0 - value : value;
}

template <typename T> std::enable_if_t<std::is_floating_point_v<T>, T> sqrt(T value)
{
    return static_cast<T>(__builtin_sqrt(value));
}

inline uint64_t sbitset0(uint64_t bits, int64_t index)
{
    return bits & ~(uint64_t{1} << (index & 63));
}

inline uint64_t sbitset1(uint64_t bits, int64_t index)
{
    return bits | uint64_t{1} << (index & 63);
}

namespace AscendC
{

constexpr int32_t ONE_BYTE_BIT_SIZE = 8, ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t MAX_REPEAT_TIMES = 255, DEFAULT_BLK_NUM = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8;
constexpr int32_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr int32_t B8_DATA_NUM_PER_BLOCK = 32, B16_DATA_NUM_PER_BLOCK = 16,
                  B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr int32_t ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr int32_t BRCB_BROADCAST_NUMBER = 8;
constexpr int32_t TWO = 2;
constexpr float PI = 3.14159265f;
constexpr uint64_t FULL_MASK = UINT64_MAX;

template <typename A, typename B> using IsSameType = std::is_same<A, B>;

constexpr uint32_t DivCeil(uint32_t value, uint32_t divisor)
{
    return divisor == 0 ? 0 : value / divisor + (value % divisor != 0);
}

constexpr uint32_t Ceil(uint32_t value, uint32_t divisor)
{
    return DivCeil(value, divisor);
}

constexpr uint32_t AlignUp(uint32_t value, uint32_t multiple)
{
    return DivCeil(value, multiple) * multiple;
}

struct AscendCUtils {
    static constexpr int32_t GetBitSize(int32_t bytes)
    {
        return bytes * ONE_BYTE_BIT_SIZE;
    }
};

template <typename From, typename To, RoundMode mode> To ScalarCast(From value)
{
    const uint64_t bits = aclshimCoreCastScalar(static_cast<int>(mode), aclshim::immediate(value),
                                                aclshim::number_dtype_of<To>());
    To result;
    __builtin_memcpy(&result, &bits, sizeof result);
    return result;
}

inline float ToFloat(bfloat16_t value)
{
    return value;
}

inline bfloat16_t ToBfloat16(float value)
{
    return value;
}

/* The place of the lowest bit that is `bit`, or -1. */
template <int bit> int64_t ScalarGetSFFValue(uint64_t bits)
{
    return __builtin_ffsll(static_cast<int64_t>(bit ? bits : ~bits)) - 1;
}

template <int bit> int64_t ScalarGetCountOfValue(uint64_t bits)
{
    return __builtin_popcountll(bit ? bits : ~bits);
}

inline int64_t ScalarCountLeadingZero(uint64_t bits)
{
    return bits ? __builtin_clzll(bits) : 64;
}

} // namespace AscendC
