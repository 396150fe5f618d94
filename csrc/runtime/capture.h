/* Capture: while it lasts, a stream's tasks go into a graph and do not run. */
#pragma once

#include "runtime/graph.h"

enum { MAX_CAPTURED_STREAMS = 64 };

/* A moment in a capture: for each of its streams, the last task that is ordered before it. */
typedef struct {
    uint64_t capture; /* its serial number, or 0 */
    uint64_t after[MAX_CAPTURED_STREAMS];
} CapturePoint;

Graph *capture_graph(const Stream *stream);
void capture_add(Stream *stream, Task *task);
const CapturePoint *capture_point(const Stream *stream);
bool capture_is_open(const CapturePoint *point);
/* Orders a stream after a point of an open capture, which the stream joins if it has not yet. */
aclError capture_wait(Stream *stream, const CapturePoint *point);
/* Orders a captured stream after all that its capture holds so far. */
void capture_wait_for_all(Stream *stream);

/* Each fails for what cannot be done during a capture. The first also during an update. */
aclError capture_refuse_stream(const Stream *stream);
aclError capture_refuse_device(const Device *device);
aclError capture_refuse_blocking_call(void);
