/* An operator's definition: its tensors, attributes, chips and host functions. */
#pragma once

#include <deque>

#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"

namespace aclshim::host
{

using TilingFunction = ge::graphStatus (*)(gert::TilingContext *);
using ShapeFunction = ge::graphStatus (*)(gert::InferShapeContext *);
using DtypeFunction = ge::graphStatus (*)(gert::InferDataTypeContext *);

/* A name that is used again means the same entry. */
template <typename Entry> Entry &entry_named(std::deque<Entry> &entries, const char *name)
{
    for (Entry &entry : entries)
        if (entry.name == name)
            return entry;
    entries.emplace_back().name = name;
    return entries.back();
}

} // namespace aclshim::host

#define ACLSHIM_SETTER(declaration, statement)                                                     \
    auto &declaration                                                                              \
    {                                                                                              \
        statement;                                                                                 \
        return *this;                                                                              \
    }

namespace ops
{

enum Option { OPTIONAL, REQUIRED, DYNAMIC };

struct OpParamDef {
    std::string name;
    Option option = REQUIRED;
    std::vector<ge::DataType> dtypes; /* place i of every tensor's list is one combination */
    std::vector<ge::Format> formats;

    ACLSHIM_SETTER(ParamType(Option given), option = given)
    ACLSHIM_SETTER(DataType(std::vector<ge::DataType> given), dtypes = given)
    ACLSHIM_SETTER(Format(std::vector<ge::Format> given), formats = given)
    /* A call's shapes are always known, and the kernel always gets dense tensors. */
    ACLSHIM_SETTER(UnknownShapeFormat(std::vector<ge::Format>), )
    ACLSHIM_SETTER(AutoContiguous(), )
    ACLSHIM_SETTER(IgnoreContiguous(), )
};

struct OpAttrDef {
    std::string name;
    Option option = REQUIRED;
    std::string kind;
    /* Its default, if it has one. */
    std::vector<int64_t> integers;
    std::vector<float> reals;
    std::string text;

    ACLSHIM_SETTER(AttrType(Option given), option = given)
    ACLSHIM_SETTER(Int(), kind = "integer")
    ACLSHIM_SETTER(Int(int64_t value), Int().integers = {value})
    ACLSHIM_SETTER(Bool(), kind = "boolean")
    ACLSHIM_SETTER(Bool(bool value), Bool().integers = {value})
    ACLSHIM_SETTER(Float(), kind = "real")
    ACLSHIM_SETTER(Float(float value), Float().reals = {value})
    ACLSHIM_SETTER(String(), kind = "string")
    ACLSHIM_SETTER(String(const char *value), String().text = value)
    ACLSHIM_SETTER(ListInt(), kind = "int_array")
    ACLSHIM_SETTER(ListInt(std::vector<int64_t> values), ListInt().integers = values)
    ACLSHIM_SETTER(ListFloat(), kind = "float_array")
    ACLSHIM_SETTER(ListFloat(std::vector<float> values), ListFloat().reals = values)
};

/* These steer the vendor's graph compiler, which an aclnn call does not use. */
struct OpAICoreConfig {
    ACLSHIM_SETTER(DynamicCompileStaticFlag(bool), )
    ACLSHIM_SETTER(DynamicFormatFlag(bool), )
    ACLSHIM_SETTER(DynamicRankSupportFlag(bool), )
    ACLSHIM_SETTER(DynamicShapeSupportFlag(bool), )
    ACLSHIM_SETTER(ExtendCfgInfo(const char *, const char *), )
};

struct OpAICoreDef {
    aclshim::host::TilingFunction tiling = nullptr;
    std::vector<std::string> chips;

    ACLSHIM_SETTER(SetTiling(aclshim::host::TilingFunction function), tiling = function)
    ACLSHIM_SETTER(AddConfig(const char *chip, const OpAICoreConfig & = {}), chips.push_back(chip))
};

class OpDef
{
  public:
    struct Parts {
        std::deque<OpParamDef> inputs, outputs;
        std::deque<OpAttrDef> attributes;
        OpAICoreDef core;
        aclshim::host::ShapeFunction infer_shape = nullptr;
    } defined;

    explicit OpDef(const char *)
    {
    }
    OpParamDef &Input(const char *name)
    {
        return aclshim::host::entry_named(defined.inputs, name);
    }
    OpParamDef &Output(const char *name)
    {
        return aclshim::host::entry_named(defined.outputs, name);
    }
    OpAttrDef &Attr(const char *name)
    {
        return aclshim::host::entry_named(defined.attributes, name);
    }
    OpAICoreDef &AICore()
    {
        return defined.core;
    }
    ACLSHIM_SETTER(SetInferShape(aclshim::host::ShapeFunction function),
                   defined.infer_shape = function)
    /* The caller of an aclnn function gives the outputs, and the lists say which dtypes may meet.
     */
    ACLSHIM_SETTER(SetInferDataType(aclshim::host::DtypeFunction), )
};

} // namespace ops
