/* Losses that are one map over a prediction and a target, and then a reduction. */
#include "ops/loss/loss.h"
#include "plan/elementwise.h"
#include "plan/promote.h"
#include "plan/rows.h"
#include "plans/loss.h"

ISA_DECLARE(RowKernel, term_sum_kernel);
ISA_DECLARE(MapKernel, kl_div_of_logs_kernel);
ISA_DECLARE(MapKernel, kl_div_of_logs_backward_kernel);

enum { MAX_FACTORS = 2, SHORTEST_ROW = 32, LONGEST_ROW = 1 << 17 };

typedef struct {
    const MapKernel *kernel;
    const Tensor *self;
    const Tensor *target;
    int64_t reduction;
    bool needs_same_shapes;
    /* Weights or a beta, which broadcast to self. A null one is 1. */
    int factor_count;
    const Tensor *factors[MAX_FACTORS];
} Loss;

/* Adds the operands to the map. `ones` must last as long as it does. */
static aclnnStatus add_operands(Plan *plan, const Loss *loss, Map *map, Tensor *ones)
{
    if (loss->needs_same_shapes)
        TRY(check_same_shape(loss->target, &loss->self->shape));
    map->inputs[map->count++] = loss->self;
    map->inputs[map->count++] = loss->target;
    TRY(plan_real_scalar(plan, "weight", 1, ones));
    for (int i = 0; i < loss->factor_count; i++) {
        map->inputs[map->count] = loss->factors[i] ? loss->factors[i] : ones;
        TRY(check_broadcast_to(map->inputs[map->count++], loss->self));
    }
    return ACLNN_SUCCESS;
}

/* Whether the terms can be summed row by row as they are made, and so need no workspace. */
static bool sums_by_rows(const Loss *loss, aclDataType dtype, AxisSet axes)
{
    const Shape *shape = &loss->self->shape;
    return loss->factor_count == 0 && axes == ALL_AXES &&
           (loss->reduction == REDUCTION_MEAN || loss->reduction == REDUCTION_SUM) &&
           (dtype == ACL_FLOAT || dtype_is_half(dtype)) &&
           loss->self->dtype == loss->target->dtype && shapes_equal(shape, &loss->target->shape) &&
           shape->rank > 0 && shape_count(shape) > 0 &&
           shape->dims[shape->rank - 1] >= SHORTEST_ROW &&
           shape->dims[shape->rank - 1] <= LONGEST_ROW;
}

static aclnnStatus plan_sum_by_rows(Plan *plan, const Loss *loss, aclDataType dtype, Tensor *out)
{
    const int64_t terms = loss->reduction == REDUCTION_MEAN ? tensor_count(loss->self) : 1;
    TRY(plan_output(plan, out, &(Shape){0}, dtype));
    return plan_rows(plan, &(Rows){ISA_PICK(term_sum_kernel), loss->self->shape.rank - 1,
                                   .inputs = {loss->self, loss->target}, .totals = {out},
                                   .constants = {(double)terms}, .context = loss->kernel});
}

static aclnnStatus plan_forward(Plan *plan, const Loss *loss, AxisSet axes, Tensor *out)
{
    Map map = {.kernel = loss->kernel};
    Tensor ones;
    Tensor terms;
    Shape shape;
    TRY(add_operands(plan, loss, &map, &ones));
    TRY(check_broadcast(map.inputs, map.count, &shape));
    const aclDataType dtype = result_dtype(map.inputs, map.count);
    if (sums_by_rows(loss, dtype, axes))
        return plan_sum_by_rows(plan, loss, dtype, out);
    TRY(plan_terms(plan, &shape, dtype, loss->reduction, axes, out, &terms));
    TRY(plan_map(plan, &map, dtype, &terms));
    return plan_total(plan, &terms, loss->reduction, axes, out);
}

