/* Quantisation with scales that the values' own range gives. */
#include <math.h>

#include "ops/quantize/codes.h"
#include "plan/attributes.h"
#include "plan/product.h"
#include "plan/reduce.h"
#include "plan/reshape.h"
#include "plans/quantize.h"

ISA_DECLARE(MapKernel, divided_code_kernel);
ISA_DECLARE(MapKernel, range_step_kernel);
ISA_DECLARE(MapKernel, range_offset_kernel);

enum { PER_TOKEN, PER_CHANNEL, PER_TENSOR };

aclnnStatus plan_smoothed(Plan *plan, const Tensor *x, const Tensor *factors,
                          const Tensor *group_ends, Tensor *smoothed)
{
    const int64_t width = x->shape.dims[x->shape.rank - 1];
    *smoothed = *x;
    if (!factors)
        return group_ends ? shim_fail(RULE_NULL_ARGUMENT, "%s needs smoothScalesOptional.",
                                      group_ends->name)
                          : ACLNN_SUCCESS;
    Tensor by_row = *factors;
    if (group_ends) {
        TRY(check_same_shape(factors, &(Shape){2, {tensor_count(group_ends), width}}));
        TRY(plan_group_rows(plan, factors, group_ends, tensor_count(x) / width, &by_row));
        (void)tensor_reshape(&by_row, &x->shape);
    } else
        TRY(check_same_shape(factors, &(Shape){1, {width}}));
    return plan_times(plan, x, &by_row, smoothed);
}

/* Without an offset, zero keeps the code 0. With one, the values' range fills that of the codes. */
static aclnnStatus plan_range_scales(Plan *plan, const Coding *coding, AxisSet axes)
{
    Tensor bottom;
    Tensor top;
    Tensor steps;
    Tensor highest;
    TRY(plan_scratch(plan, &coding->scale->shape, ACL_FLOAT, &top));
    TRY(plan_reduce(plan, coding->offset ? REDUCE_MAX : REDUCE_ABS_MAX, coding->x, axes, &top));
    if (coding->offset) {
        TRY(plan_scratch(plan, &top.shape, ACL_FLOAT, &bottom));
        TRY(plan_reduce(plan, REDUCE_MIN, coding->x, axes, &bottom));
    } else
        TRY(plan_real_scalar(plan, "zero", 0, &bottom));
    TRY(plan_real_scalar(plan, "the steps", coding->highest - (coding->offset ? coding->lowest : 0),
                         &steps));
    TRY(plan_map(plan, &(Map){ISA_PICK(range_step_kernel), 3, {&bottom, &top, &steps}}, ACL_FLOAT,
                 coding->scale));
    if (!coding->offset)
        return ACLNN_SUCCESS;
    TRY(plan_real_scalar(plan, "the highest code", coding->highest, &highest));
    return plan_map(plan, &(Map){ISA_PICK(range_offset_kernel), 3, {&top, coding->scale, &highest}},
                    ACL_FLOAT, coding->offset);
}

static aclnnStatus check_range_exists(const Tensor *x, AxisSet axes)
{
    if (reduced_count(&x->shape, axes) == 0)
        return shim_fail(RULE_EMPTY_AXIS, "The input has shape %s, so a scale has no values.",
                         shape_text(&x->shape).chars);
    return ACLNN_SUCCESS;
}

/* All that share a position on the other axes share a scale. `outputs` are the codes, the scale and
 * the offset, and the last two may be null. */
