/* Products of matrices of 8-bit or 4-bit codes. */
#include "plan/product.h"

#include "ops/quantize/products.h"
#include "plan/attributes.h"
#include "plan/reduce.h"
#include "plan/reshape.h"
#include "plans/quantize.h"

ISA_DECLARE(MapKernel, gelu_erf_kernel);
ISA_DECLARE(MapKernel, gelu_tanh_kernel);

enum { LONGEST_ROW = 65535 };

static aclnnStatus plan_factors(Plan *plan, const QuantMatmulArgs *args, Tensor *factors)
{
    const Tensor *const given[] = {args->x1, args->x2};
    const bool transposes[] = {args->transposeX1, args->transposeX2};
    if (is_split(args->x1, args->x2))
        return NOT_BUILT("this form of the product of 8-bit x1 and 4-bit x2.");
    if (is_packed(args->x1) != is_packed(args->x2))
        return check_same_dtype(args->x2, args->x1);
    for (int i = 0; i < 2; i++) {
        const int last = given[i]->shape.rank - 1;
        TRY(check_rank(given[i], 2, 6));
        TRY(DOCUMENTED_LIMIT(plan, "npu_quant_matmul", given[i]->name, "The last axis of a factor",
                             given[i]->shape.dims[last], LONGEST_ROW));
        TRY(i == 0 || transposes[i]
                ? plan_row_codes(plan, given[i], &factors[i])
                : plan_weight_codes(plan, given[i],
                                    factors[0].shape.dims[factors[0].shape.rank - 1], &factors[i]));
        tensor_move_axis(&factors[i], last, last - transposes[i]);
    }
    return ACLNN_SUCCESS;
}

/* In DOUBLE, where the sums of such products are exact. */
static aclnnStatus plan_sums(Plan *plan, const QuantMatmulArgs *args, Tensor *sums)
{
    Tensor factors[2];
    Tensor batches[2];
    TRY(check_all_null((const Tensor *[]){args->yScale, args->x1Offset, args->yOffset}, 3));
    if (args->groupSize != 0)
        return NOT_BUILT("a groupSize other than 0.");
    TRY(plan_factors(plan, args, factors));
    for (int i = 0; i < 2; i++) {
        batches[i] = factors[i];
        tensor_keep_axes(&batches[i], 0, factors[i].shape.rank - 2);
    }
    const int64_t *left = factors[0].shape.dims + batches[0].shape.rank;
    const int64_t *right = factors[1].shape.dims + batches[1].shape.rank;
    if (left[1] != right[0])
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "The rows of %s have %" PRId64 " elements, and the columns of %s %" PRId64
                         ".",
                         args->x1->name, left[1], args->x2->name, right[0]);
    Shape shape;
    TRY(check_broadcast((const Tensor *[]){&batches[0], &batches[1]}, 2, &shape));
    shape.dims[shape.rank++] = left[0];
    shape.dims[shape.rank++] = right[1];
    TRY(check_size("The product", &shape));
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, sums));
    sums->name = "the product";
    return plan_product(plan, &(Product){&factors[0], &factors[1], .alpha = 1}, sums);
}

static aclnnStatus plan_activated(Plan *plan, const QuantMatmulArgs *args,
                                  const MapKernel *activation, aclDataType usual)
{
    Tensor sums, by_column, offset, by_row, bias;
    TRY(plan_sums(plan, args, &sums));
    TRY(plan_column_scaling(plan, args->x2Scale, args->x2Offset, &sums, &by_column, &offset));
    if (args->x2Offset && dtype_or(args->out, ACL_INT8) != ACL_INT8)
        TRY(plan_may_fail(plan, args->x2Offset->name, MANUAL("npu_quant_matmul"),
                          "An offset is documented only for an INT8 result."));
    if (args->x1Scale)
        TRY(check_rank(args->x1Scale, 0, 1));
    TRY(plan_along(plan, args->x1Scale, &sums, -2, &by_row));
    TRY(plan_along(plan, args->bias, &sums, -1, &bias));
    TRY(plan_output(plan, args->out, &sums.shape, dtype_or(args->out, usual)));
    const Scaling scaling = {args->bias ? &bias : NULL, &by_column, args->x1Scale ? &by_row : NULL,
                             &offset, .activation = activation};
    return plan_scaled_sums(plan, &sums, &scaling, args->out);
}

