// The host's part of out = log(exp(x) + exp(y)): its tiling function and its definition.
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling
{

// All three count elements.
BEGIN_TILING_DATA_DEF(LogAddExpTiling)
TILING_DATA_FIELD_DEF(uint64_t, share); // of each block but the last
TILING_DATA_FIELD_DEF(uint64_t, lastShare);
TILING_DATA_FIELD_DEF(uint32_t, tile); // what a block holds at once
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(LogAddExp, LogAddExpTiling)

constexpr uint64_t LANES = 64; // floats in one repeat of the vector unit

static uint64_t divideUp(uint64_t count, uint64_t unit)
{
    return (count + unit - 1) / unit;
}

static ge::graphStatus tile(gert::TilingContext *context)
{
    const gert::Shape &shape = context->GetInputShape(0)->GetStorageShape();
    if (shape != context->GetInputShape(1)->GetStorageShape() ||
        shape != context->GetOutputShape(0)->GetStorageShape())
        return ge::GRAPH_FAILED; // it does not broadcast

    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    const uint64_t length = shape.GetShapeSize();
    const uint64_t repeats = std::max<uint64_t>(divideUp(length, LANES), 1);
    const uint64_t share = divideUp(repeats, platform.GetCoreNumAiv()) * LANES;
    const uint64_t blocks = std::max<uint64_t>(divideUp(length, share), 1);

    LogAddExpTiling tiling;
    tiling.set_share(share);
    tiling.set_lastShare(length - (blocks - 1) * share);
    tiling.set_tile(32 * LANES);
    gert::TilingData *bytes = context->GetRawTilingData();
    tiling.SaveToBuffer(bytes->GetData(), bytes->GetCapacity());
    bytes->SetDataSize(tiling.GetDataSize());
    return context->SetBlockDim(blocks);
}

} // namespace optiling

namespace ops
{

static ge::graphStatus inferShape(gert::InferShapeContext *context)
{
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

class LogAddExp : public OpDef
{
  public:
    explicit LogAddExp(const char *name) : OpDef(name)
    {
        for (OpParamDef *tensor : {&Input("x"), &Input("y"), &Output("out")})
            tensor->ParamType(REQUIRED)
                .DataType({ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16})
                .Format({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND});
        SetInferShape(inferShape);
        AICore().SetTiling(optiling::tile);
        AICore().AddConfig("ascend910b");
        AICore().AddConfig("ascend910_93");
    }
};

OP_ADD(LogAddExp);

} // namespace ops
