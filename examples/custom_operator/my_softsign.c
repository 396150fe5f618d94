/* An operator of your own: a kernel of yours fills the workspace, and the built-in Div uses it. */
#include "my_softsign.h"

#include <math.h>

#include "aclnn_shim/operator.h"

static aclshimOutcome one_plus_abs(aclshimJob *job)
{
    float *divisors = job->operands[0].data;
    const float *self = job->operands[1].data;
    for (int64_t i = 0; i < job->operands[0].count; i++)
        divisors[i] = 1 + fabsf(self[i]);
    return ACLSHIM_DONE;
}

static aclnnStatus plan_softsign(aclshimPlan *plan, const aclshimArgument *arguments)
{
    const aclshimOperand *self = arguments[0].operand;
    const aclshimOperand *out = arguments[1].operand;
    const aclshimOperand *divisors = NULL;
    aclnnStatus status = aclshimPlanOutput(plan, out, self->rank, self->shape, self->dtype);
    if (status == 0)
        status = aclshimPlanScratch(plan, self->rank, self->shape, self->dtype, &divisors);
    if (status != 0)
        return status;

    const aclshimUse uses[] = {{divisors, ACLSHIM_WRITE}, {self, ACLSHIM_READ}};
    status =
        aclshimPlanStep(plan, &(aclshimStep){.kernel = one_plus_abs, .uses = uses, .useCount = 2});
    if (status != 0)
        return status;

    const aclshimArgument division[] = {{.operand = self}, {.operand = divisors}, {.operand = out}};
    return aclshimPlanCall(plan, "Div", division, 3);
}

static const aclshimParam PARAMS[] = {
    {.name = "self",
     .kind = ACLSHIM_TENSOR,
     .access = ACLSHIM_READ,
     .dtypes = ACLSHIM_DTYPE_BIT(ACL_FLOAT)},
    {.name = "out",
     .kind = ACLSHIM_TENSOR,
     .access = ACLSHIM_WRITE,
     .dtypes = ACLSHIM_DTYPE_BIT(ACL_FLOAT)},
};

static const aclshimOperator MY_SOFTSIGN = {
    .version = ACLSHIM_OPERATOR_VERSION,
    .name = "MySoftsign",
    .params = PARAMS,
    .paramCount = 2,
    .plan = plan_softsign,
};

aclnnStatus aclnnMySoftsignGetWorkspaceSize(const aclTensor *self, aclTensor *out,
                                            uint64_t *workspaceSize, aclOpExecutor **executor)
{
    const aclshimValue values[] = {{.pointer = self}, {.pointer = out}};
    return aclshimPlanOperator(&MY_SOFTSIGN, values, workspaceSize, executor);
}

aclnnStatus aclnnMySoftsign(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                            aclrtStream stream)
{
    return aclshimLaunchOperator(&MY_SOFTSIGN, workspace, workspaceSize, executor, stream,
                                 ACLSHIM_CALLER);
}
