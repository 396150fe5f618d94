/* Plans for operators whose scalars or attributes choose the kernel. */
#include <math.h>

#include "plan/elementwise.h"
#include "plan/promote.h"
#include "plans/elementwise.h"

ISA_DECLARE(MapKernel, add_kernel);
ISA_DECLARE(MapKernel, add_scaled_kernel);
ISA_DECLARE(MapKernel, sub_kernel);
ISA_DECLARE(MapKernel, sub_scaled_kernel);
ISA_DECLARE(MapKernel, mul_kernel);
ISA_DECLARE(MapKernel, div_kernel);
ISA_DECLARE(MapKernel, trunc_divide_kernel);
ISA_DECLARE(MapKernel, floor_divide_kernel);
ISA_DECLARE(MapKernel, cube_kernel);
ISA_DECLARE(MapKernel, sqrt_kernel);
ISA_DECLARE(MapKernel, rsqrt_kernel);
ISA_DECLARE(MapKernel, reciprocal_kernel);
ISA_DECLARE(MapKernel, pow_kernel);
ISA_DECLARE(MapKernel, maximum_kernel);
ISA_DECLARE(MapKernel, minimum_kernel);
ISA_DECLARE(MapKernel, clamp_kernel);
ISA_DECLARE(MapKernel, round_to_places_kernel);
ISA_DECLARE(MapKernel, round_to_tens_kernel);
ISA_DECLARE(MapKernel, logit_kernel);
ISA_DECLARE(MapKernel, logit_backward_kernel);

static bool is_constant(const Tensor *scalar, double value)
{
    return tensor_is_constant(scalar) && scalar_value(scalar) == value;
}

/* PyTorch refuses any float alpha for integers, but llama.cpp passes every scalar as FLOAT. */
static aclnnStatus check_alpha(const Tensor *alpha, aclDataType dtype)
{
    TRY(check_not_complex(alpha, dtype));
    if (dtype_kind(dtype) > KIND_INTEGER || dtype_kind(alpha->dtype) <= KIND_INTEGER)
        return ACLNN_SUCCESS;
    if (!tensor_is_constant(alpha))
        return shim_fail(RULE_SCALAR_KIND, "alpha is a tensor of %s, and the result is %s.",
                         dtype_name(alpha->dtype), dtype_name(dtype));
    const double value = creal(scalar_value(alpha));
    if (!isfinite(value) || value != trunc(value))
        return shim_fail(RULE_SCALAR_KIND, "alpha is %g, and a result of %s needs a whole number.",
                         value, dtype_name(dtype));
    return ACLNN_SUCCESS;
}

/* The map's last input is alpha, which the plain kernel does without. */
static aclnnStatus plan_scaled(Plan *plan, Map *map, const MapKernel *plain, Tensor *out)
{
    const aclDataType dtype = result_dtype(map->inputs, 2);
    TRY(check_alpha(map->inputs[2], dtype));
    if (is_constant(map->inputs[2], 1)) {
        map->kernel = plain;
        map->count = 2;
    }
    return plan_elementwise_in(plan, map, dtype, out);
}

aclnnStatus plan_add(Plan *plan, const AddArgs *args)
{
    Map map = {ISA_PICK(add_scaled_kernel), 3, {args->self, args->other, args->alpha}};
    return plan_scaled(plan, &map, ISA_PICK(add_kernel), args->out);
}

aclnnStatus plan_sub(Plan *plan, const SubArgs *args)
{
    Map map = {ISA_PICK(sub_scaled_kernel), 3, {args->self, args->other, args->alpha}};
    return plan_scaled(plan, &map, ISA_PICK(sub_kernel), args->out);
}

/* Addcmul and Addcdiv. torch_npu gives a value tensor the lists' dtype, and a device refused FLOAT
 * for FLOAT16 lists. Whether it does so for BFLOAT16 is unknown. */
aclnnStatus plan_add_product(Plan *plan, const AddProductArgs *args)
{
    const Tensor *value = args->value;
    if (!tensor_is_constant(value) && !(args->self->dtype == ACL_BF16 && value->dtype == ACL_FLOAT))
        TRY(check_same_dtype(value, args->self));
    const Map map = {args->kernel, 4, {args->self, args->tensor1, args->tensor2, value}};
    return plan_elementwise(plan, &map, RESULT_TENSORS, args->out);
}

