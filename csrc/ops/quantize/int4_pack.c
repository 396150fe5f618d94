/* Packs small integers two to a byte, the first in the low bits. */
#include "plan/elementwise.h"
#include "plans/quantize.h"

static void pack(const Job *job)
{
    const int32_t *values = (const int32_t *)job->operands[1].data;
    uint8_t *bytes = (uint8_t *)job->operands[0].data;
    const int64_t count = tensor_count(&job->operands[1]) / 2;
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)((values[2 * i] & 15) | (values[2 * i + 1] & 15) << 4);
}

aclnnStatus plan_convert_weight_to_int4_pack(Plan *plan, const ConvertWeightToInt4PackArgs *args)
{
    Tensor *out = args->weightInt4Pack;
    const int per_element = out->is_int4 ? 2 : 8;
    Shape shape = args->weight->shape;
    TRY(check_rank(args->weight, 2, 2));
    if (shape.dims[1] % per_element != 0)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "weight has shape %s, whose last extent is no multiple of %d.",
                         shape_text(&shape).chars, per_element);
    if (out->is_int4 && out->packed_axis != out->shape.rank - 1)
        return shim_fail(RULE_FORMAT, "weightInt4Pack must have a stride of 1 on its last axis.");
    shape.dims[1] /= per_element;
    TRY(plan_output(plan, out, &shape, out->is_int4 ? ACL_UINT8 : ACL_INT32));
    Tensor values;
    Tensor packed;
    TRY(plan_dense(plan, args->weight, ACL_INT32, &values));
    TRY(plan_result(plan, out, out->dtype, &packed));
    TRY(plan_step(plan, &(StepSpec){pack, USES(WRITES(&packed), READS(&values))}));
    return plan_copy(plan, &packed, out);
}
