/* Conversion between dtypes. Floats round once, to even. A float going to an integer is
 * truncated and held to the range of 32 or 64 bits, NaN giving 0; integers wrap. */
#pragma once

#include "common/dtype.h"

enum {
    TILE = 512, /* elements that are converted and computed at a time */
    BLOCK = 32, /* elements in a whole number of vectors, on every ISA */
    MAX_STAGES = 4,
    COMPUTE_DTYPE_LIMIT = ACL_BF16 + 1,
};

typedef struct {
    _Alignas(64) char bytes[TILE * 16];
} Tile;

typedef void Converter(void *to, const void *from, int64_t count);
/* `pattern` is 64 bytes of one repeated element, which then fills `size` bytes. */
typedef void Filler(void *to, const void *pattern, int64_t size);

/* Indexed [from][to]. A dtype without a converter for every target has an exact `wider` one. */
typedef struct {
    Converter *direct[COMPUTE_DTYPE_LIMIT][COMPUTE_DTYPE_LIMIT];
    aclDataType wider[COMPUTE_DTYPE_LIMIT];
    Filler *fill;
} ConverterTable;

/* Zeroed, it converts nothing. */
typedef struct {
    int count;
    Converter *stages[MAX_STAGES];
} Conversion;

/* For plans: it picks the ISA. */
Filler *pick_filler(void);
/* Adds up to two stages. For plans: it picks the ISA. */
void conversion_append(Conversion *conversion, aclDataType from, aclDataType to);
void conversion_apply_stages(const Conversion *conversion, void *to, const void *from,
                             int64_t count);

/* Converts up to TILE elements, through at least one stage. `to` may be `from` only if their
 * elements have one size. */
static inline void conversion_apply(const Conversion *conversion, void *to, const void *from,
                                    int64_t count)
{
    if (conversion->count == 1)
        conversion->stages[0](to, from, count);
    else
        conversion_apply_stages(conversion, to, from, count);
}

static inline Conversion conversion_between(aclDataType from, aclDataType to)
{
    Conversion conversion = {0};
    conversion_append(&conversion, from, to);
    return conversion;
}

/* Between a 16-bit float and FLOAT, for any number of elements. Both are null for FLOAT itself. */
static inline Converter *float_widener(aclDataType dtype)
{
    return conversion_between(dtype, ACL_FLOAT).stages[0];
}

static inline Converter *float_narrower(aclDataType dtype)
{
    return conversion_between(ACL_FLOAT, dtype).stages[0];
}
