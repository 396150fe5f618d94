/* The negative log-likelihood. It touches one score of each sample, so it never copies them all. */
#include "common/walk.h"
#include "ops/loss/loss.h"
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plans/loss.h"

/* The scores have their classes on the last axis. The others are dense, and INT64 or DOUBLE. */
enum { CLASSES, WEIGHTS, SCORES, TERMS, TOTALS };

typedef struct {
    Conversion conversion; /* between a score and a double */
    int64_t reduction;
} Nll;

/* Visits the first class of each sample. */
static Walk walk_samples(const Tensor *scores)
{
    Tensor samples = *scores;
    tensor_keep_axes(&samples, 0, samples.shape.rank - 1);
    Walk walk;
    walk_start(&walk, &samples, 0);
    return walk;
}

static int64_t class_step(const Tensor *scores)
{
    return scores->strides[scores->shape.rank - 1] * dtype_size(scores->dtype);
}

static double weight_of(const Job *job, int64_t class)
{
    const Tensor *weights = &job->operands[WEIGHTS];
    return weights->shape.dims[0] > 0 ? ((const double *)weights->data)[class] : 1;
}

/* Copies the score of each sample's class to or from `picked`. It passes over the ignored. */
ALWAYS_INLINE void move_scores(Walk *samples, int64_t step, const int64_t *classes, char *picked,
                               int64_t count, bool writes, int size)
{
    for (int64_t i = 0; i < count; i++) {
        char *sample = walk_take(samples, 1);
        if (classes[i] >= 0 && writes)
            memcpy(sample + classes[i] * step, picked + i * size, (size_t)size);
        else if (classes[i] >= 0)
            memcpy(picked + i * size, sample + classes[i] * step, (size_t)size);
    }
}

/* The totals are the reduced loss and the sum of the weights. */
static void nll_forward(const Job *job)
{
    const Nll *nll = job->params;
    const Tensor *scores = &job->operands[SCORES];
    const int64_t *classes = (const int64_t *)job->operands[CLASSES].data;
    const int64_t count = tensor_count(&job->operands[CLASSES]);
    double *terms = (double *)job->operands[TERMS].data;
    double *totals = (double *)job->operands[TOTALS].data;
    const bool has_scores = tensor_count(scores) > 0;
    Walk samples = has_scores ? walk_samples(scores) : (Walk){0};
    for (int64_t first = 0; has_scores && first < count; first += TILE) {
        const int64_t length = min_i64(TILE, count - first);
        Tile picked;
        memset(&picked, 0, (size_t)(length * samples.size));
        WITH_CONSTANT_SIZE(samples.size, move_scores, &samples, class_step(scores), classes + first,
                           picked.bytes, length, false);
        conversion_apply(&nll->conversion, terms + first, &picked, length);
    }
    double loss = 0;
    double weight = 0;
    for (int64_t i = 0; i < count; i++) {
        const bool counts = has_scores && classes[i] >= 0;
        const double own_weight = counts ? weight_of(job, classes[i]) : 0;
        terms[i] = counts ? terms[i] * -own_weight : 0;
        loss += terms[i];
        weight += own_weight;
    }
    totals[0] = nll->reduction == REDUCTION_MEAN ? loss / weight : loss;
    totals[1] = nll->reduction == REDUCTION_NONE && scores->shape.rank > 1 ? 0 : weight;
}

/* The scores are the gradient, zeroed; the terms are theirs; the total is that of the weights. */
static void nll_backward(const Job *job)
{
    const Nll *nll = job->params;
    const Tensor *scores = &job->operands[SCORES];
    const int64_t *classes = (const int64_t *)job->operands[CLASSES].data;
    const int64_t count = tensor_count(&job->operands[CLASSES]);
    const double *terms = (const double *)job->operands[TERMS].data;
    const double divisor =
        nll->reduction == REDUCTION_MEAN ? *(const double *)job->operands[TOTALS].data : 1;
    Walk samples = walk_samples(scores);
    for (int64_t first = 0; first < count; first += TILE) {
        const int64_t end = min_i64(first + TILE, count);
        double gradients[TILE];
        Tile converted;
        for (int64_t i = first; i < end; i++)
            gradients[i - first] =
                classes[i] < 0 ? 0
                               : -weight_of(job, classes[i]) *
                                     (terms[nll->reduction == REDUCTION_NONE ? i : 0] / divisor);
        conversion_apply(&nll->conversion, &converted, gradients, end - first);
        WITH_CONSTANT_SIZE(samples.size, move_scores, &samples, class_step(scores), classes + first,
                           converted.bytes, end - first, true);
    }
}

