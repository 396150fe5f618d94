/* Products that quantise a floating-point x first, and dequantise the result. */
#include "ops/quantize/products.h"
#include "plan/attributes.h"
#include "plan/groups.h"
#include "plans/quantize.h"

static aclnnStatus plan_given_scale(Plan *plan, const QuantMatmulDequantArgs *args, int64_t count,
                                    Tensor *codes)
{
    Tensor values;
    Tensor scale;
    TRY(check_same_shape(args->xScaleOptional, &(Shape){1, {count}}));
    TRY(plan_smoothed(plan, args->x, args->smoothScaleOptional, NULL, &values));
    TRY(plan_along(plan, args->xScaleOptional, args->x, 0, &scale));
    return plan_static_codes(plan, &values, &scale, NULL, true, ACL_INT8, codes);
}

/* Makes the codes of x, and a scale for each row or one for all. */
static aclnnStatus plan_quantized_x(Plan *plan, const QuantMatmulDequantArgs *args, Tensor *codes,
                                    Tensor *scale)
{
    int is_per_tensor;
    *codes = OPEN_SCRATCH;
    *scale = args->xScaleOptional ? *args->xScaleOptional : OPEN_SCRATCH;
    TRY(check_all_null((const Tensor *[]){args->biasOptional, args->xOffsetOptional}, 2));
    TRY(check_choice("xQuantMode", args->xQuantMode,
                     (const char *[]){"pertoken", "pertensor", NULL}, &is_per_tensor));
    TRY(check_rank(args->x, 2, 2));
    if (args->xScaleOptional)
        return plan_given_scale(plan, args, is_per_tensor ? 1 : args->x->shape.dims[0], codes);
    if (is_per_tensor)
        return NOT_BUILT("\"pertensor\" without xScaleOptional.");
    return plan_dynamic_quant(plan, &(DynamicQuantArgs){args->x, args->smoothScaleOptional, NULL,
                                                        ACL_INT8, codes, scale, NULL});
}

aclnnStatus plan_quant_matmul_dequant(Plan *plan, const QuantMatmulDequantArgs *args)
{
    Tensor codes;
    Tensor scale;
    TRY(plan_quantized_x(plan, args, &codes, &scale));
    TRY(check_rank(args->weight, 2, 2));
    codes.name = args->x->name;
    return plan_quant_matmul(plan, &(QuantMatmulArgs){.x1 = &codes,
                                                      .x2 = args->weight,
                                                      .x1Scale = &scale,
                                                      .x2Scale = args->weightScale,
                                                      .transposeX2 = args->transposeWeight,
                                                      .out = args->out});
}

aclnnStatus plan_quant_grouped_matmul_dequant(Plan *plan, const QuantGroupedMatmulDequantArgs *args)
{
    const QuantMatmulDequantArgs ungrouped = {.x = args->x,
                                              .biasOptional = args->biasOptional,
                                              .xScaleOptional = args->xScaleOptional,
                                              .xOffsetOptional = args->xOffsetOptional,
                                              .smoothScaleOptional = args->smoothScaleOptional,
                                              .xQuantMode = args->xQuantMode};
    Tensor weight = *args->weight;
    Tensor x_scale;
    Tensor codes;
    TRY(plan_quantized_x(plan, &ungrouped, &codes, &x_scale));
    TRY(check_rank(&weight, 3, 3));
    Shape shape = weight.shape;
    shape.dims[args->transposeWeight ? 2 : 1] = codes.shape.dims[1];
    TRY(check_same_shape(&weight, &shape));
    tensor_move_axis(&weight, 2, args->transposeWeight ? 1 : 2);
    const int64_t *dims = weight.shape.dims;
    const int64_t rows = codes.shape.dims[0];
    Tensor ranges, groups, sums, by_column, by_row;
    TRY(check_same_shape(args->weightScale, &(Shape){2, {dims[0], dims[2]}}));
    TRY(plan_group_ranges(plan, &(Grouping){args->groupList, GROUP_ENDS, dims[0], rows, true},
                          &ranges));
    TRY(plan_grouped_sums(plan, &codes, &weight, NULL, &ranges, &sums));
    TRY(plan_output(plan, args->out, &sums.shape, args->x->dtype));
    TRY(plan_row_groups(plan, &ranges, rows, &groups));
    TRY(plan_by_group(plan, args->weightScale, &groups, &by_column));
    TRY(plan_along(plan, &x_scale, &sums, 0, &by_row));
    return plan_scaled_sums(plan, &sums, &(Scaling){.by_column = &by_column, .by_row = &by_row},
                            args->out);
}
