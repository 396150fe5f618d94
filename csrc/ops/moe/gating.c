/* Gates, which choose the experts of each token and weigh them. */
#include <math.h>

#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/indices.h"
#include "plan/links.h"
#include "plan/reduce.h"
#include "plan/reshape.h"
#include "plans/activation.h"
#include "plans/index.h"
#include "plans/moe.h"
#include "plans/sort.h"

ISA_DECLARE(MapKernel, sigmoid_kernel);
ISA_DECLARE(MapKernel, biased_score_kernel);
ISA_DECLARE(MapKernel, scaled_share_kernel);
ISA_DECLARE(MapKernel, unless_finished_kernel);

enum { SOFTMAX, SIGMOID };
enum { MOST_EXPERTS = 2048, EXPERT_ALIGNMENT = 32, LARGEST_K = 1024 };

/* Rounded once to FLOAT, so that the choice of experts is the same on every processor. */
static aclnnStatus plan_scores(Plan *plan, const Tensor *x, int64_t kind, Tensor *scores)
{
    Tensor wide;
    TRY(plan_scratch(plan, &x->shape, ACL_FLOAT, scores));
    if (kind == SIGMOID)
        return plan_map(plan, &(Map){ISA_PICK(sigmoid_kernel), 1, {x}}, ACL_DOUBLE, scores);
    Tensor shares = OPEN_SCRATCH;
    TRY(plan_dense(plan, x, ACL_DOUBLE, &wide));
    TRY(plan_softmax(plan, &(SoftmaxArgs){&wide, -1, &shares, false}));
    return plan_copy(plan, &shares, scores);
}

/* Along the last axis, into new scratch. Of equal ones, the first wins. */
static aclnnStatus plan_largest(Plan *plan, const Tensor *scores, int64_t k, Tensor *values,
                                Tensor *positions)
{
    Shape shape = scores->shape;
    shape.dims[shape.rank - 1] = k;
    *values = OPEN_SCRATCH;
    TRY(plan_scratch(plan, &shape, ACL_INT64, positions));
    return plan_topk(plan, &(TopkArgs){scores, k, -1, true, true, values, positions});
}

static void keep_groups(const Job *job)
{
    const int64_t *dims = job->operands[0].shape.dims;
    const int64_t kept = job->operands[2].shape.dims[1];
    for (int64_t i = 0; i < dims[0] * kept; i++) {
        const int64_t at = (i / kept * dims[1] + int64_operand(job, 2)[i]) * dims[2];
        memcpy((float *)job->operands[0].data + at, (const float *)job->operands[1].data + at,
               (size_t)dims[2] * sizeof(float));
    }
}

