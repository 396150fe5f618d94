#include "ops/quantize/codes.h"

#include "plans/quantize.h"

enum { INT4_HIGHEST = 7, INT4_PER_WORD = 8 };

aclnnStatus check_all_null(const Tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++)
        if (tensors[i] && tensor_count(tensors[i]) > 0)
            return shim_fail(RULE_OPTION_UNSUPPORTED, "%s is not implemented, and must be null.",
                             tensors[i]->name);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_or_number(Plan *plan, const Tensor *tensor, double number, Tensor *operand)
{
    if (!tensor)
        return plan_real_scalar(plan, "a default", number, operand);
    *operand = *tensor;
    return ACLNN_SUCCESS;
}

aclnnStatus plan_along(Plan *plan, const Tensor *values, const Tensor *x, int64_t dim, Tensor *view)
{
    int axis;
    TRY(plan_or_number(plan, values, 0, view));
    if (view->shape.rank > 1)
        return check_broadcast_to(view, x);
    if (tensor_count(view) == 1) {
        view->shape.rank = 0;
        return ACLNN_SUCCESS;
    }
    TRY(check_rank(x, 1, MAX_RANK));
    TRY(check_dim(x, dim, &axis));
    TRY(check_same_shape(view, &(Shape){1, {x->shape.dims[axis]}}));
    while (view->shape.rank < x->shape.rank - axis)
        view->shape.dims[view->shape.rank++] = 1;
    return ACLNN_SUCCESS;
}

static void expand_groups(const Job *job)
{
    const int64_t *ends = (const int64_t *)job->operands[2].data;
    const int64_t groups = tensor_count(&job->operands[2]);
    const int64_t rows = job->operands[0].shape.dims[0];
    const int64_t row_bytes = job->operands[0].shape.dims[1] * (int64_t)sizeof(float);
    int64_t row = 0;
    for (int64_t group = 0; group < groups; group++) {
        if (ends[group] < row || ends[group] > rows ||
            (group == groups - 1 && ends[group] < rows)) {
            job->fault->rule = RULE_GROUP_ENDS;
            text_add(&job->fault->message,
                     "Group %" PRId64 " of %" PRId64 " runs from row %" PRId64 " to %" PRId64
                     ", and there are %" PRId64 " rows.",
                     group, groups, row, ends[group], rows);
            return;
        }
        for (; row < ends[group]; row++)
            memcpy(job->operands[0].data + row * row_bytes,
                   job->operands[1].data + group * row_bytes, (size_t)row_bytes);
    }
}

aclnnStatus plan_group_rows(Plan *plan, const Tensor *table, const Tensor *ends, int64_t rows,
                            Tensor *expanded)
{
    Tensor dense_table;
    Tensor dense_ends;
    TRY(check_rank(table, 2, 2));
    TRY(check_same_shape(ends, &(Shape){1, {table->shape.dims[0]}}));
    if (tensor_count(ends) == 0)
        return shim_fail(RULE_EMPTY_AXIS, "%s names no groups.", ends->name);
    const Shape shape = {2, {rows, table->shape.dims[1]}};
    TRY(plan_dense(plan, table, ACL_FLOAT, &dense_table));
    TRY(plan_dense(plan, ends, ACL_INT64, &dense_ends));
    TRY(plan_scratch(plan, &shape, ACL_FLOAT, expanded));
    return plan_step(plan, &(StepSpec){expand_groups, USES(WRITES(expanded), READS(&dense_table),
                                                           READS(&dense_ends))});
}

aclnnStatus plan_coding(Plan *plan, const Coding *coding, const Tensor *out)
{
    Tensor offset;
    Tensor lowest;
    Tensor highest;
    TRY(plan_or_number(plan, coding->offset, 0, &offset));
    TRY(plan_real_scalar(plan, "the lowest code", coding->lowest, &lowest));
    TRY(plan_real_scalar(plan, "the highest code", coding->highest, &highest));
    const Map map = {coding->kernel, 5, {coding->x, coding->scale, &offset, &lowest, &highest}};
    return plan_map(plan, &map, coding->kernel->loops[ACL_FLOAT] ? ACL_FLOAT : ACL_DOUBLE, out);
}

aclnnStatus check_code_type(int64_t type, Coding *coding)
{
    if (type != ACL_INT8 && type != ACL_INT32)
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "dstType is %" PRId64 ". Only 2 (INT8) and 3 (INT32) are implemented.",
                         type);
    coding->highest = type == ACL_INT8 ? INT8_MAX : INT4_HIGHEST;
    coding->lowest = -coding->highest - 1;
    return ACLNN_SUCCESS;
}

aclnnStatus plan_signed_codes(Plan *plan, const Coding *coding, Tensor *out)
{
    Shape shape = coding->x->shape;
    if (coding->highest == INT8_MAX) {
        TRY(plan_output(plan, out, &shape, ACL_INT8));
        return plan_coding(plan, coding, out);
    }
    if (shape.rank == 0 || shape.dims[shape.rank - 1] % INT4_PER_WORD != 0)
        return shim_fail(RULE_SHAPE_MISMATCH, "x has shape %s, whose rows fill no whole INT32.",
                         shape_text(&shape).chars);
    Tensor codes;
    Tensor words = OPEN_SCRATCH;
    TRY(plan_scratch(plan, &shape, ACL_INT32, &codes));
    shape.dims[shape.rank - 1] /= INT4_PER_WORD;
    TRY(plan_output(plan, out, &shape, ACL_INT32));
    TRY(plan_coding(plan, coding, &codes));
    (void)tensor_reshape(&codes, &(Shape){2, {shape_count(&shape), INT4_PER_WORD}});
    TRY(plan_convert_weight_to_int4_pack(plan, &(ConvertWeightToInt4PackArgs){&codes, &words}));
    (void)tensor_reshape(&words, &shape);
    return plan_copy(plan, &words, out);
}
