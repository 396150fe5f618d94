/* Products of vectors, which are elementwise on the right views; traces; and distances. */
#include "engine/loop.h"
#include "plan/elementwise.h"
#include "plan/product.h"
#include "plan/promote.h"
#include "plan/reduce.h"
#include "plans/linalg.h"

#define ARITHMETIC(name, arity, expression)                                                        \
    FOR_FLOATS(name, arity, VECTOR, expression)                                                    \
    FOR_WRAPPING_INTEGERS(name, arity, VECTOR, expression)                                         \
    FOR_COMPLEX(name, arity, expression)                                                           \
    static const MapKernel name = {FLOAT_LOOPS(name), INTEGER_LOOPS(name), COMPLEX_LOOP(name)};

ARITHMETIC(outer, 2, (a * b))
ARITHMETIC(scaled_outer_sum, 5, (a * b + c * d * e))
ARITHMETIC(minor_of, 4, (a * b - c * d))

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

aclnnStatus plan_ger(Plan *plan, const GerArgs *args)
{
    Tensor column;
    Shape shape;
    TRY(check_outer(args->self, args->vec2, &column, &shape));
    return plan_elementwise(plan, &(Map){&outer, 2, {&column, args->vec2}}, RESULT_PROMOTED,
                            args->out);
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
    return plan_map(plan, &(Map){&scaled_outer_sum, 5, {beta, addend, alpha, &column, args->vec2}},
                    dtype, args->out);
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
        TRY(plan_map(plan, &(Map){&minor_of, 4, {&parts[0], &parts[1], &parts[2], &parts[3]}},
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

static double distance(const double *x, const double *y, int64_t length, double p)
{
    double total = 0;
    for (int64_t i = 0; i < length; i++) {
        const double gap = fabs(x[i] - y[i]);
        if (p == 2)
            total += gap * gap;
        else if (isinf(p))
            total = gap > total || isnan(gap) ? gap : total;
        else
            total += p == 1 ? gap : p == 0 ? gap != 0 : pow(gap, p);
    }
    return p == 2 ? sqrt(total) : p == 0 || isinf(p) ? total : pow(total, 1 / p);
}

static void measure_rows(const Job *job, int64_t begin, int64_t end)
{
    const double *points = (const double *)job->operands[1].data;
    const int64_t count = job->operands[1].shape.dims[0];
    const int64_t length = job->operands[1].shape.dims[1];
    double *out = (double *)job->operands[0].data + begin * (2 * count - begin - 1) / 2;
    for (int64_t i = begin; i < end; i++)
        for (int64_t j = i + 1; j < count; j++)
            *out++ = distance(points + i * length, points + j * length, length,
                              *(const double *)job->params);
}

static void run_pdist(const Job *job)
{
    const Tensor *points = &job->operands[1];
    parallel_for(job, points->shape.dims[0], rows_per_piece(tensor_count(points)), measure_rows);
}

aclnnStatus plan_pdist(Plan *plan, const PdistArgs *args)
{
    TRY(check_rank(args->self, 2, 2));
    if (!(args->p >= 0))
        return shim_fail(RULE_ATTRIBUTE_RANGE, "p is %g, expected 0 or more.", args->p);
    const int64_t count = args->self->shape.dims[0];
    if (count > INT32_MAX)
        return shim_fail(RULE_SIZE_OVERFLOW, "%" PRId64 " rows make over 2^48 pairs.", count);
    TRY(plan_output(plan, args->out, &(Shape){1, {count * (count - 1) / 2}}, args->self->dtype));
    if (tensor_count(args->self) == 0 || count == 1)
        return plan_fill(plan, 0, args->out);
    Tensor points;
    Tensor result;
    TRY(plan_dense(plan, args->self, ACL_DOUBLE, &points));
    TRY(plan_result(plan, args->out, ACL_DOUBLE, &result));
    TRY(plan_step(plan,
                  &(StepSpec){run_pdist, PARAMS(args->p), USES(WRITES(&result), READS(&points))}));
    return plan_copy(plan, &result, args->out);
}

aclnnStatus plan_pdist_forward(Plan *plan, const PdistForwardArgs *args)
{
    TRY(check_not_complex(args->pScalar, args->self->dtype));
    return plan_pdist(plan,
                      &(PdistArgs){args->self, creal(scalar_value(args->pScalar)), args->out});
}
