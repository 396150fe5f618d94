#include "plan/reduce.h"

ISA_DECLARE(ReducerTable, reducers);

enum {
    MAX_SPLITS = 64,
    SHORT_RUN = 16, /* below it, starting a loop costs more than gathering from far apart */
};

static const aclDataType COMPUTE_DTYPES[COMPUTE_TYPE_COUNT] = {
    ACL_BOOL, ACL_INT32, ACL_INT64, ACL_FLOAT, ACL_DOUBLE, ACL_COMPLEX128};

aclnnStatus check_axes(const Tensor *tensor, IntArray dims, AxisSet *axes)
{
    *axes = dims.length == 0 ? ALL_AXES : 0;
    for (int64_t i = 0; i < dims.length; i++) {
        int axis = 0;
        TRY(check_dim(tensor, dims.values[i], &axis));
        if (*axes & AXIS(axis))
            return shim_fail(RULE_DIM_REPEATED, "The dims %s name axis %d of %s twice.",
                             list_text(dims.values, i + 1).chars, axis, tensor->name);
        *axes |= AXIS(axis);
    }
    return ACLNN_SUCCESS;
}

Shape reduced_shape(const Shape *shape, AxisSet axes, bool keeps_axes)
{
    Shape reduced = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (keeps_axes || !(axes & AXIS(axis)))
            reduced.dims[reduced.rank++] = axes & AXIS(axis) ? 1 : shape->dims[axis];
    return reduced;
}

int64_t reduced_count(const Shape *shape, AxisSet axes)
{
    const Shape group = reduced_shape(shape, ~axes, false);
    return shape_count(&group);
}

/* The narrowest compute type that holds every value of the dtype. */
static ComputeType first_compute_type(const Reduction *reduction, aclDataType dtype)
{
    const bool needs_floats =
        reduction->kind >= REDUCE_NANSUM || reduction->divisor || reduction->finish;
    if (reduction->kind == REDUCE_ANY || reduction->kind == REDUCE_ALL)
        return COMPUTE_BOOL;
    if (dtype_kind(dtype) == KIND_COMPLEX)
        return COMPUTE_COMPLEX;
    if (dtype_kind(dtype) == KIND_FLOAT)
        return dtype == ACL_DOUBLE ? COMPUTE_DOUBLE : COMPUTE_FLOAT;
    if (needs_floats)
        return COMPUTE_DOUBLE;
    if (dtype == ACL_BOOL)
        return COMPUTE_BOOL;
    return dtype_size(dtype) < 4 || dtype == ACL_INT32 ? COMPUTE_INT32 : COMPUTE_INT64;
}

static aclnnStatus choose_loops(const Reduction *reduction, const Tensor *in, const Tensor *out,
                                ReduceProgram *program)
{
    aclDataType dtype = reduction->dtype ? *reduction->dtype : in->dtype;
    if (reduction->kind == REDUCE_SUM && dtype == ACL_INT64 && dtype_kind(in->dtype) < KIND_FLOAT &&
        dtype_size(in->dtype) <= 4) /* the loop widens them itself */
        dtype = in->dtype;
    const Reducer *const *reducers = ISA_PICK(reducers)->reducers[reduction->kind];
    ComputeType type = first_compute_type(reduction, dtype);
    const bool wraps = type == COMPUTE_INT32 && reducers[COMPUTE_WRAPPED] &&
                       dtype_kind(out->dtype) == KIND_INTEGER && dtype_size(out->dtype) <= 4;
    while (!wraps && !reducers[type] && type != COMPUTE_COMPLEX)
        type++;
    const bool orders = reduction->kind == REDUCE_MAX || reduction->kind == REDUCE_MIN;
    program->reducer = reducers[wraps ? COMPUTE_WRAPPED : type];
    if (!program->reducer || (orders && dtype == ACL_UINT64))
        return shim_fail(RULE_INTERNAL, "The whitelist admits %s, which the reduction lacks.",
                         dtype_name(dtype));
    program->compute_size = dtype_size(COMPUTE_DTYPES[type]);
    conversion_append(&program->load, in->dtype, dtype);
    conversion_append(&program->load, dtype, COMPUTE_DTYPES[type]);
    conversion_append(&program->store, program->reducer->result, out->dtype);
    if (reduction->references)
        conversion_append(&program->load_reference, reduction->references->dtype,
                          program->reducer->reference);
    return ACLNN_SUCCESS;
}

/* How far apart the input's elements lie. An axis that only repeats them is best left outermost. */
static int64_t spacing(const Tensor *in, int axis)
{
    return in->shape.dims[axis] == 1 || in->strides[axis] == 0 ? INT64_MAX
                                                               : imaxabs(in->strides[axis]);
}

