/* The operators that read and clear a device's overflow flag. */
#include "runtime/float_status.h"

#include "legacy_types.h"
#include "plan/elementwise.h"

static const Shape STATUS_SHAPE = {1, {8}};

static aclnnStatus plan_zeros(Plan *plan, Tensor *status)
{
    shim_float_status_watch();
    if (status)
        TRY(plan_output(plan, status, &STATUS_SHAPE, status->dtype));
    return plan_fill(plan, 0, status);
}

static void read_flag(const Job *job)
{
    *(bool *)job->operands[0].data = shim_float_status_read(*(const int32_t *)job->params);
}

static void clear_flag(const Job *job)
{
    shim_float_status_clear(*(const int32_t *)job->params);
}

/* The flag has scratch to go to even when it is cleared, since a step needs an operand. */
static aclnnStatus plan_flag_step(Plan *plan, Kernel *kernel, int64_t device, Tensor *flag)
{
    const int32_t id = (int32_t)device;
    TRY(plan_scratch(plan, &(Shape){0}, ACL_BOOL, flag));
    return plan_step(plan, &(StepSpec){kernel, PARAMS(id), USES(WRITES(flag))});
}

aclnnStatus plan_legacy_new_float_status(Plan *plan, const LegacyNewFloatStatusArgs *args)
{
    return plan_zeros(plan, args->data);
}

aclnnStatus plan_legacy_get_float_status(Plan *plan, const LegacyGetFloatStatusArgs *args)
{
    Tensor status = tensor_as_output(args->status);
    Tensor flag;
    TRY(plan_zeros(plan, args->data));
    TRY(plan_zeros(plan, &status));
    TRY(plan_flag_step(plan, read_flag, args->device, &flag));
    tensor_slice(&status, 0, 0, 1, 1);
    return plan_copy(plan, &flag, &status);
}

aclnnStatus plan_legacy_clear_float_status(Plan *plan, const LegacyClearFloatStatusArgs *args)
{
    TRY(plan_zeros(plan, args->data));
    return plan_flag_step(plan, clear_flag, args->device, &(Tensor){0});
}
