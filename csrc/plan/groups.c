#include "plan/groups.h"

typedef struct {
    const char *name;
    int64_t form;
    int64_t rows;
    bool claims_all_rows;
} RangeRules;

static void find_ranges(const Job *job)
{
    const RangeRules *rules = job->params;
    const int64_t count = job->operands[0].shape.dims[0];
    const int64_t *list = int64_operand(job, 1);
    int64_t *ranges = int64_operand(job, 0);
    int64_t start = 0;
    memset(ranges, 0, (size_t)count * 2 * sizeof *ranges);
    for (int64_t i = 0; i < count; i++) {
        const int64_t group = rules->form == GROUP_PAIRS ? list[2 * i] : i;
        const int64_t given = list[rules->form == GROUP_PAIRS ? 2 * i + 1 : i];
        const int64_t base = rules->form == GROUP_ENDS ? 0 : start;
        const int64_t lowest = rules->claims_all_rows && i == count - 1 ? rules->rows : start;
        if (given < lowest - base || given > rules->rows - base) {
            job->fault->rule = RULE_GROUP_ENDS;
            text_add(&job->fault->message,
                     "Entry %" PRId64 " of %s is %" PRId64 ", expected %" PRId64 " to %" PRId64 ".",
                     i, rules->name, given, lowest - base, rules->rows - base);
            return;
        }
        if (base + given == start)
            continue;
        if (group < 0 || group >= count || ranges[2 * group + 1] > 0) {
            job->fault->rule = RULE_GROUP_ENDS;
            text_add(&job->fault->message,
                     "Entry %" PRId64 " of %s names group %" PRId64
                     ", which is repeated or not among the %" PRId64 ".",
                     i, rules->name, group, count);
            return;
        }
        ranges[2 * group] = start;
        ranges[2 * group + 1] = start = base + given;
    }
}

aclnnStatus plan_group_ranges(Plan *plan, const Grouping *grouping, Tensor *ranges)
{
    const RangeRules rules = {grouping->list->name, grouping->form, grouping->rows,
                              grouping->claims_all_rows};
    Tensor list;
    TRY(check_same_shape(grouping->list,
                         &(Shape){grouping->form == GROUP_PAIRS ? 2 : 1, {grouping->count, 2}}));
    if (grouping->count == 0)
        return shim_fail(RULE_EMPTY_AXIS, "%s names no groups.", rules.name);
    TRY(plan_dense(plan, grouping->list, ACL_INT64, &list));
    TRY(plan_scratch(plan, &(Shape){2, {grouping->count, 2}}, ACL_INT64, ranges));
    return plan_step(plan,
                     &(StepSpec){find_ranges, PARAMS(rules), USES(WRITES(ranges), READS(&list))});
}

static void mark_groups(const Job *job)
{
    int64_t *groups = int64_operand(job, 0);
    const int64_t *ranges = int64_operand(job, 1);
    for (int64_t row = 0; row < job->operands[0].shape.dims[0]; row++)
        groups[row] = -1;
    for (int64_t group = 0; group < job->operands[1].shape.dims[0]; group++)
        for (int64_t row = ranges[2 * group]; row < ranges[2 * group + 1]; row++)
            groups[row] = group;
}

aclnnStatus plan_row_groups(Plan *plan, const Tensor *ranges, int64_t rows, Tensor *groups)
{
    TRY(plan_scratch(plan, &(Shape){1, {rows}}, ACL_INT64, groups));
    return plan_step(plan, &(StepSpec){mark_groups, USES(WRITES(groups), READS(ranges))});
}

aclnnStatus plan_by_group(Plan *plan, const Tensor *table, const Tensor *groups, Tensor *expanded)
{
    return plan_taken_rows(plan, table, (RowMap){groups, 1}, tensor_count(groups), expanded);
}
