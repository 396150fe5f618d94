/* Finds ranks that wait for each other in a circle, by Chandy, Misra and Haas's edge chasing. A
 * call that has long been stuck sends a probe to each rank that it waits for. A rank that is stuck
 * too passes it on, and one that is only slow drops it. A probe that comes home has gone round. */
#pragma once

#include "ranks/communicator.h"

enum { PROBE_AFTER_SECONDS = 3 };

/* For a communicator whose exchange is stuck. */
void deadlock_probe(Communicator *communicator);
void deadlock_follow(Communicator *communicator, int sender, const Message *probe);

/* No probe can reach a rank that has yet to join. But none can come from inside the job, if all its
 * other ranks have long been waiting for this thread. Returns the group that shows it, or null. */
Communicator *deadlock_job_waiting_for_thread(int64_t since);
void deadlock_while_joining(Communicator *joining, Communicator *job, const char *wait);
