// The kernel of out = log(exp(x) + exp(y)). It is compiled once for each dtype.
#include "kernel_operator.h"

using namespace AscendC;
using Element = DTYPE_X;

class LogAddExp
{
  public:
    __aicore__ LogAddExp(GM_ADDR x, GM_ADDR y, GM_ADDR out, uint32_t tile) : tile(tile)
    {
        xs.SetGlobalBuffer((__gm__ Element *)x);
        ys.SetGlobalBuffer((__gm__ Element *)y);
        outs.SetGlobalBuffer((__gm__ Element *)out);
        pipe.InitBuffer(inputs, 2, 2 * tile * sizeof(Element));
        pipe.InitBuffer(results, 2, tile * sizeof(Element));
        pipe.InitBuffer(floats, 3 * tile * sizeof(float));
        pipe.InitBuffer(bits, tile / 8);
    }

    __aicore__ void process(uint64_t at, uint32_t count)
    {
        const DataCopyExtParams bytes(1, count * sizeof(Element), 0, 0, 0);
        auto pair = inputs.AllocTensor<Element>();
        DataCopyPad(pair, xs[at], bytes, {});
        DataCopyPad(pair[tile], ys[at], bytes, {});
        inputs.EnQue(pair);

        pair = inputs.DeQue<Element>();
        auto result = results.AllocTensor<Element>();
        if constexpr (sizeof(Element) == sizeof(float)) {
            compute(result.ReinterpretCast<float>(), pair.ReinterpretCast<float>(), count);
        } else {
            const auto wide = floats.Get<float>()[tile];
            Cast(wide, pair, RoundMode::CAST_NONE, count);
            Cast(wide[tile], pair[tile], RoundMode::CAST_NONE, count);
            compute(wide, wide, count);
            Cast(result, wide, RoundMode::CAST_RINT, count);
        }
        inputs.FreeTensor(pair);
        results.EnQue(result);

        result = results.DeQue<Element>();
        DataCopyPad(outs[at], result, bytes);
        results.FreeTensor(result);
    }

  private:
    // max(a, b) + log(1 + exp(-|a - b|))
    __aicore__ void compute(LocalTensor<float> result, LocalTensor<float> pair, uint32_t count)
    {
        const auto a = pair, b = pair[tile], gap = floats.Get<float>();
        Sub(gap, a, b, count);
        zeroWhereEqual(gap, a, b, count);
        Abs(gap, gap, count);
        Muls(gap, gap, -1.0f, count);
        Exp(gap, gap, count);
        Adds(gap, gap, 1.0f, count);
        Ln(gap, gap, count);
        Max(result, a, b, count);
        Add(result, result, gap, count);
    }

    // Two equal infinities differ by NaN.
    __aicore__ void zeroWhereEqual(LocalTensor<float> gap, LocalTensor<float> a,
                                   LocalTensor<float> b, uint32_t count)
    {
        const auto differs = bits.Get<uint8_t>();
        Compare(differs, a, b, CMPMODE::NE, AlignUp(count, 64));
        Select(gap, differs, gap, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    }

    const uint32_t tile;
    GlobalTensor<Element> xs, ys, outs;
    TPipe pipe;
    TQue<TPosition::VECIN, 2> inputs;
    TQue<TPosition::VECOUT, 2> results;
    TBuf<> floats, bits;
};

extern "C" __global__ __aicore__ void log_add_exp(GM_ADDR x, GM_ADDR y, GM_ADDR out,
                                                  GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    LogAddExp kernel(x, y, out, data.tile);
    const uint64_t begin = GetBlockIdx() * data.share;
    const uint64_t end = begin + (GetBlockIdx() + 1 < GetBlockNum() ? data.share : data.lastShare);
    for (uint64_t at = begin; at < end; at += data.tile)
        kernel.process(at, end - at < data.tile ? end - at : data.tile);
}
