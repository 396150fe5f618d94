/* LogSoftmax and NLLLoss in one, with PyTorch's label smoothing. */
#include "ops/loss/cross_entropy.h"

#include "ops/loss/loss.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/indices.h"
#include "plan/views.h"
#include "plans/activation.h"
#include "plans/loss.h"

enum { USUAL_IGNORED = -100 };

FORMULA(log_less, 2, log(a) - b);
FORMULA(share, 3, exp(a - b) / c);

/* The weights of the classes, and what the targets make of them. */
typedef struct {
    int reduction;
    Tensor weights;
    Tensor classes; /* -1 where ignored */
    Tensor divisor; /* of the sum of the terms */
} Targets;

static void weigh_targets(const Job *job)
{
    const double *weights = (const double *)job->operands[1].data;
    const int64_t *classes = (const int64_t *)job->operands[2].data;
    double total = 0;
    for (int64_t row = 0; row < tensor_count(&job->operands[2]); row++)
        total += classes[row] < 0 ? 0 : weights[classes[row]];
    *(double *)job->operands[0].data = total;
}

static aclnnStatus plan_targets(Plan *plan, const CrossEntropyLossArgs *args, Targets *targets)
{
    static const char *const reductions[] = {"none", "mean", "sum", NULL};
    TRY(check_choice("reduction", args->reduction, reductions, &targets->reduction));
    TRY(check_real_range("labelSmoothing", args->labelSmoothing, 0, 1));
    if (args->lseSquareScaleForZloss != 0 || args->returnZloss)
        return NOT_BUILT("the z-loss, which %s asks for.",
                         args->returnZloss ? "returnZloss" : "lseSquareScaleForZloss");
    TRY(check_rank(args->x, 2, 2));
    const Shape samples = {1, {args->x->shape.dims[0]}};
    const Shape classes = {1, {args->x->shape.dims[1]}};
    if (classes.dims[0] == 0)
        return shim_fail(RULE_EMPTY_AXIS, "%s has shape %s, and so no class.", args->x->name,
                         shape_text(&args->x->shape).chars);
    TRY(check_same_shape(args->target, &samples));
    TRY(plan_scratch(plan, &classes, ACL_DOUBLE, &targets->weights));
    if (args->weight) {
        TRY(check_same_shape(args->weight, &classes));
        TRY(plan_copy(plan, args->weight, &targets->weights));
    } else {
        TRY(plan_fill(plan, 1, &targets->weights));
    }
    const IndexRange range = {classes.dims[0], .has_ignored = true, .ignored = args->ignoreIndex};
    TRY(plan_indices(plan, args->target, range, &targets->classes));
    if (targets->reduction != REDUCTION_MEAN)
        return plan_real_scalar(plan, "one", 1, &targets->divisor);
    TRY(plan_scratch(plan, &(Shape){0}, ACL_DOUBLE, &targets->divisor));
    return plan_step(
        plan, &(StepSpec){weigh_targets, USES(WRITES(&targets->divisor), READS(&targets->weights),
                                              READS(&targets->classes))});
}

aclnnStatus plan_cross_entropy_loss(Plan *plan, const CrossEntropyLossArgs *args)
{
    Targets targets;
    Tensor logs;
    Tensor terms;
    Tensor total;
    TRY(plan_targets(plan, args, &targets));
    const bool is_reduced = targets.reduction != REDUCTION_NONE;
    const Shape *samples = &args->target->shape;
    TRY(plan_output(plan, args->lossOut, is_reduced ? &(Shape){1, {1}} : samples, args->x->dtype));
    TRY(plan_output(plan, args->logProbOut, &args->x->shape, args->x->dtype));
    TRY(DOCUMENTED_SIZE(plan, "npu_cross_entropy_loss", "x", "The number of rows", samples->dims[0],
                        1, 200000, 1));
    TRY(plan_result(plan, args->logProbOut, ACL_FLOAT, &logs));
    TRY(plan_softmax(plan, &(SoftmaxArgs){args->x, 1, &logs, .is_log = true}));
    TRY(plan_scratch(plan, samples, ACL_DOUBLE, &terms));
    TRY(plan_rows(plan, &(Rows){ISA_PICK(entropy_terms_kernel), 1, .inputs = {&logs},
                                .weights = {&targets.weights},
                                .value_inputs = {[CLASS] = &targets.classes},
                                .value_outputs = {[TERM] = &terms},
                                .constants = {[SMOOTHING] = args->labelSmoothing}}));
    TRY(plan_copy(plan, &logs, args->logProbOut));
    if (!is_reduced)
        return plan_copy(plan, &terms, args->lossOut);
    TRY(plan_scratch(plan, &(Shape){0}, ACL_DOUBLE, &total));
    TRY(plan_reduce(plan, REDUCE_SUM, &terms, ALL_AXES, &total));
    return PLAN_FORMULA(plan, args->lossOut, formula_quotient, &total, &targets.divisor);
}

