#include "ops/index/wide_add.h"

#include "engine/runs.h"

ALWAYS_INLINE void add_narrow(double *totals, const void *terms, double factor, int64_t count,
                              aclDataType dtype)
{
    int64_t at = 0;
    for (; at + WIDTH <= count; at += WIDTH) {
        const union {
            Floats whole;
            Narrow halves[2];
        } split = {floats_at(terms, at, dtype)};
        UNROLLED(i, 2)((Doubles *)(totals + at))[i] += widened(split.halves[i]) * factor;
    }
    for (; at < count; at++)
        totals[at] += float_at(terms, at, dtype) * factor;
}

#define ADD_NARROW(name, dtype)                                                                    \
    static void name(double *totals, const void *terms, double factor, int64_t count)              \
    {                                                                                              \
        add_narrow(totals, terms, factor, count, dtype);                                           \
    }

ADD_NARROW(add_floats, ACL_FLOAT)
ADD_NARROW(add_f16, ACL_FLOAT16)
ADD_NARROW(add_bf16, ACL_BF16)

static void add_doubles(double *totals, const void *terms, double factor, int64_t count)
{
    EACH(i, count) totals[i] += ((const double *)terms)[i] * factor;
}

const WideAdders ISA_SYMBOL(wide_adders) = {{[ACL_FLOAT] = add_floats,
                                             [ACL_FLOAT16] = add_f16,
                                             [ACL_BF16] = add_bf16,
                                             [ACL_DOUBLE] = add_doubles}};
