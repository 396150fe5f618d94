/* float16 and bfloat16 as bits, in branch-free code that vectorises. Rounding is to even. */
#pragma once

#include <math.h>

#include "common/support.h"

ALWAYS_INLINE uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

ALWAYS_INLINE float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

ALWAYS_INLINE float bf16_to_float(uint16_t bits)
{
    return float_from_bits((uint32_t)bits << 16);
}

/* The upper half of the result is the bfloat16. */
ALWAYS_INLINE uint32_t bf16_round_bits(float value)
{
    const uint32_t bits = float_bits(value);
    const uint32_t rounded = bits + 0x7fffU + ((bits >> 16) & 1U);
    /* Rounding could carry a NaN into an infinity. */
    return value != value ? bits | 0x400000U : rounded;
}

ALWAYS_INLINE uint16_t bf16_from_float(float value)
{
    return (uint16_t)(bf16_round_bits(value) >> 16);
}

/* Like the hardware conversions, these two make a signalling NaN quiet. */
ALWAYS_INLINE float f16_to_float(uint16_t bits)
{
    const int32_t magnitude = bits & 0x7fff;
    const uint32_t shifted = (uint32_t)magnitude << 13;
    const uint32_t subnormal = float_bits((float)magnitude * 0x1p-24F);
    const uint32_t special = shifted | (magnitude > 0x7c00 ? 0x7fc00000U : 0x7f800000U);
    const uint32_t finite = magnitude < 0x400 ? subnormal : shifted + (112U << 23);
    return float_from_bits((magnitude >= 0x7c00 ? special : finite) | (bits & 0x8000U) << 16);
}

ALWAYS_INLINE uint16_t f16_from_float(float value)
{
    const uint32_t magnitude = float_bits(value) & 0x7fffffffU;
    /* The spacing of floats above 0.5 is that of float16 subnormals, so the addition rounds. */
    const uint32_t subnormal = float_bits(fabsf(value) + 0.5F) - float_bits(0.5F);
    const uint32_t normal = (magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    const uint32_t special = value != value ? 0x7e00U | ((magnitude >> 13) & 0x3ffU) : 0x7c00U;
    const uint32_t finite = fabsf(value) < 0x1p-14F ? subnormal : normal;
    return (uint16_t)((fabsf(value) < 65536.0F ? finite : special) |
                      ((float_bits(value) >> 16) & 0x8000U));
}

/* Rounds to odd at 13 bits, which lets a second rounding to a 16-bit float equal a single one. So
 * few bits are exact as a float, even where bfloat16 is subnormal. */
ALWAYS_INLINE float float_to_odd(double value)
{
    const uint64_t dropped = (UINT64_C(1) << 40) - 1;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits | ((bits & dropped) + dropped)) & ~dropped;
    memcpy(&value, &bits, sizeof value);
    return (float)value;
}