static Tensor classes_last(const Tensor *scores)
{
    Tensor view = *scores;
    tensor_move_axis(&view, view.shape.rank > 1, view.shape.rank - 1);
    return view;
}

/* Checks the inputs that both directions take, and finds the shape of the loss. */
static aclnnStatus plan_inputs(Plan *plan, const NllLossArgs *args, Tensor *classes,
                               Tensor *weights, Shape *loss)
{
    TRY(check_reduction(args->reduction));
    TRY(check_rank(args->self, args->is_2d ? 4 : 1, args->is_2d ? 4 : 2));
    const int class_axis = args->self->shape.rank > 1;
    const Shape samples = reduced_shape(&args->self->shape, AXIS(class_axis), false);
    const IndexRange range = {args->self->shape.dims[class_axis], .has_ignored = true,
                              .ignored = args->ignoreIndex};
    if (samples.rank > 0 || !shapes_equal(&args->target->shape, &(Shape){1, {1}}))
        TRY(check_same_shape(args->target, &samples));
    *loss = args->reduction == REDUCTION_NONE ? samples : (Shape){0};
    TRY(plan_indices(plan, args->target, range, classes));
    if (!args->weight)
        return plan_scratch(plan, &(Shape){1, {0}}, ACL_DOUBLE, weights);
    TRY(check_same_shape(args->weight, &(Shape){1, {range.extent}}));
    return plan_dense(plan, args->weight, ACL_DOUBLE, weights);
}

static aclnnStatus copy_total(Plan *plan, const Tensor *totals, int64_t index, const Tensor *out)
{
    Tensor total = *totals;
    tensor_slice(&total, 0, index, 1, 1);
    (void)tensor_reshape(&total, &(Shape){0});
    return plan_copy(plan, &total, out);
}

aclnnStatus plan_nll_loss(Plan *plan, const NllLossArgs *args)
{
    Tensor classes;
    Tensor weights;
    Tensor terms;
    Tensor totals;
    Shape loss;
    TRY(plan_inputs(plan, args, &classes, &weights, &loss));
    TRY(plan_output(plan, args->out, &loss, args->self->dtype));
    TRY(plan_output(plan, args->totalWeightOut, &(Shape){0}, args->self->dtype));
    const Tensor scores = classes_last(args->self);
    const Shape samples = reduced_shape(&scores.shape, AXIS(scores.shape.rank - 1), false);
    TRY(plan_scratch(plan, &samples, ACL_DOUBLE, &terms));
    TRY(plan_scratch(plan, &(Shape){1, {2}}, ACL_DOUBLE, &totals));
    const Nll nll = {conversion_between(scores.dtype, ACL_DOUBLE), args->reduction};
    TRY(plan_step(plan, &(StepSpec){nll_forward, PARAMS(nll),
                                    USES(READS(&classes), READS(&weights), READS(&scores),
                                         WRITES(&terms), WRITES(&totals))}));
    TRY(copy_total(plan, &totals, 1, args->totalWeightOut));
    return args->reduction == REDUCTION_NONE ? plan_copy(plan, &terms, args->out)
                                             : copy_total(plan, &totals, 0, args->out);
}

aclnnStatus plan_nll_loss_backward(Plan *plan, const NllLossBackwardArgs *args)
{
    const NllLossArgs forward = {args->self,      args->target,      args->weight,
                                 args->reduction, args->ignoreIndex, .is_2d = args->is_2d};
    Tensor classes;
    Tensor weights;
    Tensor terms;
    Tensor total;
    Shape loss;
    TRY(plan_inputs(plan, &forward, &classes, &weights, &loss));
    if (loss.rank > 0 || tensor_count(args->gradOutput) != 1)
        TRY(check_same_shape(args->gradOutput, &loss));
    if (tensor_count(args->totalWeight) != 1)
        TRY(check_same_shape(args->totalWeight, &(Shape){0}));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    if (tensor_count(args->out) == 0)
        return ACLNN_SUCCESS;
    TRY(plan_dense(plan, args->gradOutput, ACL_DOUBLE, &terms));
    TRY(plan_dense(plan, args->totalWeight, ACL_DOUBLE, &total));
    TRY(plan_fill(plan, 0, args->out));
    const Tensor scores = classes_last(args->out);
    const Nll nll = {conversion_between(ACL_DOUBLE, scores.dtype), args->reduction};
    return plan_step(plan, &(StepSpec){nll_backward, PARAMS(nll),
                                       USES(READS(&classes), READS(&weights), UPDATES(&scores),
                                            READS(&terms), READS(&total))});
}
