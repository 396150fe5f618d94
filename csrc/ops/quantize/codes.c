#include "ops/quantize/codes.h"

#include "plan/groups.h"
#include "plan/reshape.h"
#include "plans/quantize.h"

ISA_DECLARE(MapKernel, divided_code_kernel);
ISA_DECLARE(MapKernel, multiplied_code_kernel);
ISA_DECLARE(MapKernel, smoothed_kernel);

enum { INT4_HIGHEST = 7, INT4_PER_WORD = 8 };

aclnnStatus check_rint(const char *mode)
{
    return mode && strcmp(mode, "rint") != 0 ? NOT_BUILT("a roundMode other than \"rint\".")
                                             : ACLNN_SUCCESS;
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

aclnnStatus plan_group_rows(Plan *plan, const Tensor *table, const Tensor *ends, int64_t rows,
                            Tensor *expanded)
{
    Tensor ranges;
    Tensor groups;
    TRY(check_rank(table, 2, 2));
    TRY(plan_group_ranges(plan, &(Grouping){ends, GROUP_ENDS, table->shape.dims[0], rows, true},
                          &ranges));
    TRY(plan_row_groups(plan, &ranges, rows, &groups));
    return plan_by_group(plan, table, &groups, expanded);
}

aclnnStatus check_halves(const Tensor *x, bool alternates, Tensor *halves)
{
    const int last = x->shape.rank - 1;
    const int64_t half = x->shape.dims[last] / 2;
    if (x->shape.dims[last] % 2 != 0)
        return shim_fail(RULE_AXIS_ODD,
                         "The last axis of %s has %" PRId64 " elements, an odd number.", x->name,
                         x->shape.dims[last]);
    for (int i = 0; i < 2; i++) {
        halves[i] = *x;
        tensor_slice(&halves[i], last, alternates ? i : i * half, half, 1 + alternates);
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_group_factors(Plan *plan, const Tensor *table, int64_t count, const Tensor *groups,
                               const Tensor *x, Tensor *factors)
{
    const int last = x->shape.rank - 1;
    Tensor matrix = *table;
    TRY(check_rank(table, 1, 2));
    const int64_t length = table->shape.dims[table->shape.rank - 1];
    const bool is_one_each = table->shape.rank == 1 ? length == count : length == 1;
    const Shape shape = {2, {count, is_one_each ? 1 : x->shape.dims[last]}};
    if (table->shape.rank == 2 || length != shape_count(&shape) || (count > 1 && !is_one_each))
        TRY(check_same_shape(table, &shape));
    TRY(plan_reshape(plan, &matrix, &shape));
    if (!groups) {
        *factors = layer_of(&matrix, 0);
        return ACLNN_SUCCESS;
    }
    Shape spread = x->shape;
    spread.dims[last] = shape.dims[1];
    TRY(plan_by_group(plan, &matrix, groups, factors));
    (void)tensor_reshape(factors, &spread);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_times(Plan *plan, const Tensor *x, const Tensor *factors, Tensor *product)
{
    TRY(plan_scratch(plan, &x->shape, ACL_FLOAT, product));
    return plan_map(plan, &(Map){ISA_PICK(smoothed_kernel), 2, {x, factors}}, ACL_FLOAT, product);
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
        return NOT_BUILT("a dstType other than 2 (INT8) and 3 (INT32).");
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

aclnnStatus plan_static_codes(Plan *plan, const Tensor *x, const Tensor *scale,
                              const Tensor *offset, bool divides, int64_t type, Tensor *out)
{
    Coding coding = {divides ? ISA_PICK(divided_code_kernel) : ISA_PICK(multiplied_code_kernel), x,
                     scale, .offset = offset};
    TRY(check_code_type(type, &coding));
    return plan_signed_codes(plan, &coding, out);
}

/* The first code is in the lowest bits. */
static void unpack_nibbles(const Job *job)
{
    int8_t *codes = (int8_t *)job->operands[0].data;
    const uint8_t *bytes = (const uint8_t *)job->operands[1].data;
    const int64_t count = tensor_count(&job->operands[0]) / 2;
    for (int64_t i = 0; i < count; i++) {
        codes[2 * i] = (int8_t)(((bytes[i] & 15) ^ 8) - 8);
        codes[2 * i + 1] = (int8_t)((bytes[i] >> 4 ^ 8) - 8);
    }
}

aclnnStatus plan_unpacked(Plan *plan, const Tensor *x, int axis, Tensor *codes)
{
    Tensor lines = *x;
    Tensor dense;
    tensor_ensure_axis(&lines);
    const int last = lines.shape.rank - 1;
    const int packed = x->is_int4 ? (uint8_t)x->packed_axis : axis < 0 ? last : axis;
    lines.is_int4 = false;
    tensor_move_axis(&lines, packed, last);
    TRY(plan_dense(plan, &lines, lines.dtype, &dense));
    lines.shape.dims[last] *= x->is_int4 ? 2 : INT4_PER_WORD;
    TRY(check_size(x->name, &lines.shape));
    TRY(plan_scratch(plan, &lines.shape, ACL_INT8, codes));
    TRY(plan_step(plan, &(StepSpec){unpack_nibbles, USES(WRITES(codes), READS(&dense))}));
    tensor_move_axis(codes, last, packed);
    codes->name = lines.name;
    return ACLNN_SUCCESS;
}
