/* One register of doubles, for *.isa.c loops that sum FLOAT or DOUBLE elements in float64. */
#pragma once

#include "engine/floats.h"

enum { WIDE_WIDTH = WIDTH / 2 };

typedef double Wides __attribute__((vector_size(sizeof(Floats)), aligned(8)));
typedef float Narrows __attribute__((vector_size(sizeof(Floats) / 2), aligned(4)));

ALWAYS_INLINE Wides wides_multiply_add(Wides a, Wides b, Wides sum)
{
#ifdef INTRINSIC
    return INTRINSIC(fmadd_pd)(a, b, sum);
#elif defined(__aarch64__)
    return vfmaq_f64(sum, a, b);
#else
    return a * b + sum;
#endif
}

/* In both, the dtype should be a constant. */
ALWAYS_INLINE Wides wides_at(const void *data, int64_t index, aclDataType dtype)
{
    if (dtype == ACL_DOUBLE)
        return *(const Wides *)((const double *)data + index);
    const float *at = (const float *)data + index;
#ifdef INTRINSIC /* GCC 12 would convert it in two halves */
    return INTRINSIC(cvtps_pd)(*(const Narrows *)at);
#elif defined(__aarch64__)
    return vcvt_f64_f32(vld1_f32(at));
#else
    return __builtin_convertvector(*(const Narrows *)at, Wides);
#endif
}

ALWAYS_INLINE void set_wides(void *data, int64_t index, Wides values, aclDataType dtype)
{
    if (dtype == ACL_DOUBLE)
        *(Wides *)((double *)data + index) = values;
    else
        *(Narrows *)((float *)data + index) = __builtin_convertvector(values, Narrows);
}
