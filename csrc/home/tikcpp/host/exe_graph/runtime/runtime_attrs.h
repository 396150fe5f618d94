/* The attributes of one call, by their place in the definition. */
#pragma once

#include "graph/types.h"

namespace gert
{

struct ContinuousVector {
    const void *items;
    size_t count;

    size_t GetSize() const
    {
        return count;
    }
    const void *GetData() const
    {
        return items;
    }
};

template <typename T> struct TypedContinuousVector : ContinuousVector {
    const T *GetData() const
    {
        return static_cast<const T *>(items);
    }
};

struct RuntimeAttrs {
    /* Operators read an Int through a pointer to any integer type, and so get its low bytes. */
    union Value {
        int64_t integer;
        float real;
        ContinuousVector list;
    };

    std::vector<const void *> values; /* each is a Value or a string */

    size_t GetAttrNum() const
    {
        return values.size();
    }

    template <typename T> const T *GetAttrPointer(size_t index) const
    {
        return index < values.size() ? static_cast<const T *>(values[index]) : nullptr;
    }

    const int64_t *GetInt(size_t index) const
    {
        return GetAttrPointer<int64_t>(index);
    }
    const float *GetFloat(size_t index) const
    {
        return GetAttrPointer<float>(index);
    }
    const bool *GetBool(size_t index) const
    {
        return GetAttrPointer<bool>(index);
    }
    const char *GetStr(size_t index) const
    {
        return GetAttrPointer<char>(index);
    }

    const TypedContinuousVector<int64_t> *GetListInt(size_t index) const
    {
        return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
    }

    const TypedContinuousVector<float> *GetListFloat(size_t index) const
    {
        return GetAttrPointer<TypedContinuousVector<float>>(index);
    }
};

} // namespace gert