aclnnStatus plan_cross_entropy_loss_grad(Plan *plan, const CrossEntropyLossGradArgs *args)
{
    const CrossEntropyLossArgs forward = {args->logProb,
                                          args->target,
                                          args->weight,
                                          args->reduction,
                                          args->ignoreIndex,
                                          args->labelSmoothing,
                                          .lseSquareScaleForZloss = args->lseSquareScaleForZloss};
    Targets targets;
    Tensor given = *args->gradLoss;
    Tensor term_grads;
    TRY(check_same_dtype(args->gradLoss, args->logProb));
    TRY(plan_targets(plan, &forward, &targets));
    TRY(targets.reduction == REDUCTION_NONE ? check_same_shape(&given, &args->target->shape)
                                            : scalar_view(args->gradLoss, &given));
    TRY(plan_output(plan, args->xGradOut, &args->logProb->shape, args->logProb->dtype));
    const bool has_options = args->weight || args->ignoreIndex != USUAL_IGNORED;
    if (args->labelSmoothing != 0 || (targets.reduction == REDUCTION_MEAN && has_options))
        TRY(plan_may_fail(
            plan, NULL, "op-plugin's manual of npu_cross_entropy_loss",
            "The gradient is documented only without labelSmoothing, and for the mean "
            "without weight or another ignoreIndex."));
    TRY(plan_scratch(plan, &args->target->shape, ACL_DOUBLE, &term_grads));
    TRY(PLAN_FORMULA(plan, &term_grads, formula_quotient, &given, &targets.divisor));
    return plan_rows(
        plan, &(Rows){ISA_PICK(entropy_gradient_kernel), 1, .inputs = {args->logProb},
                      .outputs = {args->xGradOut}, .weights = {&targets.weights},
                      .value_inputs = {[CLASS] = &targets.classes, [TERM_GRAD] = &term_grads},
                      .constants = {[SMOOTHING] = args->labelSmoothing}});
}

aclnnStatus plan_loss_from_statistics(Plan *plan, const LossFromStatisticsArgs *args)
{
    const Tensor *logits = args->vocabParallelLogits;
    const Shape *rows = &args->logitsMax->shape;
    if (args->labelSmoothing != 0 || args->input || args->weight)
        return NOT_BUILT("labelSmoothing, input or weight.");
    TRY(check_rank(args->logitsMax, 1, 1));
    TRY(check_same_shape(args->sumExpLogits, rows));
    TRY(check_same_shape(args->predictedLogits, rows));
    TRY(plan_output(plan, args->lossOut, rows, ACL_FLOAT));
    TRY(PLAN_FORMULA(plan, args->lossOut, log_less, args->sumExpLogits, args->predictedLogits));
    if (!logits)
        return ACLNN_SUCCESS;
    const Tensor peaks = with_axis(args->logitsMax, 1);
    const Tensor totals = with_axis(args->sumExpLogits, 1);
    TRY(check_rank(logits, 2, 2));
    TRY(check_same_shape(logits, &(Shape){2, {rows->dims[0], logits->shape.dims[1]}}));
    TRY(plan_output_if(plan, true, "softmaxOut", &(Tensor *){args->softmaxOut}, &logits->shape,
                       ACL_FLOAT));
    return PLAN_FORMULA(plan, args->softmaxOut, share, logits, &peaks, &totals);
}
