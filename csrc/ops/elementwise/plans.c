#include <math.h>

#include "plan/elementwise.h"
#include "plan/promote.h"
#include "plans/elementwise.h"

ISA_DECLARE(MapKernel, add_kernel);
ISA_DECLARE(MapKernel, add_scaled_kernel);

/* PyTorch refuses any float alpha for integers, but llama.cpp passes every scalar as FLOAT. */
static aclnnStatus check_alpha(const Tensor *alpha, double complex value, aclDataType dtype)
{
    const bool is_whole = isfinite(creal(value)) && creal(value) == trunc(creal(value));
    if (dtype_kind(alpha->dtype) == KIND_COMPLEX && dtype_kind(dtype) != KIND_COMPLEX)
        return shim_fail(RULE_SCALAR_KIND, "alpha is complex, and the result is %s.",
                         dtype_name(dtype));
    if (dtype_kind(dtype) <= KIND_INTEGER && !is_whole)
        return shim_fail(RULE_SCALAR_KIND, "alpha is %g, and a result of %s needs a whole number.",
                         creal(value), dtype_name(dtype));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_add(Plan *plan, const AddArgs *args)
{
    Map map = {ISA_PICK(add_kernel), 2, {args->self, args->other, args->alpha}};
    const aclDataType dtype = result_dtype(map.inputs, 2);
    const double complex alpha = scalar_value(args->alpha);
    TRY(check_alpha(args->alpha, alpha, dtype));
    if (alpha != 1) {
        map.kernel = ISA_PICK(add_scaled_kernel);
        map.count = 3;
    }
    return plan_elementwise_in(plan, &map, dtype, args->out);
}

aclnnStatus plan_cast(Plan *plan, const CastArgs *args)
{
    TRY(plan_output(plan, args->out, &args->self->shape, args->dtype));
    return plan_copy(plan, args->self, args->out);
}
