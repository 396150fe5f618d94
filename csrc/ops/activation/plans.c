#include "plans/activation.h"

#include "plan/rows.h"

ISA_DECLARE(RowKernel, softmax_kernel);

aclnnStatus plan_softmax(Plan *plan, const SoftmaxArgs *args)
{
    int axis = 0;
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    return plan_rows(plan, &(Rows){ISA_PICK(softmax_kernel), axis, .inputs = {args->self},
                                   .outputs = {args->out}});
}
