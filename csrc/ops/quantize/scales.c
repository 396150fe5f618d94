/* The scales of a product, and the 64-bit words that may hold them. */
#include <math.h>

#include "common/half.h"
#include "ops/quantize/products.h"
#include "plan/attributes.h"
#include "plans/quantize.h"

ISA_DECLARE(MapKernel, dequantized_sum_kernel);
ISA_DECLARE(MapKernel, int8_code_kernel);
ISA_DECLARE(MapKernel, word_offset_kernel);

/* A word has the upper 19 bits of a float32 in its lower half, a signed offset, and a set bit. */
static const uint32_t SCALE_BITS = 0xffffe000;
enum { SCALE_AT = 13, OFFSET_AT = 37, OFFSET_SIGN = 256, OFFSET_BITS = 511, MARK_AT = 46 };

static uint32_t rounded_to_even(uint32_t bits)
{
    return isnan(float_from_bits(bits)) ? bits : bits + (~SCALE_BITS >> 1) + (bits >> SCALE_AT & 1);
}

static void pack_scales(const Job *job)
{
    const bool rounds = *(const bool *)job->params;
    uint64_t *words = (uint64_t *)job->operands[0].data;
    const uint32_t *scales = (const uint32_t *)job->operands[1].data;
    const float *offsets = (const float *)job->operands[2].data;
    for (int64_t i = 0; i < tensor_count(&job->operands[0]); i++) {
        const float given = isnan(offsets[i]) ? 0 : rintf(offsets[i]);
        const int offset = (int)fminf(fmaxf(given, -OFFSET_SIGN), OFFSET_SIGN - 1);
        words[i] = ((rounds ? rounded_to_even(scales[i]) : scales[i]) & SCALE_BITS) |
                   (uint64_t)(offset & OFFSET_BITS) << OFFSET_AT | UINT64_C(1) << MARK_AT;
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
    const bool rounds = args->roundMode == 1;
    Tensor given;
    Tensor scales;
    Tensor offsets;
    Tensor words;
    Shape shape;
    TRY(check_range("roundMode", args->roundMode, 0, 1));
    TRY(check_rank(args->scale, 1, 2));
    TRY(plan_or_number(plan, args->offset, 0, &given));
    TRY(check_rank(&given, 0, 2));
    TRY(check_broadcast((const Tensor *[]){args->scale, &given}, 2, &shape));
    TRY(plan_output(plan, args->out, &shape, dtype_or(args->out, ACL_UINT64)));
    TRY(plan_scratch(plan, &shape, ACL_FLOAT, &scales));
    TRY(plan_scratch(plan, &shape, ACL_FLOAT, &offsets));
    TRY(plan_copy(plan, args->scale, &scales));
    TRY(plan_copy(plan, &given, &offsets));
    TRY(plan_result(plan, args->out, args->out->dtype, &words));
    TRY(plan_step(plan, &(StepSpec){pack_scales, PARAMS(rounds),
                                    USES(WRITES(&words), READS(&scales), READS(&offsets))}));
    return plan_copy(plan, &words, args->out);
}

aclnnStatus plan_scale_values(Plan *plan, const Tensor *given, Tensor *scale, Tensor *offset)
{
    Tensor unwanted;
    Tensor words;
    offset = offset ? offset : &unwanted;
    if (dtype_kind(given->dtype) == KIND_FLOAT) {
        *scale = *given;
        return plan_or_number(plan, NULL, 0, offset);
    }
    TRY(plan_dense(plan, given, given->dtype, &words));
    TRY(plan_scratch(plan, &words.shape, ACL_FLOAT, scale));
    TRY(plan_scratch(plan, &words.shape, ACL_FLOAT, offset));
    return plan_step(
        plan, &(StepSpec){unpack_scales, USES(WRITES(scale), WRITES(offset), READS(&words))});
}

aclnnStatus plan_by_column(Plan *plan, const Tensor *given, const Tensor *sums, Tensor *view)
{
    Tensor row = *given;
    if (row.shape.rank == 2 && row.shape.dims[0] == 1)
        tensor_keep_axes(&row, 1, 2);
    TRY(check_rank(&row, 1, 1));
    return plan_along(plan, &row, sums, -1, view);
}

aclnnStatus plan_column_scaling(Plan *plan, const Tensor *given_scale, const Tensor *given_offset,
                                const Tensor *sums, Tensor *scale, Tensor *offset)
{
    Tensor view;
    TRY(plan_by_column(plan, given_scale, sums, &view));
    TRY(plan_scale_values(plan, &view, scale, offset));
    if (!given_offset)
        return ACLNN_SUCCESS;
    if (dtype_kind(given_scale->dtype) == KIND_FLOAT)
        return plan_by_column(plan, given_offset, sums, offset);
    /* torch_npu passes an offset both in the words and by itself, and its manual adds it once. */
    TRY(plan_by_column(plan, given_offset, sums, &view));
    TRY(plan_scratch(plan, &view.shape, ACL_FLOAT, offset));
    return plan_map(plan, &(Map){ISA_PICK(word_offset_kernel), 1, {&view}}, ACL_DOUBLE, offset);
}

aclnnStatus check_one_scale_per_column(Tensor *scales)
{
    if (scales->shape.rank != 3)
        return ACLNN_SUCCESS;
    if (scales->shape.dims[1] != 1)
        return NOT_BUILT("scales for groups along the inner axis of 8-bit weights.");
    tensor_move_axis(scales, 1, 0);
    tensor_keep_axes(scales, 1, 3);
    return ACLNN_SUCCESS;
}

static aclnnStatus check_unscaled(const Scaling *scaling, const Tensor *late_bias)
{
    if (scaling->by_row || late_bias || scaling->activation || scaling->is_bias_early)
        return shim_fail(
            RULE_DTYPE_MISMATCH,
            "An INT32 result is the plain sum, so it takes no scale for each row, no "
            "floating-point bias, no activation, and no weights with scales of their own.");
    return ACLNN_SUCCESS;
}

aclnnStatus plan_scaled_sums(Plan *plan, const Tensor *sums, const Scaling *scaling,
                             const Tensor *out)
{
    const bool is_early = scaling->bias && (scaling->is_bias_early ||
                                            dtype_kind(scaling->bias->dtype) == KIND_INTEGER);
    const bool is_plain = out->dtype == ACL_INT32;
    const Tensor *late_bias = is_early ? NULL : scaling->bias;
    Tensor early, by_column, by_row, offset, late;
    if (is_plain)
        TRY(check_unscaled(scaling, late_bias));
    TRY(plan_or_number(plan, is_early ? scaling->bias : NULL, 0, &early));
    TRY(plan_or_number(plan, is_plain ? NULL : scaling->by_column, 1, &by_column));
    TRY(plan_or_number(plan, scaling->by_row, 1, &by_row));
    TRY(plan_or_number(plan, is_plain ? NULL : scaling->offset, 0, &offset));
    TRY(plan_or_number(plan, late_bias, 0, &late));
    Map map = {
        ISA_PICK(dequantized_sum_kernel), 6, {sums, &early, &by_column, &by_row, &offset, &late}};
    const MapKernel *const later[] = {scaling->activation,
                                      out->dtype == ACL_INT8 ? ISA_PICK(int8_code_kernel) : NULL};
    for (int i = 0; i < COUNT_OF(later); i++)
        if (later[i]) {
            TRY(plan_map(plan, &map, ACL_DOUBLE, sums));
            map = (Map){later[i], 1, {sums}};
        }
    if (!is_plain)
        return plan_map(plan, &map, ACL_DOUBLE, out);
    Tensor wide; /* from which a sum past the range wraps */
    TRY(plan_scratch(plan, &sums->shape, ACL_INT64, &wide));
    TRY(plan_map(plan, &map, ACL_DOUBLE, &wide));
    return plan_copy(plan, &wide, out);
}
