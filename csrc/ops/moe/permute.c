/* Megatron's permutation of tokens by a list of experts, its inverse, and their gradients. */
#include "ops/moe/order.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plans/moe.h"

enum { LARGEST_K = 512, MOST_COPIES = 16777214 };

static aclnnStatus check_unpadded(Plan *plan, bool is_padded, const Tensor *indices, int64_t k)
{
    if (is_padded)
        return NOT_BUILT("paddedMode.");
    TRY(DOCUMENTED_LIMIT(plan, "npu_moe_token_permute", indices->name,
                         "The number of experts for each token", k, LARGEST_K));
    return DOCUMENTED_LIMIT(plan, "npu_moe_token_permute", indices->name, "The number of indices",
                            tensor_count(indices), MOST_COPIES);
}

aclnnStatus plan_token_permute(Plan *plan, const TokenPermuteArgs *args)
{
    const Tensor *indices = args->indices;
    const int64_t copies = tensor_count(indices);
    TRY(check_rank(args->tokens, 2, 2));
    TRY(check_rank(indices, 1, 2));
    const int64_t *dims = args->tokens->shape.dims;
    const int64_t k = indices->shape.rank == 2 ? indices->shape.dims[1] : 1;
    const int64_t rows = args->numOutTokens > 0 ? min_i64(args->numOutTokens, copies)
                                                : max_i64(copies + args->numOutTokens, 0);
    Tensor sorted;
    Tensor order;
    Tensor places;
    TRY(check_unpadded(plan, args->paddedMode, indices, k));
    TRY(check_same_shape(indices, &(Shape){indices->shape.rank, {dims[0], k}}));
    TRY(plan_output(plan, args->permuteTokensOut, &(Shape){2, {rows, dims[1]}},
                    args->tokens->dtype));
    TRY(plan_output(plan, args->sortedIndicesOut, &(Shape){1, {copies}}, ACL_INT32));
    TRY(plan_sorted_keys(plan, indices, &sorted, &order));
    TRY(plan_inverse_order(plan, &order, &places));
    TRY(plan_take_rows(plan, args->tokens, (RowMap){&order, k}, args->permuteTokensOut));
    return plan_copy(plan, &places, args->sortedIndicesOut);
}

/* Links from rows to tokens. There may be fewer rows than indices, if numOutTokens cut them. */
static aclnnStatus plan_links(Plan *plan, const Tensor *indices, int64_t k, int64_t rows,
                              Tensor *places, Links *links)
{
    const int64_t count = tensor_count(indices);
    TRY(check_same_shape(indices, &(Shape){1, {count / k * k}}));
    *links = (Links){count, {NULL, k}, {places, 1}};
    return plan_copy_indices(plan, indices, max_i64(count, rows), places);
}

static aclnnStatus plan_merge(Plan *plan, const Tensor *rows, const Tensor *indices, int64_t k,
                              const Tensor *weights, Tensor *out)
{
    Tensor places;
    Links links;
    TRY(check_rank(rows, 2, 2));
    TRY(plan_links(plan, indices, k, rows->shape.dims[0], &places, &links));
    TRY(plan_output(plan, out, &(Shape){2, {links.count / k, rows->shape.dims[1]}}, rows->dtype));
    return plan_sum_rows(plan, links, weights, rows, out);
}

aclnnStatus plan_token_permute_grad(Plan *plan, const TokenPermuteGradArgs *args)
{
    TRY(check_range("numTopk", args->numTopk, 1, INT32_MAX));
    TRY(check_unpadded(plan, args->paddedMode, args->sortedIndices, args->numTopk));
    return plan_merge(plan, args->permutedOutputGrad, args->sortedIndices, args->numTopk, NULL,
                      args->out);
}

static aclnnStatus check_probs(const Tensor *probs, const Tensor *indices, int64_t *k)
{
    *k = 1;
    if (!probs)
        return ACLNN_SUCCESS;
    TRY(check_rank(probs, 2, 2));
    *k = max_i64(probs->shape.dims[1], 1);
    return check_same_shape(indices, &(Shape){1, {tensor_count(probs)}});
}

aclnnStatus plan_token_unpermute(Plan *plan, const TokenUnpermuteArgs *args)
{
    int64_t k = 1;
    TRY(check_probs(args->probsOptional, args->sortedIndices, &k));
    TRY(check_unpadded(plan, args->paddedMode, args->sortedIndices, k));
    return plan_merge(plan, args->permutedTokens, args->sortedIndices, k, args->probsOptional,
                      args->out);
}

aclnnStatus plan_token_unpermute_grad(Plan *plan, const TokenUnpermuteGradArgs *args)
{
    const Tensor *grad = args->unpermutedTokensGrad;
    const Tensor *permuted = args->permutedTokensOptional;
    const Tensor *probs = args->probsOptional;
    const Tensor *model = permuted ? permuted : args->permutedTokensGradOut;
    int64_t k = 1;
    Tensor places;
    Tensor dots;
    Links links;
    TRY(check_probs(probs, args->sortedIndices, &k));
    TRY(check_unpadded(plan, args->paddedMode, args->sortedIndices, k));
    TRY(check_rank(grad, 2, 2));
    const int64_t copies = tensor_count(args->sortedIndices);
    const Shape shape = {
        2, {model->shape.rank == 2 ? model->shape.dims[0] : copies, grad->shape.dims[1]}};
    TRY(plan_links(plan, args->sortedIndices, k, shape.dims[0], &places, &links));
    TRY(check_same_shape(grad, &(Shape){2, {copies / k, shape.dims[1]}}));
    TRY(check_same_dtype(permuted, grad));
    if (permuted)
        TRY(check_same_shape(permuted, &shape));
    TRY(plan_output(plan, args->permutedTokensGradOut, &shape, grad->dtype));
    TRY(plan_sum_rows(plan, links_reversed(links), probs, grad, args->permutedTokensGradOut));
    if (!probs || !args->probsGradOut)
        return ACLNN_SUCCESS;
    TRY(plan_output(plan, args->probsGradOut, &probs->shape, probs->dtype));
    if (shape_count(&shape) == 0)
        return plan_fill(plan, 0, args->probsGradOut);
    if (!permuted)
        return shim_fail(RULE_NULL_ARGUMENT, "probsOptional needs permutedTokensOptional.");
    TRY(plan_dot_rows(plan, links, grad, permuted, &dots));
    (void)tensor_reshape(&dots, &probs->shape);
    return plan_copy(plan, &dots, args->probsGradOut);
}
