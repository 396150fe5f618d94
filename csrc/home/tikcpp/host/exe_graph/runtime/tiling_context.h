/* The argument of a tiling function: it reads the call, and says how to launch the kernel. */
#pragma once

#include <new>

#include "exe_graph/runtime/extended_kernel_context.h"
#include "tiling/platform/platform_ascendc.h"

namespace gert
{

class TilingData
{
  public:
    static constexpr size_t CAPACITY = 1 << 16;

    void *GetData()
    {
        return bytes.data();
    }
    size_t GetCapacity() const
    {
        return CAPACITY;
    }
    size_t GetDataSize() const
    {
        return size;
    }
    void SetDataSize(size_t used)
    {
        size = used;
    }

  private:
    std::vector<uint8_t> bytes = std::vector<uint8_t>(CAPACITY);
    size_t size = 0;
};

struct TilingContext : ExtendedKernelContext {
    static constexpr size_t MAX_WORKSPACES = 16;

    fe::PlatFormInfos *platform = nullptr;
    uint32_t blocks = 0;
    uint64_t key = 0;
    size_t workspaces[MAX_WORKSPACES] = {};
    TilingData data;

    ACLSHIM_INPUT_GETTERS(const StorageShape *, Shape, tensor)
    const StorageShape *GetOutputShape(size_t index) const
    {
        return given(outputs, index);
    }
    fe::PlatFormInfos *GetPlatformInfo() const
    {
        return platform;
    }
    TilingData *GetRawTilingData()
    {
        return &data;
    }
    uint32_t GetBlockDim() const
    {
        return blocks;
    }
    uint64_t GetTilingKey() const
    {
        return key;
    }

    size_t *GetWorkspaceSizes(size_t count)
    {
        return count <= MAX_WORKSPACES ? workspaces : nullptr;
    }

    /* For a plain struct that the kernel names with REGISTER_TILING_DEFAULT. */
    template <typename T> T *GetTilingData()
    {
        static_assert(sizeof(T) <= TilingData::CAPACITY, "Tiling data has at most 64 KiB.");
        data.SetDataSize(sizeof(T));
        return static_cast<T *>(data.GetData());
    }

    ge::graphStatus SetBlockDim(uint32_t count)
    {
        blocks = count;
        return ge::GRAPH_SUCCESS;
    }

    ge::graphStatus SetTilingKey(uint64_t chosen)
    {
        key = chosen;
        return ge::GRAPH_SUCCESS;
    }

    /* It clears no output: callers of such operators pass zeros themselves. */
    ge::graphStatus SetNeedAtomic(bool)
    {
        return ge::GRAPH_SUCCESS;
    }
};

} // namespace gert
