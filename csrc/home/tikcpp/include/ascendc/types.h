/* Element types, and the place in a kernel's source that each instruction reports. */
#pragma once

#include "ascendc/launch.h"

#if defined(__aarch64__)
using half = __fp16;
#elif defined(__FLT16_MANT_DIG__)
using half = _Float16;
#else
#error "Ascend C needs a compiler with _Float16: GCC 12 or Clang 15, or later."
#endif

struct bfloat16_t {
    uint16_t bits;

    bfloat16_t() = default;

    bfloat16_t(float value)
    {
        aclshimLocal source = {0, ACLSHIM_IMMEDIATE, ACL_FLOAT};
        __builtin_memcpy(&source.at, &value, sizeof value);
        bits = static_cast<uint16_t>(aclshimCoreCastScalar(0, source, ACL_BF16));
    }

    operator float() const
    {
        const uint32_t wide = uint32_t{bits} << 16;
        float value;
        __builtin_memcpy(&value, &wide, sizeof value);
        return value;
    }
};

namespace AscendC
{

/* Two lie in a byte, the first in its low half. */
struct int4b_t {
    int8_t bits;
};

} // namespace AscendC

namespace tik2 = AscendC;

namespace aclshim
{

/* Every function takes one as its last argument, and leaves it at its default. */
class Site
{
  public:
    static constexpr Site here(const char *file = __builtin_FILE(), int line = __builtin_LINE())
    {
        return Site({"", file, line});
    }

    const aclshimSite *in(const char *function)
    {
        place.function = function;
        return &place;
    }

  private:
    explicit constexpr Site(aclshimSite place) : place(place)
    {
    }

    aclshimSite place;
};

#define ACLSHIM_SITE ::aclshim::Site site = ::aclshim::Site::here()
#define ACLSHIM_HERE site.in(__func__)

/* For a parameter that must not take part in deduction. */
template <typename T> using Same = std::enable_if_t<true, T>;

template <typename T> constexpr bool is_int4 = std::is_same_v<T, AscendC::int4b_t>;

template <typename T> constexpr aclDataType dtype_of()
{
    constexpr aclDataType SIGNED[] = {ACL_INT8, ACL_INT16, ACL_INT32, ACL_INT64};
    constexpr aclDataType UNSIGNED[] = {ACL_UINT8, ACL_UINT16, ACL_UINT32, ACL_UINT64};
    if constexpr (std::is_integral_v<T>)
        return (std::is_signed_v<T> ? SIGNED : UNSIGNED)[__builtin_ctz(sizeof(T))];
    return std::is_same_v<T, float>        ? ACL_FLOAT
           : std::is_same_v<T, double>     ? ACL_DOUBLE
           : std::is_same_v<T, half>       ? ACL_FLOAT16
           : std::is_same_v<T, bfloat16_t> ? ACL_BF16
           : is_int4<T>                    ? ACL_INT4
                                           : ACL_DT_UNDEFINED;
}

template <typename T> constexpr aclDataType number_dtype_of()
{
    static_assert(dtype_of<T>() != ACL_DT_UNDEFINED && !is_int4<T>,
                  "This call cannot take elements of this type.");
    return dtype_of<T>();
}

template <typename T> constexpr int64_t bytes_of(int64_t count)
{
    return is_int4<T> ? count / 2 : count * int64_t{sizeof(T)};
}

template <typename T> aclshimLocal immediate(T value)
{
    aclshimLocal scalar = {0, ACLSHIM_IMMEDIATE, number_dtype_of<T>()};
    __builtin_memcpy(&scalar.at, &value, sizeof value);
    return scalar;
}

} // namespace aclshim
