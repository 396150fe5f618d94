/* Operators that join a list of tensors, or cut one into a list. */
#include "plan/attributes.h"
#include "plan/promote.h"
#include "plan/views.h"
#include "plans/shape.h"

static aclnnStatus promote_members(TensorList list, aclDataType *dtype)
{
    if (list.length == 0)
        return shim_fail(RULE_LIST_LENGTH, "tensors has no members.");
    Tensor joint = list.members[0];
    for (int64_t i = 1; i < list.length; i++) {
        joint.shape.rank = list.members[i].shape.rank; /* so that neither counts for less */
        joint.dtype = result_dtype((const Tensor *[]){&joint, &list.members[i]}, 2);
    }
    *dtype = joint.dtype;
    return ACLNN_SUCCESS;
}

/* A member takes the result's dtype on its way to an output of yet another. */
static aclnnStatus plan_member(Plan *plan, const Tensor *member, aclDataType dtype,
                               const Tensor *part)
{
    const uint64_t scratch_mark = plan_scratch_mark(plan);
    Tensor promoted = *member;
    if (member->dtype != dtype && part->dtype != dtype)
        TRY(plan_dense(plan, member, dtype, &promoted));
    plan_scratch_release(plan, scratch_mark);
    return plan_copy(plan, &promoted, part);
}

/* PyTorch lets a tensor of shape [0] join any others. */
static bool is_skipped(const Tensor *member)
{
    return member->shape.rank == 1 && member->shape.dims[0] == 0;
}

aclnnStatus plan_cat(Plan *plan, const CatArgs *args)
{
    const Tensor *members = args->tensors.members;
    aclDataType dtype = ACL_DT_UNDEFINED;
    TRY(promote_members(args->tensors, &dtype));
    const Tensor *end = members + args->tensors.length;
    const Tensor *model = members;
    while (model < end - 1 && is_skipped(model))
        model++;
    int axis = 0;
    TRY(check_rank(model, 1, MAX_RANK));
    if (!is_skipped(model))
        TRY(check_dim(model, args->dim, &axis));
    Shape shape = model->shape;
    shape.dims[axis] = 0;
    for (const Tensor *member = model; member < end; member++) {
        if (is_skipped(member))
            continue;
        Shape expected = shape;
        TRY(check_rank(member, shape.rank, shape.rank));
        expected.dims[axis] = member->shape.dims[axis];
        TRY(shim_observed(check_same_shape(member, &expected), "a public report on Cat"));
        shape.dims[axis] += member->shape.dims[axis];
        TRY(check_size("The result", &shape));
    }
    TRY(plan_output(plan, args->out, &shape, dtype));

    int64_t first = 0;
    for (const Tensor *member = model; member < end; member++) {
        if (is_skipped(member))
            continue;
        Tensor part = *args->out;
        tensor_slice(&part, axis, first, member->shape.dims[axis], 1);
        TRY(plan_member(plan, member, dtype, &part));
        first += member->shape.dims[axis];
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_stack(Plan *plan, const StackArgs *args)
{
    const Tensor *members = args->tensors.members;
    aclDataType dtype = ACL_DT_UNDEFINED;
    TRY(promote_members(args->tensors, &dtype));
    TRY(check_rank(members, 0, MAX_RANK - 1));
    for (int64_t i = 1; i < args->tensors.length; i++)
        TRY(check_same_shape(&members[i], &members->shape));
    const int rank = members->shape.rank;
    Tensor result = {.name = "the result", .shape = members->shape};
    result.shape.dims[result.shape.rank++] = args->tensors.length;
    int axis = 0;
    TRY(check_dim(&result, args->dim, &axis));
    tensor_move_axis(&result, rank, axis);
    TRY(plan_output(plan, args->out, &result.shape, dtype));
    for (int64_t i = 0; i < args->tensors.length; i++) {
        Tensor part = *args->out;
        tensor_slice(&part, axis, i, 1, 1);
        tensor_move_axis(&part, axis, rank);
        tensor_keep_axes(&part, 0, rank);
        TRY(plan_member(plan, &members[i], dtype, &part));
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_piece(Plan *plan, Tensor self, int axis, int64_t first, int64_t length,
                              Tensor *out)
{
    tensor_slice(&self, axis, first, length, 1);
    return plan_view_output(plan, &self, out);
}

aclnnStatus plan_split_tensor(Plan *plan, const SplitTensorArgs *args)
{
    int axis = 0;
    TRY(check_rank(args->self, 1, MAX_RANK));
    TRY(check_dim(args->self, args->dim, &axis));
    const int64_t extent = args->self->shape.dims[axis];
    TRY(check_range("splitSections", (int64_t)args->splitSections, extent > 0, INT64_MAX));
    const int64_t size = min_i64((int64_t)args->splitSections, extent);
    TRY(check_list_length("out", args->out.length, extent > 0 ? ceil_div(extent, size) : 1));
    for (int64_t i = 0; i < args->out.length; i++)
        TRY(plan_piece(plan, *args->self, axis, i * size, min_i64(size, extent - i * size),
                       &args->out.members[i]));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_split_with_size(Plan *plan, const SplitWithSizeArgs *args)
{
    const IntArray sizes = args->splitSize;
    int axis = 0;
    TRY(check_rank(args->self, 1, MAX_RANK));
    TRY(check_dim(args->self, args->dim, &axis));
    int64_t left = args->self->shape.dims[axis];
    for (int64_t i = 0; i < sizes.length && left >= 0; i++)
        left = sizes.values[i] < 0 ? -1 : left - sizes.values[i];
    if (left != 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "splitSize is %s, expected sizes that add up to %" PRId64 ".",
                         list_text(sizes.values, sizes.length).chars, args->self->shape.dims[axis]);
    TRY(check_list_length("out", args->out.length, sizes.length));
    for (int64_t i = 0, first = 0; i < sizes.length; first += sizes.values[i++])
        TRY(plan_piece(plan, *args->self, axis, first, sizes.values[i], &args->out.members[i]));
    return ACLNN_SUCCESS;
}
