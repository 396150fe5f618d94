#include "ops/moe/order.h"

#include "plan/indices.h"
#include "plan/reshape.h"
#include "plans/sort.h"

aclnnStatus plan_copy_indices(Plan *plan, const Tensor *index, int64_t extent, Tensor *checked)
{
    return plan_indices(plan, index, (IndexRange){extent, .has_ignored = true, .ignored = -1},
                        checked);
}

aclnnStatus plan_sorted_keys(Plan *plan, const Tensor *keys, Tensor *sorted, Tensor *order)
{
    const Shape shape = {1, {tensor_count(keys)}};
    Tensor line;
    if (shape.dims[0] > INT32_MAX)
        return shim_fail(RULE_LIMIT_EXCEEDED, "%s has more elements than an INT32 can count.",
                         keys->name);
    TRY(plan_dense(plan, keys, ACL_INT64, &line));
    TRY(plan_reshape(plan, &line, &shape));
    TRY(plan_scratch(plan, &shape, ACL_INT64, sorted));
    TRY(plan_scratch(plan, &shape, ACL_INT64, order));
    return plan_sort(plan, &(SortArgs){&line, true, 0, false, sorted, order});
}

static void invert_order(const Job *job)
{
    int64_t *inverse = int64_operand(job, 0);
    const int64_t count = tensor_count(&job->operands[0]);
    memset(inverse, 0, (size_t)count * sizeof *inverse); /* a caller's order may leave gaps */
    for (int64_t i = 0; i < count; i++)
        inverse[int64_operand(job, 1)[i]] = i;
}

aclnnStatus plan_inverse_order(Plan *plan, const Tensor *order, Tensor *inverse)
{
    TRY(plan_scratch(plan, &order->shape, ACL_INT64, inverse));
    return plan_step(plan, &(StepSpec){invert_order, USES(WRITES(inverse), READS(order))});
}