static aclnnStatus plan_by_range(Plan *plan, const Tensor *values, AxisSet axes, int64_t type,
                                 Tensor *const *outputs)
{
    const Shape kept = reduced_shape(&values->shape, axes, true);
    const Shape shape =
        axes == ALL_AXES ? (Shape){1, {1}} : reduced_shape(&values->shape, axes, false);
    Tensor found[2];
    Coding coding = {ISA_PICK(divided_code_kernel), values, &found[0],
                     .offset = outputs[2] ? &found[1] : NULL};
    TRY(check_code_type(type, &coding));
    TRY(check_range_exists(values, axes));
    for (int i = 0; i < 2; i++) {
        TRY(plan_output(plan, outputs[1 + i], &shape, ACL_FLOAT));
        TRY(plan_scratch(plan, &kept, ACL_FLOAT, &found[i]));
    }
    TRY(plan_range_scales(plan, &coding, axes));
    TRY(plan_signed_codes(plan, &coding, outputs[0]));
    for (int i = 0; i < 2; i++) {
        (void)tensor_reshape(&found[i], &shape);
        TRY(plan_copy(plan, &found[i], outputs[1 + i]));
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_dynamic_codes(Plan *plan, const Tensor *values, int64_t type, Tensor *codes,
                               Tensor *scale)
{
    return plan_by_range(plan, values, AXIS(values->shape.rank - 1), type,
                         (Tensor *[]){codes, scale, NULL});
}

aclnnStatus plan_dynamic_quant(Plan *plan, const DynamicQuantArgs *args)
{
    Tensor values;
    TRY(check_rank(args->x, 2, MAX_RANK));
    const AxisSet last = AXIS(args->x->shape.rank - 1);
    TRY(check_range_exists(args->x, last));
    TRY(plan_smoothed(plan, args->x, args->smoothScalesOptional, args->groupIndexOptional,
                      &values));
    return plan_by_range(plan, &values, last, args->dstType,
                         (Tensor *[]){args->yOut, args->scaleOut, args->offsetOut});
}

aclnnStatus plan_dynamic_quant_v4(Plan *plan, const DynamicQuantV4Args *args)
{
    const Tensor *factors = args->smoothScalesOptional;
    Tensor *offset = args->isSymmetrical ? NULL : args->offsetOut;
    Tensor values = *args->x;
    Tensor by_row;
    int mode = PER_TOKEN;
    TRY(check_choice("quantMode", args->quantMode,
                     (const char *[]){"pertoken", "perchannel", "pertensor", NULL}, &mode));
    if (args->dstTypeMax != 0)
        return NOT_BUILT("a dstTypeMax other than 0.");
    if (!args->isSymmetrical && !offset)
        return shim_fail(RULE_NULL_ARGUMENT, "offsetOut is null, and isSymmetrical is false.");
    if (mode == PER_TOKEN)
        return plan_dynamic_quant(plan, &(DynamicQuantArgs){args->x, factors,
                                                            args->groupIndexOptional, args->dstType,
                                                            args->yOut, args->scaleOut, offset});
    if (args->groupIndexOptional || (factors && mode == PER_TENSOR))
        return NOT_BUILT("groups with \"perchannel\", or any smoothing with \"pertensor\".");
    TRY(check_rank(args->x, 2, MAX_RANK));
    const int rows = args->x->shape.rank - 2;
    if (factors) {
        TRY(check_same_shape(factors, &(Shape){1, {args->x->shape.dims[rows]}}));
        TRY(plan_along(plan, factors, args->x, rows, &by_row));
        TRY(plan_times(plan, args->x, &by_row, &values));
    }
    return plan_by_range(plan, &values, mode == PER_TENSOR ? ALL_AXES : AXIS(rows), args->dstType,
                         (Tensor *[]){args->yOut, args->scaleOut, offset});
}

aclnnStatus plan_rotate_quant(Plan *plan, const RotateQuantArgs *args)
{
    const Tensor *rotation = args->rotation;
    const int64_t *dims = args->x->shape.dims;
    Tensor runs = *args->x;
    Tensor rotated;
    TRY(check_all_null(&args->alphaOptional, 1));
    TRY(check_rint(args->roundMode));
    if (args->scaleAlg != 0 || args->dstTypeMax != 0 || args->transposeY ||
        (args->axis != -1 && args->axis != args->x->shape.rank - 1))
        return NOT_BUILT("a scaleAlg, a dstTypeMax, transposeY, or an axis other than the last.");
    TRY(check_same_dtype(rotation, args->x));
    TRY(check_rank(args->x, 2, 2));
    TRY(check_rank(rotation, 2, 2));
    const int64_t side = rotation->shape.dims[0];
    if (side == 0 || rotation->shape.dims[1] != side || dims[1] % side != 0)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "rotation has shape %s, expected a square whose side divides %" PRId64 ".",
                         shape_text(&rotation->shape).chars, dims[1]);
    if (side < 16 || side > 1024 || dims[1] < 128 || dims[1] > 16000 || dims[1] % 8 != 0)
        TRY(plan_may_fail(plan, "x", MANUAL("npu_rotate_quant"),
                          "Documented are rotations of 16 to 1024, and rows of 128 to 16000 in "
                          "steps of 8. These have %" PRId64 " and %" PRId64 ".",
                          side, dims[1]));
    TRY(plan_reshape(plan, &runs, &(Shape){2, {tensor_count(args->x) / side, side}}));
    TRY(plan_scratch(plan, &runs.shape, args->x->dtype, &rotated));
    TRY(plan_product(plan, &(Product){&runs, rotation, .alpha = 1}, &rotated));
    (void)tensor_reshape(&rotated, &args->x->shape);
    return plan_dynamic_codes(plan, &rotated, dtype_or(args->yOut, ACL_INT8), args->yOut,
                              args->scaleOut);
}

/* SPREAD has each value's scale. */
enum { SCALES, SPREAD, VALUES };

typedef struct {
    int64_t length;
    float least_scale;
} Blocks;

static void scale_some_blocks(const Job *job, int64_t begin, int64_t end)
{
    const Blocks *blocks = job->params;
    const Shape *shape = &job->operands[VALUES].shape;
    const int64_t width = shape->dims[shape->rank - 1];
    const int64_t across = ceil_div(width, blocks->length);
    for (int64_t block = begin; block < end; block++) {
        const int64_t column = block % across * blocks->length;
        const int64_t first = block / across * width + column;
        const int64_t last = first + min_i64(blocks->length, width - column);
        float top = 0;
        for (int64_t i = first; i < last; i++) {
            const float size = fabsf(((const float *)job->operands[VALUES].data)[i]);
            top = size > top || isnan(size) ? size : top;
        }
        const float scale =
            top / INT8_MAX < blocks->least_scale ? blocks->least_scale : top / INT8_MAX;
        ((float *)job->operands[SCALES].data)[block] = scale;
        for (int64_t i = first; i < last; i++)
            ((float *)job->operands[SPREAD].data)[i] = scale;
    }
}

static void scale_blocks(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[SCALES]),
                 rows_per_piece(((const Blocks *)job->params)->length), scale_some_blocks);
}

