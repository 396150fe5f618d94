/* Copies between global memory and the unified buffer, and atomics. */
#pragma once

#include "ascendc/tensors.h"

namespace AscendC
{

/* In DataCopy the length and the gaps count 32-byte blocks. In DataCopyPad only local gaps do. */
struct DataCopyParams {
    uint16_t blockCount = 1, blockLen = 0, srcStride = 0, dstStride = 0;

    DataCopyParams() = default;

    DataCopyParams(uint16_t count, uint16_t length, uint16_t sourceGap, uint16_t targetGap)
        : blockCount(count), blockLen(length), srcStride(sourceGap), dstStride(targetGap)
    {
    }
};

struct DataCopyExtParams {
    uint16_t blockCount = 1;
    uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;

    DataCopyExtParams() = default;

    DataCopyExtParams(uint16_t count, uint32_t length, uint32_t sourceGap, uint32_t targetGap,
                      uint32_t reserved)
        : blockCount(count), blockLen(length), srcStride(sourceGap), dstStride(targetGap),
          rsv(reserved)
    {
    }
};

template <typename T> struct DataCopyPadExtParams {
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = {};

    DataCopyPadExtParams() = default;

    DataCopyPadExtParams(bool pads, uint8_t left, uint8_t right, T value)
        : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value)
    {
    }
};

/* Its value is the bits of an element. */
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

} // namespace AscendC

namespace aclshim
{

/* llama.cpp copies 16 bytes of int4b_t and gets them, so those round up. */
template <typename T> aclshimRows rows_of(int64_t count)
{
    aclshimRows rows = {};
    rows.count = 1;
    rows.length = is_int4<T> ? (count + 63) / 64 * 32 : bytes_of<T>(count);
    return rows;
}

inline aclshimRows rows_of(const AscendC::DataCopyParams &params)
{
    aclshimRows rows = {};
    rows.count = params.blockCount;
    rows.length = params.blockLen * 32;
    rows.sourceGap = params.srcStride * 32;
    rows.targetGap = params.dstStride * 32;
    return rows;
}

template <typename Params>
aclshimRows exact_rows(const Params &params, int64_t source_unit, int64_t target_unit)
{
    aclshimRows rows = {};
    rows.count = params.blockCount;
    rows.length = params.blockLen;
    rows.sourceGap = params.srcStride * source_unit;
    rows.targetGap = params.dstStride * target_unit;
    rows.isExact = true;
    return rows;
}

template <typename T, typename Params, typename Padding>
aclshimRows padded_rows(const Params &params, const Padding &padding)
{
    aclshimRows rows = exact_rows(params, 1, 32);
    rows.fillsPadding = padding.isPad;
    rows.leftPadding = bytes_of<T>(padding.leftPadding);
    rows.rightPadding = bytes_of<T>(padding.rightPadding);
    rows.paddingBits = immediate(padding.paddingValue).at;
    return rows;
}

} // namespace aclshim

namespace AscendC
{

#define ACLSHIM_DATA_COPY(To, From, copy)                                                          \
    template <typename T>                                                                          \
    void DataCopy(const To<T> &dst, const From<T> &src, int64_t count, ACLSHIM_SITE)               \
    {                                                                                              \
        const aclshimRows rows = aclshim::rows_of<T>(count);                                       \
        copy(ACLSHIM_HERE, dst.place(), src.place(), &rows);                                       \
    }                                                                                              \
    template <typename T>                                                                          \
    void DataCopy(const To<T> &dst, const From<T> &src, const DataCopyParams &params,              \
                  ACLSHIM_SITE)                                                                    \
    {                                                                                              \
        const aclshimRows rows = aclshim::rows_of(params);                                         \
        copy(ACLSHIM_HERE, dst.place(), src.place(), &rows);                                       \
    }

ACLSHIM_DATA_COPY(LocalTensor, GlobalTensor, aclshimCoreCopyIn)
ACLSHIM_DATA_COPY(GlobalTensor, LocalTensor, aclshimCoreCopyOut)
ACLSHIM_DATA_COPY(LocalTensor, LocalTensor, aclshimCoreCopyWithin)
#undef ACLSHIM_DATA_COPY

#define ACLSHIM_DATA_COPY_PAD(Params, Padding)                                                     \
    template <typename T>                                                                          \
    void DataCopyPad(const LocalTensor<T> &dst, const GlobalTensor<T> &src, const Params &params,  \
                     const Padding &padding, ACLSHIM_SITE)                                         \
    {                                                                                              \
        const aclshimRows rows = aclshim::padded_rows<T>(params, padding);                         \
        aclshimCoreCopyIn(ACLSHIM_HERE, dst.place(), src.place(), &rows);                          \
    }                                                                                              \
    template <typename T>                                                                          \
    void DataCopyPad(const GlobalTensor<T> &dst, const LocalTensor<T> &src, const Params &params,  \
                     ACLSHIM_SITE)                                                                 \
    {                                                                                              \
        const aclshimRows rows = aclshim::exact_rows(params, 32, 1);                               \
        aclshimCoreCopyOut(ACLSHIM_HERE, dst.place(), src.place(), &rows);                         \
    }

ACLSHIM_DATA_COPY_PAD(DataCopyParams, DataCopyPadParams)
ACLSHIM_DATA_COPY_PAD(DataCopyExtParams, DataCopyPadExtParams<aclshim::Same<T>>)
#undef ACLSHIM_DATA_COPY_PAD

template <typename T>
void InitGlobalMemory(const GlobalTensor<T> &dst, int64_t count, aclshim::Same<T> value,
                      ACLSHIM_SITE)
{
    aclshimCoreFillGlobal(ACLSHIM_HERE, dst.place(), aclshim::immediate(value), count);
}

template <typename T>
void InitOutput(const GlobalTensor<T> &dst, int64_t count, aclshim::Same<T> value = 0, ACLSHIM_SITE)
{
    aclshimCoreFillGlobal(ACLSHIM_HERE, dst.place(), aclshim::immediate(value), count);
}

template <typename T> void SetAtomicAdd(ACLSHIM_SITE)
{
    aclshimCoreSetAtomic(ACLSHIM_HERE, ACLSHIM_SUM, aclshim::number_dtype_of<T>());
}

template <typename T> void SetAtomicMax(ACLSHIM_SITE)
{
    aclshimCoreSetAtomic(ACLSHIM_HERE, ACLSHIM_MAXIMUM, aclshim::number_dtype_of<T>());
}

template <typename T> void SetAtomicMin(ACLSHIM_SITE)
{
    aclshimCoreSetAtomic(ACLSHIM_HERE, ACLSHIM_MINIMUM, aclshim::number_dtype_of<T>());
}

inline void SetAtomicNone(ACLSHIM_SITE)
{
    aclshimCoreSetAtomic(ACLSHIM_HERE, ACLSHIM_SUM, ACL_DT_UNDEFINED);
}

} // namespace AscendC
