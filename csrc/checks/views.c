/* An operator's tensors as the caller described them: against their storage, and each other. */
#include "runtime/finding.h"
#include "runtime/listener.h"

static Footprint bytes_of(const Binding *binding)
{
    Footprint bytes = binding->view.bytes;
    bytes.begin = binding->span.begin;
    bytes.end = binding->span.end;
    return bytes;
}

PRINTF_LIKE(4)
static void report(Rule rule, const Task *task, const Binding *binding, const char *format, ...)
{
    Text message = {""};
    va_list values;
    va_start(values, format);
    text_vadd(&message, format, values);
    va_end(values);
    const Access access = {.name = binding->view.name,
                           .mode = binding->mode,
                           .base = binding->address,
                           .bytes = bytes_of(binding)};
    shim_report(finding_about(rule, task, &access), "%s", message.chars);
}

static void judge_alone(const Task *task, const Binding *binding)
{
    const View *view = &binding->view;
    const int64_t begin = (int64_t)view->bytes.begin;
    const int64_t end = (int64_t)view->bytes.end;
    if (view->storage != STORAGE_UNDECLARED && (begin < 0 || end > view->storage))
        report(RULE_VIEW_PAST_STORAGE, task, binding,
               "%s covers bytes %" PRId64 " to %" PRId64
               " from its data pointer, and its storageDims declare %" PRId64 ".",
               view->name, begin, end, view->storage);
    if (view->repeats && (binding->mode & ACCESS_WRITE))
        report(RULE_OUTPUT_OVERLAPS_ITSELF, task, binding,
               "Several elements of %s share one address, and it is written.", view->name);
}

static bool is_same_view(const Binding *a, const Binding *b)
{
    return a->span.begin == b->span.begin && a->span.end == b->span.end &&
           a->view.layout == b->view.layout;
}

/* Whether two members of an output list are made from the same members of each input list, and so
 * write the same bytes. */
static bool repeats_member(const Task *task, const Binding *a, const Binding *b)
{
    if (a->parameter != b->parameter)
        return false;
    const Binding *const end = task->bindings + task->binding_count;
    const Binding *own = task->bindings;
    while (own->parameter != a->parameter)
        own += own->siblings;
    bool has_inputs = false;
    for (const Binding *list = task->bindings; list < end; list += list->siblings) {
        if (list->mode != ACCESS_READ || list->siblings != own->siblings)
            continue;
        if (!is_same_view(list + (a - own), list + (b - own)))
            return false;
        has_inputs = true;
    }
    return has_inputs;
}

typedef struct {
    const Task *task;
    const Binding *binding;
} Use;

/* An output may be the very same view as an input, but not as another output. */
static bool clashes(Interval *span, void *context)
{
    const Binding *output = CONTAINER_OF(span, Binding, span);
    const Binding *other = ((const Use *)context)->binding;
    if (other == output || ((other->mode & ACCESS_WRITE) && other > output))
        return false; /* a pair of outputs is met twice */
    /* So may be each element of the one inside its partner, as a real part is. */
    const bool nested = other->view.grid == output->view.grid &&
                        ((other->span.begin >= span->begin && other->span.end <= span->end) ||
                         (other->span.begin <= span->begin && other->span.end >= span->end));
    if (is_same_view(other, output) || (nested && other->mode == ACCESS_READ))
        return other->mode == ACCESS_WRITE && output->mode == ACCESS_WRITE &&
               !repeats_member(((const Use *)context)->task, other, output);
    const Footprint written = bytes_of(output);
    const Footprint used = bytes_of(other);
    return footprints_overlap(&written, &used) == OVERLAP_YES;
}

static const Binding *find_clash(const Task *task, Interval *outputs, const Binding *binding)
{
    const Interval *used = &binding->span;
    const bool is_single = outputs && !outputs->child[0] && !outputs->child[1]; /* as most are */
    if (is_single &&
        (outputs == used || used->end <= outputs->begin || outputs->end <= used->begin))
        return NULL;
    const Footprint bytes = bytes_of(binding);
    Interval *span = interval_find_near(outputs, &bytes, clashes, &(Use){task, binding});
    return span ? CONTAINER_OF(span, Binding, span) : NULL;
}

static void judge_workspace(const Task *task, const Binding *binding)
{
    const Access *workspace = task->workspace;
    const Footprint bytes = bytes_of(binding);
    if (footprints_overlap(&workspace->bytes, &bytes) == OVERLAP_YES)
        shim_report(finding_about(RULE_WORKSPACE_OVERLAP, task, workspace),
                    "workspace lies over %s, which a device would overwrite.", binding->view.name);
}

static void judge(const Task *task)
{
    if (task->stray || task->access_count == 0)
        return;
    Binding *const end = task->bindings + task->binding_count;
    Interval *outputs = NULL;
    for (Binding *binding = task->bindings; binding < end; binding++) {
        binding->span.begin = (uintptr_t)binding->address + binding->view.bytes.begin;
        binding->span.end = (uintptr_t)binding->address + binding->view.bytes.end;
        if (binding->span.begin == binding->span.end || !(binding->mode & ACCESS_WRITE))
            continue;
        binding->span.stripe = (Stripe){0};
        if (binding->view.bytes.rank > 0) {
            const Footprint bytes = bytes_of(binding);
            interval_cover(&binding->span, &bytes);
        }
        interval_insert(&outputs, &binding->span);
    }
    for (Binding *binding = task->bindings; binding < end; binding++) {
        if (binding->span.begin == binding->span.end)
            continue;
        judge_alone(task, binding);
        if (task->workspace)
            judge_workspace(task, binding);
        const Binding *output = find_clash(task, outputs, binding);
        if (output)
            report(RULE_OUTPUT_OVERLAP, task, output,
                   "%s is written and shares memory with %s, %s.", output->view.name,
                   binding->view.name,
                   binding->mode == ACCESS_READ ? "of which it is not the very same view"
                                                : "which is written too");
    }
}
LISTEN(task_made, judge)
