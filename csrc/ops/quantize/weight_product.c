/* Products with quantised weights, which are restored one panel at a time. */
#include "engine/float_product.h"
#include "engine/lookahead.h"
#include "ops/quantize/products.h"
#include "ops/quantize/weights.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/slots.h"
#include "plans/quantize.h"

ISA_DECLARE(WeightKernel, weight_kernel);

enum { Y, X, WEIGHT, SCALE, OFFSET, BIAS, SLOTS };
enum { MAX_DEPTH = 4096, MAX_ROWS = 512, MAX_FUSED_ROWS = 16 };

/* A unit of work is a block of y. A line of weights is as they lie: a column, or else a row. */
typedef struct {
    int64_t group; /* rows of weights that share a scale */
    bool is_int4;
    bool lines_are_columns;
    bool is_fused; /* the weights are multiplied as they are restored, and never stored */
    int64_t block_rows;
    int64_t block_columns;
    int64_t panel_depth;
    const WeightKernel *weights;
    const FloatKernels *floats;
    Conversion from_bias;
    Conversion to_result;
} Blocking;

typedef struct {
    float *sums;
    float *scales;
    float *offsets;
    float *values;
    float *packed;
} Buffers;

static Buffers take_buffers(SlotLayout *layout, const Blocking *blocking)
{
    const int64_t depth = blocking->panel_depth;
    const int64_t columns = blocking->block_columns;
    Buffers buffers = {0};
    buffers.sums = slot_take(layout, blocking->block_rows * blocking->block_columns, ACL_FLOAT);
    buffers.scales = slot_take(layout, ceil_div(depth, CODE_RUN) * columns, ACL_FLOAT);
    buffers.offsets = slot_take(layout, ceil_div(depth, CODE_RUN) * columns, ACL_FLOAT);
    buffers.values = slot_take(layout, blocking->is_fused ? 0 : depth * columns, ACL_FLOAT);
    buffers.packed = slot_take(
        layout, blocking->block_rows <= FEW_ROWS ? 0 : float_product_buffer_size(depth, columns),
        ACL_FLOAT);
    return buffers;
}

/* Some rows of the weights, and the groups that they lie in. */
typedef struct {
    int64_t first;
    int64_t depth;
    int64_t first_group;
    int64_t group_count;
    uint8_t groups[MAX_DEPTH / CODE_RUN]; /* of each run, from first_group on */
} Band;

static void move_band(Band *band, int64_t first, int64_t depth, int64_t group)
{
    band->first = first;
    band->depth = depth;
    band->first_group = first / group;
    band->group_count = 1;
    for (int64_t at = 0, end = group - first % group; at < depth; at += CODE_RUN) {
        band->group_count += at == end;
        end += at == end ? group : 0;
        band->groups[at / CODE_RUN] = (uint8_t)(band->group_count - 1);
    }
}

/* The scales or offsets of a panel, laid out like its lines. Returns the length of a row of them.
 */
static int64_t read_factors(const Job *job, int operand, const Band *band, int64_t n,
                            int64_t columns, float *buffer)
{
    const Blocking *blocking = job->params;
    Matrix factors = matrix_rows(matrix_columns(matrix_at(&job->operands[operand], 0), n, columns),
                                 band->first_group, band->group_count);
    if (blocking->lines_are_columns)
        factors = matrix_transposed(factors);
    blocking->floats->widen(buffer, factors.columns, &factors);
    return factors.columns;
}

/* Those of the block from column `n` on, if they are one run of memory. */
static Matrix later_scales(const Job *job, const Band *band, int64_t n)
{
    const Matrix all = matrix_at(&job->operands[SCALE], 0);
    if (n >= all.columns || band->group_count != all.rows || all.row_step != 1 ||
        all.column_step != all.rows)
        return (Matrix){0};
    const Matrix block = matrix_columns(all, n, ((const Blocking *)job->params)->block_columns);
    return matrix_dense(block.data, block.dtype, 1, block.rows * block.columns);
}

static CodeLines read_panel(const Job *job, const Band *band, int64_t n, int64_t columns,
                            const Buffers *buffers)
{
    const Blocking *blocking = job->params;
    const Tensor *weight = &job->operands[WEIGHT];
    const bool by_column = blocking->lines_are_columns;
    CodeLines lines = {.bytes = (const int8_t *)weight->data,
                       .count = by_column ? columns : band->depth,
                       .length = by_column ? band->depth : columns,
                       .step = weight->strides[by_column ? 0 : 1],
                       .line_step = weight->strides[by_column ? 1 : 0],
                       .is_int4 = blocking->is_int4,
                       .are_columns = by_column,
                       .groups = band->groups,
                       .scales = buffers->scales,
                       .offsets = job->operands[OFFSET].data ? buffers->offsets : NULL};
    lines.bytes += (by_column ? n : band->first) * lines.line_step +
                   (by_column ? band->first : n) / (lines.is_int4 ? 2 : 1) * lines.step;
    lines.factor_step = read_factors(job, SCALE, band, n, columns, buffers->scales);
    lines.wanted = later_scales(job, band, n + columns);
    if (lines.offsets)
        read_factors(job, OFFSET, band, n, columns, buffers->offsets);
    return lines;
}

