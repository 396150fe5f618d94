/* The legacy forms of products and dropout. */
#include "legacy_types.h"
#include "ops/legacy/shape.h"
#include "ops/legacy/type.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/product.h"

static Tensor transposed_if(bool is_wanted, Tensor matrices)
{
    tensor_move_axis(&matrices, matrices.shape.rank - 1, matrices.shape.rank - 1 - is_wanted);
    return matrices;
}

aclnnStatus plan_legacy_batch_matmul(Plan *plan, const LegacyBatchMatmulArgs *args)
{
    TRY(check_rank(args->x1, 2, MAX_RANK));
    TRY(check_rank(args->x2, 2, MAX_RANK));
    const Tensor a = transposed_if(args->adj_x1, *args->x1);
    const Tensor b = transposed_if(args->adj_x2, *args->x2);
    if (a.shape.dims[a.shape.rank - 1] != b.shape.dims[b.shape.rank - 2])
        return shim_fail(RULE_SHAPE_MISMATCH, "x1 as %s cannot be multiplied by x2 as %s.",
                         shape_text(&a.shape).chars, shape_text(&b.shape).chars);
    Tensor rows = a;
    Tensor columns = b;
    Shape shape;
    rows.shape.dims[a.shape.rank - 1] = columns.shape.dims[b.shape.rank - 2] = 1;
    TRY(check_broadcast((const Tensor *[]){&rows, &columns}, 2, &shape));
    TRY(plan_float_output(plan, args->y, &shape));
    if (args->addend)
        TRY(check_broadcast_to(args->addend, args->y));
    return plan_product(plan, &(Product){&a, &b, 1, args->addend, args->addend != NULL}, args->y);
}

aclnnStatus plan_legacy_matmul(Plan *plan, const LegacyMatmulArgs *args)
{
    TRY(check_rank(args->x1, 2, 2));
    TRY(check_rank(args->x2, 2, 2));
    return plan_legacy_batch_matmul(plan, &(LegacyBatchMatmulArgs){args->x1, args->x2, args->bias,
                                                                   args->y, args->transpose_x1,
                                                                   args->transpose_x2});
}

/* torch_npu passes the upper halves of the seed and of the offset as 0. */
aclnnStatus plan_legacy_dropout_mask(Plan *plan, const LegacyDropoutMaskArgs *args)
{
    const IntArray offset = args->offset;
    TRY(check_real_range("keep_prob", args->keep_prob, 0, 1));
    TRY(legacy_require("seed1", (double)args->seed1, 0));
    TRY(check_array_length("offset", offset.length, 0, 2));
    TRY(legacy_require("offset[0]", offset.length == 2 ? (double)offset.values[0] : 0, 0));
    return CALL(plan, "DropoutGenMask", {.ints = args->shape}, {.real = 1 - args->keep_prob},
                INTEGER(args->seed), INTEGER(offset.length ? offset.values[offset.length - 1] : 0),
                TENSOR(args->y));
}

aclnnStatus plan_legacy_dropout(Plan *plan, const LegacyDropoutArgs *args)
{
    TRY(check_real_range("keep_prob", args->keep_prob, 0, 1));
    return CALL(plan, "DropoutBackward", TENSOR(args->x), TENSOR(args->mask),
                {.real = args->keep_prob > 0 ? 1 / args->keep_prob : 0}, TENSOR(args->y));
}