/* Replaces dense scores with a copy in which all but the best groups have -infinity. */
static aclnnStatus plan_best_groups(Plan *plan, const GatingArgs *args, Tensor *scores)
{
    const Shape *flat = &args->x->shape;
    Tensor grouped = *scores;
    Tensor values;
    Tensor positions;
    Tensor totals;
    (void)tensor_reshape(
        &grouped, &(Shape){3, {flat->dims[0], args->groupCount, flat->dims[1] / args->groupCount}});
    TRY(plan_largest(plan, &grouped, 1 + args->groupSelectMode, &values, &positions));
    TRY(plan_scratch(plan, &(Shape){2, {flat->dims[0], args->groupCount}}, ACL_FLOAT, &totals));
    TRY(plan_reduce(plan, REDUCE_SUM, &values, AXIS(2), &totals));
    TRY(plan_largest(plan, &totals, args->kGroup, &values, &positions));
    TRY(plan_scratch(plan, &grouped.shape, ACL_FLOAT, scores));
    TRY(plan_fill(plan, -INFINITY, scores));
    TRY(plan_step(
        plan, &(StepSpec){keep_groups, USES(UPDATES(scores), READS(&grouped), READS(&positions))}));
    (void)tensor_reshape(scores, flat);
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_best_experts(Plan *plan, const GatingArgs *args, Tensor scores,
                                     Tensor *experts)
{
    Tensor values;
    if (args->biasOptional) {
        const Tensor plain = scores;
        TRY(plan_scratch(plan, &plain.shape, ACL_FLOAT, &scores));
        TRY(plan_map(plan, &(Map){ISA_PICK(biased_score_kernel), 2, {&plain, args->biasOptional}},
                     ACL_FLOAT, &scores));
    }
    if (args->groupCount > 1)
        TRY(plan_best_groups(plan, args, &scores));
    return plan_largest(plan, &scores, args->k, &values, experts);
}

static aclnnStatus plan_listed_experts(Plan *plan, const GatingArgs *args, Tensor *experts)
{
    const Tensor *table = args->tid2eidOptional;
    const int64_t *dims = args->x->shape.dims;
    Tensor ids;
    Tensor listed;
    if (!table || (!args->inputIdsOptional && dims[0] > 0))
        return shim_fail(RULE_NULL_ARGUMENT,
                         "inputIdsOptional and tid2eidOptional must be given together.");
    TRY(check_rank(table, 2, 2));
    TRY(check_same_shape(table, &(Shape){2, {table->shape.dims[0], args->k}}));
    if (!args->inputIdsOptional)
        return plan_scratch(plan, &(Shape){2, {0, args->k}}, ACL_INT64, experts);
    TRY(check_same_shape(args->inputIdsOptional, &(Shape){1, {dims[0]}}));
    TRY(plan_indices(plan, args->inputIdsOptional, (IndexRange){.extent = table->shape.dims[0]},
                     &ids));
    TRY(plan_taken_rows(plan, table, (RowMap){&ids, 1}, dims[0], &listed));
    listed.name = "the chosen rows of tid2eidOptional";
    return plan_indices(plan, &listed, (IndexRange){.extent = dims[1]}, experts);
}

static aclnnStatus check_gating(Plan *plan, const GatingArgs *args)
{
    TRY(check_rank(args->x, 2, 2));
    const int64_t experts = args->x->shape.dims[1];
    if (args->renorm != 0)
        return NOT_BUILT("a renorm other than 0.");
    if (args->normType != SOFTMAX && args->normType != SIGMOID)
        return NOT_BUILT("a normType other than 0 (softmax) and 1 (sigmoid).");
    TRY(check_same_dtype(args->biasOptional, args->x));
    if (args->biasOptional)
        TRY(check_same_shape(args->biasOptional, &(Shape){1, {experts}}));
    TRY(check_range("groupSelectMode", args->groupSelectMode, 0, 1));
    TRY(check_range("groupCount", args->groupCount, 1,
                    max_i64(experts / (1 + args->groupSelectMode), 1)));
    if (experts % args->groupCount != 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "groupCount is %" PRId64 ", which does not divide the %" PRId64
                         " experts.",
                         args->groupCount, experts);
    const int64_t size = experts / args->groupCount;
    TRY(check_range("kGroup", args->kGroup, 1, args->groupCount));
    TRY(check_range("k", args->k, 1, size * args->kGroup));
    if (size <= 2)
        TRY(plan_may_fail(plan, "groupCount", MANUAL("npu_moe_gating_top_k"),
                          "A group has %" PRId64 " experts, and must have more than 2.", size));
    return DOCUMENTED_LIMIT(plan, "npu_moe_gating_top_k", "x",
                            "The number of experts, with each group rounded up to 32,",
                            ceil_div(size, EXPERT_ALIGNMENT) * EXPERT_ALIGNMENT * args->groupCount,
                            MOST_EXPERTS);
}

aclnnStatus plan_gating(Plan *plan, const GatingArgs *args)
{
    TRY(check_gating(plan, args));
    const Shape shape = {2, {args->x->shape.dims[0], args->k}};
    Tensor *norm = args->outOut;
    Tensor scores;
    Tensor experts;
    Tensor chosen = OPEN_SCRATCH;
    Tensor total;
    Tensor numbers[2];
    TRY(plan_output(plan, args->yOut, &shape, args->x->dtype));
    TRY(plan_output(plan, args->expertIdxOut, &shape, ACL_INT32));
    TRY(plan_output_if(plan, args->outFlag, "outOut", &norm, &args->x->shape, ACL_FLOAT));
    TRY(plan_scores(plan, args->x, args->normType, &scores));
    TRY(args->inputIdsOptional || args->tid2eidOptional
            ? plan_listed_experts(plan, args, &experts)
            : plan_best_experts(plan, args, scores, &experts));
    TRY(plan_gather(plan, &(GatherArgs){&scores, 1, &experts, &chosen}));
    TRY(plan_scratch(plan, &(Shape){2, {shape.dims[0], 1}}, ACL_DOUBLE, &total));
    TRY(args->normType == SIGMOID ? plan_reduce(plan, REDUCE_SUM, &chosen, AXIS(1), &total)
                                  : plan_fill(plan, 1, &total));
    TRY(plan_real_scalar(plan, "eps", args->normType == SIGMOID ? args->eps : 0, &numbers[0]));
    TRY(plan_real_scalar(plan, "routedScalingFactor", args->routedScalingFactor, &numbers[1]));
    const Map map = {ISA_PICK(scaled_share_kernel), 4, {&chosen, &total, &numbers[0], &numbers[1]}};
    TRY(plan_map(plan, &map, ACL_DOUBLE, args->yOut));
    TRY(plan_copy(plan, &experts, args->expertIdxOut));
    return plan_copy(plan, &scores, norm);
}

enum { GRAD_X, SCORES, GRAD_Y, EXPERTS };

typedef struct {
    double factor;
    double eps;
} Sharing;

static void add_gate_gradients(const Job *job)
{
    const Sharing *sharing = job->params;
    const int64_t *dims = job->operands[SCORES].shape.dims;
    const int64_t k = job->operands[GRAD_Y].shape.dims[1];
    for (int64_t row = 0; row < dims[0]; row++) {
        const float *scores = (const float *)job->operands[SCORES].data + row * dims[1];
        const float *grad_y = (const float *)job->operands[GRAD_Y].data + row * k;
        const int64_t *experts = int64_operand(job, EXPERTS) + row * k;
        double *grad_x = (double *)job->operands[GRAD_X].data + row * dims[1];
        double total = sharing->eps;
        double weighted = 0;
        for (int64_t j = 0; j < k; j++) {
            total += scores[experts[j]];
            weighted += (double)grad_y[j] * scores[experts[j]];
        }
        for (int64_t j = 0; j < k; j++) {
            const double score = scores[experts[j]];
            grad_x[experts[j]] +=
                sharing->factor * (grad_y[j] - weighted / total) / total * score * (1 - score);
        }
    }
}

aclnnStatus plan_gating_backward(Plan *plan, const GatingBackwardArgs *args)
{
    const Sharing sharing = {args->routedScalingFactor, args->eps};
    const int64_t *dims = args->xNorm->shape.dims;
    Tensor dense[EXPERTS + 1];
    if (args->normType != SIGMOID || args->renorm != 0)
        return NOT_BUILT("the gradient for any gate but normType 1 (sigmoid) with renorm 0.");
    TRY(check_rank(args->xNorm, 2, 2));
    TRY(check_rank(args->gradY, 2, 2));
    TRY(check_same_shape(args->gradY, &(Shape){2, {dims[0], args->gradY->shape.dims[1]}}));
    TRY(check_same_shape(args->expertIdx, &args->gradY->shape));
    TRY(check_range("The number of columns of gradY", args->gradY->shape.dims[1], 1, dims[1]));
    TRY(DOCUMENTED_LIMIT(plan, "npu_moe_gating_top_k_backward", "xNorm", "The number of experts",
                         dims[1], MOST_EXPERTS));
    TRY(plan_output(plan, args->gradX, &args->xNorm->shape, args->gradY->dtype));
    TRY(plan_dense(plan, args->xNorm, ACL_FLOAT, &dense[SCORES]));
    TRY(plan_dense(plan, args->gradY, ACL_FLOAT, &dense[GRAD_Y]));
    TRY(plan_indices(plan, args->expertIdx, (IndexRange){.extent = dims[1]}, &dense[EXPERTS]));
    TRY(plan_zero_sums(plan, &args->xNorm->shape, &dense[GRAD_X]));
    TRY(plan_step(plan, &(StepSpec){add_gate_gradients, PARAMS(sharing),
                                    USES(UPDATES(&dense[GRAD_X]), READS(&dense[SCORES]),
                                         READS(&dense[GRAD_Y]), READS(&dense[EXPERTS]))}));
    return plan_copy(plan, &dense[GRAD_X], args->gradX);
}

/* A finished token gets the number of experts, which names none. */
static aclnnStatus plan_unless_finished(Plan *plan, const GatingSoftmaxV2Args *args,
                                        const Tensor *experts)
{
    if (!args->finishedOptional)
        return plan_copy(plan, experts, args->expertIdxOut);
    const int last = experts->shape.rank - 1;
    const Shape tokens = reduced_shape(&experts->shape, AXIS(last), false);
    const Shape column = reduced_shape(&experts->shape, AXIS(last), true);
    Tensor finished = *args->finishedOptional;
    Tensor none;
    TRY(check_same_shape(&finished, &tokens));
    TRY(plan_reshape(plan, &finished, &column));
    TRY(plan_real_scalar(plan, "no expert", (double)args->x->shape.dims[last], &none));
    return plan_map(plan, &(Map){ISA_PICK(unless_finished_kernel), 3, {experts, &finished, &none}},
                    ACL_DOUBLE, args->expertIdxOut);
}

aclnnStatus plan_gating_softmax_v2(Plan *plan, const GatingSoftmaxV2Args *args)
{
    Shape shape = args->x->shape;
    Tensor *softmax = args->softmaxResultOutOptional;
    Tensor scores;
    Tensor chosen;
    Tensor experts;
    TRY(check_rank(args->x, 2, 3));
    TRY(check_range("k", args->k, 1, min_i64(shape.dims[shape.rank - 1], INT32_MAX)));
    TRY(check_range("renorm", args->renorm, 0, 1));
    TRY(DOCUMENTED_LIMIT(plan, "npu_moe_gating_top_k_softmax", "k", "k", args->k, LARGEST_K));
    shape.dims[shape.rank - 1] = args->k;
    TRY(plan_output(plan, args->yOut, &shape, args->x->dtype));
    TRY(plan_output(plan, args->expertIdxOut, &shape, ACL_INT32));
    TRY(plan_output_if(plan, args->outputSoftmaxResultFlag && !args->renorm,
                       "softmaxResultOutOptional", &softmax, &args->x->shape, ACL_FLOAT));
    if (args->renorm) {
        TRY(plan_largest(plan, args->x, args->k, &scores, &experts));
        TRY(plan_scores(plan, &scores, SOFTMAX, &chosen));
    } else {
        TRY(plan_scores(plan, args->x, SOFTMAX, &scores));
        TRY(plan_largest(plan, &scores, args->k, &chosen, &experts));
    }
    TRY(plan_copy(plan, &chosen, args->yOut));
    TRY(plan_unless_finished(plan, args, &experts));
    return plan_copy(plan, &scores, softmax);
}

static void number_by_column(const Job *job)
{
    const Tensor *numbers = &job->operands[0];
    const int64_t k = numbers->shape.dims[numbers->shape.rank - 1];
    const int64_t count = tensor_count(numbers);
    for (int64_t i = 0; i < count; i++)
        int64_operand(job, 0)[i] = i % k * (count / k) + i / k;
}

aclnnStatus plan_gating_softmax(Plan *plan, const GatingSoftmaxArgs *args)
{
    Tensor numbers;
    TRY(plan_gating_softmax_v2(plan, &(GatingSoftmaxV2Args){args->x, args->finishedOptional,
                                                            args->k, .yOut = args->yOut,
                                                            .expertIdxOut = args->expertIdxOut}));
    TRY(plan_output(plan, args->rowIdxOut, &args->yOut->shape, ACL_INT32));
    TRY(plan_scratch(plan, &args->yOut->shape, ACL_INT64, &numbers));
    TRY(plan_step(plan, &(StepSpec){number_by_column, USES(WRITES(&numbers))}));
    return plan_copy(plan, &numbers, args->rowIdxOut);
}
