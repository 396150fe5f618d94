#include "ascendc/elements.h"

#include "common/half.h"

const float *widen_to_floats(float *room, aclDataType dtype, const void *elements, int64_t count)
{
    const uint16_t *halves = elements;
    if (dtype == ACL_FLOAT)
        return elements;
    if (dtype == ACL_FLOAT16)
        for (int64_t i = 0; i < count; i++)
            room[i] = f16_to_float(halves[i]);
    else if (dtype == ACL_BF16)
        for (int64_t i = 0; i < count; i++)
            room[i] = bf16_to_float(halves[i]);
    else
        for (int64_t i = 0; i < count; i++)
            room[i] = (float)number_at(dtype, elements, i);
    return room;
}

void narrow_floats(void *elements, aclDataType dtype, const float *values, int64_t count)
{
    uint16_t *halves = elements;
    if (dtype == ACL_FLOAT)
        memmove(elements, values, (size_t)count * sizeof *values);
    else if (dtype == ACL_FLOAT16)
        for (int64_t i = 0; i < count; i++)
            halves[i] = f16_from_float(values[i]);
    else if (dtype == ACL_BF16)
        for (int64_t i = 0; i < count; i++)
            halves[i] = bf16_from_float(values[i]);
    else
        for (int64_t i = 0; i < count; i++)
            number_put(dtype, elements, i, values[i]);
}

int64_t integer_at(aclDataType dtype, const void *elements, int64_t index)
{
    switch (dtype) {
    case ACL_INT4: return ((((const uint8_t *)elements)[index / 2] >> index % 2 * 4 & 15) ^ 8) - 8;
    case ACL_INT8: return ((const int8_t *)elements)[index];
    case ACL_INT16: return ((const int16_t *)elements)[index];
    case ACL_UINT16: return ((const uint16_t *)elements)[index];
    case ACL_INT32: return ((const int32_t *)elements)[index];
    case ACL_UINT32: return ((const uint32_t *)elements)[index];
    case ACL_INT64:
    case ACL_UINT64: return ((const int64_t *)elements)[index];
    default: return ((const uint8_t *)elements)[index];
    }
}

void integer_put(aclDataType dtype, void *elements, int64_t index, int64_t value)
{
    uint8_t *bytes = elements;
    const int shift = (int)(index % 2) * 4;
    switch (element_bits(dtype)) {
    case 4: bytes[index / 2] = (bytes[index / 2] & ~(15 << shift)) | (value & 15) << shift; break;
    case 8: bytes[index] = (uint8_t)value; break;
    case 16: ((uint16_t *)elements)[index] = (uint16_t)value; break;
    case 32: ((uint32_t *)elements)[index] = (uint32_t)value; break;
    default: ((int64_t *)elements)[index] = value;
    }
}

int64_t integer_clamped(aclDataType dtype, int64_t value)
{
    const int bits = element_bits(dtype);
    const bool is_unsigned = dtype_info(dtype)->is_unsigned;
    const int64_t highest = bits == 64 ? INT64_MAX : (INT64_C(1) << (bits - !is_unsigned)) - 1;
    return min_i64(max_i64(value, is_unsigned ? 0 : -highest - 1), highest);
}

double number_at(aclDataType dtype, const void *elements, int64_t index)
{
    switch (dtype) {
    case ACL_FLOAT: return ((const float *)elements)[index];
    case ACL_DOUBLE: return ((const double *)elements)[index];
    case ACL_FLOAT16: return f16_to_float(((const uint16_t *)elements)[index]);
    case ACL_BF16: return bf16_to_float(((const uint16_t *)elements)[index]);
    default: return (double)integer_at(dtype, elements, index);
    }
}

void number_put(aclDataType dtype, void *elements, int64_t index, double value)
{
    switch (dtype) {
    case ACL_FLOAT: ((float *)elements)[index] = (float)value; break;
    case ACL_DOUBLE: ((double *)elements)[index] = value; break;
    case ACL_FLOAT16: ((uint16_t *)elements)[index] = f16_from_float(float_to_odd(value)); break;
    case ACL_BF16: ((uint16_t *)elements)[index] = bf16_from_float(float_to_odd(value)); break;
    default:
        integer_put(dtype, elements, index,
                    integer_clamped(dtype, isnan(value)      ? 0
                                           : value >= 0x1p63 ? INT64_MAX
                                           : value < -0x1p63 ? INT64_MIN
                                                             : (int64_t)value));
    }
}

void fill_elements(void *elements, uint64_t bits, int size, int64_t count)
{
    for (int filled = size; filled < 8; filled *= 2)
        bits = (bits & ((UINT64_C(1) << 8 * filled) - 1)) | bits << 8 * filled;
    const int64_t bytes = count * size;
    for (int64_t at = 0; at + 8 <= bytes; at += 8)
        memcpy((char *)elements + at, &bits, 8);
    memcpy((char *)elements + bytes / 8 * 8, &bits, (size_t)(bytes % 8));
}
