/* For *.isa.c loops that sum FLOAT or DOUBLE elements in float64. The dtype should be a constant.
 */
#pragma once

#include "engine/doubles.h"

ALWAYS_INLINE Doubles load_doubles(const void *data, int64_t index, aclDataType dtype)
{
    return dtype == ACL_DOUBLE ? *(const Doubles *)((const double *)data + index)
                               : doubles_at((const float *)data + index);
}

ALWAYS_INLINE void store_doubles(void *data, int64_t index, Doubles values, aclDataType dtype)
{
    if (dtype == ACL_DOUBLE)
        *(Doubles *)((double *)data + index) = values;
    else
        *(Narrow *)((float *)data + index) = __builtin_convertvector(values, Narrow);
}
