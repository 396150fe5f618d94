/* Most tasks end before anyone asks, so they enter the search trees only once many are queued. */
#include "runtime/conflicts.h"

enum { WORTH_AN_INDEX = 32 };

struct TaskIndex {
    int count;
    struct IndexedAccess {
        Interval span;
        Task *task;
        const Access *access;
    } entries[];
};

static Task *unindexed;
static int64_t unindexed_count;
static Interval *trees[2]; /* reads, and writes */

static Interval **tree_of(const Access *access)
{
    return &trees[(access->mode & ACCESS_WRITE) != 0];
}

static bool conflict(const Access *a, const Access *b, Overlap certainty)
{
    return ((a->mode | b->mode) & ACCESS_WRITE) &&
           footprints_overlap(&a->bytes, &b->bytes) >= certainty;
}

const Access *task_find_conflict(const Task *task, const Access *other, Overlap certainty)
{
    for (int i = 0; i < task->access_count; i++)
        if (conflict(&task->accesses[i], other, certainty))
            return &task->accesses[i];
    return NULL;
}

void conflicts_add(Task *task)
{
    task->index = NULL;
    task->older = unindexed;
    task->newer = NULL;
    if (unindexed)
        unindexed->newer = task;
    unindexed = task;
    unindexed_count++;
}

static void unlink_task(const Task *task)
{
    *(task->newer ? &task->newer->older : &unindexed) = task->older;
    if (task->older)
        task->older->newer = task->newer;
    unindexed_count--;
}

void conflicts_remove(Task *task)
{
    TaskIndex *index = task->index;
    if (!index) {
        unlink_task(task);
        return;
    }
    for (int i = 0; i < index->count; i++)
        interval_remove(tree_of(index->entries[i].access), &index->entries[i].span);
    shim_free(index);
}

/* Without memory, the task stays in the list. */
static void add_to_trees(Task *task)
{
    TaskIndex *index =
        heap_try_zeroed(sizeof *index + (size_t)task->access_count * sizeof *index->entries);
    if (!index)
        return;
    unlink_task(task);
    task->index = index;
    index->count = task->access_count;
    for (int i = 0; i < index->count; i++) {
        struct IndexedAccess *entry = &index->entries[i];
        entry->task = task;
        entry->access = &task->accesses[i];
        interval_cover(&entry->span, &entry->access->bytes);
        interval_insert(tree_of(entry->access), &entry->span);
    }
}

typedef struct {
    const Access *access;
    TaskVisitor *visit;
    void *context;
} Search;

static bool visit_if_conflicting(Interval *span, void *context)
{
    const Search *search = context;
    const struct IndexedAccess *entry = CONTAINER_OF(span, struct IndexedAccess, span);
    if (entry->task->access_count > 0 && conflict(entry->access, search->access, OVERLAP_UNKNOWN))
        search->visit(entry->task, search->context);
    return false;
}

void conflicts_visit(const Access *access, TaskVisitor *visit, void *context)
{
    if (unindexed_count > WORTH_AN_INDEX)
        for (Task *task = unindexed; task; task = task->older)
            add_to_trees(task);
    for (Task *task = unindexed; task; task = task->older)
        if (task_find_conflict(task, access, OVERLAP_UNKNOWN))
            visit(task, context);
    Search search = {access, visit, context};
    interval_find_near(trees[1], &access->bytes, visit_if_conflicting, &search);
    if (access->mode & ACCESS_WRITE)
        interval_find_near(trees[0], &access->bytes, visit_if_conflicting, &search);
}
