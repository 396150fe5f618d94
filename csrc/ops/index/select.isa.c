/* mask ? chosen : otherwise, by element size, so that every bit is kept. */
#include "engine/loop.h"

typedef uint64_t PairOfWords __attribute__((aligned(4))); /* COMPLEX64 is aligned to 4 */

LOOP3(select_1, VECTOR, uint8_t, uint8_t, uint8_t, a ? b : c)
LOOP3(select_2, VECTOR, uint16_t, uint8_t, uint16_t, a ? b : c)
LOOP3(select_4, VECTOR, uint32_t, uint8_t, uint32_t, a ? b : c)
LOOP3(select_8, VECTOR, PairOfWords, uint8_t, PairOfWords, a ? b : c)
LOOP3(select_16, SCALAR, ComplexDouble, uint8_t, ComplexDouble, a ? b : c)

const MapKernel ISA_SYMBOL(select_kernel) = {
    .loops = {[ACL_BOOL] = select_1,
              [ACL_INT8] = select_1,
              [ACL_UINT8] = select_1,
              [ACL_INT16] = select_2,
              [ACL_UINT16] = select_2,
              [ACL_FLOAT16] = select_2,
              [ACL_BF16] = select_2,
              [ACL_INT32] = select_4,
              [ACL_UINT32] = select_4,
              [ACL_FLOAT] = select_4,
              [ACL_INT64] = select_8,
              [ACL_UINT64] = select_8,
              [ACL_DOUBLE] = select_8,
              [ACL_COMPLEX64] = select_8,
              [ACL_COMPLEX128] = select_16},
    .bool_inputs = 1,
    .is_exact = true,
};
