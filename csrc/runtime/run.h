/* Running the task at the head of a stream. */
#pragma once

#include "runtime/queue.h"

/* Returns false if the task answers "not yet", and is now parked. The lock is let go meanwhile. */
bool run_head(Stream *stream);
