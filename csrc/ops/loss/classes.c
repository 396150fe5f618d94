/* Losses over a row of scores, one for each class. */
#include <math.h>

#include "ops/loss/loss.h"
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plan/promote.h"
#include "plan/rows.h"
#include "plans/loss.h"

ISA_DECLARE(RowKernel, log_softmax_kernel);
ISA_DECLARE(MapKernel, cross_entropy_kernel);
ISA_DECLARE(MapKernel, cross_entropy_backward_kernel);

aclnnStatus plan_softmax_cross_entropy(Plan *plan, const SoftmaxCrossEntropyArgs *args)
{
    const Shape *shape = &args->features->shape;
    TRY(check_rank(args->features, 2, 2));
    TRY(check_broadcast_to(args->labels, args->features));
    const aclDataType dtype = result_dtype((const Tensor *[]){args->features, args->labels}, 2);
    Tensor terms;
    Tensor logs;
    TRY(plan_terms(plan, shape, dtype, REDUCTION_SUM, AXIS(1), args->loss, &terms));
    TRY(plan_output(plan, args->backprop, shape, dtype));
    TRY(plan_scratch(plan, shape, ACL_FLOAT, &logs));
    TRY(plan_rows(plan, &(Rows){ISA_PICK(log_softmax_kernel), 1, .inputs = {args->features},
                                .outputs = {&logs}}));
    Map map = {ISA_PICK(cross_entropy_kernel), 2, {&logs, args->labels}};
    TRY(plan_map(plan, &map, ACL_FLOAT, &terms));
    map.kernel = ISA_PICK(cross_entropy_backward_kernel);
    TRY(plan_map(plan, &map, ACL_FLOAT, args->backprop));
    return plan_total(plan, &terms, REDUCTION_SUM, AXIS(1), args->loss);
}

/* The labels end at the first -1. It also marks which classes are labels. */
static double margin_of(const double *scores, const double *labels, double *is_label,
                        int64_t length)
{
    memset(is_label, 0, (size_t)length * sizeof(double));
    int64_t count = 0;
    for (; count < length && labels[count] >= 0; count++)
        is_label[(int64_t)labels[count]] = 1;
    double total = 0;
    for (int64_t label = 0; label < count; label++)
        for (int64_t other = 0; other < length; other++) {
            const double margin = 1 - scores[(int64_t)labels[label]] + scores[other];
            total += is_label[other] == 0 && margin > 0 ? margin : 0;
        }
    return total / (double)length;
}

static void multilabel_margin(Batch *batch)
{
    for (int64_t row = 0; row < batch->count; row++)
        batch->values[0][row] = margin_of(batch->sources[0][row], batch->sources[1][row],
                                          batch->buffers[2][row], batch->length);
}

aclnnStatus plan_multilabel_margin_loss(Plan *plan, const MultilabelMarginLossArgs *args)
{
    static const RowKernel kernel = {.in_double = multilabel_margin};
    TRY(check_rank(args->self, 0, 2));
    Tensor self = *args->self;
    Tensor target = *args->target;
    tensor_ensure_axis(&self);
    tensor_ensure_axis(&target);
    TRY(check_same_shape(&target, &self.shape));
    const int axis = self.shape.rank - 1;
    const IndexRange classes = {self.shape.dims[axis], .has_ignored = true, .ignored = -1};
    if (classes.extent == 0)
        return shim_fail(RULE_EMPTY_AXIS, "self has shape %s, with no classes.",
                         shape_text(&self.shape).chars);
    const Shape samples = reduced_shape(&self.shape, AXIS(axis), false);
    Tensor terms;
    Tensor labels;
    TRY(plan_terms(plan, &samples, self.dtype, args->reduction, ALL_AXES, args->out, &terms));
    TRY(plan_output(plan, args->isTarget, &args->target->shape, self.dtype));
    TRY(plan_indices(plan, &target, classes, &labels));
    TRY(plan_rows(plan, &(Rows){&kernel, axis, .inputs = {&self, &labels},
                                .outputs = {[2] = args->isTarget}, .value_outputs = {&terms}}));
    return plan_total(plan, &terms, args->reduction, ALL_AXES, args->out);
}
