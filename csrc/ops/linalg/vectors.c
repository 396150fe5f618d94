/* Products of vectors, most of which are elementwise on the right views; and traces. */
#include "ops/linalg/vectors.h"

#include "plan/elementwise.h"
#include "plan/product.h"
#include "plan/promote.h"
#include "plan/reduce.h"
#include "plans/linalg.h"

ISA_DECLARE(MapKernel, mul_kernel);

enum { DOT_PIECE = 1 << 14 };

static void sum_pieces(const Job *job, int64_t begin, int64_t end)
{
    DotLoop *loop = *(DotLoop *const *)job->params;
    const Tensor *a = &job->operands[1];
    for (int64_t piece = begin; piece < end; piece++) {
        const int64_t first = piece * DOT_PIECE;
        const int64_t offset = first * dtype_size(a->dtype);
        loop((double *)job->operands[0].data + piece, a->data + offset,
             job->operands[2].data + offset, min_i64(DOT_PIECE, tensor_count(a) - first));
    }
}

static void run_dot(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[0]), rows_per_piece(DOT_PIECE), sum_pieces);
}

/* Integers are exact, and wrap as PyTorch's do. */
aclnnStatus plan_dot(Plan *plan, const DotArgs *args)
{
    const aclDataType dtype = args->self->dtype;
    TRY(check_rank(args->self, 1, 1));
    TRY(check_same_shape(args->tensor, &args->self->shape));
    TRY(check_same_dtype(args->tensor, args->self));
    TRY(plan_output(plan, args->out, &(Shape){0}, dtype));
    DotLoop *loop = ISA_PICK(vector_kernels)->dots[dtype];
    Tensor terms;
    if (loop) {
        Tensor a;
        Tensor b;
        TRY(plan_dense(plan, args->self, dtype, &a));
        TRY(plan_dense(plan, args->tensor, dtype, &b));
        TRY(plan_scratch(plan, &(Shape){1, {ceil_div(tensor_count(&a), DOT_PIECE)}},
                         dtype == ACL_INT32 ? ACL_INT64 : ACL_DOUBLE, &terms));
        TRY(plan_step(
            plan, &(StepSpec){run_dot, PARAMS(loop), USES(WRITES(&terms), READS(&a), READS(&b))}));
    } else {
        TRY(plan_scratch(plan, &args->self->shape, dtype, &terms));
        TRY(plan_map(plan, &(Map){ISA_PICK(mul_kernel), 2, {args->self, args->tensor}}, dtype,
                     &terms));
    }
    return plan_reduce(plan, REDUCE_SUM, &terms, ALL_AXES, args->out);
}

static aclnnStatus check_outer(const Tensor *left, const Tensor *right, Tensor *column,
                               Shape *shape)
{
    TRY(check_rank(left, 1, 1));
    TRY(check_rank(right, 1, 1));
    *column = *left;
    (void)tensor_reshape(column, &(Shape){2, {left->shape.dims[0], 1}});
    *shape = (Shape){2, {left->shape.dims[0], right->shape.dims[0]}};
    return ACLNN_SUCCESS;
}

enum { OUT, ADDEND, BETA, ALPHA, COLUMN, ROW, OUTER_OPERANDS };

static void write_rows(const Job *job, int64_t begin, int64_t end)
{
    OuterLoop *loop = *(OuterLoop *const *)job->params;
    const Tensor *operands = job->operands;
    const int64_t size = dtype_size(operands[OUT].dtype);
    const char *addend = tensor_count(&operands[ADDEND]) > 0 ? operands[ADDEND].data : NULL;
    for (int64_t i = begin; i < end; i++)
        loop(operands[OUT].data + i * operands[OUT].strides[0] * size,
             addend ? addend + i * operands[ADDEND].strides[0] * size : NULL,
             (const void *[]){operands[BETA].data, operands[ALPHA].data,
                              operands[COLUMN].data + i * size},
             operands[ROW].data, operands[OUT].shape.dims[1]);
}

static void run_outer(const Job *job)
{
    const int64_t *dims = job->operands[OUT].shape.dims;
    parallel_for(job, dims[0], rows_per_piece(dims[1]), write_rows);
}

/* Null passes. */
static bool suits_outer_rows(const Tensor *matrix, aclDataType dtype)
{
    return !matrix ||
           (matrix->dtype == dtype && matrix->strides[1] == 1 && matrix->shape.dims[0] > 0 &&
            matrix->shape.dims[1] >= BLOCK && dtype < (aclDataType)COMPUTE_DTYPE_LIMIT &&
            ISA_PICK(vector_kernels)->outer_rows[dtype]);
}

/* A map would spread each element of the column over a tile. The addend has the result's shape. */
static aclnnStatus plan_outer_rows(Plan *plan, const Tensor *const *given)
{
    OuterLoop *loop = ISA_PICK(vector_kernels)->outer_rows[given[OUT]->dtype];
    Tensor dense[OUTER_OPERANDS];
    for (int i = BETA; i < OUTER_OPERANDS; i++)
        TRY(plan_dense(plan, given[i], given[OUT]->dtype, &dense[i]));
    return plan_step(
        plan, &(StepSpec){run_outer, PARAMS(loop), .is_safe_in_place = true,
                          USES(WRITES(given[OUT]), READS(given[ADDEND]), READS(&dense[BETA]),
                               READS(&dense[ALPHA]), READS(&dense[COLUMN]), READS(&dense[ROW]))});
}