/* Paddle divides integers so. Truncating in their own dtype keeps large quotients exact. */
aclnnStatus plan_div(Plan *plan, const DivArgs *args)
{
    const Tensor *operands[] = {args->self, args->other};
    const bool is_whole = args->out->dtype != ACL_DT_UNDEFINED &&
                          dtype_kind(args->out->dtype) == KIND_INTEGER &&
                          dtype_kind(result_dtype(operands, 2)) == KIND_INTEGER;
    const Map map = {is_whole ? ISA_PICK(trunc_divide_kernel) : ISA_PICK(div_kernel),
                     2,
                     {args->self, args->other}};
    return plan_elementwise(plan, &map, is_whole ? RESULT_PROMOTED : RESULT_FLOAT, args->out);
}

aclnnStatus plan_div_mod(Plan *plan, const DivModArgs *args)
{
    const MapKernel *by_mode[] = {ISA_PICK(div_kernel), ISA_PICK(trunc_divide_kernel),
                                  ISA_PICK(floor_divide_kernel)};
    if (args->mode < 0 || args->mode >= COUNT_OF(by_mode))
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "mode is %" PRId64
                         ", expected 0 (true division), 1 (truncate) or 2 (floor).",
                         args->mode);
    const Map map = {by_mode[args->mode], 2, {args->self, args->other}};
    return plan_elementwise(plan, &map, args->mode == 0 ? RESULT_FLOAT : RESULT_PROMOTED,
                            args->out);
}

/* As in PyTorch: wrapping a bound or an exponent would give a result that nobody meant. */
static aclnnStatus check_fits(const Tensor *scalar, aclDataType dtype)
{
    if (!tensor_is_constant(scalar) || dtype_kind(dtype) != KIND_INTEGER || dtype_size(dtype) == 8)
        return ACLNN_SUCCESS;
    const double value = creal(scalar_value(scalar));
    const double span = ldexp(1, 8 * dtype_size(dtype));
    const double lowest = dtype_info(dtype)->is_unsigned ? 0 : -span / 2;
    if (value < lowest || value >= lowest + span)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "%s is %.0f, expected %.0f to %.0f for %s.",
                         scalar->name, value, lowest, lowest + span - 1, dtype_name(dtype));
    return ACLNN_SUCCESS;
}

/* PyTorch has these shortcuts too. Its square roots differ from pow at -0 and -inf. */
static const MapKernel *fixed_power(const Tensor *exponent)
{
    return is_constant(exponent, 3)      ? ISA_PICK(cube_kernel)
           : is_constant(exponent, 0.5)  ? ISA_PICK(sqrt_kernel)
           : is_constant(exponent, -0.5) ? ISA_PICK(rsqrt_kernel)
           : is_constant(exponent, -1)   ? ISA_PICK(reciprocal_kernel)
                                         : NULL;
}

aclnnStatus plan_pow(Plan *plan, const PowArgs *args)
{
    const Tensor *exponent = args->exponent;
    Map map = {ISA_PICK(pow_kernel), 2, {args->self, exponent}};
    const aclDataType dtype = result_dtype(map.inputs, 2);
    if (dtype_kind(dtype) <= KIND_INTEGER && tensor_is_constant(exponent) &&
        creal(scalar_value(exponent)) < 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "%s is %g, expected 0 or more for %s.",
                         exponent->name, creal(scalar_value(exponent)), dtype_name(dtype));
    TRY(check_fits(exponent, dtype));
    if (is_constant(exponent, 2))
        map = (Map){ISA_PICK(mul_kernel), 2, {args->self, args->self}};
    else if (dtype_kind(dtype) == KIND_FLOAT && fixed_power(exponent))
        map = (Map){fixed_power(exponent), 1, {args->self}};
    return plan_elementwise_in(plan, &map, dtype, args->out);
}

