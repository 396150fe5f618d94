#include "ops/norm/norm.h"
#include "plan/elementwise.h"
#include "plans/norm.h"

ISA_DECLARE(RowKernel, renorm_kernel);

aclnnStatus plan_renorm(Plan *plan, const RenormArgs *args)
{
    int axis = 0;
    TRY(check_not_complex(args->p, args->self->dtype));
    TRY(check_not_complex(args->maxNorm, args->self->dtype));
    const double p = creal(scalar_value(args->p));
    const double limit = creal(scalar_value(args->maxNorm));
    if (!(p > 0) || !(limit >= 0))
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "p is %g and maxNorm is %g, expected p > 0 and maxNorm >= 0.", p, limit);
    TRY(check_rank(args->self, 2, MAX_RANK));
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    Tensor self = *args->self;
    Tensor out = *args->out;
    tensor_move_axis(&self, axis, 0);
    tensor_move_axis(&out, axis, 0);
    return plan_rows(plan, &(Rows){ISA_PICK(renorm_kernel), 1, self.shape.rank - 1,
                                   .inputs = {&self}, .outputs = {&out}, .constants = {p, limit}});
}
