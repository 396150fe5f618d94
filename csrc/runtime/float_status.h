/* A device that saturates has no infinity to show for an overflow, and sets a flag instead. Kernels
 * here do write infinities and NaNs, and the flag is set when an operator has written one. */
#pragma once

#include "runtime/task.h"

/* Watching takes a pass over each output, so it starts only when a program shows interest. None of
 * these four needs the lock. */
SHARED void shim_float_status_watch(void);
SHARED bool shim_float_status_is_watched(void);
SHARED bool shim_float_status_read(int32_t device);
SHARED void shim_float_status_clear(int32_t device);

bool access_is_finite(const Access *access);
/* Null if the task wrote only finite values. */
const Access *find_nonfinite_output(const Task *task);
