/* One register of doubles, in which floats are summed. For *.isa.c files. */
#pragma once

#include "engine/floats.h"

enum { LANES = WIDTH / 2 };

/* For a few registers that are worked on side by side. */
#define UNROLLED(i, count) UNROLL_FULLY(8) for (int64_t i = 0; (i) < (count); (i)++)

typedef double Doubles __attribute__((vector_size(8 * LANES), aligned(8)));
typedef int64_t DoubleMask __attribute__((vector_size(8 * LANES))); /* what a comparison gives */
typedef float Narrow __attribute__((vector_size(4 * LANES), aligned(4)));

ALWAYS_INLINE Doubles doubles_of(double value)
{
    return value - (Doubles){0};
}

ALWAYS_INLINE Doubles widened(Narrow floats)
{
#ifdef INTRINSIC /* the generic form goes by halves */
    return INTRINSIC(cvtps_pd)(floats);
#elif defined(__aarch64__)
    return vcvt_f64_f32(floats);
#else
    return __builtin_convertvector(floats, Doubles);
#endif
}

ALWAYS_INLINE Doubles doubles_at(const float *at)
{
    return widened(*(const Narrow *)at);
}

/* The two halves of the register, added. */
ALWAYS_INLINE Doubles doubles_folded(Floats floats)
{
    const union {
        Floats whole;
        Narrow halves[2];
    } split = {floats};
    return widened(split.halves[0]) + widened(split.halves[1]);
}

ALWAYS_INLINE Doubles doubles_multiply_add(Doubles a, Doubles b, Doubles sum)
{
#ifdef INTRINSIC
    return INTRINSIC(fmadd_pd)(a, b, sum);
#elif defined(__aarch64__)
    return vfmaq_f64(sum, a, b);
#else
    return a * b + sum;
#endif
}

/* sum + sign * term, with a sign of 1 or -1. On x86 it runs on the multipliers, since the adders
 * also have to do the widening. */
ALWAYS_INLINE Doubles doubles_add(Doubles sum, int sign, Doubles term)
{
#ifdef INTRINSIC
    return doubles_multiply_add(term, doubles_of(sign), sum);
#else
    return sign > 0 ? sum + term : sum - term;
#endif
}

/* Lane i changes places with lane i ^ flipped_bits, which should be a constant. */
ALWAYS_INLINE Doubles swap_lanes(Doubles doubles, int64_t flipped_bits)
{
    Doubles swapped = {0};
    UNROLLED(lane, LANES) swapped[lane] = doubles[lane ^ flipped_bits];
    return swapped;
}

/* The later one of each such pair. */
ALWAYS_INLINE DoubleMask upper_lanes(int64_t flipped_bits)
{
    DoubleMask is_upper = {0};
    UNROLLED(lane, LANES) is_upper[lane] = (lane ^ flipped_bits) < lane ? -1 : 0;
    return is_upper;
}

ALWAYS_INLINE Doubles doubles_where(DoubleMask mask, Doubles chosen, Doubles other)
{
#if defined(__AVX2__) && !defined(__AVX512F__)
    return _mm256_blendv_pd(other, chosen, (__m256d)mask);
#else
    return (Doubles)((mask & (DoubleMask)chosen) | (~mask & (DoubleMask)other));
#endif
}

ALWAYS_INLINE double doubles_total(Doubles doubles)
{
    typedef double Two __attribute__((vector_size(16)));
    const union {
        Doubles whole;
        Two parts[LANES / 2];
    } split = {doubles};
    Two sum = split.parts[0];
    for (int part = 1; part < LANES / 2; part++)
        sum += split.parts[part];
    return sum[0] + sum[1];
}
