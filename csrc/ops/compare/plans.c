#include "plan/elementwise.h"
#include "plan/promote.h"
#include "plan/reduce.h"
#include "plans/compare.h"

ISA_DECLARE(MapKernel, eq_kernel);
ISA_DECLARE(MapKernel, ne_kernel);
ISA_DECLARE(MapKernel, is_close_kernel);

static aclnnStatus plan_tolerance(Plan *plan, const char *name, double value, Tensor *scalar)
{
    if (!(value >= 0))
        return shim_fail(RULE_ATTRIBUTE_RANGE, "%s is %g, expected 0 or more.", name, value);
    return plan_real_scalar(plan, name, value, scalar);
}

aclnnStatus plan_is_close(Plan *plan, const IsCloseArgs *args)
{
    Tensor rtol;
    Tensor atol;
    Tensor equal_nan;
    TRY(plan_tolerance(plan, "rtol", args->rtol, &rtol));
    TRY(plan_tolerance(plan, "atol", args->atol, &atol));
    TRY(plan_real_scalar(plan, "equal_nan", args->equal_nan, &equal_nan));
    const Map map = {
        ISA_PICK(is_close_kernel), 5, {args->self, args->other, &rtol, &atol, &equal_nan}};
    return plan_elementwise_in(plan, &map, ACL_DOUBLE, args->out);
}

/* Compares each element of the first operand, and reduces all the answers to one. */
static aclnnStatus plan_verdict(Plan *plan, const Map *comparison, ReduceKind kind,
                                const Tensor *out)
{
    Tensor flags;
    TRY(plan_scratch(plan, &comparison->inputs[0]->shape, ACL_BOOL, &flags));
    TRY(plan_map(plan, comparison, result_dtype(comparison->inputs, 2), &flags));
    return plan_reduce(plan, kind, &flags, ALL_AXES, out);
}

aclnnStatus plan_equal(Plan *plan, const EqualArgs *args)
{
    TRY(plan_output(plan, args->out, &(Shape){1, {1}}, ACL_BOOL));
    if (!shapes_equal(&args->self->shape, &args->other->shape))
        return plan_fill(plan, false, args->out);
    const Map map = {ISA_PICK(eq_kernel), 2, {args->self, args->other}};
    return plan_verdict(plan, &map, REDUCE_ALL, args->out);
}

aclnnStatus plan_is_in_scalar_tensor(Plan *plan, const IsInScalarTensorArgs *args)
{
    TRY(plan_output(plan, args->out, &(Shape){0}, ACL_BOOL));
    const MapKernel *kernel = args->invert ? ISA_PICK(ne_kernel) : ISA_PICK(eq_kernel);
    const Map map = {kernel, 2, {args->testElements, args->element}};
    return plan_verdict(plan, &map, args->invert ? REDUCE_ALL : REDUCE_ANY, args->out);
}

aclnnStatus plan_is_in_tensor_scalar(Plan *plan, const IsInTensorScalarArgs *args)
{
    const MapKernel *kernel = args->invert ? ISA_PICK(ne_kernel) : ISA_PICK(eq_kernel);
    const Map map = {kernel, 2, {args->element, args->testElement}};
    return plan_elementwise(plan, &map, RESULT_PROMOTED, args->out);
}
