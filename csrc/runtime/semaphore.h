/* Words of device memory that streams write and wait for. torch_npu builds its external events on
 * them. Both kinds of task act under the lock, and so have no `run`. */
#pragma once

#include "runtime/queue.h"

bool task_writes_semaphore(const Task *task);
bool task_awaits_semaphore(const Task *task);
/* Whether a task at the head of its stream must go on waiting. If so, `writer` is another stream
 * with a queued write of the word, or null. */
bool semaphore_blocks(const Task *task, Stream **writer);
