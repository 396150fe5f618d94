#include "engine/float_math.h"
#include "engine/loop.h"

/* Integers are computed as unsigned, which wraps where signed overflow would be undefined. */
LOOP2(add_bool, VECTOR, uint8_t, uint8_t, (a | b) != 0)
LOOP2(add_int32, VECTOR, uint32_t, uint32_t, a + b)
LOOP2(add_int64, VECTOR, uint64_t, uint64_t, a + b)
LOOP2(add_float, VECTOR, float, float, a + b)
LOOP2(add_double, VECTOR, double, double, a + b)
LOOP2(add_complex, VECTOR, ComplexDouble, ComplexDouble, a + b)
LOOP2_IN_HALVES(add_f16, add_bf16, add_float_element)
const MapKernel ISA_SYMBOL(add_kernel) = {FLOAT_LOOPS(add), INTEGER_LOOPS(add), COMPLEX_LOOP(add),
                                          HALF_LOOPS(add_f16, add_bf16),
                                          .loops[ACL_BOOL] = add_bool};

/* Fused even where that is slow: a product that overflows by itself may still have a finite sum. */
LOOP3(add_scaled_bool, VECTOR, uint8_t, uint8_t, uint8_t, (a != 0) | ((b != 0) & (c != 0)))
LOOP3(add_scaled_int32, VECTOR, uint32_t, uint32_t, uint32_t, a + (b * c))
LOOP3(add_scaled_int64, VECTOR, uint64_t, uint64_t, uint64_t, a + (b * c))
LOOP3(add_scaled_float, VECTOR, float, float, float, fmaf(b, c, a))
LOOP3(add_scaled_double, VECTOR, double, double, double, fma(b, c, a))
LOOP3(add_scaled_complex, SCALAR, ComplexDouble, ComplexDouble, ComplexDouble, a + (b * c))
const MapKernel ISA_SYMBOL(add_scaled_kernel) = {FLOAT_LOOPS(add_scaled), INTEGER_LOOPS(add_scaled),
                                                 COMPLEX_LOOP(add_scaled),
                                                 .loops[ACL_BOOL] = add_scaled_bool};

/* For equal infinities, a - b would be NaN. */
LOOP2(logaddexp_float, VECTOR, float, float,
      (a > b ? a : b) + log1p_unit_f32(exp_nonpositive_f32(a == b ? 0.0F : -fabsf(a - b))))
LOOP2(logaddexp_double, SCALAR, double, double,
      (a > b ? a : b) + log1p(exp(a == b ? 0.0 : -fabs(a - b))))
const MapKernel ISA_SYMBOL(logaddexp_kernel) = {FLOAT_LOOPS(logaddexp)};
