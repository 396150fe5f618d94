/* Instructions written as `dst = a + b` or `bits = a < b`, over as many elements as all three hold.
 */
#pragma once

#include "ascendc/selections.h"

namespace aclshim
{

/* An operator takes no default argument, so its right operand brings the place along. */
template <typename T> struct Placed {
    AscendC::LocalTensor<T> tensor;
    Site place;

    Placed(const AscendC::LocalTensor<T> &tensor, ACLSHIM_SITE) : tensor(tensor), place(site)
    {
    }
};

template <typename T, typename Code> struct Expression {
    const char *name;
    Code code;
    AscendC::LocalTensor<T> left;
    Placed<T> right;

    template <typename U> void evaluate(const AscendC::LocalTensor<U> &dst)
    {
        constexpr bool compares = std::is_same_v<Code, aclshimRelation>;
        static_assert(compares || std::is_same_v<T, U>, "The tensors must have one type.");
        const uint32_t room = compares ? 8 * dst.GetLength() : dst.GetSize();
        const uint32_t given =
            left.GetSize() < right.tensor.GetSize() ? left.GetSize() : right.tensor.GetSize();
        const aclshimMask lanes = first(room < given ? room : given);
        const aclshimVector operands[] = {operand(dst), operand(left), operand(right.tensor)};
        if constexpr (compares)
            aclshimCoreCompare(right.place.in(name), code, operands, &lanes);
        else
            map(right.place.in(name), code, lanes, operands);
    }
};

} // namespace aclshim

namespace AscendC
{

#define ACLSHIM_OPERATOR(sign, code)                                                               \
    template <typename T>                                                                          \
    auto operator sign(const LocalTensor<T> &left, aclshim::Same<aclshim::Placed<T>> right)        \
    {                                                                                              \
        return aclshim::Expression<T, decltype(code)>{"operator " #sign, code, left, right};       \
    }

ACLSHIM_OPERATOR(+, ACLSHIM_OP_ADD)
ACLSHIM_OPERATOR(-, ACLSHIM_OP_SUB)
ACLSHIM_OPERATOR(*, ACLSHIM_OP_MUL)
ACLSHIM_OPERATOR(/, ACLSHIM_OP_DIV)
ACLSHIM_OPERATOR(&, ACLSHIM_OP_AND)
ACLSHIM_OPERATOR(|, ACLSHIM_OP_OR)
ACLSHIM_OPERATOR(<, ACLSHIM_LESS)
ACLSHIM_OPERATOR(>, ACLSHIM_GREATER)
ACLSHIM_OPERATOR(==, ACLSHIM_EQUAL)
ACLSHIM_OPERATOR(<=, ACLSHIM_AT_MOST)
ACLSHIM_OPERATOR(>=, ACLSHIM_AT_LEAST)
ACLSHIM_OPERATOR(!=, ACLSHIM_UNEQUAL)
#undef ACLSHIM_OPERATOR

} // namespace AscendC