/* Moves the reduced axes last, and puts both sorts in the order of the input's memory. */
static void arrange_axes(const Reduction *reduction, Tensor *operands)
{
    Tensor *in = &operands[REDUCE_IN];
    const Shape kept = reduced_shape(&in->shape, reduction->axes, false);
    (void)tensor_reshape(&operands[REDUCE_OUT], &kept);
    if (reduction->references)
        (void)tensor_reshape(&operands[REDUCE_REFERENCES], &kept);
    for (int axis = 0, place = 0; axis < in->shape.rank; axis++)
        if (!(reduction->axes & AXIS(axis)))
            tensor_move_axis(in, axis, place++);

    /* Positions count in the order that the caller knows. */
    const bool is_position =
        reduction->kind >= REDUCE_FIRST_MATCH && reduction->kind <= REDUCE_ARGMIN;
    const int end = is_position ? kept.rank : in->shape.rank;
    for (int axis = 1; axis < end; axis++) {
        int place = axis;
        while (place != 0 && place != kept.rank && spacing(in, place - 1) < spacing(in, axis))
            place--;
        tensor_move_axis(in, axis, place);
        if (axis < kept.rank)
            tensor_move_axis(&operands[REDUCE_OUT], axis, place);
        if (axis < kept.rank && reduction->references)
            tensor_move_axis(&operands[REDUCE_REFERENCES], axis, place);
    }
}

static void choose_order(const Tensor *in, const Tensor *out, ReduceProgram *program)
{
    const int64_t groups = tensor_count(out);
    const int64_t length = tensor_count(in) / groups;
    const int64_t apart = in->shape.rank > 0 ? spacing(in, in->shape.rank - 1) : INT64_MAX;
    const bool is_short = length < SHORT_RUN && !(length >= SHORT_RUN / 4 &&
                                                  program->reducer->takes_short_rows && apart == 1);
    const bool lie_side_by_side =
        groups > 1 && spacing(in, out->shape.rank - 1) < apart &&
        (out->shape.dims[out->shape.rank - 1] >= SHORT_RUN / 4 ||
         (apart == groups && !program->has_reference && !program->reducer->settle));
    program->is_across = lie_side_by_side || (is_short && groups >= SHORT_RUN);
    const int64_t width = program->is_across ? min_i64(groups, TILE) : 1;
    program->splits = max_i64(
        min_i64(MAX_SPLITS / ceil_div(groups, width), width * length / PARALLEL_GRAIN / 2), 1);
}

/* Long runs of 16-bit floats are best widened in the loop itself, if there is one for them. */
static void skip_widening(ReduceKind kind, const Tensor *in, const Tensor *out,
                          ReduceProgram *program)
{
    const ComputeType type = in->dtype == ACL_BF16 ? COMPUTE_BF16 : COMPUTE_FLOAT16;
    const Reducer *reducer = ISA_PICK(reducers)->reducers[kind][type];
    const int64_t run =
        program->is_across ? tensor_count(out) : tensor_count(in) / tensor_count(out);
    if (reducer && dtype_is_half(in->dtype) && program->compute_size == sizeof(float) &&
        program->load.count == 1 && run >= 4 * BLOCK) {
        program->reducer = reducer;
        program->compute_size = dtype_size(in->dtype);
        program->load.count = 0;
    }
}

aclnnStatus plan_reduction(Plan *plan, const Reduction *reduction, const Tensor *in,
                           const Tensor *out)
{
    if (tensor_count(out) == 0)
        return ACLNN_SUCCESS;
    ReduceProgram program = {.has_reference = reduction->references != NULL,
                             .divides = reduction->divisor != NULL,
                             .divisor = reduction->divisor ? *reduction->divisor : 1,
                             .exponent = reduction->exponent,
                             .finish = reduction->finish};
    TRY(choose_loops(reduction, in, out, &program));
    Tensor operands[] = {*out, *in, reduction->references ? *reduction->references : *out};
    arrange_axes(reduction, operands);
    choose_order(&operands[REDUCE_IN], &operands[REDUCE_OUT], &program);
    skip_widening(reduction->kind, in, out, &program);
    const uint64_t scratch_mark = plan_scratch_mark(plan);
    const int64_t parts = program.splits > 1 ? program.splits * tensor_count(out) : 0;
    Tensor partials;
    TRY(plan_scratch(plan, &(Shape){2, {parts, program.reducer->state_size}}, ACL_UINT8,
                     &partials));
    plan_scratch_release(plan, scratch_mark);
    const Tensor *references = program.has_reference ? &operands[REDUCE_REFERENCES] : NULL;
    return plan_step(plan,
                     &(StepSpec){reduce_run, PARAMS(program),
                                 USES(WRITES(&operands[REDUCE_OUT]), READS(&operands[REDUCE_IN]),
                                      READS(references), WRITES(&partials))});
}

aclnnStatus plan_reduce(Plan *plan, ReduceKind kind, const Tensor *in, AxisSet axes,
                        const Tensor *out)
{
    return plan_reduction(plan, &(Reduction){.kind = kind, .axes = axes}, in, out);
}

aclnnStatus plan_average(Plan *plan, const Tensor *in, AxisSet axes, const Tensor *out)
{
    const double count = (double)reduced_count(&in->shape, axes);
    return plan_reduction(plan, &(Reduction){REDUCE_SUM, axes, .divisor = &count}, in, out);
}

aclnnStatus plan_sum_to(Plan *plan, const Tensor *in, const Tensor *out)
{
    const int added = in->shape.rank - out->shape.rank;
    AxisSet axes = 0;
    for (int axis = 0; axis < in->shape.rank; axis++)
        if (axis < added || out->shape.dims[axis - added] == 1)
            axes |= AXIS(axis);
    return plan_reduce(plan, REDUCE_SUM, in, axes, out);
}
