/* The vector unit's casts, and their round modes. */
#pragma once

#include <float.h>
#include <math.h>

#include "aclnn_shim/vector_types.h"
#include "common/dtype.h"

enum { CAST_ODD = ACLSHIM_CAST_TRUNC + 1 }; /* only kernels can ask for it */

/* The values that a dtype holds, and how to reach one of them. */
typedef struct {
    int64_t mode;
    int precision; /* significant bits, or 0 for whole numbers */
    int min_exponent;
    double largest;
} Rounding;

/* A device takes such a cast, and writes nothing. */
static inline bool cast_is_ignored(aclDataType from, aclDataType to, int64_t mode)
{
    return mode == ACLSHIM_CAST_NONE && to == ACL_INT32 && dtype_kind(from) == KIND_FLOAT;
}

/* From FLOAT to FLOAT a mode rounds to whole numbers: llama.cpp's quantisers rely on that. */
static inline Rounding rounding_of_cast(aclDataType from, aclDataType to, int64_t mode)
{
    if (from == ACL_FLOAT && to == ACL_FLOAT && mode != ACLSHIM_CAST_NONE)
        return (Rounding){.mode = mode};
    return to == ACL_FLOAT16 ? (Rounding){mode, 11, -14, 65504}
           : to == ACL_BF16  ? (Rounding){mode, 8, -126, 0x1.fep127}
           : to == ACL_FLOAT ? (Rounding){mode, 24, -126, FLT_MAX}
                             : (Rounding){.mode = mode};
}

static inline double round_whole(double value, int64_t mode)
{
    switch (mode) {
    case ACLSHIM_CAST_FLOOR: return floor(value);
    case ACLSHIM_CAST_CEIL: return ceil(value);
    case ACLSHIM_CAST_ROUND: return round(value);
    case ACLSHIM_CAST_TRUNC: return trunc(value);
    case CAST_ODD: return fmod(floor(value), 2) != 0 ? floor(value) : ceil(value);
    default: return rint(value);
    }
}

static inline double round_value(double value, const Rounding *to)
{
    if (to->precision == 0 || value == 0 || !isfinite(value))
        return round_whole(value, to->mode);
    const double spacing =
        ldexp(1, (int)max_i64(ilogb(value), to->min_exponent) - to->precision + 1);
    const double rounded = round_whole(value / spacing, to->mode) * spacing;
    const bool inwards = to->mode == ACLSHIM_CAST_TRUNC || to->mode == CAST_ODD ||
                         to->mode == (value > 0 ? ACLSHIM_CAST_FLOOR : ACLSHIM_CAST_CEIL);
    return inwards && fabs(rounded) > to->largest ? copysign(to->largest, value) : rounded;
}
