/* SwiGLU and GELU, whose results are quantised. */
#include <math.h>

#include "ops/quantize/codes.h"
#include "plan/attributes.h"
#include "plan/groups.h"
#include "plan/reduce.h"
#include "plan/reshape.h"
#include "plans/quantize.h"

ISA_DECLARE(MapKernel, silu_gated_kernel);
ISA_DECLARE(MapKernel, clamped_swiglu_kernel);
ISA_DECLARE(MapKernel, gelu_erf_kernel);
ISA_DECLARE(MapKernel, gelu_tanh_kernel);
ISA_DECLARE(MapKernel, reciprocal_kernel);
ISA_DECLARE(MapKernel, dequantized_sum_kernel);

enum { PLAIN, CLAMPED_PAIRS, CLAMPED_HALVES };

static aclnnStatus check_quant_mode(const char *mode, int *is_dynamic)
{
    return check_choice("quantMode", mode, (const char *[]){"static", "dynamic", NULL}, is_dynamic);
}

/* The groups of the rows of x, which without a list are one. */
typedef struct {
    int64_t count;
    const Tensor *of_rows;
    Tensor storage;
} RowGroups;

static aclnnStatus plan_groups(Plan *plan, const Tensor *x, const Tensor *list, int64_t form,
                               RowGroups *groups)
{
    Tensor ranges;
    TRY(check_rank(x, 2, MAX_RANK));
    const int64_t rows = reduced_count(&x->shape, AXIS(x->shape.rank - 1) - 1);
    groups->count = list ? tensor_count(list) : 1;
    groups->of_rows = list ? &groups->storage : NULL;
    if (!list)
        return ACLNN_SUCCESS;
    TRY(plan_group_ranges(plan, &(Grouping){list, form, groups->count, rows, false}, &ranges));
    return plan_row_groups(plan, &ranges, rows, &groups->storage);
}

static aclnnStatus plan_table(Plan *plan, const Tensor *table, double otherwise,
                              const RowGroups *groups, const Tensor *x, Tensor *factors)
{
    return table ? plan_group_factors(plan, table, groups->count, groups->of_rows, x, factors)
                 : plan_or_number(plan, NULL, otherwise, factors);
}

static aclnnStatus plan_dequantized(Plan *plan, const DequantSwigluQuantArgs *args,
                                    const RowGroups *groups, Tensor *values)
{
    const Tensor *x = args->x;
    const Tensor *bias = args->biasOptional;
    const bool is_early = bias && bias->dtype == ACL_INT32;
    const Shape column = reduced_shape(&x->shape, AXIS(x->shape.rank - 1), true);
    Tensor early, by_column, by_row, late, zero;
    *values = *x;
    if (x->dtype != ACL_INT32 && (bias || args->activationScaleOptional))
        return shim_fail(RULE_DTYPE_MISMATCH,
                         "x is %s, and only INT32 takes a bias or an activation scale.",
                         dtype_name(x->dtype));
    if (x->dtype != ACL_INT32)
        return ACLNN_SUCCESS;
    TRY(plan_table(plan, is_early ? bias : NULL, 0, groups, x, &early));
    TRY(plan_table(plan, is_early ? NULL : bias, 0, groups, x, &late));
    TRY(plan_table(plan, args->weightScaleOptional, 1, groups, x, &by_column));
    TRY(plan_or_number(plan, args->activationScaleOptional, 1, &by_row));
    TRY(plan_or_number(plan, NULL, 0, &zero));
    if (args->activationScaleOptional)
        TRY(tensor_count(&by_row) == shape_count(&column) ? plan_reshape(plan, &by_row, &column)
                                                          : check_same_shape(&by_row, &column));
    TRY(plan_scratch(plan, &x->shape, ACL_FLOAT, values));
    values->name = x->name;
    const Map map = {
        ISA_PICK(dequantized_sum_kernel), 6, {x, &early, &by_column, &by_row, &late, &zero}};
    return plan_map(plan, &map, ACL_DOUBLE, values);
}

static aclnnStatus plan_swiglu(Plan *plan, const DequantSwigluQuantArgs *args, const Tensor *x,
                               Tensor *gated)
{
    const int gate = args->swigluMode != CLAMPED_PAIRS && !args->activateLeft;
    Tensor halves[2], limit, alpha, bias;
    TRY(check_halves(x, args->swigluMode == CLAMPED_PAIRS, halves));
    TRY(plan_scratch(plan, &halves[0].shape, ACL_FLOAT, gated));
    if (args->swigluMode == PLAIN)
        return plan_map(plan,
                        &(Map){ISA_PICK(silu_gated_kernel), 2, {&halves[gate], &halves[!gate]}},
                        ACL_FLOAT, gated);
    TRY(check_real_range("clampLimit", args->clampLimit, 0, INFINITY));
    TRY(plan_real_scalar(plan, "clampLimit", args->clampLimit, &limit));
    TRY(plan_real_scalar(plan, "gluAlpha", args->gluAlpha, &alpha));
    TRY(plan_real_scalar(plan, "gluBias", args->gluBias, &bias));
    const Map map = {
        ISA_PICK(clamped_swiglu_kernel), 5, {&halves[gate], &halves[!gate], &limit, &alpha, &bias}};
    return plan_map(plan, &map, ACL_DOUBLE, gated);
}

