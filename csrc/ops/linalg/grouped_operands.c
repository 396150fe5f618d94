#include "ops/linalg/grouped.h"
#include "plan/attributes.h"

enum { LONGEST_LIST = 128, LONGEST_ROW = 65535 };

/* Gives a list members of its own, since an argument's may be used again. */
static aclnnStatus plan_own_members(Plan *plan, TensorList *list)
{
    if (list->length == 0)
        return ACLNN_SUCCESS;
    const size_t size = (size_t)list->length * sizeof(Tensor);
    Tensor *members = plan_alloc(plan, size);
    if (!members)
        return OUT_OF_MEMORY;
    list->members = memcpy(members, list->members, size);
    return ACLNN_SUCCESS;
}

static aclnnStatus check_none(TensorList list, const char *reason)
{
    return list.length == 0 ? ACLNN_SUCCESS
                            : shim_fail(RULE_DTYPE_MISMATCH, "%s is given, and is only for %s.",
                                        list.members->name, reason);
}

static aclnnStatus check_uniform(TensorList list, int lowest_rank, int highest_rank)
{
    for (int64_t i = 0; i < list.length; i++) {
        TRY(check_rank(&list.members[i], lowest_rank, highest_rank));
        TRY(check_same_dtype(&list.members[i], list.members));
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus check_float_rows(Groups *groups)
{
    const Tensor *weight = groups->weight.members;
    groups->dtype = groups->x.members->dtype;
    TRY(check_none(groups->scale, "an integer x"));
    TRY(check_none(groups->by_token, "an integer x"));
    if (groups->activation)
        return NOT_BUILT("an actType other than 0 for a floating-point x.");
    if (groups->bias.length > 0 && groups->bias.members->dtype == ACL_INT32)
        return check_same_dtype(groups->bias.members, groups->x.members);
    if (dtype_kind(weight->dtype) == KIND_INTEGER && groups->antiquant_scale.length > 0)
        return check_same_dtype(groups->antiquant_scale.members, groups->x.members);
    TRY(check_none(groups->antiquant_scale, "integer weights"));
    TRY(check_none(groups->antiquant_offset, "integer weights"));
    return check_same_dtype(groups->x.members, weight);
}

static aclnnStatus check_code_rows(Groups *groups)
{
    const Tensor *x = groups->x.members;
    const Tensor *weight = groups->weight.members;
    const aclDataType scale = groups->scale.length ? groups->scale.members->dtype : ACL_INT32;
    const bool has_words = scale == ACL_INT64 || scale == ACL_UINT64;
    TRY(check_none(groups->antiquant_scale, "a floating-point x"));
    TRY(check_none(groups->antiquant_offset, "a floating-point x"));
    groups->is_split = is_split(x, weight);
    if (groups->is_split && groups->scale.length == 0)
        return shim_fail(RULE_NULL_ARGUMENT, "4-bit weights need a scale.");
    if (!is_packed(weight))
        TRY(check_same_dtype(x, weight));
    const aclDataType usual = scale == ACL_INT32 || scale == ACL_BF16 ? scale
                              : has_words && !is_packed(weight)       ? ACL_INT8
                                                                      : ACL_FLOAT16;
    groups->dtype = dtype_or(groups->out.members, usual);
    if (groups->scale.length == 0 && groups->dtype != ACL_INT32)
        return shim_fail(RULE_DTYPE_MISMATCH, "The output is %s, and without a scale it is INT32.",
                         dtype_name(groups->dtype));
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_codes(Plan *plan, Groups *groups)
{
    TRY(plan_own_members(plan, &groups->x));
    TRY(plan_own_members(plan, &groups->weight));
    for (int64_t i = 0; i < groups->x.length; i++) {
        const Tensor x = groups->x.members[i];
        TRY((groups->is_split ? plan_split_codes : plan_row_codes)(plan, &x,
                                                                   &groups->x.members[i]));
    }
    for (int64_t i = 0; i < groups->weight.length; i++) {
        const Tensor weight = groups->weight.members[i];
        const Tensor *x = &groups->x.members[i < groups->x.length ? i : 0];
        TRY(plan_weight_codes(plan, &weight, columns_of(x), &groups->weight.members[i]));
    }
    return ACLNN_SUCCESS;
}

/* A group may have one scale for all its columns. */
static aclnnStatus plan_column_scales(Plan *plan, const Tensor *weight, Tensor *scale)
{
    const Shape shape = by_column_shape(weight);
    Shape single = shape;
    Tensor given = *scale;
    single.dims[shape.rank - 1] = 1;
    TRY(check_one_scale_per_column(&given));
    if (shape.rank == 2 && given.shape.rank == 1 && given.shape.dims[0] == shape.dims[0])
        (void)tensor_reshape(&given, &single);
    if (!shapes_equal(&given.shape, &single))
        TRY(check_same_shape(&given, &shape));
    TRY(plan_scale_values(plan, &given, scale, NULL));
    tensor_broadcast(scale, &shape);
    return ACLNN_SUCCESS;
}

/* 4-bit weights are restored before the product, where their scales come before the bias or vary
 * down a column. */
static aclnnStatus plan_restoring_scales(Plan *plan, Groups *groups)
{
    groups->antiquant_scale = groups->scale;
    groups->scale.length = 0;
    for (int64_t i = 0; i < groups->weight.length; i++) {
        const Tensor given = groups->antiquant_scale.members[i];
        TRY(check_weight_scales(&groups->weight.members[i], &given));
        TRY(plan_scale_values(plan, &given, &groups->antiquant_scale.members[i], NULL));
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_vectors(Plan *plan, Groups *groups, bool restores)
{
    TRY(plan_own_members(plan, &groups->scale));
    TRY(plan_own_members(plan, &groups->by_token));
    if (restores)
        TRY(plan_restoring_scales(plan, groups));
    for (int64_t i = 0; i < groups->weight.length; i++) {
        const Tensor *weight = &groups->weight.members[i];
        const Shape columns = by_column_shape(weight);
        if (groups->bias.length > 0)
            TRY(check_same_shape(&groups->bias.members[i], &columns));
        if (groups->scale.length > 0)
            TRY(plan_column_scales(plan, weight, &groups->scale.members[i]));
        if (groups->antiquant_scale.length > 0)
            TRY(check_weight_scales(weight, &groups->antiquant_scale.members[i]));
        if (groups->antiquant_offset.length > 0)
            TRY(check_same_shape(&groups->antiquant_offset.members[i],
                                 &groups->antiquant_scale.members[i].shape));
    }
    for (int64_t i = 0; i < groups->by_token.length; i++) {
        Tensor *scale = &groups->by_token.members[i];
        TRY(check_rank(&groups->x.members[i], 2, 2));
        TRY(check_same_shape(scale, &(Shape){scale->shape.rank == 2 ? 2 : 1,
                                             {groups->x.members[i].shape.dims[0], 1}}));
        tensor_keep_axes(scale, 0, 1);
    }
    return ACLNN_SUCCESS;
}

/* The limit is on the axis along which a matrix lies in memory. */
static int64_t longest_row(TensorList list)
{
    int64_t longest = 0;
    for (const Tensor *member = list.members; member < list.members + list.length; member++) {
        const int last = member->shape.rank - 1;
        const bool is_transposed = member->strides[last] > 1 && member->strides[last - 1] == 1;
        longest = max_i64(longest, member->shape.dims[last - is_transposed]);
    }
    return longest;
}

aclnnStatus plan_group_operands(Plan *plan, Groups *groups, int64_t split_item)
{
    const TensorList like_weight[] = {groups->bias, groups->scale, groups->antiquant_scale,
                                      groups->antiquant_offset};
    if (groups->x.length == 0 || groups->weight.length == 0)
        return shim_fail(RULE_LIST_LENGTH, "%s is empty.", groups->x.length ? "weight" : "x");
    TRY(check_range("splitItem", split_item, 0, 3));
    const Tensor *first = groups->weight.members;
    groups->is_joined = split_item >= 2;
    groups->is_stacked = groups->weight.length == 1 && first->shape.rank == 3;
    groups->count = groups->is_stacked ? first->shape.dims[0] : groups->weight.length;
    TRY(check_range("The number of groups", groups->count, 1, MAX_GROUPS));
    TRY(check_list_length("The output", groups->out.length, groups->is_joined ? 1 : groups->count));
    for (int i = 0; i < COUNT_OF(like_weight); i++)
        if (like_weight[i].length > 0) {
            TRY(check_list_length("A list of biases, scales or offsets", like_weight[i].length,
                                  groups->weight.length));
            TRY(check_uniform(like_weight[i], 0, MAX_RANK));
        }
    if (groups->by_token.length > 0)
        TRY(check_list_length("perTokenScale", groups->by_token.length, groups->x.length));
    TRY(check_uniform(groups->x, 2, groups->is_joined ? 2 : MAX_RANK));
    TRY(check_uniform(groups->weight, 2 + groups->is_stacked, 2 + groups->is_stacked));
    TRY(has_codes(groups) ? check_code_rows(groups) : check_float_rows(groups));
    TRY(DOCUMENTED_LIMIT(plan, "npu_grouped_matmul", "weight", "The length of weight",
                         groups->weight.length, LONGEST_LIST));
    TRY(DOCUMENTED_LIMIT(plan, "npu_grouped_matmul", "x", "The inner axis of x",
                         longest_row(groups->x), LONGEST_ROW));
    TRY(DOCUMENTED_LIMIT(plan, "npu_grouped_matmul", "weight", "The inner axis of weight",
                         longest_row(groups->weight), LONGEST_ROW));
    const bool has_runs = groups->scale.length > 0 && is_packed(first) &&
                          groups->scale.members->shape.rank == first->shape.rank;
    if (has_runs && !groups->is_split && groups->bias.length > 0)
        return NOT_BUILT("a bias for 4-bit x with scales for runs of weights.");
    if ((has_runs || groups->is_split) && groups->dtype == ACL_INT32)
        return shim_fail(RULE_DTYPE_MISMATCH, "The output is INT32, and the weights have scales.");
    TRY(plan_codes(plan, groups));
    return plan_vectors(plan, groups, has_runs || groups->is_split);
}

aclnnStatus plan_group_weight(Plan *plan, const Groups *groups, int64_t group, Tensor *weight)
{
    const Tensor codes = *weight = of_group(groups, groups->weight, group);
    if (groups->antiquant_scale.length == 0)
        return ACLNN_SUCCESS;
    const bool has_offset = groups->antiquant_offset.length > 0;
    const Tensor scale = of_group(groups, groups->antiquant_scale, group);
    const Tensor offset = has_offset ? of_group(groups, groups->antiquant_offset, group) : scale;
    return plan_restored(plan, &codes, &scale, has_offset ? &offset : NULL,
                         has_codes(groups) ? ACL_FLOAT : groups->dtype, weight);
}

aclnnStatus plan_group_vectors(Plan *plan, const Groups *groups, TensorList list,
                               const Tensor *row_groups, Tensor *rows)
{
    Tensor table = *list.members;
    if (!groups->is_stacked) {
        TRY(plan_scratch(plan, &(Shape){2, {list.length, columns_of(&table)}}, table.dtype,
                         &table));
        for (int64_t group = 0; group < list.length; group++) {
            const Tensor row = layer_of(&table, group);
            TRY(plan_copy(plan, &list.members[group], &row));
        }
    }
    return plan_by_group(plan, &table, row_groups, rows);
}