/* The gradient has the shape of all operands together, or is summed to that of self. */
static aclnnStatus plan_backward(Plan *plan, const Loss *loss, const Tensor *gradient,
                                 bool sums_to_self, Tensor *out)
{
    Tensor share;
    Tensor ones;
    Shape shape;
    Map map = {loss->kernel, 2, {gradient, &share}};
    TRY(check_reduction(loss->reduction));
    TRY(add_operands(plan, loss, &map, &ones));
    TRY(check_broadcast(&map.inputs[2], 2, &shape));
    const int64_t terms = loss->reduction == REDUCTION_MEAN ? max_i64(shape_count(&shape), 1) : 1;
    TRY(plan_real_scalar(plan, "share", 1 / (double)terms, &share));
    if (loss->needs_same_shapes)
        TRY(check_broadcast_to(gradient, loss->self));
    TRY(check_broadcast(map.inputs, map.count, &shape));
    const aclDataType dtype = result_dtype(map.inputs, map.count);
    TRY(plan_output(plan, out, sums_to_self ? &loss->self->shape : &shape, dtype));
    if (shapes_equal(&out->shape, &shape))
        return plan_map(plan, &map, dtype, out);
    Tensor unsummed;
    TRY(plan_scratch(plan, &shape, ACL_FLOAT, &unsummed));
    TRY(plan_map(plan, &map, dtype, &unsummed));
    return plan_sum_to(plan, &unsummed, out);
}

aclnnStatus plan_loss(Plan *plan, const LossArgs *args)
{
    const Loss loss = {args->kernel, args->self, args->target, .reduction = args->reduction};
    return plan_forward(plan, &loss, args->over_first_axis ? AXIS(0) : ALL_AXES, args->out);
}

aclnnStatus plan_loss_backward(Plan *plan, const LossBackwardArgs *args)
{
    const Loss loss = {args->kernel, args->self, args->target, .reduction = args->reduction};
    return plan_backward(plan, &loss, args->gradOutput, false, args->out);
}

static aclnnStatus plan_beta(Plan *plan, double beta, Tensor *scalar)
{
    if (!(beta >= 0))
        return shim_fail(RULE_ATTRIBUTE_RANGE, "beta is %g, expected 0 or more.", beta);
    return plan_real_scalar(plan, "beta", beta, scalar);
}

aclnnStatus plan_smooth_l1_loss(Plan *plan, const SmoothL1LossArgs *args)
{
    Tensor beta;
    TRY(plan_beta(plan, args->beta, &beta));
    const Loss loss = {args->kernel, args->self, args->target, args->reduction, false, 1, {&beta}};
    return plan_forward(plan, &loss, ALL_AXES, args->result);
}

aclnnStatus plan_smooth_l1_loss_backward(Plan *plan, const SmoothL1LossBackwardArgs *args)
{
    Tensor beta;
    TRY(plan_beta(plan, args->beta, &beta));
    const Loss loss = {args->kernel, args->self, args->target, args->reduction, false, 1, {&beta}};
    return plan_backward(plan, &loss, args->gradOut, false, args->gradInput);
}

aclnnStatus plan_kl_div(Plan *plan, const KlDivArgs *args)
{
    const Loss loss = {args->logTarget ? ISA_PICK(kl_div_of_logs_kernel) : args->kernel, args->self,
                       args->target, .reduction = args->reduction};
    return plan_forward(plan, &loss, ALL_AXES, args->out);
}

aclnnStatus plan_kl_div_backward(Plan *plan, const KlDivBackwardArgs *args)
{
    const Loss loss = {args->logTarget ? ISA_PICK(kl_div_of_logs_backward_kernel) : args->kernel,
                       args->self, args->target, .reduction = args->reduction};
    return plan_backward(plan, &loss, args->gradOutput, true, args->out);
}

/* The cross-entropies have a weight, and with logits also one for the positive class. */
#define BCE(args, ...)                                                                             \
    (&(Loss){(args)->kernel,                                                                       \
             (args)->self,                                                                         \
             (args)->target,                                                                       \
             (args)->reduction,                                                                    \
             true,                                                                                 \
             COUNT_OF(((const Tensor *[]){__VA_ARGS__})),                                          \
             {__VA_ARGS__}})

aclnnStatus plan_bce(Plan *plan, const BceArgs *args)
{
    return plan_forward(plan, BCE(args, args->weight), ALL_AXES, args->out);
}

aclnnStatus plan_bce_backward(Plan *plan, const BceBackwardArgs *args)
{
    return plan_backward(plan, BCE(args, args->weightOptional), args->gradOutput, false, args->out);
}

aclnnStatus plan_bce_with_logits(Plan *plan, const BceWithLogitsArgs *args)
{
    return plan_forward(plan, BCE(args, args->weightOptional, args->posWeightOptional), ALL_AXES,
                        args->out);
}

aclnnStatus plan_bce_with_logits_backward(Plan *plan, const BceWithLogitsBackwardArgs *args)
{
    return plan_backward(plan, BCE(args, args->weightOptional, args->posWeightOptional),
                         args->gradOutput, false, args->out);
}
