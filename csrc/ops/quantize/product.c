/* Products of INT8 matrices, and the 64-bit words that may hold their scales. */
#include "plan/product.h"

#include <math.h>

#include "common/half.h"
#include "ops/quantize/codes.h"
#include "plans/quantize.h"

ISA_DECLARE(MapKernel, dequantized_sum_kernel);

/* A word has the upper 19 bits of a float32 in its lower half, a signed offset, and a set bit. */
static const uint32_t SCALE_BITS = 0xffffe000;
enum { OFFSET_AT = 37, OFFSET_SIGN = 256, OFFSET_BITS = 511, MARK_AT = 46 };

static void pack_scales(const Job *job)
{
    uint64_t *words = (uint64_t *)job->operands[0].data;
    const uint32_t *scales = (const uint32_t *)job->operands[1].data;
    const float *offsets = (const float *)job->operands[2].data;
    for (int64_t i = 0; i < tensor_count(&job->operands[0]); i++) {
        const float given = isnan(offsets[i]) ? 0 : rintf(offsets[i]);
        const int offset = (int)fminf(fmaxf(given, -OFFSET_SIGN), OFFSET_SIGN - 1);
        words[i] = (scales[i] & SCALE_BITS) | (uint64_t)(offset & OFFSET_BITS) << OFFSET_AT |
                   UINT64_C(1) << MARK_AT;
    }
}

static void unpack_scales(const Job *job)
{
    float *scales = (float *)job->operands[0].data;
    float *offsets = (float *)job->operands[1].data;
    const uint64_t *words = (const uint64_t *)job->operands[2].data;
    for (int64_t i = 0; i < tensor_count(&job->operands[0]); i++) {
        scales[i] = float_from_bits((uint32_t)words[i] & SCALE_BITS);
        offsets[i] =
            (float)(((int)(words[i] >> OFFSET_AT & OFFSET_BITS) ^ OFFSET_SIGN) - OFFSET_SIGN);
    }
}

aclnnStatus plan_trans_quant_param(Plan *plan, const TransQuantParamArgs *args)
{
    Tensor given;
    Tensor scales;
    Tensor offsets;
    Tensor words;
    Shape shape;
    TRY(check_rank(args->scale, 1, 2));
    TRY(plan_or_number(plan, args->offset, 0, &given));
    TRY(check_rank(&given, 0, 2));
    TRY(check_broadcast((const Tensor *[]){args->scale, &given}, 2, &shape));
    TRY(plan_output(plan, args->out, &shape,
                    args->out->dtype == ACL_INT64 ? ACL_INT64 : ACL_UINT64));
    TRY(plan_scratch(plan, &shape, ACL_FLOAT, &scales));
    TRY(plan_scratch(plan, &shape, ACL_FLOAT, &offsets));
    TRY(plan_copy(plan, args->scale, &scales));
    TRY(plan_copy(plan, &given, &offsets));
    TRY(plan_result(plan, args->out, args->out->dtype, &words));
    TRY(plan_step(plan,
                  &(StepSpec){pack_scales, USES(WRITES(&words), READS(&scales), READS(&offsets))}));
    return plan_copy(plan, &words, args->out);
}

static aclnnStatus plan_scales(Plan *plan, const Tensor *given, Tensor *scale, Tensor *offset)
{
    if (dtype_kind(given->dtype) == KIND_FLOAT) {
        *scale = *given;
        return plan_or_number(plan, NULL, 0, offset);
    }
    Tensor words;
    TRY(plan_dense(plan, given, given->dtype, &words));
    TRY(plan_scratch(plan, &given->shape, ACL_FLOAT, scale));
    TRY(plan_scratch(plan, &given->shape, ACL_FLOAT, offset));
    return plan_step(
        plan, &(StepSpec){unpack_scales, USES(WRITES(scale), WRITES(offset), READS(&words))});
}

/* In DOUBLE, where the sums of such products are exact. */
static aclnnStatus plan_sums(Plan *plan, const QuantMatmulArgs *args, Tensor *sums)
{
    const bool transposes[] = {args->transposeX1, args->transposeX2};
    Tensor factors[] = {*args->x1, *args->x2};
    Tensor batches[2];
    for (int i = 0; i < 2; i++) {
        const int last = factors[i].shape.rank - 1;
        TRY(check_rank(&factors[i], 2, 6));
        tensor_move_axis(&factors[i], last, last - transposes[i]);
        batches[i] = factors[i];
        tensor_keep_axes(&batches[i], 0, last - 1);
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

aclnnStatus plan_quant_matmul(Plan *plan, const QuantMatmulArgs *args)
{
    TRY(check_all_null(
        (const Tensor *[]){args->yScale, args->x1Offset, args->x2Offset, args->yOffset}, 4));
    if (args->groupSize != 0)
        return shim_fail(RULE_OPTION_UNSUPPORTED, "groupSize is not implemented, and must be 0.");
    const bool has_whole_bias = args->bias && args->bias->dtype == ACL_INT32;
    Tensor sums;
    Tensor given;
    Tensor by_column;
    Tensor offset;
    Tensor by_row;
    Tensor biases[2];
    TRY(plan_sums(plan, args, &sums));
    TRY(check_rank(args->x2Scale, 1, 1));
    TRY(plan_along(plan, args->x2Scale, &sums, -1, &given));
    TRY(plan_scales(plan, &given, &by_column, &offset));
    TRY(plan_or_number(plan, args->x1Scale, 1, &given));
    TRY(check_rank(&given, 0, 1));
    TRY(plan_along(plan, &given, &sums, -2, &by_row));
    TRY(plan_along(plan, has_whole_bias ? args->bias : NULL, &sums, -1, &biases[0]));
    TRY(plan_along(plan, has_whole_bias ? NULL : args->bias, &sums, -1, &biases[1]));
    TRY(plan_output(plan, args->out, &sums.shape,
                    args->out->dtype == ACL_BF16 ? ACL_BF16 : ACL_FLOAT16));
    const Map map = {ISA_PICK(dequantized_sum_kernel),
                     6,
                     {&sums, &biases[0], &by_column, &by_row, &offset, &biases[1]}};
    return plan_map(plan, &map, ACL_DOUBLE, args->out);
}
