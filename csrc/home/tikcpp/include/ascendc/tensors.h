/* Views of the unified buffer and of global memory. */
#pragma once

#include "ascendc/types.h"

namespace aclshim
{
template <typename T, typename Code> struct Expression;
}

namespace AscendC
{

enum class TPosition {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    LCM = VECCALC
};
using QuePosition = TPosition;

template <typename T> class LocalTensor
{
  public:
    using PrimType = T;

    LocalTensor() = default;

    explicit LocalTensor(aclshimBuffer buffer) : view(buffer)
    {
    }

    LocalTensor(TPosition, uint32_t address, uint32_t count)
        : view{address, aclshim::bytes_of<T>(count), ACLSHIM_ANY_BUFFER}
    {
    }

    template <typename U, typename Code> void operator=(aclshim::Expression<U, Code> value) const
    {
        value.evaluate(*this);
    }

    /* Local addresses have 32 bits, so an unsigned offset may step back. */
    LocalTensor operator[](int64_t offset) const
    {
        const int64_t bytes = aclshim::bytes_of<T>(static_cast<int32_t>(offset));
        return LocalTensor({view.at + bytes, view.size - bytes, view.number});
    }

    T GetValue(int64_t index, ACLSHIM_SITE) const
    {
        return *element(ACLSHIM_HERE, index, ACLSHIM_READ);
    }

    template <typename U> void SetValue(int64_t index, U value, ACLSHIM_SITE) const
    {
        *element(ACLSHIM_HERE, index, ACLSHIM_WRITE) = static_cast<T>(value);
    }

    T &operator()(int64_t index, ACLSHIM_SITE) const
    {
        return *element(ACLSHIM_HERE, index, ACLSHIM_UPDATE);
    }

    /* What happens through the pointer cannot be seen, so the whole tensor counts as written. */
    T *GetPhyAddr(int64_t offset = 0, ACLSHIM_SITE) const
    {
        const LocalTensor rest = (*this)[offset];
        return static_cast<T *>(aclshimCoreLocalElement(
            ACLSHIM_HERE, rest.place(), rest.view.size > 0 ? rest.view.size : 1, ACLSHIM_UPDATE));
    }

    template <typename U> LocalTensor<U> ReinterpretCast() const
    {
        return LocalTensor<U>(view);
    }

    uint32_t GetSize() const
    {
        return static_cast<uint32_t>(aclshim::is_int4<T> ? view.size * 2 : view.size / sizeof(T));
    }

    uint32_t GetLength() const
    {
        return static_cast<uint32_t>(view.size);
    }

    void SetSize(uint32_t count)
    {
        view.size = aclshim::bytes_of<T>(count);
    }

    /* Elements that are no numbers can still be copied, as bytes. */
    aclshimLocal place() const
    {
        constexpr aclDataType dtype = aclshim::dtype_of<T>();
        return {view.at, view.number, dtype == ACL_DT_UNDEFINED ? ACL_UINT8 : dtype};
    }

  private:
    T *element(const aclshimSite *site, int64_t index, aclshimAccess access) const
    {
        static_assert(!aclshim::is_int4<T>, "aclnn-py lacks scalar access to int4b_t.");
        return static_cast<T *>(
            aclshimCoreLocalElement(site, (*this)[index].place(), sizeof(T), access));
    }

    aclshimBuffer view = {};
};

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };

template <typename T> class GlobalTensor
{
  public:
    using PrimType = T;

    void SetGlobalBuffer(const T *address, uint64_t count = 0)
    {
        where.base = where.at = reinterpret_cast<uintptr_t>(address);
        size = count;
    }

    GlobalTensor operator[](int64_t offset) const
    {
        GlobalTensor rest = *this;
        rest.where.at += aclshim::bytes_of<T>(offset);
        rest.size -= offset;
        return rest;
    }

    T GetValue(int64_t index, ACLSHIM_SITE) const
    {
        return *element(ACLSHIM_HERE, index, ACLSHIM_READ);
    }

    void SetValue(int64_t index, T value, ACLSHIM_SITE) const
    {
        *element(ACLSHIM_HERE, index, ACLSHIM_WRITE) = value;
    }

    T &operator()(int64_t index, ACLSHIM_SITE) const
    {
        return *element(ACLSHIM_HERE, index, ACLSHIM_UPDATE);
    }

    T *GetPhyAddr(int64_t offset = 0) const
    {
        return reinterpret_cast<T *>((*this)[offset].where.at);
    }

    uint64_t GetSize() const
    {
        return size;
    }

    /* A hint changes no value. */
    void SetL2CacheHint(CacheMode) const
    {
    }

    aclshimGlobal place() const
    {
        return where;
    }

  private:
    T *element(const aclshimSite *site, int64_t index, aclshimAccess access) const
    {
        static_assert(!aclshim::is_int4<T>, "aclnn-py lacks scalar access to int4b_t.");
        return static_cast<T *>(
            aclshimCoreGlobalElement(site, (*this)[index].where, sizeof(T), access));
    }

    aclshimGlobal where = {};
    uint64_t size = 0;
};

} // namespace AscendC
