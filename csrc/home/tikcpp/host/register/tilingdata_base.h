/* Declares the bytes that a tiling function passes to its kernel. They are laid out as a C struct,
 * which `aclnn build` writes for the kernel from the list of fields. */
#pragma once

#include <stdexcept>
#include <type_traits>

#include "graph/types.h"

namespace optiling
{

class TilingDef
{
  public:
    struct Field {
        const char *name;
        std::string type;
        size_t length; /* of an array, or else 0 */
        size_t size;
        size_t offset;    /* in the struct */
        ptrdiff_t member; /* from this object, so that a copy needs no mending */
        bool is_struct;
    };

    explicit TilingDef(const char *type) : type_name(type)
    {
    }
    size_t GetDataSize() const
    {
        return round_up(fields_end, struct_alignment);
    }

    void SaveToBuffer(void *buffer, size_t capacity) const
    {
        if (GetDataSize() > capacity)
            throw std::length_error("The tiling data is larger than its buffer.");
        for (const Field &field : declared_fields) {
            char *target = static_cast<char *>(buffer) + field.offset;
            if (field.is_struct)
                nested(field).SaveToBuffer(target, field.size);
            else
                memcpy(target, reinterpret_cast<const char *>(this) + field.member, field.size);
        }
    }

    const TilingDef &nested(const Field &field) const
    {
        return *reinterpret_cast<const TilingDef *>(reinterpret_cast<const char *>(this) +
                                                    field.member);
    }

    const char *type_name;
    std::vector<Field> declared_fields;

  protected:
    template <typename T> bool declare_numbers(const char *name, const T *first, size_t length)
    {
        static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8,
                      "A tiling field must be a number.");
        const std::string integer = "int" + std::to_string(8 * sizeof(T)) + "_t";
        const std::string type = std::is_same_v<T, bool>     ? "bool"
                                 : std::is_same_v<T, float>  ? "float"
                                 : std::is_same_v<T, double> ? "double"
                                 : std::is_signed_v<T>       ? integer
                                                             : "u" + integer;
        return declare({name, type, length, sizeof(T) * std::max<size_t>(length, 1)}, first,
                       sizeof(T));
    }

    bool declare_struct(const char *name, const TilingDef &member)
    {
        return declare({name, member.type_name, 0, member.GetDataSize(), 0, 0, true}, &member,
                       member.struct_alignment);
    }

  private:
    static size_t round_up(size_t size, size_t unit)
    {
        return (size + unit - 1) / unit * unit;
    }

    bool declare(Field field, const void *member, size_t alignment)
    {
        field.offset = round_up(fields_end, alignment);
        field.member = static_cast<const char *>(member) - reinterpret_cast<const char *>(this);
        fields_end = field.offset + field.size;
        struct_alignment = std::max(struct_alignment, alignment);
        declared_fields.push_back(field);
        return true;
    }

    size_t fields_end = 0;
    size_t struct_alignment = 1;
};

} // namespace optiling

namespace aclshim::host
{

/* By the operator's name, which is followed by _KEY for the struct of one tiling key. */
inline std::map<std::string, const optiling::TilingDef *> &tiling_structs()
{
    static std::map<std::string, const optiling::TilingDef *> structs;
    return structs;
}

template <typename Tiling> bool register_tiling(const char *name)
{
    static const Tiling sample;
    return tiling_structs().emplace(name, &sample).second;
}

} // namespace aclshim::host

#define BEGIN_TILING_DATA_DEF(Name)                                                                \
    class Name : public ::optiling::TilingDef                                                      \
    {                                                                                              \
      public:                                                                                      \
        Name() : TilingDef(#Name)                                                                  \
        {                                                                                          \
        }

#define TILING_DATA_FIELD_DEF(Type, name)                                                          \
    void set_##name(Type value)                                                                    \
    {                                                                                              \
        name##_ = value;                                                                           \
    }                                                                                              \
    Type get_##name() const                                                                        \
    {                                                                                              \
        return name##_;                                                                            \
    }                                                                                              \
    Type name##_ = {};                                                                             \
    bool name##_is_declared = declare_numbers(#name, &name##_, 0);

#define TILING_DATA_FIELD_DEF_ARR(Type, length, name)                                              \
    void set_##name(const Type *values)                                                            \
    {                                                                                              \
        std::copy_n(values, (length), name##_);                                                    \
    }                                                                                              \
    Type *get_##name()                                                                             \
    {                                                                                              \
        return name##_;                                                                            \
    }                                                                                              \
    Type name##_[length] = {};                                                                     \
    bool name##_is_declared = declare_numbers(#name, name##_, (length));

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name)                                                   \
    Type name;                                                                                     \
    bool name##_is_declared = declare_struct(#name, name);

#define END_TILING_DATA_DEF                                                                        \
    }                                                                                              \
    ;

#define REGISTER_TILING_DATA_CLASS(Operator, Tiling)                                               \
    static const bool aclshim_tiling_of_##Operator =                                               \
        ::aclshim::host::register_tiling<Tiling>(#Operator);
