/* Shapes and tensors, as tiling and inference functions see them. They have no data. */
#pragma once

#include "graph/types.h"

namespace aclshim::host
{

/* `aclnn check` learns from this which ranks an operator was written for. */
inline thread_local bool refuses_missing_axes;
struct MissingAxis {};

} // namespace aclshim::host

namespace gert
{

class Shape
{
  public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = INT64_MIN;

    Shape() = default;

    Shape(std::initializer_list<int64_t> given)
    {
        for (const int64_t extent : given)
            AppendDim(extent);
    }

    size_t GetDimNum() const
    {
        return rank;
    }
    bool IsScalar() const
    {
        return rank == 0;
    }
    void SetDimNum(size_t count)
    {
        rank = std::min(count, kMaxDimNum);
    }
    void SetScalar()
    {
        rank = 0;
    }

    int64_t GetDim(size_t axis) const
    {
        if (axis >= rank && aclshim::host::refuses_missing_axes)
            throw aclshim::host::MissingAxis();
        return axis < kMaxDimNum ? dims[axis] : kInvalidDimValue;
    }

    void SetDim(size_t axis, int64_t extent)
    {
        if (axis >= kMaxDimNum)
            return;
        dims[axis] = extent;
        rank = std::max(rank, axis + 1);
    }

    Shape &AppendDim(int64_t extent)
    {
        SetDim(rank, extent);
        return *this;
    }

    int64_t GetShapeSize() const
    {
        int64_t count = 1;
        for (size_t axis = 0; axis < rank; axis++)
            if (__builtin_mul_overflow(count, dims[axis], &count))
                return kInvalidDimValue;
        return count;
    }

    int64_t operator[](size_t axis) const
    {
        return GetDim(axis);
    }
    int64_t &operator[](size_t axis)
    {
        return dims[std::min(axis, kMaxDimNum - 1)];
    }

    bool operator==(const Shape &other) const
    {
        return std::equal(dims, dims + rank, other.dims, other.dims + other.rank);
    }

    bool operator!=(const Shape &other) const
    {
        return !(*this == other);
    }

  private:
    size_t rank = 0;
    int64_t dims[kMaxDimNum] = {};
};

/* A kernel gets dense tensors in plain formats, so the two shapes are one. */
struct StorageShape {
    Shape shape;

    const Shape &GetStorageShape() const
    {
        return shape;
    }
    const Shape &GetOriginShape() const
    {
        return shape;
    }
};

struct Tensor : StorageShape {
    ge::DataType dtype = ge::DT_UNDEFINED;
    ge::Format format = ge::FORMAT_ND;
    bool is_given = false;

    const StorageShape &GetShape() const
    {
        return *this;
    }
    int64_t GetShapeSize() const
    {
        return shape.GetShapeSize();
    }
    size_t GetSize() const
    {
        return GetShapeSize() * ge::GetSizeByDataType(dtype);
    }
    ge::DataType GetDataType() const
    {
        return dtype;
    }
    ge::Format GetStorageFormat() const
    {
        return format;
    }
    ge::Format GetOriginFormat() const
    {
        return format;
    }
};

using CompileTimeTensorDesc = Tensor;

} // namespace gert