static void add_panel(const Blocking *blocking, Matrix sums, Matrix x, const CodeLines *lines,
                      const Buffers *buffers)
{
    if (blocking->is_fused) {
        blocking->weights->add_product(sums, x, lines);
        return;
    }
    blocking->weights->restore(buffers->values, lines);
    const Matrix restored = matrix_dense(buffers->values, ACL_FLOAT, lines->count, lines->length);
    const Matrix weights = lines->are_columns ? matrix_transposed(restored) : restored;
    blocking->floats->multiply(&(FloatProduct){sums, x, weights, 1, 1, .buffer = buffers->packed});
}

static void multiply_block(const Job *job, const Buffers *buffers, int64_t m, int64_t n)
{
    const Blocking *blocking = job->params;
    const Matrix y =
        matrix_columns(matrix_rows(matrix_at(&job->operands[Y], 0), m, blocking->block_rows), n,
                       blocking->block_columns);
    const Matrix x = matrix_rows(matrix_at(&job->operands[X], 0), m, y.rows);
    const Matrix c = matrix_dense(buffers->sums, ACL_FLOAT, y.rows, y.columns);
    if (job->operands[BIAS].data)
        matrix_read(c, &blocking->from_bias,
                    matrix_columns(matrix_rows(matrix_at(&job->operands[BIAS], 0), m, y.rows), n,
                                   y.columns));
    else
        memset(c.data, 0, (size_t)(y.rows * y.columns) * sizeof(float));
    for (int64_t k = 0; k < x.columns; k += blocking->panel_depth) {
        const Matrix a = matrix_columns(x, k, blocking->panel_depth);
        Band band;
        move_band(&band, k, a.columns, blocking->group);
        const CodeLines lines = read_panel(job, &band, n, y.columns, buffers);
        add_panel(blocking, c, a, &lines, buffers);
    }
    matrix_write(y, &blocking->to_result, c);
}

static int64_t block_count(const Blocking *blocking, const Tensor *y)
{
    return ceil_div(y->shape.dims[0], blocking->block_rows) *
           ceil_div(y->shape.dims[1], blocking->block_columns);
}

static void multiply_blocks(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Blocking *blocking = job->params;
    const int64_t across = ceil_div(job->operands[Y].shape.dims[1], blocking->block_columns);
    const Buffers buffers = take_buffers(&(SlotLayout){slot, 0}, blocking);
    for (int64_t block = begin; block < end; block++)
        multiply_block(job, &buffers, block / across * blocking->block_rows,
                       block % across * blocking->block_columns);
}

static void multiply(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], block_count(job->params, &job->operands[Y]),
                   multiply_blocks);
}

/* With few rows the time is that of reading the weights, so they are read in long lines. */
static void choose_blocks(Blocking *blocking, const Tensor *bytes, const Shape *y, int64_t depth)
{
    enum { SIDE = 256 };
    const int64_t rows = y->dims[0];
    const int64_t columns = y->dims[1];
    blocking->is_fused = rows <= MAX_FUSED_ROWS && blocking->lines_are_columns &&
                         bytes->strides[0] == 1 && depth % CODE_RUN == 0;
    blocking->block_rows = min_i64(rows, MAX_ROWS);
    blocking->block_columns = blocking->is_fused
                                  ? min_i64(lines_per_piece(columns, depth), 8 * SIDE)
                                  : min_i64(columns, SIDE);
    const bool has_short_panels = rows <= FEW_ROWS && !blocking->lines_are_columns;
    blocking->panel_depth = min_i64(depth, blocking->is_fused ? MAX_DEPTH
                                           : has_short_panels ? CODE_RUN
                                                              : SIDE);
}

