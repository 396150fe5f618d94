/* The SwiGLU of GPT-OSS. */
#include <math.h>

#include "plan/reduce.h"
#include "plan/reshape.h"
#include "plan/rows.h"
#include "plans/activation.h"

enum { ALPHA, LIMIT, BIAS };

static void gate_rows(Batch *batch)
{
    const double limit = batch->constants[LIMIT];
    for (int64_t row = 0; row < batch->count; row++) {
        const double *gates = batch->sources[0][row];
        const double *values = batch->sources[1][row];
        double *out = batch->targets[row];
        const bool is_used = (double)(batch->index + row) < batch->values[0][row];
        for (int64_t i = 0; i < batch->length; i++) {
            const double gate = gates[i] > limit ? limit : gates[i];
            const double raised = values[i] < -limit ? -limit : values[i];
            const double value = (raised > limit ? limit : raised) + batch->constants[BIAS];
            out[i] = is_used ? gate / (1 + exp(-batch->constants[ALPHA] * gate)) * value : 0;
        }
    }
}

/* How many rows the groups have, once for each row. */
static aclnnStatus plan_used_rows(Plan *plan, const Tensor *groups, int64_t rows, Tensor *used)
{
    TRY(plan_scratch(plan, &(Shape){0}, ACL_DOUBLE, used));
    if (groups)
        TRY(check_rank(groups, 1, 1));
    TRY(groups ? plan_reduce(plan, REDUCE_SUM, groups, ALL_AXES, used)
               : plan_fill(plan, INFINITY, used));
    tensor_broadcast(used, &(Shape){1, {rows}});
    return ACLNN_SUCCESS;
}

aclnnStatus plan_clipped_swiglu(Plan *plan, const ClippedSwigluArgs *args)
{
    static const RowKernel kernel = {.in_double = gate_rows};
    int axis = 0;
    Shape shape = args->x->shape;
    TRY(check_rank(args->x, 1, MAX_RANK));
    TRY(check_dim(args->x, args->dim, &axis));
    if (shape.dims[axis] % 2 != 0)
        return shim_fail(RULE_AXIS_ODD, "x has shape %s, expected an even extent on axis %d.",
                         shape_text(&shape).chars, axis);
    shape.dims[axis] /= 2;
    TRY(plan_output(plan, args->out, &shape, args->x->dtype));
    const int64_t rows = reduced_count(&shape, AXIS(axis) - 1);
    Tensor used;
    TRY(plan_used_rows(plan, args->groupIndex, rows, &used));
    if (shape_count(&shape) == 0)
        return ACLNN_SUCCESS;

    const int64_t width = shape_count(&shape) / rows;
    const int64_t step = args->interleaved ? 2 : 1;
    Tensor gates = *args->x;
    Tensor result;
    TRY(plan_reshape(plan, &gates, &(Shape){2, {rows, 2 * width}}));
    Tensor values = gates;
    tensor_slice(&gates, 1, 0, width, step);
    tensor_slice(&values, 1, args->interleaved ? 1 : width, width, step);
    TRY(plan_result(plan, args->out, args->x->dtype, &result));
    Tensor flat = result;
    (void)tensor_reshape(&flat, &gates.shape);
    TRY(plan_rows(plan, &(Rows){&kernel, 1, .inputs = {&gates, &values}, .outputs = {&flat},
                                .value_inputs = {&used},
                                .constants = {args->alpha, args->limit, args->bias}}));
    return plan_copy(plan, &result, args->out);
}
