/* Maps elements to unsigned keys in the same order. The zeros are equal, and so is every NaN, which
 * comes after infinity. */
#pragma once

#include "common/dtype.h"

typedef struct {
    int size;
    DtypeKind kind;
    uint64_t sign;     /* the bit, or 0 if there is none */
    uint64_t infinity; /* its bits */
    uint64_t highest;  /* the key, which in floats is that of NaN */
} KeyFormat;

/* For any real dtype. */
static inline KeyFormat key_format(aclDataType dtype)
{
    const int size = dtype_size(dtype);
    const uint64_t top = UINT64_C(1) << (8 * size - 1);
    const int fraction_bits = dtype == ACL_BF16 ? 7 : size == 2 ? 10 : size == 4 ? 23 : 52;
    return (KeyFormat){size, dtype_kind(dtype), dtype_info(dtype)->is_unsigned ? 0 : top,
                       (top - 1) >> fraction_bits << fraction_bits, top - 1 + top};
}

/* `size` is the format's, given apart so that it can be a constant. */
ALWAYS_INLINE uint64_t key_at(const KeyFormat *format, const char *element, int size)
{
    const uint64_t bits = size == 1   ? *(const uint8_t *)element
                          : size == 2 ? *(const uint16_t *)element
                          : size == 4 ? *(const uint32_t *)element
                                      : *(const uint64_t *)element;
    if (format->kind != KIND_FLOAT)
        return format->kind == KIND_BOOL ? bits != 0 : bits ^ format->sign;
    /* Signs are unpredictable, so this negates without a branch. */
    const uint64_t magnitude = bits & ~format->sign;
    const uint64_t negation = -(bits >> (8 * (size < 8 ? size : 8) - 1));
    return magnitude > format->infinity ? format->highest
                                        : format->sign + ((magnitude ^ negation) - negation);
}

static inline bool key_is_nan(const KeyFormat *format, uint64_t key)
{
    return format->kind == KIND_FLOAT && key == format->highest;
}
