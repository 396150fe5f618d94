#include "plan/indices.h"

#include "plan/elementwise.h"

typedef struct {
    IndexRange range;
    const char *name;
} IndexCheck;

static void check_indices(const Job *job)
{
    const IndexCheck *check = job->params;
    const IndexRange range = check->range;
    const int64_t lowest = range.wraps ? -range.extent : 0;
    const int64_t count = tensor_count(&job->operands[0]);
    int64_t *indices = (int64_t *)job->operands[0].data;
    for (int64_t i = 0; i < count; i++) {
        if (range.has_ignored && indices[i] == range.ignored) {
            indices[i] = -1;
        } else if (indices[i] < lowest || indices[i] >= range.extent) {
            job->fault->rule = RULE_INDEX_RANGE;
            text_add(&job->fault->message,
                     "Index %" PRId64 " out of range[%" PRId64 " %" PRId64
                     ")! It is element %" PRId64 " of %s.",
                     indices[i], lowest, range.extent, i, check->name);
            return;
        } else if (indices[i] < 0) {
            indices[i] += range.extent;
        }
    }
}

aclnnStatus plan_indices(Plan *plan, const Tensor *index, IndexRange range, Tensor *checked)
{
    const IndexCheck check = {range, index->name};
    TRY(plan_scratch(plan, &index->shape, ACL_INT64, checked));
    TRY(plan_copy(plan, index, checked));
    return plan_step(plan, &(StepSpec){check_indices, PARAMS(check), USES(UPDATES(checked))});
}