/* Views the weights as bytes. INT32 holds eight INT4 along the axis that falls short of x. */
static aclnnStatus plan_weight_bytes(Plan *plan, const Tensor *weight, int64_t depth,
                                     Blocking *blocking, Tensor *bytes, Shape *shape)
{
    *bytes = *weight;
    *shape = weight->shape;
    blocking->is_int4 = weight->is_int4 || weight->dtype == ACL_INT32;
    blocking->lines_are_columns = weight->is_int4     ? weight->packed_axis == 0
                                  : blocking->is_int4 ? shape->dims[0] != depth
                                                      : weight->strides[0] == 1;
    const int axis = blocking->lines_are_columns ? 0 : 1;
    if (weight->dtype == ACL_INT32) {
        Tensor lines = *weight;
        tensor_move_axis(&lines, axis, 1);
        TRY(plan_dense(plan, &lines, ACL_INT32, bytes));
        bytes->dtype = ACL_UINT8;
        bytes->shape.dims[1] *= 4;
        tensor_make_dense(bytes);
        tensor_move_axis(bytes, 1, axis);
    }
    shape->dims[axis] = bytes->shape.dims[axis] * (blocking->is_int4 ? 2 : 1);
    if (shape->dims[0] != depth)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "weight holds %s values, and x has %" PRId64 " columns.",
                         shape_text(shape).chars, depth);
    return ACLNN_SUCCESS;
}

static aclnnStatus check_group_size(const WeightQuantProductArgs *args, bool is_int4, int64_t depth)
{
    const int64_t group = args->antiquantGroupSize;
    if (group < 0 || group % CODE_RUN != 0 || group > depth)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "antiquantGroupSize is %" PRId64
                         ", expected 0 or a multiple of 32 up to %" PRId64 ".",
                         group, depth);
    if (is_int4 && args->weight->format == ACL_FORMAT_FRACTAL_NZ && group != 0 && group != 64 &&
        group != 128)
        return shim_observed(shim_fail(RULE_ATTRIBUTE_RANGE,
                                       "antiquantGroupSize is %" PRId64
                                       ", expected 64 or 128 for DT_INT4 weights in FRACTAL_NZ.",
                                       group),
                             "a public report on WeightQuantBatchMatmulV2");
    return ACLNN_SUCCESS;
}

/* It has the whole shape; or with one row, only the columns, or one value if it may. */
static aclnnStatus check_factors(const Tensor *tensor, const Shape *shape, bool may_be_one)
{
    TRY(check_rank(tensor, 1, 2));
    const bool is_row = tensor->shape.rank == 1 && tensor->shape.dims[0] == shape->dims[1];
    if (shape->dims[0] == 1 && (is_row || (may_be_one && tensor_count(tensor) == 1)))
        return ACLNN_SUCCESS;
    return check_same_shape(tensor, shape);
}

static aclnnStatus check_operands(const WeightQuantProductArgs *args)
{
    const Tensor *bias = args->biasOptional;
    const aclDataType bias_dtype = args->x->dtype == ACL_BF16 ? ACL_FLOAT : ACL_FLOAT16;
    const Tensor *offset = args->antiquantOffsetOptional;
    if (args->quantOffsetOptional && !args->quantScaleOptional)
        return shim_fail(RULE_NULL_ARGUMENT, "quantOffsetOptional needs quantScaleOptional.");
    TRY(check_range("innerPrecise", args->innerPrecise, 0, 1));
    if (dtype_kind(args->antiquantScale->dtype) == KIND_FLOAT) {
        TRY(check_same_dtype(args->antiquantScale, args->x));
        TRY(check_same_dtype(offset, args->x));
    } else if (offset && offset->dtype != ACL_INT32)
        return shim_fail(RULE_DTYPE_MISMATCH, "%s is %s, expected INT32 for a scale of 64 bits.",
                         offset->name, dtype_name(offset->dtype));
    if (bias && bias->dtype != bias_dtype && bias->dtype != args->x->dtype)
        return shim_fail(RULE_DTYPE_MISMATCH, "%s is %s, expected %s for x of %s.", bias->name,
                         dtype_name(bias->dtype), dtype_name(bias_dtype),
                         dtype_name(args->x->dtype));
    TRY(shim_observed(check_rank(args->x, 2, 2), "a public report on WeightQuantBatchMatmulV2"));
    return check_rank(args->weight, 2, 2);
}

/* Null stays null. */
static const Tensor *spread(const Tensor *tensor, const Shape *shape, Tensor *view)
{
    if (!tensor)
        return NULL;
    *view = *tensor;
    tensor_broadcast(view, shape);
    return view;
}

static aclnnStatus plan_blocks(Plan *plan, const WeightQuantProductArgs *args, Blocking blocking,
                               const Tensor *bytes, const Shape *factors)
{
    const Shape *shape = &args->y->shape;
    const int64_t depth = args->x->shape.dims[1];
    choose_blocks(&blocking, bytes, shape, depth);
    blocking.weights = ISA_PICK(weight_kernel);
    blocking.floats = ISA_PICK(float_kernels);
    blocking.to_result = conversion_between(ACL_FLOAT, args->y->dtype);
    if (args->biasOptional)
        blocking.from_bias = conversion_between(args->biasOptional->dtype, ACL_FLOAT);
    Tensor x, scale, offset, bias, slots;
    TRY(plan_dense(plan, args->x, ACL_FLOAT, &x));
    SlotLayout layout = {0};
    (void)take_buffers(&layout, &blocking);
    TRY(plan_slots(plan,
                   slot_count(block_count(&blocking, args->y), depth * blocking.block_columns),
                   layout.size, ACL_UINT8, &slots));
    return plan_step(
        plan, &(StepSpec){multiply, PARAMS(blocking),
                          USES(WRITES(args->y), READS(&x), READS(bytes),
                               READS(spread(args->antiquantScale, factors, &scale)),
                               READS(spread(args->antiquantOffsetOptional, factors, &offset)),
                               READS(spread(args->biasOptional, shape, &bias)), WRITES(&slots))});
}

