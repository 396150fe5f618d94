#include "plan/elementwise.h"
#include "plan/product.h"
#include "plan/promote.h"
#include "plan/reduce.h"
#include "plan/reshape.h"
#include "plans/linalg.h"

ISA_DECLARE(MapKernel, add_kernel);
ISA_DECLARE(MapKernel, mul_kernel);

/* The two operands as batches of matrices, and the shapes of their product. */
typedef struct {
    Tensor a;
    Tensor b;
    Shape full;  /* with both matrix axes */
    Shape shape; /* without those that were added to a vector */
} Factors;

static aclnnStatus check_factor_rank(const Tensor *factor, int64_t rank)
{
    return check_rank(factor, rank ? (int)rank : 1, rank ? (int)rank : MAX_RANK);
}

static aclnnStatus check_factors(const Tensor *a, const Tensor *b, Factors *factors)
{
    *factors = (Factors){.a = *a, .b = *b};
    if (a->shape.rank == 1)
        (void)tensor_reshape(&factors->a, &(Shape){2, {1, a->shape.dims[0]}});
    if (b->shape.rank == 1)
        (void)tensor_reshape(&factors->b, &(Shape){2, {b->shape.dims[0], 1}});
    const Matrix left = matrix_at(&factors->a, 0);
    const Matrix right = matrix_at(&factors->b, 0);
    if (left.columns != right.rows)
        return shim_observed(
            shim_fail(RULE_SHAPE_MISMATCH,
                      "The k-axis of the two inputs are different. %s has shape %s, and %s %s.",
                      a->name, shape_text(&a->shape).chars, b->name, shape_text(&b->shape).chars),
            "a public report on Matmul");
    Tensor batches[] = {factors->a, factors->b};
    batches[0].shape.rank -= 2;
    batches[1].shape.rank -= 2;
    TRY(check_broadcast((const Tensor *[]){&batches[0], &batches[1]}, 2, &factors->full));
    factors->shape = factors->full;
    factors->full.dims[factors->full.rank++] = left.rows;
    factors->full.dims[factors->full.rank++] = right.columns;
    if (a->shape.rank > 1)
        factors->shape.dims[factors->shape.rank++] = left.rows;
    if (b->shape.rank > 1)
        factors->shape.dims[factors->shape.rank++] = right.columns;
    return ACLNN_SUCCESS;
}

/* The tensor broadcasts to factors->shape. */
static Tensor with_matrix_axes(const Tensor *tensor, const Factors *factors)
{
    Tensor view = *tensor;
    tensor_broadcast(&view, &factors->shape);
    (void)tensor_reshape(&view, &factors->full);
    return view;
}

aclnnStatus plan_matmul(Plan *plan, const MatmulArgs *args)
{
    Factors factors;
    TRY(check_cube_math_type(args->cubeMathType, args->self, args->mat2));
    TRY(check_factor_rank(args->self, args->left_rank));
    TRY(check_factor_rank(args->mat2, args->right_rank));
    TRY(check_factors(args->self, args->mat2, &factors));
    const aclDataType dtype = result_dtype((const Tensor *[]){args->self, args->mat2}, 2);
    TRY(plan_output(plan, args->out, &factors.shape, dtype));
    const Tensor out = with_matrix_axes(args->out, &factors);
    return plan_product(plan, &(Product){.a = &factors.a, .b = &factors.b, .alpha = 1}, &out);
}

static aclnnStatus plan_scaled(Plan *plan, const Factors *factors, Product product, Tensor *out)
{
    const aclDataType dtype =
        result_dtype((const Tensor *[]){product.addend, &factors->a, &factors->b}, 3);
    TRY(plan_output(plan, out, &factors->shape, dtype));
    TRY(check_broadcast_to(product.addend, out));
    const Tensor addend = with_matrix_axes(product.addend, factors);
    const Tensor result = with_matrix_axes(out, factors);
    return plan_product(
        plan, &(Product){&factors->a, &factors->b, product.alpha, &addend, product.beta}, &result);
}