aclnnStatus plan_ger(Plan *plan, const GerArgs *args)
{
    Tensor column;
    Shape shape;
    TRY(check_outer(args->self, args->vec2, &column, &shape));
    const aclDataType dtype = result_dtype((const Tensor *[]){&column, args->vec2}, 2);
    TRY(plan_output(plan, args->out, &shape, dtype));
    if (!suits_outer_rows(args->out, dtype))
        return plan_map(plan, &(Map){ISA_PICK(mul_kernel), 2, {&column, args->vec2}}, dtype,
                        args->out);
    Tensor one;
    TRY(plan_real_scalar(plan, "one", 1, &one));
    return plan_outer_rows(plan,
                           (const Tensor *[]){args->out, NULL, &one, &one, &column, args->vec2});
}

static aclnnStatus check_factor(const Tensor *factor, aclDataType dtype)
{
    if (dtype_kind(factor->dtype) >= KIND_FLOAT && dtype_kind(factor->dtype) > dtype_kind(dtype))
        return shim_fail(RULE_SCALAR_KIND, "%s is %s, and the result is %s.", factor->name,
                         dtype_name(factor->dtype), dtype_name(dtype));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_addr(Plan *plan, const AddrArgs *args)
{
    Tensor column;
    Tensor one;
    Shape shape;
    TRY(check_outer(args->vec1, args->vec2, &column, &shape));
    TRY(plan_scalar(plan, "factor", ACL_BOOL, &(bool){true}, &one));
    const Tensor *beta = args->betaOptional ? args->betaOptional : &one;
    const Tensor *alpha = args->alphaOptional ? args->alphaOptional : &one;
    const aclDataType dtype = result_dtype((const Tensor *[]){args->self, &column, args->vec2}, 3);
    TRY(check_factor(beta, dtype));
    TRY(check_factor(alpha, dtype));
    TRY(plan_output(plan, args->out, &shape, dtype));
    TRY(check_broadcast_to(args->self, args->out));
    const Tensor *addend = scalar_value(beta) == 0 ? beta : args->self; /* a NaN there is ignored */
    Tensor whole = *args->self;
    tensor_broadcast(&whole, &shape);
    const Tensor *added = addend == args->self ? &whole : NULL;
    if (suits_outer_rows(args->out, dtype) && suits_outer_rows(added, dtype))
        return plan_outer_rows(
            plan, (const Tensor *[]){args->out, added, beta, alpha, &column, args->vec2});
    const MapKernel *kernel = &ISA_PICK(vector_kernels)->scaled_outer_sum;
    return plan_map(plan, &(Map){kernel, 5, {beta, addend, alpha, &column, args->vec2}}, dtype,
                    args->out);
}

static Tensor component(const Tensor *vectors, int axis, int index)
{
    Tensor view = *vectors;
    tensor_slice(&view, axis, index % 3, 1, 1);
    return view;
}

aclnnStatus plan_linalg_cross(Plan *plan, const LinalgCrossArgs *args)
{
    const Tensor *inputs[] = {args->self, args->other};
    Shape shape;
    int axis = 0;
    TRY(check_rank(args->self, 1, MAX_RANK));
    TRY(check_rank(args->other, args->self->shape.rank, args->self->shape.rank));
    TRY(check_same_dtype(args->other, args->self));
    TRY(check_dim(args->self, args->dim, &axis));
    for (int i = 0; i < 2; i++) {
        shape = inputs[i]->shape;
        shape.dims[axis] = 3;
        TRY(check_same_shape(inputs[i], &shape));
    }
    TRY(check_broadcast(inputs, 2, &shape));
    TRY(plan_output(plan, args->out, &shape, args->self->dtype));
    for (int i = 0; i < 3; i++) {
        const Tensor out = component(args->out, axis, i);
        const Tensor parts[] = {
            component(args->self, axis, i + 1), component(args->other, axis, i + 2),
            component(args->self, axis, i + 2), component(args->other, axis, i + 1)};
        TRY(plan_map(plan,
                     &(Map){&ISA_PICK(vector_kernels)->minor,
                            4,
                            {&parts[0], &parts[1], &parts[2], &parts[3]}},
                     out.dtype, &out));
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_trace(Plan *plan, const TraceArgs *args)
{
    Tensor diagonal = *args->self;
    TRY(check_rank(&diagonal, 2, 2));
    const bool is_whole = dtype_kind(diagonal.dtype) < KIND_FLOAT;
    TRY(plan_output(plan, args->out, &(Shape){0}, is_whole ? ACL_INT64 : diagonal.dtype));
    const Matrix m = matrix_at(&diagonal, 0);
    diagonal.shape = (Shape){1, {min_i64(m.rows, m.columns)}};
    diagonal.strides[0] = diagonal.shape.dims[0] > 1 ? m.row_step + m.column_step : 0;
    return plan_reduce(plan, REDUCE_SUM, &diagonal, ALL_AXES, args->out);
}
