/* Permutations by a map of shape [tokens, experts], their inverses, and their gradients.
 *
 * Without padding, a link is one of a token's k places, and the indices have its row. With padding,
 * a link is a row, each expert has as many, and the indices have its token. */
#include "ops/moe/order.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/indices.h"
#include "plan/reshape.h"
#include "plans/moe.h"

enum { LARGEST_K = 511, LONGEST_AXIS = 16777214 };

/* A cell is a position in the map, counted by rows. */
enum { CELLS, MAP, PLACES };

static aclnnStatus plan_cell_step(Plan *plan, Kernel *kernel, const Tensor *map, int64_t count,
                                  const Tensor *places, Tensor *cells)
{
    Tensor flags;
    TRY(plan_dense(plan, map, ACL_BOOL, &flags));
    TRY(plan_scratch(plan, &(Shape){1, {count}}, ACL_INT64, cells));
    return plan_step(plan, &(StepSpec){kernel, USES(WRITES(cells), READS(&flags), READS(places))});
}

/* A token's experts take its places in order. Only a place that is marked as dropped may lack one.
 */
static void list_by_token(const Job *job)
{
    const int64_t *dims = job->operands[MAP].shape.dims;
    const int64_t k = tensor_count(&job->operands[CELLS]) / dims[0];
    const int64_t *places =
        tensor_count(&job->operands[PLACES]) ? int64_operand(job, PLACES) : NULL;
    for (int64_t token = 0; token < dims[0]; token++) {
        int64_t *cells = int64_operand(job, CELLS) + token * k;
        int64_t found = 0;
        for (int64_t cell = token * dims[1]; cell < (token + 1) * dims[1]; cell++)
            if (job->operands[MAP].data[cell] && found++ < k)
                cells[found - 1] = cell;
        bool fits = found <= k;
        for (int64_t j = found; j < k; j++) {
            fits &= places && places[token * k + j] < 0;
            cells[j] = -1;
        }
        if (!fits) {
            job->fault->rule = RULE_GROUP_ENDS;
            text_add(&job->fault->message,
                     "The routing map gives token %" PRId64 " %" PRId64
                     " experts, and there are %" PRId64 " places for each token.",
                     token, found, k);
            return;
        }
    }
}

/* An expert takes its own tokens in order, and is padded with the others. */
static void list_by_expert(const Job *job)
{
    const int64_t *dims = job->operands[MAP].shape.dims;
    const int64_t capacity = tensor_count(&job->operands[CELLS]) / dims[1];
    for (int64_t expert = 0; expert < dims[1]; expert++) {
        int64_t *cells = int64_operand(job, CELLS) + expert * capacity;
        int64_t found = 0;
        for (int wanted = 1; wanted >= 0; wanted--)
            for (int64_t cell = expert; cell < dims[0] * dims[1] && found < capacity;
                 cell += dims[1])
                if ((job->operands[MAP].data[cell] != 0) == wanted)
                    cells[found++] = cell;
    }
}

static void split_cells(const Job *job)
{
    const int64_t experts = *(const int64_t *)job->params;
    for (int64_t i = 0; i < tensor_count(&job->operands[0]); i++) {
        int64_operand(job, 0)[i] = int64_operand(job, 2)[i] / experts;
        int64_operand(job, 1)[i] = int64_operand(job, 2)[i] % experts;
    }
}

/* The cell of each row, and the indices. */
static aclnnStatus plan_row_cells(Plan *plan, const MapPermuteArgs *args, int64_t rows,
                                  Tensor *cells, Tensor *indices)
{
    const int64_t expert_count = args->routingMap->shape.dims[1];
    Tensor listed;
    Tensor experts;
    Tensor sorted;
    Tensor order;
    TRY(plan_cell_step(plan, args->dropAndPad ? list_by_expert : list_by_token, args->routingMap,
                       rows, NULL, &listed));
    TRY(plan_scratch(plan, &listed.shape, ACL_INT64, indices));
    TRY(plan_scratch(plan, &listed.shape, ACL_INT64, &experts));
    TRY(plan_step(plan, &(StepSpec){split_cells, PARAMS(expert_count),
                                    USES(WRITES(indices), WRITES(&experts), READS(&listed))}));
    *cells = listed;
    if (args->dropAndPad)
        return ACLNN_SUCCESS;
    TRY(plan_sorted_keys(plan, &experts, &sorted, &order));
    TRY(plan_taken_rows(plan, &listed, (RowMap){&order, 1}, rows, cells));
    return plan_inverse_order(plan, &order, indices);
}

