/* Looks for NaN and infinities by their bits. */
#pragma once

#include "common/dtype.h"

#define DEFINE_SCAN(name, Bits)                                                                    \
    static inline bool name(const char *data, size_t size, Bits exponent)                          \
    {                                                                                              \
        unsigned found = 0;                                                                        \
        for (size_t at = 0; at < size; at += sizeof(Bits)) {                                       \
            Bits bits;                                                                             \
            memcpy(&bits, data + at, sizeof bits);                                                 \
            found |= (bits & exponent) == exponent;                                                \
        }                                                                                          \
        return found;                                                                              \
    }

DEFINE_SCAN(scan_16, uint16_t)
DEFINE_SCAN(scan_32, uint32_t)
DEFINE_SCAN(scan_64, uint64_t)

/* `size` is in bytes. */
static inline bool holds_nonfinite(const void *data, size_t size, aclDataType dtype)
{
    switch (dtype) {
    case ACL_FLOAT16:
    case ACL_COMPLEX32: return scan_16(data, size, 0x7c00);
    case ACL_BF16: return scan_16(data, size, 0x7f80);
    case ACL_FLOAT:
    case ACL_COMPLEX64: return scan_32(data, size, 0x7f800000);
    case ACL_DOUBLE:
    case ACL_COMPLEX128: return scan_64(data, size, UINT64_C(0x7ff) << 52);
    default: return false;
    }
}
