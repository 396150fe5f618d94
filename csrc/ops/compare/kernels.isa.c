#include "engine/loop.h"

LOOP1(is_inf_f16, VECTOR, uint8_t, uint16_t, (a & 0x7fffU) == 0x7c00U)
LOOP1(is_inf_bf16, VECTOR, uint8_t, uint16_t, (a & 0x7fffU) == 0x7f80U)
LOOP1(is_inf_float, VECTOR, uint8_t, float, fabsf(a) == INFINITY)
LOOP1(is_inf_double, VECTOR, uint8_t, double, fabs(a) == INFINITY)
LOOP1(is_inf_complex, SCALAR, uint8_t, ComplexDouble, isinf(creal(a)) || isinf(cimag(a)))
const MapKernel ISA_SYMBOL(is_inf_kernel) = {FLOAT_LOOPS(is_inf), COMPLEX_LOOP(is_inf),
                                             HALF_LOOPS(is_inf_f16, is_inf_bf16),
                                             .bool_output = true, .is_exact = true};

LOOP2(logical_or, VECTOR, uint8_t, uint8_t, (a | b) != 0)
const MapKernel ISA_SYMBOL(logical_or_kernel) = {
    .loops[ACL_BOOL] = logical_or, .bool_inputs = 3, .bool_output = true};