aclnnStatus plan_clamp(Plan *plan, const ClampArgs *args)
{
    const Tensor *low = args->clipValueMin;
    const Tensor *high = args->clipValueMax;
    if (!low && !high)
        return shim_fail(RULE_NULL_ARGUMENT, "clipValueMin and clipValueMax are both null.");
    const Map map = !high  ? (Map){ISA_PICK(maximum_kernel), 2, {args->self, low}}
                    : !low ? (Map){ISA_PICK(minimum_kernel), 2, {args->self, high}}
                           : (Map){ISA_PICK(clamp_kernel), 3, {args->self, low, high}};
    const aclDataType dtype = result_dtype(map.inputs, map.count);
    for (int i = 1; i < map.count; i++)
        TRY(check_fits(map.inputs[i], dtype));
    return plan_elementwise_in(plan, &map, dtype, args->out);
}

aclnnStatus plan_round_decimals(Plan *plan, const RoundDecimalsArgs *args)
{
    const aclDataType dtype = args->self->dtype;
    const double digits = fabs((double)args->decimals);
    Tensor scale;
    TRY(plan_real_scalar(plan, "decimals",
                         dtype_kind(dtype) == KIND_FLOAT ? pow(10, digits) : fmin(digits, 20),
                         &scale));
    const MapKernel *kernel =
        args->decimals < 0 ? ISA_PICK(round_to_tens_kernel) : ISA_PICK(round_to_places_kernel);
    return plan_elementwise_in(plan, &(Map){kernel, 2, {args->self, &scale}}, dtype, args->out);
}

aclnnStatus plan_logit(Plan *plan, const LogitArgs *args)
{
    Tensor low;
    Tensor high;
    const double eps = args->eps < 0 ? -INFINITY : args->eps;
    TRY(plan_real_scalar(plan, "eps", eps, &low));
    TRY(plan_real_scalar(plan, "eps", 1 - eps, &high));
    const Map map = {ISA_PICK(logit_kernel), 3, {args->x, &low, &high}};
    return plan_elementwise(plan, &map, RESULT_FLOAT, args->out);
}

aclnnStatus plan_logit_grad(Plan *plan, const LogitGradArgs *args)
{
    Tensor low;
    Tensor high;
    Tensor outside;
    const double eps = args->eps < 0 ? 0 : args->eps;
    TRY(plan_real_scalar(plan, "eps", eps, &low));
    TRY(plan_real_scalar(plan, "eps", 1 - eps, &high));
    TRY(plan_real_scalar(plan, "eps", args->eps < 0 ? NAN : 0, &outside));
    const Map map = {
        ISA_PICK(logit_backward_kernel), 5, {args->x, args->dy, &low, &high, &outside}};
    return plan_elementwise(plan, &map, RESULT_FLOAT, args->dxOut);
}

/* Sum, MaxN and MinN: the kernel combines the members, one after another. */
aclnnStatus plan_fold(Plan *plan, const FoldArgs *args)
{
    const int count = (int)args->tensors.length;
    if (count == 0)
        return shim_fail(RULE_LIST_LENGTH, "tensors is empty.");
    const Tensor **members = (const Tensor **)plan_alloc(plan, (size_t)count * sizeof *members);
    if (!members)
        return OUT_OF_MEMORY;
    for (int i = 0; i < count; i++)
        members[i] = &args->tensors.members[i];
    Shape shape;
    aclDataType dtype = result_dtype(members, count);
    TRY(check_broadcast(members, count, &shape));
    TRY(plan_output(plan, args->out, &shape, dtype));
    if (count == 1)
        return plan_copy(plan, members[0], args->out);

    if (count > 2 && dtype_kind(dtype) == KIND_FLOAT && !args->kernel->is_exact)
        dtype = ACL_DOUBLE;
    Tensor partial;
    if (count > 2)
        TRY(plan_scratch(plan, &shape, dtype, &partial));
    for (int i = 1; i < count; i++) {
        const Map map = {args->kernel, 2, {i == 1 ? members[0] : &partial, members[i]}};
        TRY(plan_map(plan, &map, dtype, i == count - 1 ? args->out : &partial));
    }
    return ACLNN_SUCCESS;
}
