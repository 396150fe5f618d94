/* Instructions whose every lane depends on the same lane of its sources. */
#pragma once

#include "ascendc/vector.h"

namespace AscendC
{

#define ACLSHIM_MAP(operation, ...)                                                                \
    aclshim::map(ACLSHIM_HERE, ACLSHIM_OP_##operation, lanes, {__VA_ARGS__})

#define ACLSHIM_UNARY(Name, operation)                                                             \
    ACLSHIM_FORMS((typename T), Name, (const LocalTensor<T> &dst, const LocalTensor<T> &src),      \
                  UnaryRepeatParams, ACLSHIM_MAP(operation, ACLSHIM_DST, ACLSHIM_SRC))

ACLSHIM_UNARY(Abs, ABS)
ACLSHIM_UNARY(Exp, EXP)
ACLSHIM_UNARY(Ln, LN)
ACLSHIM_UNARY(Not, NOT)
ACLSHIM_UNARY(Reciprocal, RECIPROCAL)
ACLSHIM_UNARY(Relu, RELU)
ACLSHIM_UNARY(Rsqrt, RSQRT)
ACLSHIM_UNARY(Sqrt, SQRT)

#define ACLSHIM_BINARY_OF(Name, operation, ...)                                                    \
    ACLSHIM_FORMS(                                                                                 \
        (typename T), Name,                                                                        \
        (const LocalTensor<T> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1),       \
        BinaryRepeatParams, ACLSHIM_MAP(operation, ACLSHIM_DST, __VA_ARGS__))
#define ACLSHIM_BINARY(Name, operation)                                                            \
    ACLSHIM_BINARY_OF(Name, operation, ACLSHIM_SRC0, ACLSHIM_SRC1)

ACLSHIM_BINARY(Add, ADD)
ACLSHIM_BINARY(AddRelu, ADD_RELU)
ACLSHIM_BINARY(And, AND)
ACLSHIM_BINARY(Div, DIV)
ACLSHIM_BINARY(Max, MAX)
ACLSHIM_BINARY(Min, MIN)
ACLSHIM_BINARY(Mul, MUL)
ACLSHIM_BINARY(Or, OR)
ACLSHIM_BINARY(Sub, SUB)
ACLSHIM_BINARY(SubRelu, SUB_RELU)
ACLSHIM_BINARY_OF(FusedMulAdd, MUL_ADD, ACLSHIM_SRC0, ACLSHIM_DST, ACLSHIM_SRC1)
ACLSHIM_BINARY_OF(FusedMulAddRelu, MUL_ADD_RELU, ACLSHIM_SRC0, ACLSHIM_DST, ACLSHIM_SRC1)

ACLSHIM_FORMS((typename T, typename U), MulAddDst,
              (const LocalTensor<T> &dst, const LocalTensor<U> &src0, const LocalTensor<U> &src1),
              BinaryRepeatParams,
              ACLSHIM_MAP(MUL_ADD, ACLSHIM_DST, ACLSHIM_SRC0, ACLSHIM_SRC1, ACLSHIM_DST))

#define ACLSHIM_WITH_SCALAR(Name, operation)                                                       \
    ACLSHIM_FORMS((typename T), Name,                                                              \
                  (const LocalTensor<T> &dst, const LocalTensor<T> &src, aclshim::Same<T> value),  \
                  UnaryRepeatParams,                                                               \
                  ACLSHIM_MAP(operation, ACLSHIM_DST, ACLSHIM_SRC, aclshim::scalar(value)))

ACLSHIM_WITH_SCALAR(Adds, ADD)
ACLSHIM_WITH_SCALAR(LeakyRelu, LEAKY_RELU)
ACLSHIM_WITH_SCALAR(Maxs, MAX)
ACLSHIM_WITH_SCALAR(Mins, MIN)
ACLSHIM_WITH_SCALAR(Muls, MUL)
ACLSHIM_WITH_SCALAR(ShiftLeft, SHIFT_LEFT)
ACLSHIM_WITH_SCALAR(ShiftRight, SHIFT_RIGHT)

ACLSHIM_FORMS((typename T, typename U = T), Axpy,
              (const LocalTensor<T> &dst, const LocalTensor<U> &src, aclshim::Same<U> value),
              UnaryRepeatParams,
              ACLSHIM_MAP(MUL_ADD, ACLSHIM_DST, ACLSHIM_SRC, aclshim::scalar(value), ACLSHIM_DST))

ACLSHIM_FORMS(
    (typename T, typename U), Cast,
    (const LocalTensor<T> &dst, const LocalTensor<U> &src, RoundMode mode), UnaryRepeatParams,
    const aclshimVector operands[] = {{dst.place(), params.dstBlkStride, params.dstRepStride},
                                      {src.place(), params.srcBlkStride, params.srcRepStride}};
    aclshimCoreCast(ACLSHIM_HERE, static_cast<int>(mode), operands, &lanes))

/* A device builds these from several instructions. They take a count or the whole source, and may
 * be given room to work in, which the model does not need. */
#define ACLSHIM_FUNCTION_WITH(Name, parameters, ...)                                               \
    template <typename T, bool isReuseSource = false>                                              \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, ACLSHIM_LIST parameters)       \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }
#define ACLSHIM_ROOM const LocalTensor<uint8_t> &
#define ACLSHIM_OVER(count, operation, ...)                                                        \
    aclshim::map(ACLSHIM_HERE, ACLSHIM_OP_##operation, aclshim::first(count),                      \
                 {aclshim::operand(dst), aclshim::operand(src), __VA_ARGS__})

#define ACLSHIM_FUNCTION(Name, operation)                                                          \
    ACLSHIM_FUNCTION_WITH(Name, (int64_t count, ACLSHIM_SITE), ACLSHIM_OVER(count, operation, ))   \
    ACLSHIM_FUNCTION_WITH(Name, (ACLSHIM_ROOM, int64_t count, ACLSHIM_SITE),                       \
                          Name(dst, src, count, site))                                             \
    ACLSHIM_FUNCTION_WITH(Name, (ACLSHIM_SITE), Name(dst, src, src.GetSize(), site))               \
    ACLSHIM_FUNCTION_WITH(Name, (ACLSHIM_ROOM, ACLSHIM_SITE), Name(dst, src, site))

ACLSHIM_FUNCTION(Acos, ACOS)
ACLSHIM_FUNCTION(Asin, ASIN)
ACLSHIM_FUNCTION(Atan, ATAN)
ACLSHIM_FUNCTION(Ceil, CEIL)
ACLSHIM_FUNCTION(Cos, COS)
ACLSHIM_FUNCTION(Cosh, COSH)
ACLSHIM_FUNCTION(Erf, ERF)
ACLSHIM_FUNCTION(Floor, FLOOR)
ACLSHIM_FUNCTION(Log, LN)
ACLSHIM_FUNCTION(Log10, LOG10)
ACLSHIM_FUNCTION(Log2, LOG2)
ACLSHIM_FUNCTION(Round, ROUND)
ACLSHIM_FUNCTION(Sigmoid, SIGMOID)
ACLSHIM_FUNCTION(Sign, SIGN)
ACLSHIM_FUNCTION(Silu, SILU)
ACLSHIM_FUNCTION(Sin, SIN)
ACLSHIM_FUNCTION(Sinh, SINH)
ACLSHIM_FUNCTION(Tan, TAN)
ACLSHIM_FUNCTION(Tanh, TANH)
ACLSHIM_FUNCTION(Trunc, TRUNC)

#define ACLSHIM_FUNCTION_OF_TWO(Name, operation, Other, as_operand)                                \
    ACLSHIM_FUNCTION_WITH(Name, (Other other, int64_t count, ACLSHIM_SITE),                        \
                          ACLSHIM_OVER(count, operation, aclshim::as_operand(other)))              \
    ACLSHIM_FUNCTION_WITH(Name, (Other other, ACLSHIM_ROOM, int64_t count, ACLSHIM_SITE),          \
                          Name(dst, src, other, count, site))                                      \
    ACLSHIM_FUNCTION_WITH(Name, (Other other, ACLSHIM_SITE),                                       \
                          Name(dst, src, other, src.GetSize(), site))

ACLSHIM_FUNCTION_OF_TWO(Fmod, FMOD, const LocalTensor<T> &, operand)
ACLSHIM_FUNCTION_OF_TWO(Power, POWER, const LocalTensor<T> &, operand)
ACLSHIM_FUNCTION_OF_TWO(Power, POWER, aclshim::Same<T>, scalar)
ACLSHIM_FUNCTION_OF_TWO(Xor, XOR, const LocalTensor<T> &, operand)
ACLSHIM_FUNCTION_OF_TWO(ClampMax, MIN, aclshim::Same<T>, scalar)
ACLSHIM_FUNCTION_OF_TWO(ClampMin, MAX, aclshim::Same<T>, scalar)

ACLSHIM_FUNCTION_WITH(ClampMax, (ACLSHIM_ROOM, aclshim::Same<T> limit, int64_t count, ACLSHIM_SITE),
                      ClampMax(dst, src, limit, count, site))
ACLSHIM_FUNCTION_WITH(ClampMin, (ACLSHIM_ROOM, aclshim::Same<T> limit, int64_t count, ACLSHIM_SITE),
                      ClampMin(dst, src, limit, count, site))
ACLSHIM_FUNCTION_WITH(SwiGLU, (const LocalTensor<T> &gate, float beta, int64_t count, ACLSHIM_SITE),
                      ACLSHIM_OVER(count, SWIGLU, aclshim::operand(gate),
                                   aclshim::scalar(static_cast<T>(beta))))

} // namespace AscendC
