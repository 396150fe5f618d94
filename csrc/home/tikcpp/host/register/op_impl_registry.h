/* Registers an operator's host functions apart from its definition. */
#pragma once

#include "register/op_def.h"

namespace aclshim::host
{

struct Functions {
    TilingFunction tiling = nullptr;
    ShapeFunction infer_shape = nullptr;

    ACLSHIM_SETTER(Tiling(TilingFunction function), tiling = function)
    ACLSHIM_SETTER(InferShape(ShapeFunction function), infer_shape = function)
    ACLSHIM_SETTER(InferDataType(DtypeFunction), )
};

inline std::map<std::string, Functions> &separate_functions()
{
    static std::map<std::string, Functions> functions;
    return functions;
}

} // namespace aclshim::host

#define IMPL_OP_INFERSHAPE(Operator)                                                               \
    static auto &aclshim_inference_of_##Operator = ::aclshim::host::separate_functions()[#Operator]
#define IMPL_OP_OPTILING(Operator)                                                                 \
    static auto &aclshim_tiler_of_##Operator = ::aclshim::host::separate_functions()[#Operator]
