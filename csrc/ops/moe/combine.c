/* The end of a layer of experts: each token becomes the weighted sum of its copies. */
#include "ops/moe/order.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/indices.h"
#include "plan/reshape.h"
#include "plans/moe.h"

/* The bits of dropPadMode. */
enum { IS_PADDED = 1, IS_BY_TOKEN = 2 };

static aclnnStatus check_combining(Plan *plan, const CombineArgs *args)
{
    const Tensor *const unknown[] = {args->reserved1Optional, args->reserved2Optional,
                                     args->reserved3Optional, args->reserved4Optional};
    const Tensor *const terms[] = {args->x1Optional, args->x2Optional, args->biasOptional};
    const Tensor *scales = args->scalesOptional;
    TRY(check_all_null(unknown, COUNT_OF(unknown)));
    if (args->range1Optional.length || args->range2Optional.length || args->range3Optional.length)
        return NOT_BUILT("range1Optional, range2Optional or range3Optional.");
    TRY(check_range("dropPadMode", args->dropPadMode, 0, IS_PADDED | IS_BY_TOKEN));
    const int rank = args->dropPadMode & IS_PADDED ? 3 : 2;
    TRY(check_rank(args->expandedX, rank, rank));
    TRY(check_rank(args->expandedRowIdx, 1, 1));
    for (int i = 0; i < COUNT_OF(terms); i++)
        TRY(check_same_dtype(terms[i], args->expandedX));
    if (args->x2Optional && !args->x1Optional)
        return shim_fail(RULE_NULL_ARGUMENT, "%s needs the first residual too.",
                         args->x2Optional->name);
    if (scales && scales->dtype != args->expandedX->dtype)
        TRY(plan_may_fail(plan, scales->name, MANUAL("npu_moe_finalize_routing"),
                          "%s is %s, and is documented to have the dtype of %s.", scales->name,
                          dtype_name(scales->dtype), args->expandedX->name));
    return scales ? check_rank(scales, 2, 2) : ACLNN_SUCCESS;
}

/* The shape [tokens, k], which the scales give, or else k. */
static aclnnStatus check_copies(const CombineArgs *args, Shape *copies)
{
    const int64_t count = tensor_count(args->expandedRowIdx);
    if (args->scalesOptional)
        *copies = args->scalesOptional->shape;
    else {
        TRY(check_range("k", args->k, 1, INT32_MAX));
        *copies = (Shape){2, {count / args->k, args->k}};
    }
    return check_same_shape(args->expandedRowIdx, &(Shape){1, {shape_count(copies)}});
}

static aclnnStatus plan_biases(Plan *plan, const CombineArgs *args, const Shape *copies,
                               const Tensor *sums)
{
    const Tensor *bias = args->biasOptional;
    Tensor experts;
    TRY(check_rank(bias, 2, 2));
    TRY(check_same_shape(bias, &(Shape){2, {bias->shape.dims[0], sums->shape.dims[1]}}));
    if (shape_count(copies) == 0)
        return ACLNN_SUCCESS;
    if (!args->expertIdxOptional)
        return shim_fail(RULE_NULL_ARGUMENT, "%s needs the experts of each token.", bias->name);
    TRY(check_same_shape(args->expertIdxOptional, copies));
    TRY(plan_indices(plan, args->expertIdxOptional, (IndexRange){.extent = bias->shape.dims[0]},
                     &experts));
    const Links links = {shape_count(copies), {NULL, copies->dims[1]}, {&experts, 1}};
    return plan_add_rows(plan, links, args->scalesOptional, bias, sums);
}

aclnnStatus plan_combine(Plan *plan, const CombineArgs *args)
{
    const Tensor *const residuals[] = {args->x1Optional, args->x2Optional};
    Tensor rows = *args->expandedX;
    Tensor index = *args->expandedRowIdx;
    Tensor places;
    Tensor sums;
    Shape copies;
    TRY(check_combining(plan, args));
    TRY(check_copies(args, &copies));
    const int64_t *dims = args->expandedX->shape.dims;
    if (args->dropPadMode & IS_PADDED)
        TRY(plan_reshape(plan, &rows, &(Shape){2, {dims[0] * dims[1], dims[2]}}));
    if (!(args->dropPadMode & IS_BY_TOKEN)) {
        TRY(plan_reshape(plan, &index, &(Shape){2, {copies.dims[1], copies.dims[0]}}));
        tensor_move_axis(&index, 0, 1);
    }
    const Shape shape = {2, {copies.dims[0], rows.shape.dims[1]}};
    TRY(plan_output(plan, args->out, &shape, rows.dtype));
    TRY(plan_copy_indices(plan, &index, rows.shape.dims[0], &places));
    TRY(plan_zero_sums(plan, &shape, &sums));
    for (int i = 0; i < COUNT_OF(residuals) && residuals[i]; i++) {
        TRY(check_same_shape(residuals[i], &shape));
        TRY(plan_add_rows(plan, (Links){.count = shape.dims[0]}, NULL, residuals[i], &sums));
    }
    const Links links = {shape_count(&copies), {NULL, copies.dims[1]}, {&places, 1}};
    TRY(plan_add_rows(plan, links, args->scalesOptional, &rows, &sums));
    if (args->biasOptional)
        TRY(plan_biases(plan, args, &copies, &sums));
    return plan_copy(plan, &sums, args->out);
}