static aclnnStatus check_probs_dtype(const Tensor *probs, const Tensor *rows)
{
    const bool is_wider = probs && probs->dtype == ACL_FLOAT && rows->dtype == ACL_BF16;
    return is_wider ? ACLNN_SUCCESS : check_same_dtype(probs, rows);
}

static aclnnStatus plan_flat(Plan *plan, const Tensor *tensor, Tensor *flat)
{
    *flat = *tensor;
    return plan_reshape(plan, flat, &(Shape){1, {tensor_count(tensor)}});
}

aclnnStatus plan_map_permute(Plan *plan, const MapPermuteArgs *args)
{
    const Tensor *probs = args->probsOptional;
    const int64_t *dims = args->routingMap->shape.dims;
    TRY(check_rank(args->tokens, 2, 2));
    TRY(check_rank(args->routingMap, 2, 2));
    TRY(check_same_shape(args->routingMap, &(Shape){2, {args->tokens->shape.dims[0], dims[1]}}));
    TRY(check_range("numOutTokens", args->numOutTokens, 0, min_i64(dims[0] * dims[1], INT32_MAX)));
    TRY(check_probs_dtype(probs, args->tokens));
    const int64_t share = args->numOutTokens / max_i64(dims[args->dropAndPad], 1);
    const Shape rows = {1, {share * dims[args->dropAndPad]}};
    Tensor cells;
    Tensor indices;
    Tensor flat;
    TRY(DOCUMENTED_LIMIT(plan, "npu_moe_token_permute_with_routing_map", "routingMap",
                         "The longer axis of routingMap", max_i64(dims[0], dims[1]), LONGEST_AXIS));
    TRY(DOCUMENTED_LIMIT(plan, "npu_moe_token_permute_with_routing_map", "numOutTokens",
                         "The number of experts for each token", args->dropAndPad ? 0 : share,
                         LARGEST_K));
    TRY(plan_output(plan, args->permuteTokensOut,
                    &(Shape){2, {rows.dims[0], args->tokens->shape.dims[1]}}, args->tokens->dtype));
    TRY(plan_output(plan, args->sortedIndicesOut, &rows, ACL_INT32));
    TRY(plan_row_cells(plan, args, rows.dims[0], &cells, &indices));
    TRY(plan_take_rows(plan, args->tokens, (RowMap){&cells, dims[1]}, args->permuteTokensOut));
    if (probs) {
        TRY(check_same_shape(probs, &args->routingMap->shape));
        TRY(plan_output(plan, args->permuteProbsOutOptional, &rows, probs->dtype));
        TRY(plan_flat(plan, probs, &flat));
        TRY(plan_take_rows(plan, &flat, (RowMap){&cells, 1}, args->permuteProbsOutOptional));
    }
    return plan_copy(plan, &indices, args->sortedIndicesOut);
}

/* The links from rows to tokens that a permutation made. */
typedef struct {
    bool is_padded;
    int64_t token_count;
    Tensor tokens;
    Tensor rows;
    Links links;
} Routes;

/* With padding, `rows` may be null for links in the order of the rows. Without, `tokens` is not
 * read. */
static aclnnStatus plan_routes(Plan *plan, const Tensor *rows, const Tensor *tokens, Routes *routes)
{
    const int64_t count = tensor_count(tokens);
    TRY(check_rank(tokens, 1, 1));
    routes->links = (Links){count, {&routes->tokens, 1}, {rows ? &routes->rows : NULL, 1}};
    if (rows)
        TRY(check_same_shape(rows, &tokens->shape));
    if (routes->is_padded) {
        if (rows)
            TRY(plan_indices(plan, rows, (IndexRange){.extent = count}, &routes->rows));
        return plan_indices(plan, tokens, (IndexRange){.extent = routes->token_count},
                            &routes->tokens);
    }
    routes->links.to = (RowMap){NULL, count / max_i64(routes->token_count, 1)};
    if (routes->links.to.divisor * routes->token_count != count)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "%s has %" PRId64 " elements, which %" PRId64 " tokens cannot share.",
                         tokens->name, count, routes->token_count);
    return plan_copy_indices(plan, rows, count, &routes->rows);
}

