/* Which queued tasks touch some memory. */
#pragma once

#include "runtime/task.h"

void conflicts_add(Task *task);
void conflicts_remove(Task *task);
/* Visits, once or more, each task that may share a byte with the access, if either writes it. */
typedef void TaskVisitor(Task *task, void *context);
void conflicts_visit(const Access *access, TaskVisitor *visit, void *context);

/* An access that overlaps the other at least so surely, if one of the two is a write. */
const Access *task_find_conflict(const Task *task, const Access *other, Overlap certainty);
