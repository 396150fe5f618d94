/* Masked vector instructions: the whole operation into the workspace, then a select by lane. */
#include "common/lanes.h"
#include "common/rounding.h"
#include "plan/elementwise.h"
#include "plans/vector.h"

ISA_DECLARE(MapKernel, select_kernel);

static aclnnStatus read_mask(const Tensor *src, const Tensor *dst, int64_t mode, uint64_t low,
                             uint64_t high, LaneMask *mask)
{
    TRY(check_same_shape(dst, &src->shape));
    const int lanes = lanes_in_repeat(max_i64(dtype_size(src->dtype), dtype_size(dst->dtype)));
    *mask = (LaneMask){lanes, {low, high}};
    if (mode == ACLSHIM_MASK_COUNT) {
        if (low > (uint64_t)lanes || high != 0)
            return shim_fail(RULE_MASK_RANGE,
                             "mask is %" PRIu64 " and maskHigh %" PRIu64
                             ", expected a count of 0 to %d lanes and 0.",
                             low, high, lanes);
        *mask = mask_of_first(lanes, (int64_t)low);
    } else if (mode != ACLSHIM_MASK_BITS) {
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "maskMode is %" PRId64 ", expected 0 (bits) or 1 (count).", mode);
    } else if (lanes == 64 && high != 0) {
        return shim_fail(RULE_MASK_RANGE, "maskHigh is %#" PRIx64 ", but a repeat has 64 lanes.",
                         high);
    }
    return ACLNN_SUCCESS;
}

static void spread_mask(const Job *job)
{
    const LaneMask *mask = job->params;
    uint8_t *selected = (uint8_t *)job->operands[0].data;
    const int64_t count = tensor_count(&job->operands[0]);
    for (int64_t i = 0; i < count; i++)
        selected[i] = mask_selects(mask, i & (mask->lanes - 1));
}

static aclnnStatus plan_merge(Plan *plan, const LaneMask *mask, const Tensor *values,
                              const Tensor *dst)
{
    Tensor selected;
    TRY(plan_scratch(plan, &dst->shape, ACL_BOOL, &selected));
    TRY(plan_step(plan, &(StepSpec){spread_mask, PARAMS(*mask), USES(WRITES(&selected))}));
    return plan_map(plan, &(Map){ISA_PICK(select_kernel), 3, {&selected, values, dst}}, dst->dtype,
                    dst);
}

aclnnStatus plan_vector_unary(Plan *plan, const VectorUnaryArgs *args)
{
    const Tensor *dst = args->dst;
    if (dst->dtype != args->src->dtype)
        return shim_fail(RULE_DTYPE_MISMATCH, "dst is %s, expected %s.", dtype_name(dst->dtype),
                         dtype_name(args->src->dtype));
    LaneMask mask;
    Tensor values;
    TRY(read_mask(args->src, dst, args->maskMode, args->mask, args->maskHigh, &mask));
    TRY(plan_scratch(plan, &dst->shape, dst->dtype, &values));
    TRY(plan_map(plan, &(Map){args->kernel, 1, {args->src}}, dst->dtype, &values));
    return plan_merge(plan, &mask, &values, dst);
}

static void round_in_place(const Job *job)
{
    double *values = (double *)job->operands[0].data;
    const int64_t count = tensor_count(&job->operands[0]);
    for (int64_t i = 0; i < count; i++)
        values[i] = round_value(values[i], job->params);
}

static aclnnStatus read_rounding(const VectorCastArgs *args, Rounding *rounding)
{
    const aclDataType to = args->dst->dtype;
    if (args->roundMode < ACLSHIM_CAST_NONE || args->roundMode > ACLSHIM_CAST_TRUNC)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "roundMode is %" PRId64 ", expected 0 to 5.",
                         args->roundMode);
    if (cast_is_ignored(args->src->dtype, to, args->roundMode))
        return shim_observed(
            shim_fail(RULE_ROUND_MODE,
                      "CAST_NONE cannot convert %s to %s. CAST_RINT, CAST_FLOOR, CAST_CEIL, "
                      "CAST_ROUND and CAST_TRUNC can.",
                      dtype_name(args->src->dtype), dtype_name(to)),
            "a public report from a 910B3, which wrote nothing for FLOAT");
    *rounding = rounding_of_cast(args->src->dtype, to, args->roundMode);
    return ACLNN_SUCCESS;
}

/* A double holds every source exactly, and the rounded value then converts exactly. */
aclnnStatus plan_vector_cast(Plan *plan, const VectorCastArgs *args)
{
    LaneMask mask;
    Rounding rounding;
    Tensor values;
    TRY(read_mask(args->src, args->dst, args->maskMode, args->mask, args->maskHigh, &mask));
    TRY(read_rounding(args, &rounding));
    TRY(plan_scratch(plan, &args->dst->shape, ACL_DOUBLE, &values));
    TRY(plan_copy(plan, args->src, &values));
    TRY(plan_step(plan,
                  &(StepSpec){round_in_place, PARAMS(rounding), USES({&values, ACCESS_UPDATE})}));
    return plan_merge(plan, &mask, &values, args->dst);
}
