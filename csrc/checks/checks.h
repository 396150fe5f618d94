/* The events that the runtime tells the checks of. */
#pragma once

#include "runtime/memory.h"
#include "runtime/queue.h"

/* Before a vetted task is handed in. Under strict, a finding fails it. */
int checks_judge(const Stream *stream, const Task *task);
/* The same for a task of a graph, which is launched whatever is found. */
void checks_judge_replayed(const Stream *stream, const Task *task);
/* Judges a copy or memset that the host makes at once. If it passes, it counts as made. */
int checks_judge_blocking(const Task *task);

void checks_task_queued(Stream *stream, Task *task);
void checks_task_ended(Stream *stream, Task *task);
/* Nothing in their capture orders these two. */
void checks_captured_unordered(const Task *task, const Task *earlier, const Stream *its_stream);

/* Around a task's run, outside the lock. The third reports what the second found. */
bool checks_inputs_are_finite(const Task *task);
const Access *checks_find_nonfinite_output(const Task *task);
void checks_report_nonfinite(const Task *task, const Access *output);

/* The host knows that this much has finished. A null device stands for all. */
void checks_host_saw_stream(Stream *stream, uint64_t ticket);
void checks_host_saw_mark(const Mark *mark);
void checks_host_saw_device(const Device *device);

void checks_call_began(const char *name);
void checks_call_failed(const char *message);

void checks_block_allocated(Block *block);
void checks_block_lent(const Block *block);
void checks_block_released(Block *block);
void checks_stream_freed(Stream *stream);
void checks_mark_freed(Mark *mark);
void checks_finalized(void);
void checks_forked(void);
