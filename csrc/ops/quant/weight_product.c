/* Products with quantised weights, which are restored one panel at a time. */
#include "engine/matrix.h"
#include "ops/quant/weights.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/slots.h"
#include "plans/quant.h"

ISA_DECLARE(WeightKernel, weight_kernel);

enum { Y, X, WEIGHT, SCALE, OFFSET, BIAS, SLOTS };
enum { MAX_LINE = 1024, MAX_ROWS = 512, MAX_COLUMNS = 256 };

/* A unit of work is a block of y. A line of weights is as they lie: a column, or else a row. */
typedef struct {
    int64_t group; /* rows of weights that share a scale */
    bool is_int4;
    bool lines_are_columns;
    int64_t block_rows;
    int64_t block_columns;
    int64_t panel_depth;
    int64_t panel_columns;
    const WeightKernel *weights;
    FewRowsProduct *few_rows;
    Conversion from_half;
    Conversion from_bias;
    Conversion to_half;
} Blocking;

typedef struct {
    int64_t k; /* where it starts */
    int64_t n;
    int64_t depth;
    int64_t columns;
} Panel;

/* The scales or offsets of a panel: a row for each run of codes, laid out like the lines. */
static void read_factors(const Job *job, int operand, Panel panel, float *factors)
{
    const Blocking *blocking = job->params;
    const int64_t runs = ceil_div(panel.depth, CODE_RUN);
    const Matrix all =
        matrix_columns(matrix_at(&job->operands[operand], 0), panel.n, panel.columns);
    if (blocking->lines_are_columns && blocking->group == CODE_RUN) {
        matrix_read(matrix_transposed(matrix_dense(factors, ACL_FLOAT, panel.columns, runs)),
                    &blocking->from_half, matrix_rows(all, panel.k / CODE_RUN, runs));
        return;
    }
    float row[MAX_COLUMNS];
    const int64_t run_step = blocking->lines_are_columns ? 1 : panel.columns;
    const int64_t column_step = blocking->lines_are_columns ? runs : 1;
    for (int64_t run = 0, held = -1; run < runs; run++) {
        const int64_t group = (panel.k + run * CODE_RUN) / blocking->group;
        if (group != held)
            matrix_read(matrix_dense(row, ACL_FLOAT, 1, panel.columns), &blocking->from_half,
                        matrix_rows(all, group, 1));
        held = group;
        for (int64_t i = 0; i < panel.columns; i++)
            factors[run * run_step + i * column_step] = row[i];
    }
}

static int64_t factor_count(const Blocking *blocking)
{
    return ceil_div(blocking->panel_depth, CODE_RUN) * blocking->panel_columns;
}

/* Adds the product of x and a panel to `sums`. */
static void add_panel(const Job *job, Panel panel, Matrix x, Matrix sums, float *values,
                      float *scales)
{
    const Blocking *blocking = job->params;
    const Tensor *weight = &job->operands[WEIGHT];
    float *offsets = scales + factor_count(blocking);
    read_factors(job, SCALE, panel, scales);
    if (job->operands[OFFSET].data)
        read_factors(job, OFFSET, panel, offsets);
    const bool by_column = blocking->lines_are_columns;
    const int64_t lines = by_column ? panel.columns : panel.depth;
    const int64_t length = by_column ? panel.depth : panel.columns;
    const int64_t step = weight->strides[by_column ? 0 : 1];
    const int64_t line_step = weight->strides[by_column ? 1 : 0];
    const int8_t *bytes = (const int8_t *)weight->data +
                          (by_column ? panel.n : panel.k) * line_step +
                          (by_column ? panel.k : panel.n) / (blocking->is_int4 ? 2 : 1) * step;
    const bool is_fused =
        blocking->weights->dot && x.rows == 1 && by_column && step == 1 && length % CODE_RUN == 0;
    for (int64_t i = 0; i < lines; i++) {
        const int64_t at = by_column ? i * ceil_div(length, CODE_RUN) : i / CODE_RUN * length;
        const CodeLine line = {bytes + i * line_step, step,        blocking->is_int4, by_column,
                               scales + at,           offsets + at};
        if (is_fused)
            ((float *)sums.data)[i] += blocking->weights->dot((const float *)x.data, &line, length);
        else
            blocking->weights->restore(values + i * length, &line, length);
    }
    const Matrix restored = matrix_dense(values, ACL_FLOAT, lines, length);
    const Matrix weights = by_column ? matrix_transposed(restored) : restored;
    if (x.rows > FEW_ROWS)
        gemm(sums, x, weights, 1, 1);
    else if (!is_fused)
        blocking->few_rows(sums, x, weights, 1, 1);
}

