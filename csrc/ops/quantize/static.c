/* Quantisation with scales that the caller gives. */
#include <math.h>

#include "ops/quantize/codes.h"
#include "plan/attributes.h"
#include "plans/quantize.h"

ISA_DECLARE(MapKernel, multiplied_code_kernel);
ISA_DECLARE(MapKernel, affine_code_kernel);
ISA_DECLARE(MapKernel, fractional_affine_code_kernel);
ISA_DECLARE(MapKernel, fake_quantized_kernel);
ISA_DECLARE(MapKernel, code_fits_kernel);
ISA_DECLARE(MapKernel, dequantized_kernel);

static aclnnStatus check_no_sqrt_mode(bool sqrt_mode)
{
    return sqrt_mode ? NOT_BUILT("sqrtMode.") : ACLNN_SUCCESS;
}

aclnnStatus plan_quantize(Plan *plan, const QuantizeArgs *args)
{
    const bool is_fractional =
        args->zeroPoints && dtype_kind(args->zeroPoints->dtype) == KIND_FLOAT;
    const double codes = exp2(8 * dtype_size(args->dtype));
    const double lowest = args->dtype == ACL_UINT8 ? 0 : -codes / 2;
    Tensor scale;
    Tensor offset;
    TRY(plan_along(plan, args->scales, args->x, args->axis, &scale));
    TRY(plan_along(plan, args->zeroPoints, args->x, args->axis, &offset));
    TRY(plan_output(plan, args->out, &args->x->shape, args->dtype));
    const MapKernel *kernel =
        is_fractional ? ISA_PICK(fractional_affine_code_kernel) : ISA_PICK(affine_code_kernel);
    return plan_coding(
        plan, &(Coding){kernel, args->x, &scale, &offset, lowest, lowest + codes - 1}, args->out);
}

aclnnStatus plan_ascend_quant(Plan *plan, const AscendQuantArgs *args)
{
    Tensor scale;
    Tensor offset;
    Coding coding = {ISA_PICK(multiplied_code_kernel), args->x, &scale, .offset = &offset};
    TRY(check_no_sqrt_mode(args->sqrtMode));
    if (args->roundMode && strcmp(args->roundMode, "round") != 0)
        return NOT_BUILT("a roundMode other than \"round\".");
    TRY(check_code_type(args->dstType, &coding));
    TRY(plan_along(plan, args->scale, args->x, args->axis, &scale));
    TRY(plan_along(plan, args->offset, args->x, args->axis, &offset));
    return plan_signed_codes(plan, &coding, args->y);
}

aclnnStatus plan_group_quant(Plan *plan, const GroupQuantArgs *args)
{
    Tensor scale;
    Coding coding = {ISA_PICK(multiplied_code_kernel), args->x, &scale,
                     .offset = args->offsetOptional};
    TRY(check_code_type(args->dstType, &coding));
    TRY(check_rank(args->x, 2, 2));
    const int64_t *dims = args->x->shape.dims;
    TRY(check_same_shape(args->scale, &(Shape){2, {tensor_count(args->groupIndex), dims[1]}}));
    if (coding.offset && coding.offset->shape.rank > 0)
        TRY(check_same_shape(coding.offset, &(Shape){1, {1}}));
    TRY(plan_group_rows(plan, args->scale, args->groupIndex, dims[0], &scale));
    return plan_signed_codes(plan, &coding, args->y);
}

aclnnStatus plan_anti_quant(Plan *plan, const AntiQuantArgs *args)
{
    Tensor codes = *args->x;
    Tensor scale;
    Tensor offset;
    TRY(check_no_sqrt_mode(args->sqrtMode));
    if (args->dstType != ACL_FLOAT16 && args->dstType != ACL_BF16)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "dstType is %" PRId64 ", expected 1 (FLOAT16) or 27 (BF16).",
                         args->dstType);
    if (codes.dtype == ACL_INT32)
        TRY(plan_unpacked(plan, args->x, -1, &codes));
    TRY(plan_along(plan, args->scale, &codes, -1, &scale));
    TRY(plan_along(plan, args->offset, &codes, -1, &offset));
    TRY(plan_output(plan, args->y, &codes.shape, (aclDataType)args->dstType));
    return plan_map(plan, &(Map){ISA_PICK(dequantized_kernel), 3, {&codes, &scale, &offset}},
                    ACL_FLOAT, args->y);
}

static aclnnStatus plan_fake_codes(Plan *plan, const FakeQuantPerChannelArgs *args, bool is_enabled)
{
    Tensor scale;
    Tensor zero_point;
    TRY(check_range("quantMin", args->quantMin, INT32_MIN, INT32_MAX));
    TRY(check_range("quantMax", args->quantMax, args->quantMin, INT32_MAX));
    TRY(plan_along(plan, args->scale, args->self, args->axis, &scale));
    TRY(plan_along(plan, args->zeroPoint, args->self, args->axis, &zero_point));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    TRY(plan_output(plan, args->mask, &args->self->shape, ACL_BOOL));
    if (!is_enabled) {
        TRY(plan_copy(plan, args->self, args->out));
        return plan_fill(plan, 1, args->mask);
    }
    Coding coding = {
        ISA_PICK(code_fits_kernel), args->self, &scale, &zero_point, (double)args->quantMin,
        (double)args->quantMax};
    TRY(plan_coding(plan, &coding, args->mask));
    coding.kernel = ISA_PICK(fake_quantized_kernel);
    return plan_coding(plan, &coding, args->out);
}

aclnnStatus plan_fake_quant_per_channel(Plan *plan, const FakeQuantPerChannelArgs *args)
{
    int axis;
    TRY(check_dim(args->self, args->axis, &axis));
    return plan_fake_codes(plan, args, true);
}

aclnnStatus plan_fake_quant_per_tensor(Plan *plan, const FakeQuantPerTensorArgs *args)
{
    if (tensor_count(args->scale) != 1 || tensor_count(args->zeroPoint) != 1)
        return shim_fail(RULE_SHAPE_MISMATCH, "scale and zeroPoint must have one element each.");
    const FakeQuantPerChannelArgs one_channel = {args->self, args->scale,    args->zeroPoint,
                                                 0,          args->quantMin, args->quantMax,
                                                 args->out,  args->mask};
    return plan_fake_codes(plan, &one_channel, args->fakeQuantEnbled != 0);
}
