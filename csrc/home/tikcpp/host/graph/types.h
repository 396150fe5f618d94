/* Dtypes and formats on the host. They have the numbers of aclDataType and aclFormat. */
#pragma once

/* Operators use these without including them. */
#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "acl/acl.h"
#include "graph/ge_error_codes.h"

namespace ge
{

enum DataType {
    DT_UNDEFINED = ACL_DT_UNDEFINED,
    DT_FLOAT = ACL_FLOAT,
    DT_FLOAT16 = ACL_FLOAT16,
    DT_BF16 = ACL_BF16,
    DT_DOUBLE = ACL_DOUBLE,
    DT_INT8 = ACL_INT8,
    DT_INT16 = ACL_INT16,
    DT_INT32 = ACL_INT32,
    DT_INT64 = ACL_INT64,
    DT_UINT8 = ACL_UINT8,
    DT_UINT16 = ACL_UINT16,
    DT_UINT32 = ACL_UINT32,
    DT_UINT64 = ACL_UINT64,
    DT_BOOL = ACL_BOOL,
};

enum Format {
    FORMAT_ND = ACL_FORMAT_ND,
    FORMAT_NCHW = ACL_FORMAT_NCHW,
    FORMAT_NHWC = ACL_FORMAT_NHWC,
    FORMAT_NCDHW = ACL_FORMAT_NCDHW,
    FORMAT_NDHWC = ACL_FORMAT_NDHWC,
};

inline int GetSizeByDataType(DataType dtype)
{
    return static_cast<int>(aclDataTypeSize(static_cast<aclDataType>(dtype)));
}

class Shape
{
  public:
    explicit Shape(std::vector<int64_t> dims = {}) : dims(std::move(dims))
    {
    }
    size_t GetDimNum() const
    {
        return dims.size();
    }
    int64_t GetDim(size_t axis) const
    {
        return axis < dims.size() ? dims[axis] : 0;
    }
    std::vector<int64_t> GetDims() const
    {
        return dims;
    }

  private:
    std::vector<int64_t> dims;
};

} // namespace ge
