/* Matrix products with a permutation or an elementwise step around them. */
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/product.h"
#include "plans/activation.h"
#include "plans/linalg.h"

static aclnnStatus check_not_given(const Tensor *tensor)
{
    return tensor ? NOT_BUILT("%s.", tensor->name) : ACLNN_SUCCESS;
}

/* The permutation must be that which swaps `axis` with the next, or else none, if `may_stay`. */
static aclnnStatus swap_axes(const char *name, IntArray order, int axis, bool may_stay,
                             Tensor *view)
{
    const int64_t plain[] = {0, 1, 2};
    int64_t swapped[] = {0, 1, 2};
    swapped[axis] = axis + 1;
    swapped[axis + 1] = axis;
    TRY(check_array_length(name, order.length, 3, 3));
    if (memcmp(order.values, swapped, sizeof swapped) == 0)
        tensor_move_axis(view, axis, axis + 1);
    else if (!may_stay || memcmp(order.values, plain, sizeof plain) != 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "%s is %s, expected %s%s.", name,
                         list_text(order.values, 3).chars, may_stay ? "[0, 1, 2] or " : "",
                         list_text(swapped, 3).chars);
    return ACLNN_SUCCESS;
}

/* `b` is [batch, K, N]. */
static aclnnStatus plan_sizes(Plan *plan, const TransposedProductsArgs *args, const Tensor *b)
{
    const int64_t *dims = b->shape.dims;
    TRY(DOCUMENTED_SIZE(plan, "npu_transpose_batchmatmul", "x1", "The batch", dims[0], 1, 65535,
                        1));
    TRY(DOCUMENTED_SIZE(plan, "npu_transpose_batchmatmul", "x2", "K", dims[1], 16, 65520, 16));
    TRY(DOCUMENTED_SIZE(plan, "npu_transpose_batchmatmul", "x2", "N", dims[2], 16, 65520, 16));
    TRY(DOCUMENTED_SIZE(plan, "npu_transpose_batchmatmul", "permX2", "The second value of permX2",
                        args->permX2.values[1], 1, 1, 1));
    if (args->permX1.values[0] != 0)
        TRY(DOCUMENTED_SIZE(plan, "npu_transpose_batchmatmul", "x1", "The batch times K",
                            dims[0] * dims[1], 1, 65535, 1));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_transposed_products(Plan *plan, const TransposedProductsArgs *args)
{
    Tensor a = *args->x1;
    Tensor b = *args->x2;
    TRY(check_not_given(args->bias));
    TRY(check_not_given(args->scale));
    TRY(check_same_dtype(&b, &a));
    TRY(check_cube_math_type(args->cubeMathType, &a, &b));
    TRY(check_rank(&a, 3, 3));
    TRY(check_rank(&b, 3, 3));
    TRY(swap_axes("permX1", args->permX1, 0, true, &a));
    TRY(swap_axes("permX2", args->permX2, 1, true, &b));
    TRY(check_same_shape(&b, &(Shape){3, {a.shape.dims[0], a.shape.dims[2], b.shape.dims[2]}}));
    TRY(plan_sizes(plan, args, &b));
    const Shape whole = {3, {a.shape.dims[1], a.shape.dims[0], b.shape.dims[2]}};
    TRY(check_size("The result", &whole));
    const int64_t parts = args->batchSplitFactor;
    const int64_t width = whole.dims[1] * whole.dims[2];
    if (parts < 1 || width % parts != 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "batchSplitFactor is %" PRId64 ", expected a divisor of %" PRId64 ".",
                         parts, width);
    const Shape split = {3, {parts, whole.dims[0], width / parts}};
    TRY(plan_output(plan, args->out, parts > 1 ? &split : &whole, a.dtype));

    Tensor result = *args->out;
    if (parts > 1)
        TRY(plan_scratch(plan, &whole, a.dtype, &result));
    Tensor batches = result;
    TRY(swap_axes("permY", args->permY, 0, false, &batches));
    TRY(plan_product(plan, &(Product){.a = &a, .b = &b, .alpha = 1}, &batches));
    if (parts == 1)
        return ACLNN_SUCCESS;
    (void)tensor_reshape(&result, &(Shape){3, {whole.dims[0], parts, width / parts}});
    tensor_move_axis(&result, 1, 0);
    return plan_copy(plan, &result, args->out);
}

static aclnnStatus plan_product_in(Plan *plan, const FusedMatmulArgs *args, aclDataType dtype,
                                   Tensor *result)
{
    Tensor batches[] = {*args->x1, *args->x2};
    Shape shape;
    TRY(check_same_dtype(args->x2, args->x1));
    for (int i = 0; i < COUNT_OF(batches); i++) {
        TRY(check_rank(&batches[i], 2, MAX_RANK));
        batches[i].shape.rank -= 2;
    }
    TRY(check_broadcast((const Tensor *[]){&batches[0], &batches[1]}, 2, &shape));
    shape.dims[shape.rank++] = args->x1->shape.dims[args->x1->shape.rank - 2];
    shape.dims[shape.rank++] = args->x2->shape.dims[args->x2->shape.rank - 1];
    TRY(plan_scratch(plan, &shape, dtype, result));
    return plan_matmul(
        plan, &(MatmulArgs){args->x1, args->x2, result, .cubeMathType = args->cubeMathType});
}

aclnnStatus plan_fused_matmul(Plan *plan, const FusedMatmulArgs *args)
{
    enum { NOTHING, ADD, MULTIPLY, GELU_ERF, GELU_TANH, WIDEN, KINDS };
    static const char *const kinds[] = {"", "add", "mul", "gelu_erf", "gelu_tanh", "16cast32"};
    int kind = NOTHING;
    while (kind < KINDS && strcmp(args->fusedOpType, kinds[kind]) != 0)
        kind++;
    if (kind == KINDS)
        return NOT_BUILT("the fusedOpType %.40s.", args->fusedOpType);
    const bool stays_wide = kind == WIDEN || args->cubeMathType == CUBE_ADD_IN_FLOAT;
    Tensor result;
    TRY(check_not_given(args->bias));
    TRY(plan_product_in(plan, args, stays_wide ? ACL_FLOAT : args->x1->dtype, &result));
    TRY(plan_output(plan, args->out, &result.shape, kind == WIDEN ? ACL_FLOAT : args->x1->dtype));
    if (kind == GELU_ERF || kind == GELU_TANH)
        TRY(plan_gelu_v2(plan, &(GeluV2Args){&result, kind == GELU_TANH, &result}));
    if (kind != ADD && kind != MULTIPLY)
        return plan_copy(plan, &result, args->out);
    if (!args->x3)
        return shim_fail(RULE_NULL_ARGUMENT, "x3 is null, and fusedOpType is %s.", kinds[kind]);
    TRY(check_broadcast_to(args->x3, args->out));
    return PLAN_FORMULA(plan, args->out, *(kind == ADD ? &formula_sum : &formula_product), &result,
                        args->x3);
}