/* 8-bit x1 and 4-bit x2, with a scale for each run of groupSize weights down a column. */
static aclnnStatus plan_split_product(Plan *plan, const QuantMatmulArgs *args)
{
    Tensor x, codes, scale, weights, sums, assist;
    Tensor by_row = *args->x1Scale;
    TRY(check_all_null((const Tensor *[]){args->yScale, args->x1Offset, args->x2Offset, args->bias},
                       4));
    TRY(check_rank(args->x1, 2, 2));
    TRY(check_rank(args->x2, 2, 2));
    const int64_t *dims = args->x1->shape.dims;
    TRY(plan_weight_codes(plan, args->x2, dims[1], &codes));
    const Shape shape = {2, {dims[0], codes.shape.dims[1]}};
    const int64_t run = args->groupSize & UINT16_MAX; /* the higher bits are for other axes */
    TRY(check_same_shape(&codes, &(Shape){2, {dims[1], shape.dims[1]}}));
    TRY(check_range("The length of a group in groupSize", run, 1, dims[1]));
    TRY(check_same_shape(args->x2Scale, &(Shape){2, {ceil_div(dims[1], run), shape.dims[1]}}));
    if (dims[1] % run != 0)
        return NOT_BUILT("a groupSize that does not divide the inner axis.");
    TRY(check_same_shape(&by_row, &(Shape){2, {dims[0], 1}}));
    TRY(plan_output(plan, args->out, &shape, dtype_or(args->out, ACL_FLOAT16)));
    TRY(plan_split_codes(plan, args->x1, &x));
    TRY(plan_scale_values(plan, args->x2Scale, &scale, NULL));
    TRY(plan_restored(plan, &codes, &scale, NULL, ACL_FLOAT, &weights));
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &sums));
    TRY(plan_product(plan, &(Product){&x, &weights, .alpha = 1}, &sums));
    TRY(plan_by_column(plan, args->yOffset, &sums, &assist));
    return plan_scaled_sums(
        plan, &sums, &(Scaling){&assist, .by_row = &by_row, .is_bias_early = true}, args->out);
}

aclnnStatus plan_quant_matmul(Plan *plan, const QuantMatmulArgs *args)
{
    if (is_split(args->x1, args->x2) && args->x1Scale && args->yOffset && !args->transposeX1 &&
        !args->transposeX2)
        return plan_split_product(plan, args);
    return plan_activated(plan, args, NULL, args->x2Offset ? ACL_INT8 : ACL_FLOAT16);
}

aclnnStatus plan_fused_quant_matmul(Plan *plan, const FusedQuantMatmulArgs *args)
{
    const QuantMatmulArgs product = {
        args->x1,        args->x2, args->x1Scale, args->x2Scale, args->yScale,
        args->x1Offset,  NULL,     args->yOffset, args->bias,    .groupSize = args->groupSize,
        .out = args->out};
    const bool is_bf16 =
        args->x2Scale->dtype == ACL_BF16 || (args->bias && args->bias->dtype == ACL_BF16);
    int is_tanh = 0;
    TRY(check_all_null((const Tensor *[]){args->x2Offset, args->x3}, 2));
    TRY(check_choice("fusedOpType", args->fusedOpType,
                     (const char *[]){"gelu_erf", "gelu_tanh", NULL}, &is_tanh));
    return plan_activated(plan, &product,
                          is_tanh ? ISA_PICK(gelu_tanh_kernel) : ISA_PICK(gelu_erf_kernel),
                          is_bf16 ? ACL_BF16 : ACL_FLOAT16);
}

aclnnStatus plan_quant_matmul_reduce_sum(Plan *plan, const QuantMatmulReduceSumArgs *args)
{
    const QuantMatmulArgs product = {args->x1,
                                     args->x2,
                                     .yScale = args->yScale,
                                     .x1Offset = args->x1Offset,
                                     .yOffset = args->yOffset,
                                     .transposeX1 = args->transposeX1,
                                     .transposeX2 = args->transposeX2};
    Tensor sums;
    Tensor by_column;
    Tensor by_row = *args->x1Scale;
    TRY(check_all_null((const Tensor *[]){args->x2Offset, args->bias}, 2));
    if (args->groupSize > 0 || args->dims.length != 1 || args->dims.values[0] != 0 ||
        args->keepDims)
        return NOT_BUILT("a positive groupSize, keepDims, or dims other than [0].");
    TRY(check_rank(args->x1, 3, 3));
    TRY(check_rank(args->x2, 3, 3));
    TRY(plan_sums(plan, &product, &sums));
    const int64_t *dims = sums.shape.dims;
    TRY(check_same_shape(&by_row, &(Shape){2, {dims[0], dims[1]}}));
    TRY(plan_reshape(plan, &by_row, &(Shape){3, {dims[0], dims[1], 1}}));
    TRY(plan_by_column(plan, args->x2Scale, &sums, &by_column));
    TRY(plan_output(plan, args->out, &(Shape){2, {dims[1], dims[2]}}, args->x2Scale->dtype));
    TRY(plan_scaled_sums(plan, &sums, &(Scaling){.by_column = &by_column, .by_row = &by_row},
                         &sums));
    return plan_reduce(plan, REDUCE_SUM, &sums, AXIS(0), args->out);
}
