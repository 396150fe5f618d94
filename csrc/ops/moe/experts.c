/* The experts' own INT8 products, fused with what follows them in a layer. */
#include "ops/quantize/products.h"
#include "plan/attributes.h"
#include "plan/groups.h"
#include "plan/indices.h"
#include "plan/reduce.h"
#include "plan/reshape.h"
#include "plans/moe.h"

ISA_DECLARE(MapKernel, expert_value_kernel);
ISA_DECLARE(MapKernel, if_claimed_kernel);
ISA_DECLARE(MapKernel, mul_kernel);
ISA_DECLARE(MapKernel, silu_gated_kernel);

enum { MOST_GROUPS = 1024 };

typedef struct {
    const Tensor *x;
    const Tensor *weight;
    const Tensor *scale;
    const Tensor *assist; /* makes up for plan_split_codes */
    const Tensor *offset; /* times the sum of a row of x */
    const Tensor *list;
    int64_t form;
} ExpertProduct;

/* A row for each row of x, from a table of shape [experts, n] or [experts, 1, n]. Null is 0. */
static aclnnStatus plan_expert_rows(Plan *plan, const Tensor *table, const Tensor *weights,
                                    const Tensor *groups, Tensor *rows)
{
    if (!table)
        return plan_or_number(plan, NULL, 0, rows);
    Tensor matrix = *table;
    TRY(check_one_scale_per_column(&matrix));
    TRY(check_same_shape(&matrix, &(Shape){2, {weights->shape.dims[0], weights->shape.dims[2]}}));
    Tensor values;
    TRY(plan_scale_values(plan, &matrix, &values, NULL));
    return plan_by_group(plan, &values, groups, rows);
}

/* INT8 weights may come as blocks, in the shape [experts, n / 32, k / 16, 16, 32]. */
static aclnnStatus plan_unblocked(Plan *plan, const Tensor *blocks, Tensor *weights)
{
    const int64_t *dims = blocks->shape.dims;
    *weights = *blocks;
    if (blocks->shape.rank != 5)
        return ACLNN_SUCCESS;
    if (is_packed(blocks))
        return NOT_BUILT("4-bit weights of rank 5.");
    TRY(check_same_shape(blocks, &(Shape){5, {dims[0], dims[1], dims[2], 16, 32}}));
    tensor_move_axis(weights, 1, 3);
    return plan_reshape(plan, weights, &(Shape){3, {dims[0], dims[2] * 16, dims[1] * 32}});
}

static aclnnStatus plan_factors(Plan *plan, const ExpertProduct *product, Tensor *x,
                                Tensor *weights)
{
    const bool splits = is_split(product->x, product->weight);
    Tensor matrices;
    TRY(plan_unblocked(plan, product->weight, &matrices));
    TRY(check_rank(product->x, 2, 2));
    TRY(check_rank(&matrices, 3, 3));
    if (is_packed(product->x) && !is_packed(product->weight))
        return check_same_dtype(product->weight, product->x);
    if (!splits)
        TRY(check_all_null((const Tensor *[]){product->assist, product->offset}, 2));
    TRY(splits ? plan_split_codes(plan, product->x, x) : plan_row_codes(plan, product->x, x));
    TRY(plan_weight_codes(plan, &matrices, x->shape.dims[1], weights));
    const int64_t *dims = weights->shape.dims;
    x->name = product->x->name;
    TRY(check_same_shape(x, &(Shape){2, {x->shape.dims[0], dims[1]}}));
    return check_range("The number of experts", dims[0], 1, MOST_GROUPS);
}

/* New scratch with the expert of each row, and with the FLOAT product. */
static aclnnStatus plan_expert_product(Plan *plan, const ExpertProduct *product, Tensor *groups,
                                       Tensor *values)
{
    const bool has_runs = is_packed(product->weight) && product->scale->shape.rank == 3 &&
                          product->scale->shape.dims[1] > 1;
    Tensor x, weights, ranges, sums, scale, assist, offset, totals;
    TRY(check_range("groupListType", product->form, GROUP_ENDS, GROUP_SIZES));
    TRY(plan_factors(plan, product, &x, &weights));
    const int64_t rows = x.shape.dims[0];
    TRY(plan_group_ranges(
        plan, &(Grouping){product->list, product->form, weights.shape.dims[0], rows, false},
        &ranges));
    TRY(plan_row_groups(plan, &ranges, rows, groups));
    if (has_runs) {
        TRY(check_weight_scales(&weights, product->scale));
        TRY(plan_scale_values(plan, product->scale, &scale, NULL));
    }
    TRY(plan_grouped_sums(plan, &x, &weights, has_runs ? &scale : NULL, &ranges, &sums));
    TRY(has_runs ? plan_or_number(plan, NULL, 1, &scale)
                 : plan_expert_rows(plan, product->scale, &weights, groups, &scale));
    TRY(plan_expert_rows(plan, product->assist, &weights, groups, &assist));
    TRY(plan_expert_rows(plan, product->offset, &weights, groups, &offset));
    totals = offset;
    if (product->offset) {
        TRY(plan_scratch(plan, &(Shape){2, {rows, 1}}, ACL_INT64, &totals));
        TRY(plan_reduce(plan, REDUCE_SUM, product->x, AXIS(1), &totals));
    }
    TRY(plan_scratch(plan, &sums.shape, ACL_FLOAT, values));
    const Map map = {ISA_PICK(expert_value_kernel), 5, {&sums, &scale, &assist, &offset, &totals}};
    return plan_map(plan, &map, ACL_DOUBLE, values);
}