static aclnnStatus plan_swiglu_limits(Plan *plan, const DequantSwigluQuantArgs *args)
{
    const char *source = MANUAL("npu_dequant_swiglu_quant");
    const int64_t half = args->x->shape.dims[args->x->shape.rank - 1] / 2;
    if (!args->groupIndexOptional || (half <= 10496 && half % 64 == 0))
        return ACLNN_SUCCESS;
    return plan_may_fail(plan, "x", source,
                         "Half a row has %" PRId64 " elements. With groups, documented is a "
                         "multiple of 64 up to 10496.",
                         half);
}

aclnnStatus plan_dequant_swiglu_quant(Plan *plan, const DequantSwigluQuantArgs *args)
{
    RowGroups groups;
    Tensor values, gated, scale, offset;
    int is_dynamic = 0;
    TRY(check_quant_mode(args->quantModeOptional, &is_dynamic));
    TRY(check_rint(args->roundModeOptional));
    TRY(check_range("swigluMode", args->swigluMode, PLAIN, CLAMPED_HALVES));
    TRY(plan_groups(plan, args->x, args->groupIndexOptional, GROUP_SIZES, &groups));
    if (args->dstType != ACL_INT8 ||
        (args->activateDim != -1 && args->activateDim != args->x->shape.rank - 1))
        return NOT_BUILT("a dstType other than 2 (INT8), or an activateDim other than the last.");
    if (args->biasOptional && args->groupIndexOptional)
        return NOT_BUILT("biasOptional together with groupIndexOptional.");
    TRY(plan_swiglu_limits(plan, args));
    TRY(plan_dequantized(plan, args, &groups, &values));
    TRY(plan_swiglu(plan, args, &values, &gated));
    TRY(plan_table(plan, args->quantScaleOptional, 1, &groups, &gated, &scale));
    if (is_dynamic) {
        TRY(plan_times(plan, &gated, &scale, &values));
        return plan_dynamic_codes(plan, &values, ACL_INT8, args->yOut, args->scaleOut);
    }
    TRY(plan_table(plan, args->quantOffsetOptional, 0, &groups, &gated, &offset));
    return plan_static_codes(plan, &gated, &scale, &offset, true, ACL_INT8, args->yOut);
}

aclnnStatus plan_swiglu_quant(Plan *plan, const SwigluQuantArgs *args)
{
    RowGroups groups;
    Tensor gated, factors, offset, smoothed;
    Tensor step = OPEN_SCRATCH;
    int is_dynamic = 0;
    TRY(check_quant_mode(args->quantModeOptional, &is_dynamic));
    TRY(check_range("groupListType", args->groupListType, GROUP_ENDS, GROUP_SIZES));
    if (args->dstType != ACL_INT8)
        return NOT_BUILT("a dstType other than 2 (INT8).");
    TRY(plan_groups(plan, args->x, args->groupIndexOptional, args->groupListType, &groups));
    TRY(DOCUMENTED_LIMIT(plan, "npu_swiglu_quant", "x", "The last axis of x",
                         args->x->shape.dims[args->x->shape.rank - 1], 8192));
    TRY(plan_swiglu(plan, &(DequantSwigluQuantArgs){.activateLeft = args->activateLeft}, args->x,
                    &gated));
    TRY(plan_table(plan, args->smoothScalesOptional, 1, &groups, &gated, &factors));
    if (!is_dynamic) {
        TRY(plan_table(plan, args->offsetsOptional, 0, &groups, &gated, &offset));
        return plan_static_codes(plan, &gated, &factors, &offset, false, ACL_INT8, args->yOut);
    }
    TRY(plan_times(plan, &gated, &factors, &smoothed));
    TRY(plan_dynamic_codes(plan, &smoothed, ACL_INT8, args->yOut, &step));
    if (!args->scaleOut)
        return ACLNN_SUCCESS;
    return plan_elementwise_in(plan, &(Map){ISA_PICK(reciprocal_kernel), 1, {&step}}, ACL_FLOAT,
                               args->scaleOut);
}

aclnnStatus plan_gelu_quant(Plan *plan, const GeluQuantArgs *args)
{
    const Tensor *x = args->self;
    Tensor values, scale, offset, smoothed;
    int is_dynamic = 0;
    int is_tanh = 0;
    TRY(check_quant_mode(args->quantMode, &is_dynamic));
    TRY(check_choice("approximate", args->approximate, (const char *[]){"none", "tanh", NULL},
                     &is_tanh));
    TRY(check_rint(args->roundMode));
    if (args->dstType != ACL_INT8)
        return NOT_BUILT("a dstType other than 2 (INT8).");
    if (!is_dynamic && !args->inputScaleOptional)
        return shim_fail(RULE_NULL_ARGUMENT, "quantMode \"static\" needs inputScaleOptional.");
    TRY(check_rank(x, 1 + is_dynamic, MAX_RANK));
    TRY(plan_scratch(plan, &x->shape, ACL_FLOAT, &values));
    const MapKernel *gelu = is_tanh ? ISA_PICK(gelu_tanh_kernel) : ISA_PICK(gelu_erf_kernel);
    TRY(plan_map(plan, &(Map){gelu, 1, {x}}, ACL_FLOAT, &values));
    TRY(args->inputScaleOptional ? plan_along(plan, args->inputScaleOptional, x, -1, &scale)
                                 : plan_or_number(plan, NULL, 1, &scale));
    if (is_dynamic) {
        TRY(plan_times(plan, &values, &scale, &smoothed));
        return plan_dynamic_codes(plan, &smoothed, ACL_INT8, args->y, args->outScaleOptional);
    }
    TRY(plan_along(plan, args->inputOffsetOptional, x, -1, &offset));
    return plan_static_codes(plan, &values, &scale, &offset, false, ACL_INT8, args->y);
}
