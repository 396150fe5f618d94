/* The lines of ACLNN_SHIM_TRACE. */
#pragma once

#include "runtime/line.h"
#include "runtime/task.h"

/* Between these two, add the members of "args", each but the first after a comma. */
SHARED void shim_trace_open(const Call *call, int status);
SHARED void shim_trace_close(void);

/* A task has run on a stream, from `start` until now. */
void trace_task(const Stream *stream, const Task *task, int64_t start, const Fault *fault);