/* A sum over the batch is one product, whose inner axis runs through the batch too. */
static aclnnStatus merge_batch(Plan *plan, Factors *factors)
{
    const int64_t *dims = factors->full.dims;
    Shape stacked[] = {{3, {dims[0], dims[1], factors->a.shape.dims[2]}},
                       {3, {dims[0], factors->a.shape.dims[2], dims[2]}}};
    TRY(check_size(factors->a.name, &stacked[0]));
    TRY(check_size(factors->b.name, &stacked[1]));
    tensor_broadcast(&factors->a, &stacked[0]);
    tensor_broadcast(&factors->b, &stacked[1]);
    tensor_move_axis(&factors->a, 0, 1);
    const int64_t depth = dims[0] * stacked[0].dims[2];
    TRY(plan_reshape(plan, &factors->a, &(Shape){2, {dims[1], depth}}));
    TRY(plan_reshape(plan, &factors->b, &(Shape){2, {depth, dims[2]}}));
    factors->full = factors->shape = (Shape){2, {dims[1], dims[2]}};
    return ACLNN_SUCCESS;
}

/* Exact, and it wraps as PyTorch's does. */
static aclnnStatus plan_integer_addmv(Plan *plan, const AddmmArgs *args, aclDataType dtype)
{
    const MapKernel *mul = ISA_PICK(mul_kernel);
    const Shape rows = {1, {args->mat1->shape.dims[0]}};
    Tensor products;
    Tensor sums;
    Tensor addend;
    TRY(plan_output(plan, args->out, &rows, dtype));
    TRY(check_broadcast_to(args->self, args->out));
    TRY(plan_scratch(plan, &args->mat1->shape, dtype, &products));
    TRY(plan_scratch(plan, &rows, dtype, &sums));
    TRY(plan_scratch(plan, &rows, dtype, &addend));
    TRY(plan_map(plan, &(Map){mul, 2, {args->mat1, args->mat2}}, dtype, &products));
    TRY(plan_reduce(plan, REDUCE_SUM, &products, AXIS(1), &sums));
    TRY(plan_map(plan, &(Map){mul, 2, {&sums, args->alpha}}, dtype, &sums));
    TRY(plan_map(plan, &(Map){mul, 2, {args->self, args->beta}}, dtype, &addend));
    return plan_map(plan, &(Map){ISA_PICK(add_kernel), 2, {&addend, &sums}}, dtype, args->out);
}

aclnnStatus plan_addmm(Plan *plan, const AddmmArgs *args)
{
    Factors factors;
    TRY(check_cube_math_type(args->cubeMathType, args->mat1, args->mat2));
    TRY(check_factor_rank(args->mat1, args->left_rank));
    TRY(check_factor_rank(args->mat2, args->right_rank));
    TRY(check_factors(args->mat1, args->mat2, &factors));
    TRY(check_not_complex(args->alpha, args->self->dtype));
    TRY(check_not_complex(args->beta, args->self->dtype));
    const aclDataType dtype =
        result_dtype((const Tensor *[]){args->self, args->mat1, args->mat2}, 3);
    if (dtype_kind(dtype) == KIND_INTEGER) /* only Addmv lists such dtypes */
        return plan_integer_addmv(plan, args, dtype);
    if (args->sums_batch)
        TRY(merge_batch(plan, &factors));
    const Product product = {.alpha = creal(scalar_value(args->alpha)),
                             .addend = args->self,
                             .beta = creal(scalar_value(args->beta))};
    return plan_scaled(plan, &factors, product, args->out);
}

aclnnStatus plan_gemm(Plan *plan, const GemmArgs *args)
{
    Factors factors;
    Tensor a = *args->A;
    Tensor b = *args->B;
    TRY(check_cube_math_type(args->cubeMathType, &a, &b));
    TRY(check_rank(&a, 2, 2));
    TRY(check_rank(&b, 2, 2));
    tensor_move_axis(&a, 0, args->transA != 0);
    tensor_move_axis(&b, 0, args->transB != 0);
    TRY(check_factors(&a, &b, &factors));
    const Product product = {.alpha = args->alpha, .addend = args->C, .beta = args->beta};
    return plan_scaled(plan, &factors, product, args->out);
}

aclnnStatus plan_trans_matmul_weight(Plan *plan, const TransMatmulWeightArgs *args)
{
    (void)plan;
    return check_rank(args->mmWeightRef, 2, MAX_RANK);
}
