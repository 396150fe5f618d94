#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

namespace optiling
{

BEGIN_TILING_DATA_DEF(Inner)
TILING_DATA_FIELD_DEF(uint8_t, flag);
TILING_DATA_FIELD_DEF(double, real);
END_TILING_DATA_DEF;

BEGIN_TILING_DATA_DEF(EchoTiling)
TILING_DATA_FIELD_DEF(int16_t, small);
TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
TILING_DATA_FIELD_DEF_ARR(int32_t, 3, list);
TILING_DATA_FIELD_DEF(uint64_t, letters);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Echo, EchoTiling)

// Passes every attribute to the kernel. The integer chooses a mistake.
static ge::graphStatus tileEcho(gert::TilingContext *context)
{
    const gert::RuntimeAttrs *attributes = context->GetAttrs();
    const int32_t integer = *attributes->GetAttrPointer<int32_t>(0);
    if (integer == 1)
        return ge::GRAPH_FAILED;
    if (integer == 2)
        throw std::runtime_error("on purpose");
    EchoTiling original;
    original.set_small(integer);
    original.inner.set_flag(*attributes->GetBool(1));
    original.inner.set_real(*attributes->GetFloat(2));
    original.set_letters(strlen(attributes->GetStr(3)));
    std::copy_n(attributes->GetListInt(4)->GetData(), 3, original.get_list());
    const EchoTiling tiling = original;
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(),
                        context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetTilingKey(context->GetOptionalInputShape(1) ? 7 : 8);
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + 4;
    return context->SetBlockDim(integer != 3);
}

static ge::graphStatus tileLength(gert::TilingContext *context)
{
    *context->GetTilingData<int64_t>() = context->GetInputTensor(0)->GetShapeSize();
    return context->SetBlockDim(1);
}

static ge::graphStatus tileRows(gert::TilingContext *context)
{
    const gert::Shape &shape = context->GetInputShape(0)->GetStorageShape();
    if (shape.GetDimNum() > 2)
        return ge::GRAPH_FAILED;
    *context->GetTilingData<int64_t>() = shape.GetDim(1);
    return shape.GetDim(0) > 0 ? context->SetBlockDim(1) : ge::GRAPH_FAILED;
}

} // namespace optiling

namespace ops
{

struct Echo : OpDef {
    explicit Echo(const char *name) : OpDef(name)
    {
        Input("total").DataType({ge::DT_FLOAT, ge::DT_INT32});
        Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_INT32});
        Attr("int").Int();
        Attr("flag").Bool();
        Attr("real").Float();
        Attr("text").AttrType(OPTIONAL).String("a \"b\"\n");
        Attr("list").AttrType(OPTIONAL).ListInt({4, 5, 6});
        Output("total").DataType({ge::DT_FLOAT, ge::DT_INT32});
        Output("out").DataType({ge::DT_FLOAT, ge::DT_FLOAT});
        AICore().SetTiling(optiling::tileEcho).AddConfig("ascend910b");
    }
};
OP_ADD(Echo);

struct Unary : OpDef {
    explicit Unary(const char *name) : OpDef(name)
    {
        Input("x").DataType({ge::DT_INT32});
        Output("y").DataType({ge::DT_INT32});
        AICore().SetTiling(name == std::string("FirstRow") ? optiling::tileRows
                                                           : optiling::tileLength);
        AICore().AddConfig("ascend910b");
    }
};
using Mirrored = Unary;
using Fragile = Unary;
using FirstRow = Unary;
OP_ADD(Mirrored);
OP_ADD(Fragile);
OP_ADD(FirstRow);

static ge::graphStatus inferRow(gert::InferShapeContext *context)
{
    *context->GetOutputShape(0) = {context->GetInputShape(0)->GetDim(1)};
    return ge::GRAPH_SUCCESS;
}
IMPL_OP_INFERSHAPE(FirstRow).InferShape(inferRow);

} // namespace ops
