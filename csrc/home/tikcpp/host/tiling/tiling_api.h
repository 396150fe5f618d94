/* Tiling for the calls of kernel_operator.h that need it. */
#pragma once

#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling
{

/* As in kernel_tiling/kernel_tiling.h. */
BEGIN_TILING_DATA_DEF(UnPadTiling)
TILING_DATA_FIELD_DEF(uint32_t, srcHeight);
TILING_DATA_FIELD_DEF(uint32_t, srcWidth);
END_TILING_DATA_DEF;

} // namespace optiling

namespace AscendC
{

/* Our UnPad needs no temporary buffer. */
inline void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC &, const ge::Shape &,
                                  uint32_t, uint32_t &most, uint32_t &least)
{
    most = least = 0;
}

inline void UnPadTilingFunc(const ge::Shape &shape, uint32_t, uint32_t,
                            optiling::UnPadTiling &tiling)
{
    tiling.set_srcHeight(shape.GetDim(0));
    tiling.set_srcWidth(shape.GetDim(1));
}

} // namespace AscendC
