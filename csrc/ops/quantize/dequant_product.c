/* Products that quantise a floating-point x first, and dequantise the result. */
#include "ops/quantize/codes.h"
#include "plan/attributes.h"
#include "plans/quantize.h"

ISA_DECLARE(MapKernel, divided_code_kernel);

static aclnnStatus plan_given_scale(Plan *plan, const QuantMatmulDequantArgs *args, int64_t count,
                                    Tensor *codes)
{
    Tensor values;
    Tensor scale;
    Coding coding = {ISA_PICK(divided_code_kernel), &values, &scale, NULL, INT8_MIN, INT8_MAX};
    TRY(check_same_shape(args->xScaleOptional, &(Shape){1, {count}}));
    TRY(plan_smoothed(plan, args->x, args->smoothScaleOptional, NULL, &values));
    TRY(plan_along(plan, args->xScaleOptional, args->x, 0, &scale));
    return plan_signed_codes(plan, &coding, codes);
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
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "\"pertensor\" is implemented only with xScaleOptional.");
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

/* The operands, all dense. A weight has its columns as rows. SCALES has the result's shape. */
enum { RESULT, CODES, WEIGHTS, ENDS, SCALES, ROW_SCALES };

static void multiply_rows(const Job *job, int64_t begin, int64_t end)
{
    const int64_t columns = job->operands[WEIGHTS].shape.dims[1];
    const int64_t depth = job->operands[WEIGHTS].shape.dims[2];
    const int64_t *ends = (const int64_t *)job->operands[ENDS].data;
    const float *scales = (const float *)job->operands[SCALES].data;
    const float *row_scales = (const float *)job->operands[ROW_SCALES].data;
    int64_t group = 0;
    for (int64_t at = begin; at < end; at++) {
        const int64_t row = at / columns;
        while (ends[group] <= row)
            group++;
        const int8_t *left = (const int8_t *)job->operands[CODES].data + row * depth;
        const int8_t *right =
            (const int8_t *)job->operands[WEIGHTS].data + (group * columns + at % columns) * depth;
        int64_t sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += (int16_t)(left[k] * right[k]);
        ((double *)job->operands[RESULT].data)[at] = (double)sum * scales[at] * row_scales[row];
    }
}

static void multiply_groups(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[RESULT]),
                 rows_per_piece(job->operands[CODES].shape.dims[1]), multiply_rows);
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
    tensor_move_axis(&weight, 2, args->transposeWeight ? 2 : 1);
    TRY(check_same_shape(args->weightScale,
                         &(Shape){2, {weight.shape.dims[0], weight.shape.dims[1]}}));
    shape = (Shape){2, {codes.shape.dims[0], weight.shape.dims[1]}};
    TRY(check_size("The product", &shape));
    TRY(plan_output(plan, args->out, &shape, args->x->dtype));

    Tensor result;
    Tensor weights;
    Tensor ends;
    Tensor scales;
    Tensor row_scales;
    tensor_broadcast(&x_scale, &(Shape){1, {shape.dims[0]}});
    TRY(plan_group_rows(plan, args->weightScale, args->groupList, shape.dims[0], &scales));
    TRY(plan_dense(plan, &x_scale, ACL_FLOAT, &row_scales));
    TRY(plan_dense(plan, &weight, ACL_INT8, &weights));
    TRY(plan_dense(plan, args->groupList, ACL_INT64, &ends));
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &result));
    TRY(plan_step(plan, &(StepSpec){multiply_groups,
                                    USES(WRITES(&result), READS(&codes), READS(&weights),
                                         READS(&ends), READS(&scales), READS(&row_scales))}));
    return plan_copy(plan, &result, args->out);
}
