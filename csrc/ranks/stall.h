/* Why an exchange cannot go on, and when that is an error. */
#pragma once

#include "ranks/communicator.h"

/* Whether the peer's next piece belongs to another call than the one that this rank expects. */
bool peer_disagrees(const Peer *peer);
/* For an exchange that has done all that it can. It fails the communicator if waiting is no use. */
void stall_judge(Communicator *communicator);
