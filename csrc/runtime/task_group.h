/* Task groups: parts of a graph whose tasks an update replaces, to give them new arguments. */
#pragma once

#include "runtime/graph.h"

/* Each is for a task with work to do, on a stream with an open group or update. */
void task_group_add(TaskGroup *group, Task *task);
void task_update_add(TaskUpdate *update, Task *task);
void task_groups_destroy(Graph *graph);