static void join_cells(const Job *job)
{
    const int64_t experts = *(const int64_t *)job->params;
    const int64_t count = tensor_count(&job->operands[0]);
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = tensor_count(&job->operands[2]) ? int64_operand(job, 2)[i] : i;
        int64_operand(job, 0)[i] = int64_operand(job, 1)[i] * experts + row / (count / experts);
    }
}

/* The cell of each link, in a map of that shape. */
static aclnnStatus plan_link_cells(Plan *plan, const Routes *routes, const Tensor *map,
                                   const Shape *shape, Tensor *cells)
{
    const int64_t count = routes->links.count;
    const int64_t experts = shape->dims[1];
    if (map)
        TRY(check_same_shape(map, shape));
    if (!routes->is_padded)
        return map ? plan_cell_step(plan, list_by_token, map, count, &routes->rows, cells)
                   : shim_fail(RULE_NULL_ARGUMENT, "The probabilities need the routing map.");
    if (experts == 0 || count % experts != 0)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "There are %" PRId64 " rows, which %" PRId64 " experts cannot share.",
                         count, experts);
    TRY(plan_scratch(plan, &(Shape){1, {count}}, ACL_INT64, cells));
    return plan_step(plan, &(StepSpec){join_cells, PARAMS(experts),
                                       USES(WRITES(cells), READS(&routes->tokens),
                                            READS(routes->links.from.indices))});
}

/* Adds up a vector's values in their cells of `out`. */
static aclnnStatus plan_into_cells(Plan *plan, Links links, const Tensor *values, const Tensor *out)
{
    Tensor sums;
    TRY(plan_zero_sums(plan, &(Shape){1, {tensor_count(out)}}, &sums));
    TRY(plan_add_rows(plan, links, NULL, values, &sums));
    (void)tensor_reshape(&sums, &out->shape);
    return plan_copy(plan, &sums, out);
}

aclnnStatus plan_map_permute_grad(Plan *plan, const MapPermuteGradArgs *args)
{
    const Tensor *grad = args->permutedTokenOutputGrad;
    const Tensor *probs_grad = args->permutedProbsOutputGradOptional;
    const Shape map = {2, {args->tokensNum, args->expertsNum}};
    Routes routes = {.is_padded = args->dropAndPad, .token_count = args->tokensNum};
    Tensor cells;
    TRY(check_range("tokensNum", args->tokensNum, 0, INT32_MAX));
    TRY(check_range("expertsNum", args->expertsNum, 0, INT32_MAX));
    TRY(check_rank(grad, 2, 2));
    TRY(check_same_shape(args->sortedIndices, &(Shape){1, {grad->shape.dims[0]}}));
    TRY(check_probs_dtype(probs_grad, grad));
    TRY(plan_routes(plan, args->dropAndPad ? NULL : args->sortedIndices, args->sortedIndices,
                    &routes));
    TRY(plan_output(plan, args->tokensGradOut, &(Shape){2, {args->tokensNum, grad->shape.dims[1]}},
                    grad->dtype));
    TRY(plan_sum_rows(plan, routes.links, NULL, grad, args->tokensGradOut));
    if (!probs_grad || !args->probsGradOutOptional)
        return ACLNN_SUCCESS;
    TRY(check_same_shape(probs_grad, &args->sortedIndices->shape));
    TRY(plan_output(plan, args->probsGradOutOptional, &map, probs_grad->dtype));
    TRY(plan_link_cells(plan, &routes, args->routingMapOptional, &map, &cells));
    return plan_into_cells(plan, (Links){routes.links.count, {&cells, 1}, routes.links.from},
                           probs_grad, args->probsGradOutOptional);
}

static aclnnStatus plan_link_probs(Plan *plan, const Routes *routes, const Tensor *map,
                                   const Tensor *probs, Tensor *cells, Tensor *weights)
{
    Tensor flat;
    TRY(check_rank(probs, 2, 2));
    TRY(check_same_shape(probs, &(Shape){2, {routes->token_count, probs->shape.dims[1]}}));
    TRY(plan_link_cells(plan, routes, map, &probs->shape, cells));
    TRY(plan_flat(plan, probs, &flat));
    return plan_taken_rows(plan, &flat, (RowMap){cells, 1}, routes->links.count, weights);
}

