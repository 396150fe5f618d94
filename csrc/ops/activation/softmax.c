#include "plan/promote.h"
#include "plan/rows.h"
#include "plans/activation.h"

ISA_DECLARE(RowKernel, softmax_kernel);
ISA_DECLARE(RowKernel, log_softmax_kernel);
ISA_DECLARE(RowKernel, softmax_backward_kernel);
ISA_DECLARE(RowKernel, log_softmax_backward_kernel);

aclnnStatus plan_softmax(Plan *plan, const SoftmaxArgs *args)
{
    int axis = 0;
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    const RowKernel *kernel =
        args->is_log ? ISA_PICK(log_softmax_kernel) : ISA_PICK(softmax_kernel);
    return plan_rows(plan, &(Rows){kernel, axis, .inputs = {args->self}, .outputs = {args->out}});
}

aclnnStatus plan_softmax_backward(Plan *plan, const SoftmaxBackwardArgs *args)
{
    Rows rows = {args->is_log ? ISA_PICK(log_softmax_backward_kernel)
                              : ISA_PICK(softmax_backward_kernel),
                 .inputs = {args->gradOutput, args->output}, .outputs = {args->out}};
    TRY(check_dim(args->gradOutput, args->dim, &rows.axis));
    TRY(check_same_shape(args->output, &args->gradOutput->shape));
    TRY(plan_output(plan, args->out, &args->gradOutput->shape, result_dtype(rows.inputs, 2)));
    return plan_rows(plan, &rows);
}