static void multiply_block(const Job *job, float *slot, int64_t m, int64_t n)
{
    const Blocking *blocking = job->params;
    const Matrix y =
        matrix_columns(matrix_rows(matrix_at(&job->operands[Y], 0), m, blocking->block_rows), n,
                       blocking->block_columns);
    const Matrix x = matrix_rows(matrix_at(&job->operands[X], 0), m, y.rows);
    float *values = slot;
    float *sums = values + blocking->panel_depth * blocking->panel_columns;
    float *factors = sums + blocking->block_rows * blocking->block_columns;
    const Matrix c = matrix_dense(sums, ACL_FLOAT, y.rows, y.columns);
    memset(factors, 0, 2 * (size_t)factor_count(blocking) * sizeof(float));
    if (job->operands[BIAS].data)
        matrix_read(c, &blocking->from_bias,
                    matrix_columns(matrix_rows(matrix_at(&job->operands[BIAS], 0), m, y.rows), n,
                                   y.columns));
    else
        memset(sums, 0, (size_t)(y.rows * y.columns) * sizeof(float));
    for (int64_t column = 0; column < y.columns; column += blocking->panel_columns)
        for (int64_t k = 0; k < x.columns; k += blocking->panel_depth) {
            const Matrix part = matrix_columns(c, column, blocking->panel_columns);
            const Matrix a = matrix_columns(x, k, blocking->panel_depth);
            add_panel(job, (Panel){k, n + column, a.columns, part.columns}, a, part, values,
                      factors);
        }
    matrix_write(y, &blocking->to_half, c);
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
    for (int64_t block = begin; block < end; block++)
        multiply_block(job, slot, block / across * blocking->block_rows,
                       block % across * blocking->block_columns);
}

static void multiply(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], block_count(job->params, &job->operands[Y]),
                   multiply_blocks);
}

/* With few rows the time is that of reading the weights, so a panel is long and fits a cache. */
static void choose_blocks(Blocking *blocking, int64_t rows, int64_t depth, int64_t columns)
{
    const bool streams = rows <= FEW_ROWS && blocking->lines_are_columns;
    blocking->block_rows = min_i64(rows, MAX_ROWS);
    blocking->block_columns = min_i64(columns, streams ? 64 : MAX_COLUMNS);
    blocking->panel_columns = streams ? 8 : blocking->block_columns;
    blocking->panel_depth = min_i64(depth, streams ? MAX_LINE : rows <= FEW_ROWS ? CODE_RUN : 256);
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
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "antiquantGroupSize is %" PRId64
                         ", expected 64 or 128 for DT_INT4 weights in FRACTAL_NZ.",
                         group);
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
    const Tensor *requantiser =
        args->quantScaleOptional ? args->quantScaleOptional : args->quantOffsetOptional;
    const Tensor *bias = args->biasOptional;
    const aclDataType bias_dtype = args->x->dtype == ACL_BF16 ? ACL_FLOAT : ACL_FLOAT16;
    if (requantiser)
        return shim_fail(RULE_OPTION_UNSUPPORTED, "%s is not implemented, and must be null.",
                         requantiser->name);
    TRY(check_range("innerPrecise", args->innerPrecise, 0, 1));
    TRY(check_same_dtype(args->antiquantScale, args->x));
    TRY(check_same_dtype(args->antiquantOffsetOptional, args->x));
    if (bias && bias->dtype != bias_dtype && bias->dtype != args->x->dtype)
        return shim_fail(RULE_DTYPE_MISMATCH, "%s is %s, expected %s for x of %s.", bias->name,
                         dtype_name(bias->dtype), dtype_name(bias_dtype),
                         dtype_name(args->x->dtype));
    TRY(check_rank(args->x, 2, 2));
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
    choose_blocks(&blocking, shape->dims[0], depth, shape->dims[1]);
    if (shape->dims[0] > FEW_ROWS)
        TRY(gemm_prepare());
    blocking.weights = ISA_PICK(weight_kernel);
    blocking.few_rows = few_rows_product();
    blocking.from_half = conversion_between(args->x->dtype, ACL_FLOAT);
    blocking.to_half = conversion_between(ACL_FLOAT, args->x->dtype);
    if (args->biasOptional)
        blocking.from_bias = conversion_between(args->biasOptional->dtype, ACL_FLOAT);
    Tensor x, scale, offset, bias, slots;
    TRY(plan_dense(plan, args->x, ACL_FLOAT, &x));
    TRY(plan_slots(plan,
                   slot_count(block_count(&blocking, args->y), depth * blocking.block_columns),
                   blocking.panel_depth * blocking.panel_columns +
                       blocking.block_rows * blocking.block_columns + 2 * factor_count(&blocking),
                   ACL_FLOAT, &slots));
    return plan_step(
        plan, &(StepSpec){multiply, PARAMS(blocking),
                          USES(WRITES(args->y), READS(&x), READS(bytes),
                               READS(spread(args->antiquantScale, factors, &scale)),
                               READS(spread(args->antiquantOffsetOptional, factors, &offset)),
                               READS(spread(args->biasOptional, shape, &bias)), WRITES(&slots))});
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
                    args->x->dtype));
    if (tensor_count(args->y) == 0)
        return ACLNN_SUCCESS;
    return plan_blocks(plan, args, blocking, &bytes, &factors);
}
