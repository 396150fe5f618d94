/* Elements of any dtype, as the three types that the vector unit is modelled in. */
#pragma once

#include "common/dtype.h"

enum { CHUNK = 256 }; /* elements that are converted at a time */

static inline int element_bits(aclDataType dtype)
{
    return dtype == ACL_INT4 ? 4 : 8 * dtype_size(dtype);
}

static inline int64_t element_bytes(aclDataType dtype, int64_t count)
{
    return ceil_div(count * element_bits(dtype), 8);
}

static inline bool is_real(aclDataType dtype)
{
    return dtype_kind(dtype) == KIND_FLOAT;
}

/* Returns the elements themselves if they are floats already, and else `room`. */
const float *widen_to_floats(float *room, aclDataType dtype, const void *elements, int64_t count);
void narrow_floats(void *elements, aclDataType dtype, const float *values, int64_t count);

int64_t integer_at(aclDataType dtype, const void *elements, int64_t index);
/* It wraps. */
void integer_put(aclDataType dtype, void *elements, int64_t index, int64_t value);
int64_t integer_clamped(aclDataType dtype, int64_t value);

double number_at(aclDataType dtype, const void *elements, int64_t index);
/* An integer saturates, and takes NaN as 0. */
void number_put(aclDataType dtype, void *elements, int64_t index, double value);

/* Repeats the first `size` bytes of `bits`. */
void fill_elements(void *elements, uint64_t bits, int size, int64_t count);
