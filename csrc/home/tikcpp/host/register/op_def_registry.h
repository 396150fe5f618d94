/* The host API of Ascend C operators, by aclnn-py. docs/ascend-c-operators.md lists its names. */
#pragma once

#include "register/op_def.h"
#include "register/op_impl_registry.h"

namespace aclshim::host
{

/* Each is made on first use, when all of the library's globals are ready. */
using Definitions = std::multimap<std::string, const ops::OpDef::Parts &(*)(const char *)>;

inline Definitions &definitions()
{
    static Definitions makers;
    return makers;
}

template <typename Definition> const ops::OpDef::Parts &definition_of(const char *name)
{
    static const ops::OpDef::Parts parts = [name] {
        ops::OpDef::Parts own = Definition(name).defined;
        if (const auto found = separate_functions().find(name);
            found != separate_functions().end()) {
            own.core.tiling = own.core.tiling ? own.core.tiling : found->second.tiling;
            own.infer_shape = own.infer_shape ? own.infer_shape : found->second.infer_shape;
        }
        return own;
    }();
    return parts;
}

} // namespace aclshim::host

#define OP_ADD(Operator)                                                                           \
    static const auto aclshim_definition_of_##Operator = ::aclshim::host::definitions().emplace(   \
        #Operator, ::aclshim::host::definition_of<Operator>)