static aclnnStatus check_routing(const FinalizeRoutingArgs *args)
{
    const Tensor *const by_row[] = {args->pertokenScaleOptional, args->logitOptional,
                                    args->rowIndexOptional};
    TRY(check_all_null(
        (const Tensor *[]){args->antiquantScaleOptional, args->antiquantOffsetOptional}, 2));
    TRY(check_rank(args->x, 2, 2));
    if (!args->scaleOptional || !args->groupListOptional ||
        (!args->rowIndexOptional && args->x->shape.dims[0] > 0))
        return NOT_BUILT("a null scale, groupList or rowIndex.");
    if (args->transposeX || args->transposeW || args->dtype != ACL_FLOAT)
        return NOT_BUILT("transposeX, transposeW or a dtype other than 0.");
    for (int i = 0; i < COUNT_OF(by_row); i++)
        if (by_row[i])
            TRY(check_same_shape(by_row[i], &(Shape){1, {args->x->shape.dims[0]}}));
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_routing_limits(Plan *plan, const FinalizeRoutingArgs *args,
                                       const Shape *shape)
{
    const char *source = MANUAL("npu_grouped_matmul_finalize_routing");
    const int64_t depth = args->x->shape.dims[1];
    const int64_t width = shape->dims[1];
    if (is_packed(args->w) ? depth != 2048 || width != 7168
                           : depth % 16 != 0 || width % 32 != 0 || width < 256)
        TRY(plan_may_fail(plan, "w", source,
                          "Each expert has %" PRId64 " by %" PRId64 " weights. Documented are %s.",
                          depth, width,
                          is_packed(args->w) ? "2048 by 7168"
                                             : "multiples of 16 by multiples of 32 from 256 on"));
    TRY(DOCUMENTED_LIMIT(plan, "npu_grouped_matmul_finalize_routing", "x",
                         "The number of rows of x", args->x->shape.dims[0], 131072));
    TRY(DOCUMENTED_LIMIT(plan, "npu_grouped_matmul_finalize_routing", "w", "The number of experts",
                         args->w->shape.dims[0], 256));
    return DOCUMENTED_LIMIT(plan, "npu_grouped_matmul_finalize_routing", "y",
                            "The number of rows of y", shape->dims[0], 16384);
}

static aclnnStatus plan_shared_expert(Plan *plan, const FinalizeRoutingArgs *args, Tensor tokens)
{
    const Tensor *shared = args->sharedInputOptional;
    Tensor weight;
    TRY(check_rank(shared, 2, 2));
    const int64_t rows = min_i64(shared->shape.dims[0], tokens.shape.dims[0]);
    TRY(check_same_shape(shared, &(Shape){2, {rows, tokens.shape.dims[1]}}));
    TRY(check_range("sharedInputOffset", args->sharedInputOffset, 0, tokens.shape.dims[0] - rows));
    TRY(plan_real_scalar(plan, "sharedInputWeight", args->sharedInputWeight, &weight));
    tensor_slice(&tokens, 0, args->sharedInputOffset, rows, 1);
    return plan_map(plan, &(Map){ISA_PICK(mul_kernel), 2, {shared, &weight}}, ACL_DOUBLE, &tokens);
}

/* The index of a row that no expert has may hold anything, as MoeInitRoutingV3 leaves it. */
static aclnnStatus plan_targets(Plan *plan, const Tensor *index, const Tensor *groups,
                                int64_t tokens, Tensor *targets)
{
    const IndexRange range = {tokens, .has_ignored = true, .ignored = INT64_MIN};
    Tensor ignored;
    Tensor claimed;
    TRY(plan_scalar(plan, "no token", ACL_INT64, &range.ignored, &ignored));
    TRY(plan_scratch(plan, &groups->shape, ACL_INT64, &claimed));
    TRY(plan_map(plan, &(Map){ISA_PICK(if_claimed_kernel), 3, {index, groups, &ignored}}, ACL_INT64,
                 &claimed));
    claimed.name = index->name;
    return plan_indices(plan, &claimed, range, targets);
}

aclnnStatus plan_finalize_routing(Plan *plan, const FinalizeRoutingArgs *args)
{
    const ExpertProduct product = {args->x,
                                   args->w,
                                   args->scaleOptional,
                                   args->biasOptional,
                                   args->offsetOptional,
                                   args->groupListOptional,
                                   args->groupListType};
    Tensor groups, values, sums, targets, by_token, logits, weights;
    TRY(check_routing(args));
    TRY(plan_expert_product(plan, &product, &groups, &values));
    const Tensor *model = args->y->shape.rank == 2 ? args->y : args->x;
    const Shape shape = {2, {model->shape.dims[0], values.shape.dims[1]}};
    TRY(plan_routing_limits(plan, args, &shape));
    TRY(plan_output(plan, args->y, &shape, ACL_FLOAT));
    TRY(plan_zero_sums(plan, &shape, &sums));
    if (args->sharedInputOptional)
        TRY(plan_shared_expert(plan, args, sums));
    if (args->rowIndexOptional) {
        TRY(plan_targets(plan, args->rowIndexOptional, &groups, shape.dims[0], &targets));
        TRY(plan_or_number(plan, args->pertokenScaleOptional, 1, &by_token));
        TRY(plan_or_number(plan, args->logitOptional, 1, &logits));
        TRY(plan_scratch(plan, &groups.shape, ACL_DOUBLE, &weights));
        TRY(plan_map(plan, &(Map){ISA_PICK(mul_kernel), 2, {&by_token, &logits}}, ACL_DOUBLE,
                     &weights));
        TRY(plan_add_rows(plan, (Links){tensor_count(&groups), .to = {&targets, 1}}, &weights,
                          &values, &sums));
    }
    return plan_copy(plan, &sums, args->y);
}

static aclnnStatus plan_gated_product(Plan *plan, const ExpertProduct *product,
                                      const Tensor *x_scale, const Tensor *smoothing, Tensor *codes,
                                      Tensor *scale)
{
    Tensor groups, unscaled, by_row, values, halves[2], gated;
    TRY(plan_expert_product(plan, product, &groups, &unscaled));
    TRY(check_same_shape(x_scale, &groups.shape));
    TRY(DOCUMENTED_LIMIT(plan, "npu_grouped_matmul_swiglu_quant_v2", "weight",
                         "The number of columns", unscaled.shape.dims[1], 10240));
    TRY(DOCUMENTED_LIMIT(plan, "npu_grouped_matmul_swiglu_quant_v2", "x",
                         "The length of a row of x", product->x->shape.dims[1],
                         is_packed(product->weight) ? 19999 : 65535));
    TRY(plan_along(plan, x_scale, &unscaled, 0, &by_row));
    TRY(plan_times(plan, &unscaled, &by_row, &values));
    values.name = "the product";
    TRY(check_halves(&values, false, halves));
    TRY(plan_scratch(plan, &halves[0].shape, ACL_FLOAT, &gated));
    TRY(plan_map(plan, &(Map){ISA_PICK(silu_gated_kernel), 2, {&halves[0], &halves[1]}}, ACL_FLOAT,
                 &gated));
    if (smoothing) {
        const Tensor plain = gated;
        TRY(plan_group_factors(plan, smoothing, product->weight->shape.dims[0], &groups, &plain,
                               &by_row));
        TRY(plan_times(plan, &plain, &by_row, &gated));
    }
    return plan_dynamic_codes(plan, &gated, ACL_INT8, codes, scale);
}

aclnnStatus plan_swiglu_product_v2(Plan *plan, const SwigluProductV2Args *args)
{
    const TensorList assist = args->weightAssistMatrix;
    TRY(check_all_null(&args->bias, 1));
    if (args->dequantMode > 1 || args->quantMode != 0 || args->dequantDtype != ACL_FLOAT)
        return NOT_BUILT("a dequantMode above 1, or a dequantDtype or quantMode other than 0.");
    TRY(check_range("dequantMode", args->dequantMode, 0, 1)); /* the scales' shape says the rest */
    TRY(check_list_length("weight", args->weight.length, 1));
    TRY(check_list_length("weightScale", args->weightScale.length, 1));
    TRY(check_list_length("weightAssistMatrix", assist.length, assist.length > 0));
    const ExpertProduct product = {args->x,
                                   args->weight.members,
                                   args->weightScale.members,
                                   assist.length ? assist.members : NULL,
                                   .list = args->groupList,
                                   .form = args->groupListType};
    return plan_gated_product(plan, &product, args->xScale, args->smoothScale, args->output,
                              args->outputScale);
}

aclnnStatus plan_swiglu_product(Plan *plan, const SwigluProductArgs *args)
{
    const ExpertProduct product = {
        args->x,           args->weight, args->weightScale, args->bias, .list = args->groupList,
        .form = GROUP_ENDS};
    TRY(check_all_null(&args->offset, 1));
    return plan_gated_product(plan, &product, args->xScale, NULL, args->output, args->outputScale);
}
