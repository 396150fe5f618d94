/* The dtype helpers of acl_base.h. */
#include "api_ascendcl.h"
#include "common/dtype.h"
#include "common/float_mode.h"
#include "common/half.h"

float api_aclFloat16ToFloat(aclFloat16 value)
{
    return f16_to_float(value);
}

aclFloat16 api_aclFloatToFloat16(float value)
{
    const FloatMode host = float_mode_enter();
    volatile float input = value; /* keeps the arithmetic between the two mode changes */
    volatile aclFloat16 result = f16_from_float(input);
    float_mode_leave(host);
    return result;
}

size_t api_aclDataTypeSize(aclDataType dataType)
{
    return (size_t)dtype_size(dataType);
}