static aclnnStatus plan_documented_limits(Plan *plan, const WeightQuantProductArgs *args,
                                          const Shape *weights)
{
    const char *source = MANUAL("npu_weight_quant_batchmatmul");
    const int64_t rows = args->x->shape.dims[0];
    const int64_t *dims = weights->dims;
    if (dtype_kind(args->antiquantScale->dtype) != KIND_FLOAT &&
        (rows > 96 || dims[0] % 64 != 0 || dims[1] % 64 != 0))
        TRY(plan_may_fail(plan, "antiquantScale", source,
                          "A scale of 64 bits is documented for up to 96 rows of x, and weights "
                          "whose extents are multiples of 64."));
    TRY(DOCUMENTED_LIMIT(plan, "npu_weight_quant_batchmatmul", "weight",
                         "The longer axis of weight", max_i64(dims[0], dims[1]), UINT16_MAX));
    return DOCUMENTED_LIMIT(
        plan, "npu_weight_quant_batchmatmul", "x", "The number of rows of a transposed x",
        args->x->strides[0] == 1 && args->x->strides[1] > 1 ? rows : 0, UINT16_MAX);
}

/* The blocks read floating-point factors, and write sums that are then quantised, if at all. */
static aclnnStatus plan_converted(Plan *plan, const WeightQuantProductArgs *args, Blocking blocking,
                                  const Tensor *bytes, const Shape *factors)
{
    WeightQuantProductArgs plain = *args;
    Tensor scale, offset, sums;
    TRY(plan_scale_values(plan, args->antiquantScale, &scale, NULL));
    plain.antiquantScale = &scale;
    if (args->antiquantOffsetOptional && args->antiquantOffsetOptional->dtype == ACL_INT32) {
        TRY(plan_dense(plan, args->antiquantOffsetOptional, ACL_FLOAT, &offset));
        plain.antiquantOffsetOptional = &offset;
    }
    if (!args->quantScaleOptional)
        return tensor_count(args->y) ? plan_blocks(plan, &plain, blocking, bytes, factors)
                                     : ACLNN_SUCCESS;
    TRY(plan_scratch(plan, &args->y->shape, ACL_FLOAT, &sums));
    plain.y = &sums;
    if (tensor_count(&sums) > 0)
        TRY(plan_blocks(plan, &plain, blocking, bytes, factors));
    TRY(plan_column_scaling(plan, args->quantScaleOptional, args->quantOffsetOptional, &sums,
                            &scale, &offset));
    return plan_scaled_sums(plan, &sums, &(Scaling){.by_column = &scale, .offset = &offset},
                            args->y);
}

aclnnStatus plan_weight_quant_product(Plan *plan, const WeightQuantProductArgs *args)
{
    Blocking blocking = {0};
    Tensor bytes;
    Shape weights;
    TRY(check_operands(args));
    const int64_t depth = args->x->shape.dims[1];
    TRY(check_range("The number of columns of x", depth, 0, MAX_EXTENT));
    TRY(plan_weight_bytes(plan, args->weight, depth, &blocking, &bytes, &weights));
    TRY(check_group_size(args, blocking.is_int4, depth));
    blocking.group = args->antiquantGroupSize ? args->antiquantGroupSize : MAX_ELEMENTS;
    const Shape factors = {2, {max_i64(ceil_div(depth, blocking.group), 1), weights.dims[1]}};
    TRY(check_factors(args->antiquantScale, &factors, args->antiquantGroupSize == 0));
    if (args->antiquantOffsetOptional)
        TRY(check_same_shape(args->antiquantOffsetOptional, &args->antiquantScale->shape));
    if (args->biasOptional)
        TRY(check_factors(args->biasOptional, &(Shape){2, {1, weights.dims[1]}}, false));
    TRY(plan_output(plan, args->y, &(Shape){2, {args->x->shape.dims[0], weights.dims[1]}},
                    args->quantScaleOptional ? ACL_INT8 : args->x->dtype));
    TRY(plan_documented_limits(plan, args, &weights));
    return plan_converted(plan, args, blocking, &bytes, &factors);
}
