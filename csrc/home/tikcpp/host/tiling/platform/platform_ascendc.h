/* What a tiling function may ask about the chip. */
#pragma once

#include <cstdint>

namespace fe
{

struct PlatFormInfos {
    const char *chip;
    uint32_t vector_cores;
    uint32_t cube_cores;
    uint64_t unified_buffer_bytes;
};

} // namespace fe

namespace platform_ascendc
{

/* The other memories belong to the matrix unit. */
enum class CoreMemType { UB };

class PlatformAscendC
{
  public:
    explicit PlatformAscendC(const fe::PlatFormInfos *platform) : platform(platform)
    {
    }
    uint32_t GetCoreNum() const
    {
        return platform->vector_cores;
    }
    uint32_t GetCoreNumAiv() const
    {
        return platform->vector_cores;
    }
    uint32_t GetCoreNumAic() const
    {
        return platform->cube_cores;
    }
    void GetCoreMemSize(CoreMemType, uint64_t &size) const
    {
        size = platform->unified_buffer_bytes;
    }
    /* The start of the workspace, which GetUserWorkspace skips. */
    static uint32_t GetLibApiWorkSpaceSize()
    {
        return 16 << 20;
    }

  private:
    const fe::PlatFormInfos *platform;
};

} // namespace platform_ascendc
