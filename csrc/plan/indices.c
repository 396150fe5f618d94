#include "plan/indices.h"

#include <stdatomic.h>

#include "plan/elementwise.h"

ISA_DECLARE(IndexLoops, index_loops);

enum { CHECKED, GIVEN };

typedef struct {
    IndexRange range;
    const char *name;
    IndexLoop *loop;
} IndexCheck;

typedef struct {
    const IndexCheck *check;
    atomic_bool *has_stray;
} Checking;

static void check_some(const Job *job, int64_t begin, int64_t end)
{
    const Checking *checking = job->params;
    const Tensor *given = &job->operands[GIVEN];
    if (!checking->check->loop((int64_t *)job->operands[CHECKED].data + begin,
                               given->data + begin * dtype_size(given->dtype), end - begin,
                               checking->check->range))
        *checking->has_stray = true;
}

static void report_stray(const Job *job)
{
    const IndexCheck *check = job->params;
    const Tensor *given = &job->operands[GIVEN];
    const int size = dtype_size(given->dtype);
    int64_t at = 0;
    int64_t unused = 0;
    while (at < tensor_count(given) - 1 &&
           check->loop(&unused, given->data + at * size, 1, check->range))
        at++;
    const int64_t index =
        size == 4 ? ((const int32_t *)given->data)[at] : ((const int64_t *)given->data)[at];
    job->fault->rule = RULE_INDEX_RANGE;
    text_add(
        &job->fault->message,
        "Index %" PRId64 " out of range[%" PRId64 " %" PRId64 ")! It is element %" PRId64 " of %s.",
        index, check->range.wraps ? -check->range.extent : 0, check->range.extent, at, check->name);
}

static void check_indices(const Job *job)
{
    atomic_bool has_stray = false;
    Job inner = *job;
    inner.params = &(Checking){job->params, &has_stray};
    parallel_for(&inner, tensor_count(&job->operands[GIVEN]), PARALLEL_GRAIN, check_some);
    if (has_stray)
        report_stray(job);
}

aclnnStatus plan_indices(Plan *plan, const Tensor *index, IndexRange range, Tensor *checked)
{
    const IndexLoops *loops = ISA_PICK(index_loops);
    const bool is_narrow = index->dtype == ACL_INT32;
    const IndexCheck check = {range, index->name, is_narrow ? loops->of_int32 : loops->of_int64};
    Tensor given;
    TRY(plan_dense(plan, index, is_narrow ? ACL_INT32 : ACL_INT64, &given));
    TRY(plan_scratch(plan, &given.shape, ACL_INT64, checked));
    return plan_step(
        plan, &(StepSpec){check_indices, PARAMS(check), USES(WRITES(checked), READS(&given))});
}
