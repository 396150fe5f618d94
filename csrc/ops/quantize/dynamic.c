/* Quantisation with a scale for each row, which the row's own range gives. */
#include "ops/quantize/codes.h"
#include "plan/reduce.h"
#include "plans/quantize.h"

ISA_DECLARE(MapKernel, divided_code_kernel);
ISA_DECLARE(MapKernel, smoothed_kernel);
ISA_DECLARE(MapKernel, range_step_kernel);
ISA_DECLARE(MapKernel, range_offset_kernel);

aclnnStatus plan_smoothed(Plan *plan, const Tensor *x, const Tensor *factors,
                          const Tensor *group_ends, Tensor *smoothed)
{
    const int64_t width = x->shape.dims[x->shape.rank - 1];
    *smoothed = *x;
    if (!factors)
        return group_ends ? shim_fail(RULE_NULL_ARGUMENT, "%s needs smoothScalesOptional.",
                                      group_ends->name)
                          : ACLNN_SUCCESS;
    Tensor by_row = *factors;
    if (group_ends) {
        TRY(check_same_shape(factors, &(Shape){2, {tensor_count(group_ends), width}}));
        TRY(plan_group_rows(plan, factors, group_ends, tensor_count(x) / width, &by_row));
        (void)tensor_reshape(&by_row, &x->shape);
    } else
        TRY(check_same_shape(factors, &(Shape){1, {width}}));
    TRY(plan_scratch(plan, &x->shape, ACL_FLOAT, smoothed));
    return plan_map(plan, &(Map){ISA_PICK(smoothed_kernel), 2, {x, &by_row}}, ACL_FLOAT, smoothed);
}

/* Without an offset, zero keeps the code 0. With one, the row's range fills that of the codes. */
static aclnnStatus plan_row_scales(Plan *plan, const Coding *coding)
{
    const AxisSet last = AXIS(coding->x->shape.rank - 1);
    Tensor bottom;
    Tensor top;
    Tensor steps;
    Tensor highest;
    TRY(plan_scratch(plan, &coding->scale->shape, ACL_FLOAT, &top));
    TRY(plan_reduce(plan, coding->offset ? REDUCE_MAX : REDUCE_ABS_MAX, coding->x, last, &top));
    if (coding->offset) {
        TRY(plan_scratch(plan, &top.shape, ACL_FLOAT, &bottom));
        TRY(plan_reduce(plan, REDUCE_MIN, coding->x, last, &bottom));
    } else
        TRY(plan_real_scalar(plan, "zero", 0, &bottom));
    TRY(plan_real_scalar(plan, "the steps", coding->highest - (coding->offset ? coding->lowest : 0),
                         &steps));
    TRY(plan_map(plan, &(Map){ISA_PICK(range_step_kernel), 3, {&bottom, &top, &steps}}, ACL_FLOAT,
                 coding->scale));
    if (!coding->offset)
        return ACLNN_SUCCESS;
    TRY(plan_real_scalar(plan, "the highest code", coding->highest, &highest));
    return plan_map(plan, &(Map){ISA_PICK(range_offset_kernel), 3, {&top, coding->scale, &highest}},
                    ACL_FLOAT, coding->offset);
}

aclnnStatus plan_dynamic_quant(Plan *plan, const DynamicQuantArgs *args)
{
    Tensor values;
    Tensor scale;
    Tensor offset;
    Coding coding = {ISA_PICK(divided_code_kernel), &values, &scale,
                     .offset = args->offsetOut ? &offset : NULL};
    TRY(check_code_type(args->dstType, &coding));
    TRY(check_rank(args->x, 2, MAX_RANK));
    const int last = args->x->shape.rank - 1;
    if (args->x->shape.dims[last] == 0)
        return shim_fail(RULE_EMPTY_AXIS, "x has shape %s, with empty rows.",
                         shape_text(&args->x->shape).chars);
    const Shape rows = reduced_shape(&args->x->shape, AXIS(last), false);
    const Shape column = reduced_shape(&args->x->shape, AXIS(last), true);
    TRY(plan_smoothed(plan, args->x, args->smoothScalesOptional, args->groupIndexOptional,
                      &values));
    TRY(plan_output(plan, args->scaleOut, &rows, ACL_FLOAT));
    TRY(plan_output(plan, args->offsetOut, &rows, ACL_FLOAT));
    TRY(plan_scratch(plan, &column, ACL_FLOAT, &scale));
    TRY(plan_scratch(plan, &column, ACL_FLOAT, &offset));
    TRY(plan_row_scales(plan, &coding));
    TRY(plan_signed_codes(plan, &coding, args->yOut));
    tensor_keep_axes(&scale, 0, last);
    tensor_keep_axes(&offset, 0, last);
    TRY(plan_copy(plan, &scale, args->scaleOut));
    return plan_copy(plan, &offset, args->offsetOut);
}
