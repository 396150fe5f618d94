/* Capture: while it lasts, a stream's tasks go into a graph and do not run. */
#pragma once

#include "runtime/queue.h"

enum { MAX_CAPTURED_STREAMS = 64 };

/* Tasks in an order that keeps to every wait between them. */
typedef struct {
    int references; /* its handle, and each launch still queued */
    Device *device;
    const Stream *capturing; /* the stream on which its capture began, until that ends */
    char *name;              /* may be null */
    Task *head;
    Task *tail;
    Task *last_chain;
    uint64_t count;
} Graph;

/* A moment in a capture: for each of its streams, the last task that is ordered before it. */
typedef struct {
    uint64_t capture; /* its serial number, or 0 */
    uint64_t after[MAX_CAPTURED_STREAMS];
} CapturePoint;

void graph_append(Graph *graph, Task *task);
void graph_release(Graph *graph);

void capture_add(Stream *stream, Task *task);
const CapturePoint *capture_point(const Stream *stream);
bool capture_is_open(const CapturePoint *point);
/* Orders a stream after a point of an open capture, which the stream joins if it has not yet. */
aclError capture_wait(Stream *stream, const CapturePoint *point);

/* Each fails for what cannot be done during a capture. */
aclError capture_refuse_stream(const Stream *stream);
aclError capture_refuse_device(const Device *device);
aclError capture_refuse_blocking_call(void);
