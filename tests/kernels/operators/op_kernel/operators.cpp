#include <signal.h>

#include "kernel_operator.h"

using namespace AscendC;

template <typename T> GlobalTensor<T> tensorAt(GM_ADDR address)
{
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((__gm__ T *)address);
    return tensor;
}

#ifdef DTYPE_TOTAL
// Not static, so each combination of dtypes defines it again.
float dtypeCode()
{
    return ORIG_DTYPE_TOTAL == DT_INT32 ? 32 : 0;
}

extern "C" __global__ __aicore__ void echo(GM_ADDR total, GM_ADDR bias, GM_ADDR newTotal,
                                           GM_ADDR out, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    auto kept = tensorAt<DTYPE_TOTAL>(GetUserWorkspace(workspace));
    kept.SetValue(0, TILING_KEY_IS(7) ? tensorAt<DTYPE_BIAS>(bias).GetValue(0) : 1);
    tensorAt<DTYPE_TOTAL>(newTotal).SetValue(0, tensorAt<DTYPE_TOTAL>(total).GetValue(0) +
                                                    kept.GetValue(0));
    const float seen[] = {float(data.small),   float(data.inner.flag), float(data.inner.real),
                          float(data.letters), float(data.list[2]),    dtypeCode()};
    for (int i = 0; i < 6; i++)
        tensorAt<float>(out).SetValue(i, seen[i]);
}
#else
// Copies x, but gets the order of a tail wrong. It writes every element, and no other byte.
extern "C" __global__ __aicore__ void mirrored(GM_ADDR x, GM_ADDR y, GM_ADDR, GM_ADDR tiling)
{
    GET_TILING_DATA_WITH_STRUCT(int64_t, length, tiling);
    const int64_t tail = length / 8 * 8;
    for (int64_t i = 0; i < length; i++)
        ((int32_t *)y)[i] = ((int32_t *)x)[i < tail ? i : length - 1 - (i - tail)];
}

// Copies x, but crashes on one element, hangs on none, and reads far outside 2048.
extern "C" __global__ __aicore__ void fragile(GM_ADDR x, GM_ADDR y, GM_ADDR, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(int64_t);
    GET_TILING_DATA(length, tiling);
    if (length == 1)
        raise(SIGSEGV);
    for (volatile bool isEmpty = length == 0; isEmpty;) {
    }
    if (length == 2048)
        tensorAt<int32_t>(x).GetValue(1 << 28);
    for (int64_t i = 0; i < length; i++)
        ((int32_t *)y)[i] = ((int32_t *)x)[i];
}

extern "C" __global__ __aicore__ void first_row(GM_ADDR x, GM_ADDR y, GM_ADDR workspace,
                                                GM_ADDR tiling)
{
    if (workspace == nullptr)
        return;
    GET_TILING_DATA_WITH_STRUCT(int64_t, length, tiling);
    for (int64_t i = 0; i < length; i++)
        tensorAt<int32_t>(y).SetValue(i, tensorAt<int32_t>(x).GetValue(i));
}
#endif
