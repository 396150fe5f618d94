#include "engine/float_math.h"
#include "engine/loop.h"

LOOP1(cosh_float, VECTOR, float, float, cosh_f32(a))
LOOP1(cosh_double, SCALAR, double, double, cosh(a))
LOOP1(cosh_complex, SCALAR, ComplexDouble, ComplexDouble, ccosh(a))
const MapKernel ISA_SYMBOL(cosh_kernel) = {FLOAT_LOOPS(cosh), COMPLEX_LOOP(cosh),
                                           .tabulates = true};

LOOP1(exp_float, VECTOR, float, float, exp_f32(a))
LOOP1(exp_double, SCALAR, double, double, exp(a))
LOOP1(exp_complex, SCALAR, ComplexDouble, ComplexDouble, cexp(a))
const MapKernel ISA_SYMBOL(exp_kernel) = {FLOAT_LOOPS(exp), COMPLEX_LOOP(exp), .tabulates = true};

/* A quotient in float32 rounds to 16 bits as the exact one would, so it needs no table. */
LOOP1(reciprocal_float, VECTOR, float, float, 1.0F / a)
LOOP1(reciprocal_double, VECTOR, double, double, 1.0 / a)
LOOP1(reciprocal_complex, SCALAR, ComplexDouble, ComplexDouble, 1.0 / a)
const MapKernel ISA_SYMBOL(reciprocal_kernel) = {FLOAT_LOOPS(reciprocal), COMPLEX_LOOP(reciprocal)};

/* Floats lose the sign bit alone: callers run integer data through this. */
LOOP1(abs_half, VECTOR, uint16_t, uint16_t, a & 0x7fffU)
LOOP1(abs_float, VECTOR, uint32_t, uint32_t, a &INT32_MAX)
LOOP1(abs_double, VECTOR, uint64_t, uint64_t, a &INT64_MAX)
LOOP1(abs_int32, VECTOR, uint32_t, int32_t, a < 0 ? -(uint32_t)a : (uint32_t)a)
LOOP1(abs_int64, VECTOR, uint64_t, int64_t, a < 0 ? -(uint64_t)a : (uint64_t)a)
const MapKernel ISA_SYMBOL(abs_kernel) = {FLOAT_LOOPS(abs), INTEGER_LOOPS(abs),
                                          HALF_LOOPS(abs_half, abs_half), .is_exact = true};
