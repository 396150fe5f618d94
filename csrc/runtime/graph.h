/* A graph: the tasks that a capture recorded. */
#pragma once

#include "runtime/queue.h"

typedef struct Replay Replay;

/* Tasks in an order that keeps to every wait between them. A task's ticket is its place. */
typedef struct {
    int references; /* its handle, each launch still queued, and each open update */
    Device *device;
    const Stream *capturing; /* the stream on which its capture began, until that ends */
    char *name;              /* may be null */
    Task *head;
    Task *tail;
    Task *last_chain;
    uint64_t count;
    TaskGroup *groups;
    Replay *replays; /* the launches still queued */
    Task *retired;   /* replaced while one of those was running them */
} Graph;

void graph_append(Graph *graph, Task *task);
/* Also in the launches that have not come to it yet. Neither task may be part of a fused chain. */
void graph_replace(Graph *graph, Task *old, Task *fresh);
void graph_release(Graph *graph);
/* Fails while its capture is open. */
aclError graph_check_complete(const Graph *graph);
/* Destroys tasks that are linked by `next`. */
void tasks_destroy(Task *first);
