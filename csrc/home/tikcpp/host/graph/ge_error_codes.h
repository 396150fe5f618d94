/* What tiling and inference functions return. */
#pragma once

#include <cstdint>

namespace ge
{

using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = UINT32_MAX;
constexpr graphStatus GRAPH_PARAM_INVALID = UINT32_MAX - 1; /* our own number */

} // namespace ge
