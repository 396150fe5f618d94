/* Tells the listeners of tasks in an order that no schedule changes.
 *
 * A task takes its place when it is submitted. The exception is a stream that waits for a recording
 * still to come, a value or the caller's code: what its later tasks come after is not known yet,
 * and so it is stalled until it is. */
#pragma once

#include "runtime/queue.h"

/* Before a vetted task is submitted. Under strict, a finding fails it. */
int ordering_judge(const Stream *stream, const Task *task);
/* The same for a task of a graph, which is launched whatever is found. */
void ordering_judge_replayed(const Stream *stream, const Task *task);
/* Judges a copy or memset that the host makes at once. If it passes, it counts as made. */
int ordering_judge_blocking(const Task *task);

void ordering_task_queued(Stream *stream, Task *task);
void ordering_task_ended(Stream *stream, const Task *task);