/* What the gradient needs with padding: the rows in the order of their tokens, and those tokens. */
static aclnnStatus plan_rows_by_token(Plan *plan, const MapUnpermuteArgs *args)
{
    Tensor sorted;
    Tensor order;
    if (!args->paddedMode)
        return ACLNN_SUCCESS;
    TRY(plan_output(plan, args->outIndex, &args->sortedIndices->shape, ACL_INT32));
    TRY(plan_output(plan, args->permuteTokenId, &args->sortedIndices->shape, ACL_INT32));
    TRY(plan_sorted_keys(plan, args->sortedIndices, &sorted, &order));
    TRY(plan_copy(plan, &order, args->outIndex));
    return plan_copy(plan, &sorted, args->permuteTokenId);
}

aclnnStatus plan_map_unpermute(Plan *plan, const MapUnpermuteArgs *args)
{
    const Tensor *rows = args->permutedTokens;
    const Tensor *probs = args->probsOptional;
    Shape shape = {.rank = 2};
    Tensor cells;
    Tensor weights;
    TRY(check_array_length("restoreShape", args->restoreShape.length, 2, 2));
    TRY(check_int_array("restoreShape", args->restoreShape, 2, 0, shape.dims));
    TRY(check_same_shape(rows, &(Shape){2, {tensor_count(args->sortedIndices), shape.dims[1]}}));
    TRY(check_probs_dtype(probs, rows));
    Routes routes = {.is_padded = args->paddedMode, .token_count = shape.dims[0]};
    TRY(plan_routes(plan, args->paddedMode ? NULL : args->sortedIndices, args->sortedIndices,
                    &routes));
    TRY(DOCUMENTED_LIMIT(plan, "npu_moe_token_unpermute_with_routing_map", "sortedIndices",
                         "The number of experts for each token", routes.links.to.divisor,
                         LARGEST_K + 1));
    TRY(plan_output(plan, args->unpermutedTokens, &shape, rows->dtype));
    if (probs) {
        TRY(plan_link_probs(plan, &routes, args->routingMapOptional, probs, &cells, &weights));
        TRY(plan_output(plan, args->permuteProbs, &weights.shape, probs->dtype));
        TRY(plan_copy(plan, &weights, args->permuteProbs));
    }
    TRY(plan_sum_rows(plan, routes.links, probs ? &weights : NULL, rows, args->unpermutedTokens));
    return plan_rows_by_token(plan, args);
}

aclnnStatus plan_map_unpermute_grad(Plan *plan, const MapUnpermuteGradArgs *args)
{
    const Tensor *grad = args->unpermutedTokensGrad;
    const Tensor *permuted = args->permutedTokensOptional;
    const Tensor *probs = args->probsOptional;
    Tensor *probs_grad = args->probsGradOutOptional;
    Tensor cells;
    Tensor weights;
    Tensor dots;
    TRY(check_rank(grad, 2, 2));
    TRY(check_probs_dtype(probs, grad));
    TRY(check_same_dtype(permuted, grad));
    Routes routes = {.is_padded = args->dropAndPad, .token_count = grad->shape.dims[0]};
    TRY(plan_routes(plan, args->outIndex, args->permuteTokenId, &routes));
    const Shape shape = {2, {routes.links.count, grad->shape.dims[1]}};
    TRY(plan_output(plan, args->permutedTokensGradOut, &shape, grad->dtype));
    if (probs)
        TRY(plan_link_probs(plan, &routes, args->routingMapOptional, probs, &cells, &weights));
    TRY(plan_sum_rows(plan, links_reversed(routes.links), probs ? &weights : NULL, grad,
                      args->permutedTokensGradOut));
    if (!probs || !probs_grad)
        return ACLNN_SUCCESS;
    /* torch_npu gives it the dtype of the tokens, even where the probabilities are wider. */
    TRY(plan_output(plan, probs_grad, &probs->shape,
                    probs_grad->dtype == grad->dtype ? grad->dtype : probs->dtype));
    if (shape_count(&shape) == 0)
        return plan_fill(plan, 0, probs_grad);
    if (!permuted)
        return shim_fail(RULE_NULL_ARGUMENT, "probsOptional needs permutedTokensOptional.");
    TRY(check_same_shape(permuted, &shape));
    TRY(plan_dot_rows(plan, routes.links, grad, permuted, &dots));
    return plan_into_cells(plan, (Links){routes.links.count, .to = {&cells, 1}}, &dots, probs_grad);
}
