/* A graph does not absorb an external event: each launch records, awaits or resets it anew. */
#pragma once

#include "runtime/queue.h"

bool task_uses_external_event(const Task *captured);
/* Does that to the event, and has `launched`, which stands for the task, signal or await it.
 * Takes over `spare`, so that it cannot run out of memory. */
void event_replay(const Task *captured, Task *launched, Device *device, Mark *spare);
