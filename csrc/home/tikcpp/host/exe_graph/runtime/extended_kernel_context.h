/* What tiling and inference functions both know about a call. */
#pragma once

#include "exe_graph/runtime/runtime_attrs.h"
#include "exe_graph/runtime/shape.h"

/* An optional input that is left out keeps its place, so the three forms are the same. */
#define ACLSHIM_INPUT_GETTERS(Result, What, expression)                                            \
    Result GetInput##What(size_t index) const                                                      \
    {                                                                                              \
        const Tensor *tensor = given(inputs, index);                                               \
        return expression;                                                                         \
    }                                                                                              \
    Result GetRequiredInput##What(size_t index) const                                              \
    {                                                                                              \
        return GetInput##What(index);                                                              \
    }                                                                                              \
    Result GetOptionalInput##What(size_t index) const                                              \
    {                                                                                              \
        return GetInput##What(index);                                                              \
    }

namespace gert
{

struct ExtendedKernelContext {
    const char *name = "";
    std::vector<Tensor> inputs, outputs;
    RuntimeAttrs attributes;

    const char *GetNodeName() const
    {
        return name;
    }
    const char *GetNodeType() const
    {
        return name;
    }
    size_t GetComputeNodeInputNum() const
    {
        return inputs.size();
    }
    size_t GetComputeNodeOutputNum() const
    {
        return outputs.size();
    }
    const RuntimeAttrs *GetAttrs() const
    {
        return &attributes;
    }
    ACLSHIM_INPUT_GETTERS(const Tensor *, Desc, tensor)
    ACLSHIM_INPUT_GETTERS(const Tensor *, Tensor, tensor)
    const Tensor *GetOutputDesc(size_t index) const
    {
        return given(outputs, index);
    }

  protected:
    static const Tensor *given(const std::vector<Tensor> &tensors, size_t index)
    {
        return index < tensors.size() && tensors[index].is_given ? &tensors[index] : nullptr;
    }
};

} // namespace gert