aclnnStatus plan_dynamic_block_quant(Plan *plan, const DynamicBlockQuantArgs *args)
{
    const Blocks blocks = {args->colBlockSize, (float)args->minScale};
    Shape shape = args->x->shape;
    Tensor dense[VALUES + 1];
    if (args->dstType != ACL_INT8 || args->rowBlockSize != 1 || args->dstTypeMax != 0)
        return NOT_BUILT("a dstType other than 2, a rowBlockSize other than 1, or a dstTypeMax.");
    TRY(check_rint(args->roundModeOptional));
    TRY(check_real_range("minScale", args->minScale, 0, INFINITY));
    TRY(check_range("colBlockSize", args->colBlockSize, 1, MAX_EXTENT));
    TRY(check_rank(args->x, 2, 3));
    if (args->colBlockSize != 128)
        TRY(plan_may_fail(plan, "colBlockSize", MANUAL("npu_dynamic_block_quant"),
                          "colBlockSize is %" PRId64 ", and only 128 is documented.",
                          args->colBlockSize));
    shape.dims[shape.rank - 1] = ceil_div(shape.dims[shape.rank - 1], blocks.length);
    TRY(plan_output(plan, args->scaleOut, &shape, ACL_FLOAT));
    TRY(plan_dense(plan, args->x, ACL_FLOAT, &dense[VALUES]));
    TRY(plan_scratch(plan, &shape, ACL_FLOAT, &dense[SCALES]));
    TRY(plan_scratch(plan, &args->x->shape, ACL_FLOAT, &dense[SPREAD]));
    TRY(plan_step(plan, &(StepSpec){scale_blocks, PARAMS(blocks),
                                    USES(WRITES(&dense[SCALES]), WRITES(&dense[SPREAD]),
                                         READS(&dense[VALUES]))}));
    TRY(plan_static_codes(plan, &dense[VALUES], &dense[SPREAD], NULL, true, ACL_INT8, args->yOut));
    return plan_copy(plan, &dense[SCALES], args->scaleOut);
}
