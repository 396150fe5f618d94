/* The arguments of an operator's inference functions. */
#pragma once

#include "exe_graph/runtime/extended_kernel_context.h"

namespace gert
{

struct InferShapeContext : ExtendedKernelContext {
    ACLSHIM_INPUT_GETTERS(const Shape *, Shape, tensor ? &tensor->shape : nullptr)

    Shape *GetOutputShape(size_t index)
    {
        return index < outputs.size() ? &outputs[index].shape : nullptr;
    }
};

struct InferDataTypeContext : ExtendedKernelContext {
    ACLSHIM_INPUT_GETTERS(ge::DataType, DataType, tensor ? tensor->dtype : ge::DT_UNDEFINED)

    ge::DataType GetOutputDataType(size_t index) const
    {
        return index < outputs.size() ? outputs[index].dtype : ge::DT_UNDEFINED;
    }

    ge::graphStatus SetOutputDataType(size_t index, ge::DataType dtype)
    {
        if (index >= outputs.size())
            return ge::GRAPH_FAILED;
        outputs[index].dtype = dtype;
        return ge::GRAPH_SUCCESS;
    }
};

} // namespace gert
