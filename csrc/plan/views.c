#include "plan/views.h"

#include "common/walk.h"

static void copy_range(const Job *job, int64_t begin, int64_t end)
{
    Walk to;
    Walk from;
    walk_start(&to, &job->operands[0], begin);
    walk_start(&from, &job->operands[1], begin);
    walk_copy(&to, &from, end - begin);
}

static void copy_in_order(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[0]), PARALLEL_GRAIN, copy_range);
}

aclnnStatus plan_copy_in_order(Plan *plan, const Tensor *from, const Tensor *to)
{
    Tensor alike = *to;
    if (tensor_reshape(&alike, &from->shape))
        return plan_copy(plan, from, &alike);
    return plan_step(plan, &(StepSpec){copy_in_order, USES(WRITES(to), READS(from))});
}

aclnnStatus plan_view_output(Plan *plan, const Tensor *view, Tensor *out)
{
    TRY(plan_output(plan, out, &view->shape, view->dtype));
    return plan_copy(plan, view, out);
}

aclnnStatus scalar_view(const Tensor *tensor, Tensor *single)
{
    TRY(check_single(tensor, 1));
    *single = *tensor;
    single->shape.rank = 0;
    return ACLNN_SUCCESS;
}
