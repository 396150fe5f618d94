/* One product for each group, as a layer of experts needs. */
#include "ops/linalg/grouped.h"

#include "plan/attributes.h"
#include "plan/product.h"
#include "plans/linalg.h"

ISA_DECLARE(MapKernel, relu_kernel);
ISA_DECLARE(MapKernel, gelu_tanh_kernel);
ISA_DECLARE(MapKernel, fast_gelu_kernel);
ISA_DECLARE(MapKernel, silu_kernel);

enum { BY_LISTS = -1, BY_ROWS = 0, BY_DEPTH = 2 };

static aclnnStatus check_unused(const TensorList *lists, int count)
{
    for (int i = 0; i < count; i++)
        if (lists[i].length > 0)
            return NOT_BUILT("%s.", lists[i].members[0].name);
    return ACLNN_SUCCESS;
}

/* With codes, `out` gets the plain sums. */
static aclnnStatus plan_group(Plan *plan, const Groups *groups, int64_t group, const Tensor *x,
                              const Tensor *rows, const Tensor *out)
{
    const uint64_t mark = plan_scratch_mark(plan);
    const bool has_bias = groups->bias.length > 0 && !has_codes(groups);
    Tensor weight;
    TRY(plan_group_weight(plan, groups, group, &weight));
    TRY(check_same_shape(&weight, &(Shape){2, {columns_of(x), columns_of(out)}}));
    const Tensor bias = has_bias ? of_group(groups, groups->bias, group) : weight;
    TRY(plan_product_part(plan, &(Product){x, &weight, 1, &bias, has_bias},
                          (ProductPart){rows, false}, out));
    plan_scratch_release(plan, mark);
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_scaled(Plan *plan, const Groups *groups, const Tensor *sums,
                               const Tensor *vectors, const Tensor *by_token, const Tensor *out)
{
    Tensor by_row;
    TRY(plan_along(plan, by_token, sums, 0, &by_row));
    const Scaling scaling = {groups->bias.length ? &vectors[0] : NULL,
                             groups->scale.length ? &vectors[1] : NULL, by_token ? &by_row : NULL,
                             .activation = groups->activation, .is_bias_early = groups->is_split};
    return plan_scaled_sums(plan, sums, &scaling, out);
}

/* `first` is the row of its member of x at which the group starts. */
static aclnnStatus plan_known_group(Plan *plan, const Groups *groups, int64_t group,
                                    const Tensor *x, int64_t first, const Tensor *out)
{
    if (!has_codes(groups))
        return plan_group(plan, groups, group, x, NULL, out);
    const TensorList lists[] = {groups->bias, groups->scale};
    Tensor vectors[2];
    Tensor by_token;
    Tensor sums;
    for (int i = 0; i < 2; i++)
        if (lists[i].length > 0)
            vectors[i] = of_group(groups, lists[i], group);
    if (groups->by_token.length > 0) {
        by_token = groups->by_token.members[groups->x.length > 1 ? group : 0];
        tensor_slice(&by_token, 0, first, x->shape.dims[0], 1);
    }
    TRY(plan_scratch(plan, &out->shape, ACL_DOUBLE, &sums));
    TRY(plan_group(plan, groups, group, x, NULL, &sums));
    return plan_scaled(plan, groups, &sums, vectors, groups->by_token.length ? &by_token : NULL,
                       out);
}

static aclnnStatus plan_joined_output(Plan *plan, const Groups *groups)
{
    Shape shape = {2, {0, columns_of(groups->weight.members)}};
    for (int64_t i = 0; i < groups->x.length; i++)
        shape.dims[0] += groups->x.members[i].shape.dims[0];
    return plan_output(plan, groups->out.members, &shape, groups->dtype);
}

/* For groups that phase 1 knows: the members of x, or rows of its one member up to `ends`. */
static aclnnStatus plan_known_groups(Plan *plan, const Groups *groups, const int64_t *ends)
{
    TRY(check_list_length("x", groups->x.length, ends ? 1 : groups->count));
    if (groups->is_joined)
        TRY(plan_joined_output(plan, groups));
    for (int64_t group = 0, row = 0; group < groups->count; group++) {
        Tensor x = groups->x.members[ends ? 0 : group];
        if (ends) {
            const int64_t rows = x.shape.dims[0];
            TRY(check_rank(&x, 2, 2));
            TRY(check_range("An end in groupList", ends[group],
                            group + 1 < groups->count ? row : rows, rows));
            tensor_slice(&x, 0, row, ends[group] - row, 1);
        }
        Tensor part = groups->out.members[0];
        Tensor *out = groups->is_joined ? &part : &groups->out.members[group];
        Shape shape = x.shape;
        shape.dims[shape.rank - 1] =
            columns_of(&groups->weight.members[groups->is_stacked ? 0 : group]);
        if (groups->is_joined)
            tensor_slice(out, 0, row, shape.dims[0], 1);
        else
            TRY(plan_output(plan, out, &shape, groups->dtype));
        TRY(plan_known_group(plan, groups, group, &x, ends ? row : 0, out));
        row += shape.dims[0];
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_grouped_matmul(Plan *plan, const GroupedMatmulArgs *args)
{
    Groups groups = {args->x,       args->weight,         args->bias,
                     args->scale,   args->antiquantScale, args->antiquantOffset,
                     .out = args->y};
    TRY(check_unused(&args->offset, 1));
    TRY(plan_group_operands(plan, &groups, args->splitItem));
    if (args->groupList.length == 0 || args->x.length > 1)
        return plan_known_groups(plan, &groups, NULL);
    TRY(check_list_length("groupList", args->groupList.length, groups.count));
    return plan_known_groups(plan, &groups, args->groupList.values);
}

static aclnnStatus plan_scaled_by_rows(Plan *plan, const Groups *groups, const Tensor *ranges,
                                       const Tensor *sums)
{
    const TensorList lists[] = {groups->bias, groups->scale};
    Tensor vectors[2];
    Tensor row_groups;
    TRY(plan_row_groups(plan, ranges, sums->shape.dims[0], &row_groups));
    for (int i = 0; i < 2; i++)
        if (lists[i].length > 0)
            TRY(plan_group_vectors(plan, groups, lists[i], &row_groups, &vectors[i]));
    return plan_scaled(plan, groups, sums, vectors,
                       groups->by_token.length ? groups->by_token.members : NULL,
                       groups->out.members);
}

static aclnnStatus plan_by_rows(Plan *plan, const Groups *groups, const Tensor *list, int64_t form)
{
    const Tensor *x = groups->x.members;
    const Tensor *out = groups->out.members;
    Tensor ranges;
    Tensor result;
    if (form == GROUP_PAIRS && !has_codes(groups))
        TRY(plan_may_fail(plan, "groupListType", MANUAL("npu_grouped_matmul"),
                          "groupListType 2 is documented only for INT8 operands."));
    TRY(plan_group_ranges(plan, &(Grouping){list, form, groups->count, x->shape.dims[0], false},
                          &ranges));
    TRY(plan_joined_output(plan, groups));
    TRY(plan_result(plan, out, has_codes(groups) ? ACL_DOUBLE : x->dtype, &result));
    TRY(plan_fill(plan, 0, &result));
    for (int64_t group = 0; group < groups->count; group++) {
        const Tensor range = layer_of(&ranges, group);
        TRY(plan_group(plan, groups, group, x, &range, &result));
    }
    return has_codes(groups) ? plan_scaled_by_rows(plan, groups, &ranges, &result)
                             : plan_copy(plan, &result, out);
}

/* Each group's product goes into its own matrix of `out`, on top of the addend, if any. */
static aclnnStatus plan_by_depth(Plan *plan, Product product, const Tensor *list, int64_t form,
                                 const Tensor *out)
{
    const int64_t depth = product.a->shape.dims[1];
    const int64_t count = out->shape.dims[0];
    Tensor ranges;
    Tensor result;
    TRY(check_same_shape(product.b, &(Shape){2, {depth, columns_of(product.b)}}));
    TRY(check_range("groupListType", form, GROUP_ENDS, GROUP_SIZES));
    TRY(check_range("The number of groups", count, 1, MAX_GROUPS));
    TRY(plan_group_ranges(plan, &(Grouping){list, form, count, depth, false}, &ranges));
    TRY(plan_scratch(plan, &out->shape, out->dtype, &result));
    TRY(product.addend ? plan_copy(plan, product.addend, &result) : plan_fill(plan, 0, &result));
    for (int64_t group = 0; group < count; group++) {
        const Tensor range = layer_of(&ranges, group);
        const Tensor sums = layer_of(&result, group);
        const Product part = {product.a, product.b, 1, &sums, product.addend != NULL};
        TRY(plan_product_part(plan, &part, (ProductPart){&range, true}, &sums));
    }
    return plan_copy(plan, &result, out);
}

static Shape stack_shape(const Tensor *list, const Tensor *a, const Tensor *b)
{
    return (Shape){3, {tensor_count(list), a->shape.dims[0], columns_of(b)}};
}

static aclnnStatus choose_activation(int64_t type, const MapKernel **kernel)
{
    enum { NONE, RELU, GELU_TANH, GELU_ERF, FAST_GELU, SILU };
    const MapKernel *const kernels[] = {[RELU] = ISA_PICK(relu_kernel),
                                        [GELU_TANH] = ISA_PICK(gelu_tanh_kernel),
                                        [FAST_GELU] = ISA_PICK(fast_gelu_kernel),
                                        [SILU] = ISA_PICK(silu_kernel)};
    TRY(check_range("actType", type, NONE, SILU));
    *kernel = kernels[type];
    return type == GELU_ERF ? NOT_BUILT("actType 3.") : ACLNN_SUCCESS;
}

aclnnStatus plan_grouped_matmul_weight_nz(Plan *plan, const GroupedMatmulWeightNzArgs *args)
{
    const TensorList unused[] = {args->offset, args->activationInput, args->activationQuantScale,
                                 args->activationQuantOffset};
    Groups groups = {args->x,
                     args->weight,
                     args->bias,
                     args->scale,
                     args->antiquantScale,
                     args->antiquantOffset,
                     args->perTokenScale,
                     .out = args->out};
    const Tensor *list = args->groupList;
    TRY(check_unused(unused, COUNT_OF(unused)));
    TRY(choose_activation(args->actType, &groups.activation));
    if (args->groupType != BY_LISTS && args->groupType != BY_ROWS && args->groupType != BY_DEPTH)
        return NOT_BUILT("a groupType other than -1, 0 and 2.");
    TRY(check_range("groupListType", args->groupListType, GROUP_ENDS, GROUP_PAIRS));
    TRY(plan_group_operands(plan, &groups, args->splitItem));
    if (args->quantGroupSize != 0 && !groups.is_split) /* there, the scales' shape says it */
        return NOT_BUILT("a quantGroupSize for any but 8-bit x and 4-bit weights.");
    if (args->groupType == BY_LISTS ||
        (args->groupType == BY_ROWS && (!list || args->x.length > 1)))
        return plan_known_groups(plan, &groups, NULL);
    if (!groups.is_joined)
        return NOT_BUILT("a splitItem of 0 or 1 with groups that groupList gives.");
    if (args->groupType == BY_ROWS)
        return plan_by_rows(plan, &groups, list, args->groupListType);

    const Product product = {.a = args->x.members, .b = args->weight.members};
    if (!list || args->x.length > 1 || args->weight.length > 1 || args->bias.length > 0 ||
        dtype_kind(product.b->dtype) == KIND_INTEGER)
        return NOT_BUILT("groupType 2 with a bias, codes, several operands or no groupList.");
    const Shape shape = stack_shape(list, product.a, product.b);
    TRY(plan_output(plan, args->out.members, &shape, product.a->dtype));
    return plan_by_depth(plan, product, list, args->groupListType, args->out.members);
}

aclnnStatus plan_grouped_matmul_add(Plan *plan, const GroupedMatmulAddArgs *args)
{
    Tensor x = *args->x;
    if (!args->transposeX || args->transposeWeight || args->groupType != BY_DEPTH)
        return NOT_BUILT("any form but transposeX, no transposeWeight and groupType 2.");
    TRY(check_rank(&x, 2, 2));
    TRY(check_rank(args->weight, 2, 2));
    TRY(check_same_dtype(args->weight, &x));
    tensor_move_axis(&x, 0, 1);
    const Shape shape = stack_shape(args->groupList, &x, args->weight);
    Tensor sums = *args->yRef;
    const int64_t *dims = sums.shape.dims;
    if (sums.shape.rank == 2 && dims[1] == shape.dims[2] && shape.dims[0] > 0 &&
        dims[0] % shape.dims[0] == 0 && dims[0] / shape.dims[0] == shape.dims[1])
        (void)tensor_reshape(&sums, &shape); /* any strides let an axis be split */
    TRY(check_same_shape(&sums, &shape));
    const Product product = {.a = &x, .b = args->weight, .addend = &sums};
    return plan_by_depth(plan, product, args->groupList, args->groupListType, &sums);
}
